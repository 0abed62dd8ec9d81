use quorate_e2e::Config;

use crate::{
    support::following::{
        ZONES, a_zone_dies, autoscaling, domains, while_a_client_writes, workers_grow_past_a_tier,
    },
    support::rig::Rig,
};

#[tokio::test]
async fn three_masters_follow_workers_that_grow_past_a_tier() {
    let rig = Rig::balanced(Config::stacked(), autoscaling()).await;
    while_a_client_writes(&rig, workers_grow_past_a_tier(&rig, 3)).await;
}

#[tokio::test]
async fn of_three_masters_the_one_whose_zone_died_comes_back_in_another() {
    let rig = Rig::balanced(Config::stacked(), domains(ZONES)).await;
    while_a_client_writes(&rig, a_zone_dies(&rig, 3)).await;
}
