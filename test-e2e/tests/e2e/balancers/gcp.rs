//! What is particular to GCP.

use std::time::Duration;

use quorate::model::{Drains, TargetChange};
use quorate_e2e::cloud::{Cloud, Provider};

use super::session::*;

#[tokio::test]
async fn only_a_backend_service_with_a_draining_timeout_drains_and_the_others_say_so() {
    let cloud = Cloud::fake(Provider::Gcp).await;
    let internal = names(Provider::Gcp).0;
    let cases = [
        (internal.as_str(), 0, Drains::ByItself, "no connection draining timeout"),
        (&internal, 30, Drains::Unseen, ""),
        ("gcp-pool/project/region/api", 30, Drains::ByItself, "none for target pools"),
    ];
    for (name, seconds, drains, cause) in cases {
        cloud.state().drain = Duration::from_secs(seconds);
        let contents = open(name, &access(&cloud)).unwrap().read().await.unwrap();
        let caveat = contents.caveat.unwrap_or_default();
        assert_eq!((contents.pools[0].drains, caveat.is_empty()), (drains, cause.is_empty()));
        assert!(caveat.contains(cause), "{caveat}");
    }
}

#[tokio::test]
async fn a_removal_that_lasts_for_the_drain_is_waited_for() {
    let cloud = Cloud::fake(Provider::Gcp).await;
    cloud.set_member("internal", &Provider::Gcp.member_id("internal", None), true).await;
    cloud.state().drain = Duration::from_secs(4);
    cloud.state().operations_last_for_the_drain = true;
    let mut session = session(&cloud);
    let target = session.read().await.unwrap().pools.remove(0).targets.remove(0);
    session.change("", &TargetChange::Drain(target)).await.unwrap();
    assert_eq!(cloud.members("internal").await, [""; 0]);
}

#[tokio::test]
async fn a_cluster_without_the_installers_internal_balancer_has_nothing_to_keep_in_step_there() {
    let cloud = Cloud::fake(Provider::Gcp).await;
    let contents = open("gcp-internal/project/region/own", &access(&cloud)).unwrap().read().await.unwrap();
    assert!(contents.pools.is_empty() && contents.caveat.unwrap().contains("own-api-internal"));
}
