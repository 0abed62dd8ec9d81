//! A hibernation, in which the API really goes and the same controller finds it again.

use std::time::Duration;

use quorate_e2e::{Cluster, Config, Kind, Object};
use serde_json::json;

use crate::support::rig::*;

const UNHEALTHY_AFTER: Duration = Duration::from_secs(30);

#[tokio::test]
async fn the_master_that_stops_first_and_starts_last_is_kept() {
    let repair = json!({"unhealthyAfter": format!("{}s", UNHEALTHY_AFTER.as_secs())});
    let rig = Rig::adopted(Config::stacked(), json!({"repair": repair})).await;
    let [a, b, c] = rig.first_masters();
    let watch = |cluster: &Cluster| cluster.status()["watch"]["since"].text().to_owned();
    rig.kill(c).await;
    let before = watch(&rig.wait_for("the outage", |it| it.status_of(c)["outage"].is_object()).await);

    [a, b].into_iter().for_each(|name| rig.power_off(name));
    // The length of the sleep is the scenario.
    tokio::time::sleep(UNHEALTHY_AFTER).await;
    [a, b].into_iter().for_each(|name| rig.power_on(name));
    rig.wait_for("the check to ask, and quorate to watch afresh", |cluster| {
        cluster.find(Kind::REPAIR_REQUEST, c).is_some() && watch(cluster) > before
    })
    .await;
    rig.power_on(c);
    rig.wait_for("the masters that it had", |cluster| cluster.is_whole(3)).await;
    assert_eq!(rig.churn(), (0, vec![]));
}
