use quorate_e2e::{Config, HaProxySetup};
use serde_json::json;

use crate::{support::haproxy::wait_for_pool, support::rig::*};

#[tokio::test]
async fn one_edit_resizes_every_master_while_a_client_that_never_retries_goes_on() {
    // Nor does HAProxy, which would otherwise hide a master that it still holds and that is gone.
    let haproxy = HaProxySetup { is_newer: true, more: "  retries 0\n  no option redispatch".into() };
    let rig = Rig::balanced(
        Config::stacked().haproxy_with(haproxy),
        json!({"rollout": {"strategy": "RollingUpdate"}}),
    )
    .await;
    let writer = rig.start_writer();
    rig.edit(json!({"template": {"instanceType": "m6i.2xlarge"}})).await;
    let cluster = rig.wait_until_replaced(&rig.first_masters::<3>(), 3).await;
    wait_for_pool(&rig, &cluster.master_names()).await;

    let (report, seen) = (writer.finish().await, rig.observations());
    println!("{report}");
    assert_eq!(
        (cluster.sizes(), cluster.reads("UpToDate").as_str()),
        (vec!["m6i.2xlarge"; 3], "True UpToDate")
    );
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    seen.assert_safe();
    assert_eq!((seen.fewest_voters, seen.fewest_live_voters, seen.most_masters), (3, 2, 4));
    // A live API server that etcd fails answers 5xx, or hangs with it. On loopback, a master that is gone
    // breaks the connection at once instead.
    for failure in &report.failures {
        let is_etcds = failure.error.starts_with('5') || failure.error.starts_with("no answer within");
        assert!((failure.near_member_removal || failure.near_member_restart) && is_etcds, "{report}");
    }
}
