//! vSphere with one spare address, where a successor's etcd really listens at a former master's.

use quorate_e2e::{Addressing, Config, Object};
use serde_json::json;

use crate::{
    support::on_premises::{addresses_by_slot, spare},
    support::rig::*,
};

#[tokio::test]
async fn one_spare_resizes_all_three_and_then_serves_to_repair_a_dead_master() {
    let rig = Rig::running(Config::stacked().vsphere(Addressing::Claims)).await;
    let old = rig.first_masters::<3>();
    let rollout = json!({"strategy": "RollingUpdate"});
    rig.opt_in(
        json!({"spareAddresses": [spare(&rig)], "rollout": rollout, "repair": {"unhealthyAfter": "2s"}}),
    )
    .await;
    let writer = rig.start_writer();

    let more_cpus = json!([{"op": "replace", "path": "/numCPUs", "value": 8}]);
    rig.edit(json!({"template": {"providerSpecPatch": more_cpus}})).await;
    let cluster = rig.wait_until_replaced(&old, 3).await;
    assert!(cluster.masters().iter().all(|machine| machine.provider_spec()["numCPUs"] == 8));
    let [a, b, c] = old.map(|name| rig.address_of(name).address);
    assert_eq!(addresses_by_slot(&cluster), [rig.spare_address(0).address, a, b]);

    let victim = rig.wait_for_new_master(1).await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    rig.kill_until_closed(&victim).await;
    let cluster = rig.wait_until_replaced(&[&victim], 3).await;
    assert_eq!(addresses_by_slot(&cluster), [c, a, b]);

    let report = writer.finish().await;
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    // The observer counts an address on two live Machines as a violation.
    rig.observations().assert_safe();
    assert_eq!(rig.churn().0, 4);
}
