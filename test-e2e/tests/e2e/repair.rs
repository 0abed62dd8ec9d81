use quorate_e2e::{Cluster, Config, EtcdStep, Kind, Object, Provisioning, Step::*};
use serde_json::{Value, json};

use crate::support::rig::*;

fn quick_repair() -> Value {
    json!({"repair": {"unhealthyAfter": "2s"}})
}

/// Longer than repair needs to act on `quick_repair`.
const TOO_LONG: std::time::Duration = std::time::Duration::from_secs(4);

#[tokio::test]
async fn a_master_that_dies_while_another_is_resized_is_repaired_and_the_rollout_ends_afterwards() {
    let rig = Rig::adopted(Config::light(), quick_repair()).await;
    let [a, b, c] = rig.first_masters();
    rig.break_provisioning(Provisioning::Held);
    rig.edit(json!({"rollout": {"strategy": "RollingUpdate"}, "template": {"instanceType": "m6i.2xlarge"}}))
        .await;
    let put_off = rig.wait_for_new_master(1).await;
    // Or the removal could come before quorate sees that A's successor must wait for it.
    rig.hold_etcd(EtcdStep::Remove);
    rig.kill(b).await;
    rig.wait_for_event("SuccessorPutOff").await;
    rig.allow_etcd(EtcdStep::Remove);
    rig.fix_provisioning();

    assert_eq!(rig.wait_until_replaced(&[a, b, c], 3).await.sizes(), ["m6i.2xlarge"; 3]);
    let seen = rig.observations();
    seen.assert_safe();
    // The repair starts with the size that has worked, so the rollout replaces B's successor too.
    let (deleted, created) = (seen.machines(Deleted), seen.machines(Created));
    assert!(created.len() == 5 && created.contains(&deleted[3]), "{}", seen.timeline());
    assert_eq!(deleted, [b, &put_off, a, deleted[3], c]);
}

#[tokio::test]
async fn failing_creates_back_off_across_a_restart_and_the_slot_fills_once_the_quota_is_raised() {
    let rig = Rig::adopted(
        Config::light(),
        json!({"repair": {"startupTimeout": "15s"}, "rollout": {"maxAttempts": 1}}),
    )
    .await;
    let [a, _, _] = rig.first_masters();
    rig.break_provisioning(Provisioning::Fails("VcpuLimitExceeded"));
    rig.kill_until_closed(a).await;
    rig.delete(Kind::MACHINE, a).await;
    let backs_off_from = |attempt: u64| {
        move |cluster: &Cluster| {
            let record = &cluster.status()["replacement"];
            record["step"] == "BackingOff" && record["attempt"] == attempt
        }
    };
    let before = rig.wait_for("the first back-off", backs_off_from(1)).await.status()["replacement"].clone();
    rig.quorate.restart();

    let after = rig.wait_for("the second back-off", backs_off_from(2)).await;
    let record = &after.status()["replacement"];
    let second = after.machine(record["newMachine"].text()).unwrap();
    assert!(second["metadata"]["creationTimestamp"].text() >= before["retryAt"].text(), "{before} {second}");
    assert_eq!(
        (record["lastError"].text(), &record["startedAt"]),
        ("VcpuLimitExceeded", &before["startedAt"])
    );
    assert_eq!((rig.churn().0, after.reads("Degraded").as_str()), (2, "True AttemptsExhausted"));

    rig.fix_provisioning();
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    assert_eq!(cluster.control_plane()["metadata"]["generation"], 1);
    rig.wait_for_condition("Degraded", "False AsExpected").await;
}

#[tokio::test]
async fn an_upgrades_reboots_cause_no_deletion_and_no_resize_and_an_admins_pause_outlasts_it() {
    let rig = Rig::adopted(Config::light(), json!({"repair": {"unhealthyAfter": "1s"}})).await;
    rig.set_upgrading(true).await;
    rig.edit(json!({"rollout": {"strategy": "RollingUpdate"}, "template": {"instanceType": "m6i.2xlarge"}}))
        .await;
    rig.wait_for_condition("Progressing", "False Upgrading").await;
    for name in rig.first_masters::<3>() {
        rig.kill(name).await;
        rig.stays_past("nothing is deleted", A_WHILE * 3, |_| rig.churn() == (0, vec![])).await;
        rig.power_on(name);
        rig.wait_for("the reboot to end", |cluster| cluster.is_steady(3)).await;
    }

    rig.edit(json!({"template": null})).await;
    rig.patch(Kind::HEALTH_CHECK, "control-plane", json!({"metadata": {"annotations": {PAUSED: ""}}})).await;
    rig.set_upgrading(false).await;
    rig.wait_for_condition("RepairAllowed", "False PausedByAdmin").await;
    rig.assert_untouched().await;
    assert_eq!(rig.cluster().health_check().annotation(PAUSED), Some(""));
}

#[tokio::test]
async fn after_a_backup_from_before_a_replacement_is_restored_quorate_stands_down_and_names_the_mismatch() {
    let rig = Rig::adopted(Config::light(), quick_repair()).await;
    let [a, b, c] = rig.first_masters();
    let backup = rig.cluster();
    rig.delete(Kind::MACHINE, a).await;
    let d = rig.wait_for_new_master(1).await;
    let address = rig.wait_until_replaced(&[a], 3).await.instance(&d).unwrap().address.to_string();

    // The store now has A, whose instance is gone, and not D, which runs and votes.
    rig.quorate.kill();
    for stand_in in [
        quorate_e2e::StandIn::MachineSets,
        quorate_e2e::StandIn::HealthChecks,
        quorate_e2e::StandIn::Provider,
    ] {
        rig.switch(stand_in, false).await;
    }
    rig.forget_machine(&d).await;
    rig.load(backup.machine(a).unwrap()).await;
    let status = json!([{"op": "replace", "path": "/status", "value": backup.status()}]);
    rig.patch(Kind::CONTROL_PLANE, "cluster/status", status).await;
    rig.switch(quorate_e2e::StandIn::MachineSets, true).await;
    rig.proxy().forget_requests();
    rig.quorate.restart();

    assert!(rig.wait_for_condition("Degraded", "True StandingDown").await.contains(&address));
    rig.switch(quorate_e2e::StandIn::HealthChecks, true).await;
    rig.stays_past("nothing is deleted", TOO_LONG, |cluster| {
        [a, b, c].iter().all(|name| cluster.machine(name).is_some_and(|machine| !machine.is_deleting()))
    })
    .await;
    rig.delete(Kind::MACHINE, b).await;
    rig.wait_until_held(b, "StandingDown").await;
    // The spare that B's set makes is marked, so that it goes first if the missing Machine comes back.
    let marks_the_spare = |write: &str| write.starts_with(&format!("PATCH machines/{b}-controlplane-"));
    assert!(
        !rig.writes_to_others().iter().any(|write| write.contains(" machines/") && !marks_the_spare(write)),
        "{:?}",
        rig.writes_to_others()
    );
}

#[tokio::test]
async fn after_one_repair_and_a_restart_the_next_master_that_breaks_is_repaired_too() {
    let rig = Rig::adopted(Config::light(), quick_repair()).await;
    let [a, b, _] = rig.first_masters();
    for name in [a, b] {
        rig.kill_until_closed(name).await;
        rig.wait_until_replaced(&[name], 3).await;
        rig.quorate.restart();
    }
    assert_eq!(rig.churn(), (2, vec![a.to_owned(), b.to_owned()]));
    rig.observations().assert_safe();
}
