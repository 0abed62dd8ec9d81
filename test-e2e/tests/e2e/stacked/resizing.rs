use quorate_e2e::{Config, HaProxySetup, Step};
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

#[tokio::test]
async fn a_surge_loses_no_write_and_always_leaves_an_api_server_that_reaches_a_voter() {
    let rig = Rig::balanced(Config::stacked().restarting_api_servers(), json!({})).await;
    let (writer, old) = (rig.start_writer(), rig.first_masters::<3>());
    let output = rig.run_quorate(&["resize", "m6i.2xlarge", "--surge", "--yes"]).await;
    assert!(
        output.stdout.contains("3 at a time") && output.stdout.contains("quota for 3 more machines"),
        "{output:?}"
    );

    let mut fewest_working = usize::MAX;
    let watch = rig.follow(|cluster| {
        let is_a_live_voter =
            |address| cluster.members.iter().any(|it| it.address == address && it.is_voter && it.is_live);
        let serving = cluster.instances.iter().filter(|it| it.is_serving);
        let working = serving.filter(|it| it.etcd_servers.iter().copied().any(is_a_live_voter));
        fewest_working = fewest_working.min(working.count());
        None
    });
    let rollout = async {
        rig.wait_for("six voters", |cluster| cluster.voters().len() == 6).await;
        rig.wait_for("three voters", |cluster| cluster.voters().len() == 3).await;
        rig.wait_until_replaced(&old, 3).await
    };
    let cluster = tokio::select! { cluster = rollout => cluster, never = watch => never };
    wait_for_pool(&rig, &cluster.master_names()).await;

    let (report, seen) = (writer.finish().await, rig.observations());
    println!("{report}\n{}", seen.timeline());
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    assert_eq!((cluster.sizes(), seen.machines(Step::Deleted)), (vec!["m6i.2xlarge"; 3], old.into()));
    assert!(fewest_working >= 2 && seen.degradations.is_empty(), "{fewest_working} {:?}", seen.degradations);
    seen.assert_safe();
}
