//! What is particular to AWS.

use quorate::{balancer::cloud::aws_domain, model::TargetKey};
use quorate_e2e::cloud::{Cloud, Provider, SECRET, aws_regions};

use super::session::*;

#[tokio::test]
async fn a_network_balancer_is_looked_up_once_and_all_its_target_groups_are_read() {
    let cloud = Cloud::fake(Provider::Aws).await;
    let mut session = open(NETWORK, &access(&cloud)).unwrap();
    for _ in 0..2 {
        assert_eq!(session.read().await.unwrap().pools.len(), 2);
    }
    assert_eq!((cloud.calls("DescribeLoadBalancers"), cloud.calls("DescribeTargetHealth")), (1, 4));
    assert_eq!(cloud.unread_pages(), 0);
}

#[tokio::test]
async fn a_target_is_judged_by_its_state_and_the_reason() {
    let cases = [
        (("healthy", ""), "Healthy", ""),
        (("unavailable", "Target.HealthCheckDisabled"), "Registered", ""),
        (("unavailable", "Elb.InternalError"), "Unknown", "an error of AWS's own"),
        (("unused", "Target.NotInUse"), "Unhealthy", "lacks its zone"),
        (("unused", "Target.InvalidState"), "Unhealthy", "stopped or terminated"),
        (("unused", "Target.IpUnusable"), "Unhealthy", "reserved"),
        (("unused", "Target.NotRegistered"), "", ""),
        (("unhealthy", "Elb.InternalError"), "Unhealthy", ""),
        (("unhealthy.draining", "Target.FailedHealthChecks"), "Draining", ""),
    ];
    let cloud = Cloud::fake(Provider::Aws).await;
    cloud.set_member("by-instance", "i-1", true).await;
    let mut session = open(NETWORK, &access(&cloud)).unwrap();
    for (health, state, cause) in cases {
        cloud.state().health.insert("i-1".into(), health);
        let mut targets = session.read().await.unwrap().pools.into_iter().flat_map(|pool| pool.targets);
        let target = targets.find(|it| it.key == TargetKey::Instance("i-1".into()));
        assert_eq!(target.as_ref().map(|it| it.state.to_string()).unwrap_or_default(), state, "{health:?}");
        let given = target.and_then(|it| it.cause).unwrap_or_default();
        assert!(given.contains(cause) && given.is_empty() == cause.is_empty(), "{health:?}: {given}");
    }
}

#[tokio::test]
async fn an_identity_provider_that_sts_cannot_reach_is_tried_again_and_is_no_refusal() {
    let path = format!("{}/sts-token-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    std::fs::write(&path, SECRET).unwrap();
    let cloud = Cloud::fake(Provider::Aws).await;
    let mut access = access(&cloud);
    access
        .secret
        .insert("credentials".into(), format!("[default]\nrole_arn = r\nweb_identity_token_file = {path}"));
    cloud.state().identity_provider_outages = 5;
    assert_fails(read(&cloud, &access).await, "Failed", "identity provider (IDPCommunicationError)");
    read(&cloud, &access).await.unwrap();
    assert_eq!(cloud.calls("AssumeRole"), 6);
    std::fs::remove_file(path).unwrap();
}

#[test]
fn every_region_that_botocore_lists_has_its_partitions_domain() {
    let regions = aws_regions();
    assert!(regions.iter().any(|(region, _)| region.starts_with("us-isof-")));
    for (region, domain) in regions {
        assert_eq!(aws_domain(&region), domain, "{region}");
    }
}
