//! Nothing stands still in silence: each wait has its deadline, and an overdue one a remedy.

use quorate_api::{Party, ReplacementResult, WaitingFor, names};
use serde_json::json;

use super::{
    cluster::{Cluster, from_json},
    domains,
    installer::etcd_hook,
    preflight::ask_to_replace,
    rollout::{finish, resize_to, resizing},
};
use crate::{
    model::NO_QUORUM_CHECK,
    plan::{report::words::Remedy, wanted_events},
};

pub const STUCK_AFTER: i64 = 15 * 60;
const NOTHING: [&str; 0] = [];

/// Checks that `Degraded` comes after exactly this long, and gives the wait that it is about.
#[track_caller]
pub fn overdue_after(cluster: &mut Cluster, seconds: i64) -> WaitingFor {
    assert_eq!(cluster.steps_after(seconds - 1), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    let wakes_at = cluster.plan().expires_at;
    cluster.pass_time(1);
    assert_eq!(wakes_at, Some(cluster.snapshot.now));
    let wait = cluster.plan().status.waits.remove(0);
    assert_eq!(cluster.condition("Degraded"), format!("True {}", wait.reason));
    assert!(wait.overdue && !wait.remedy.is_empty(), "{wait:?}");
    wait
}

fn record_event(cluster: &mut Cluster, subject: &str, type_: &str, reason: &str, message: &str) {
    let (kind, name) = subject.split_once('/').unwrap();
    cluster.snapshot.events.push(from_json(json!({
        "involvedObject": {"kind": kind, "name": name},
        "type": type_, "reason": reason, "message": message, "lastTimestamp": cluster.snapshot.now,
    })));
}

/// m-0 is released, and the Machine API has begun its drain.
pub fn draining() -> Cluster {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.machine("m-0").status.conditions = from_json(json!([{"type": "Drainable", "status": "False"}]));
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.remove_member("m-0");
    cluster.calm_down();
    assert_eq!(cluster.steps_after(0), ["Released m-0"]);
    let began = json!([{"type": "Drainable", "status": "True", "lastTransitionTime": cluster.snapshot.now}]);
    cluster.machine("m-0").status.conditions = from_json(began);
    cluster
}

#[test]
fn a_drain_that_keeps_failing_is_overdue_with_its_latest_failure() {
    let mut cluster = draining();
    record_event(&mut cluster, "Machine/m-0", "Normal", "DrainRequeued", "pod web-0 is protected");
    cluster.pass_time(1);
    record_event(&mut cluster, "Machine/m-0", "Normal", "DrainRequeued", "pod db-0 is protected");
    cluster.pass_time(1);
    record_event(&mut cluster, "Machine/m-0", "Normal", "DrainProceeds", "all is well");
    record_event(&mut cluster, "Machine/m-1", "Warning", "FailedUpdate", "another's trouble");

    let wait = overdue_after(&mut cluster, STUCK_AFTER - 2);
    assert_eq!((wait.reason.as_str(), wait.party), ("Draining", Party::MachineAPI));
    assert!(wait.message.contains("DrainRequeued: pod db-0 is protected"), "{}", wait.message);
    assert_eq!(wait.command, "kubectl -n openshift-machine-api describe Machine/m-0");
}

#[test]
fn a_set_that_makes_no_machine_is_overdue_though_its_template_is_unchanged() {
    let mut cluster = Cluster::adopted(3);
    cluster.delete("m-0");
    (0..3).for_each(|_| cluster.pass_alone());
    let set = format!("MachineSet/{}", cluster.set(0).metadata.name);
    record_event(&mut cluster, &set, "Warning", "ReconcileError", "admission webhook denied the request");
    cluster.pass_time(STUCK_AFTER - 1);
    record_event(
        &mut cluster,
        &set,
        "Warning",
        "ReconcileError",
        &format!("invalid {}", names::CLOSED_VALUE),
    );
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.pass_time(1);
    assert_eq!(cluster.condition("Degraded"), "True Provisioning");
    assert!(cluster.message("Degraded").contains("admission webhook denied"));
    assert_eq!(cluster.plan().status.waits[0].subject, set);
}

#[test]
fn a_replaced_master_whose_kubelet_hangs_needs_its_member_removed() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.etcd().conditions = from_json(json!([{"type": "EtcdMembersDegraded", "status": "False"}]));
    cluster.power("m-0", false);
    cluster.pass_time(420);
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.calm_down();
    cluster.settle();

    let wait = overdue_after(&mut cluster, STUCK_AFTER);
    assert_eq!((wait.reason.as_str(), wait.subject.as_str()), ("MemberRemovalNeeded", "Machine/m-0"));
    let command =
        format!("kubectl -n openshift-etcd exec etcd-node-{new} -c etcdctl -- etcdctl member remove id-m-0");
    assert_eq!(wait.command, command);
}

pub fn delete_m1_and_join_its_successor(cluster: &mut Cluster) {
    cluster.delete("m-1");
    cluster.settle();
    let new = cluster.newest(1);
    cluster.join(&new);
    cluster.calm_down();
    cluster.settle();
}

#[test]
fn a_master_that_waits_its_turn_is_not_blamed_for_the_one_ahead() {
    let mut cluster = draining();
    delete_m1_and_join_its_successor(&mut cluster);
    cluster.pass_time(2 * STUCK_AFTER);
    cluster.settle();
    let of_m1 =
        |cluster: &Cluster| cluster.plan().status.waits.into_iter().find(|it| it.subject == "Machine/m-1");
    assert_eq!(of_m1(&cluster).unwrap().behind, "Draining");
    assert_eq!(cluster.condition("Degraded"), "True Draining");
    assert!(!cluster.message("Degraded").contains("m-1"), "{}", cluster.message("Degraded"));
}

#[test]
fn what_a_person_chose_has_no_deadline() {
    let template = json!({"instanceType": "m5.2xlarge"});
    let window = json!({"schedule": "0 2 29 2 *", "duration": "1h"});
    for (spec, reason) in [
        (json!({"paused": true}), "Paused"),
        (json!({"template": template}), "OnDelete"),
        (
            json!({"template": template, "rollout": {"strategy": "RollingUpdate", "windows": [window]}}),
            "OutsideWindow",
        ),
    ] {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(spec);
        cluster.settle();
        cluster.steps_after(30 * 86_400);
        let waits = cluster.plan().status.waits;
        let waits: Vec<_> = waits.iter().map(|it| (it.reason.as_str(), it.party, it.deadline)).collect();
        assert_eq!(waits, [(reason, Party::Person, None)]);
        assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    }
}

pub fn start_upgrade(cluster: &mut Cluster) {
    let conditions =
        json!([{"type": "Updating", "status": "True", "lastTransitionTime": cluster.snapshot.now}]);
    cluster.snapshot.config_pool = Ok(from_json(json!({"status": {"conditions": conditions}})));
}

#[test]
fn a_reboot_in_an_upgrade_is_overdue_only_at_the_upgrade_timeout_whatever_else_holds_repair() {
    for spec in [json!({"paused": true}), json!({"disableNodeAutoRepair": true})] {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(spec);
        start_upgrade(&mut cluster);
        cluster.power("m-0", false);
        assert_eq!(overdue_after(&mut cluster, 3600).reason, "MasterUnhealthy");
    }
}

#[test]
fn after_a_slow_reboot_in_an_upgrade_the_guard_has_the_rest_of_that_time() {
    let mut cluster = Cluster::adopted(3);
    start_upgrade(&mut cluster);
    cluster.set_guard("m-0", false);
    assert_eq!(overdue_after(&mut cluster, 3600).reason, "MasterUnhealthy");
}

#[test]
fn an_upgrade_that_never_ends_is_overdue_only_if_it_holds_a_replacement() {
    let mut cluster = Cluster::adopted(3);
    start_upgrade(&mut cluster);
    cluster.steps_after(86_400);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");

    start_upgrade(&mut cluster);
    ask_to_replace(&mut cluster, "m-1");
    let wait = overdue_after(&mut cluster, 4 * 3600);
    assert_eq!((wait.reason.as_str(), wait.subject.as_str()), ("Upgrading", "MachineConfigPool/master"));
}

#[test]
fn what_would_hold_a_rollout_is_not_overdue_while_its_window_is_shut() {
    let mut cluster = Cluster::adopted(3);
    cluster.node("m-1").spec.unschedulable = true;
    let mut spec = resize_to("m5.2xlarge");
    spec["rollout"]["windows"] = json!([{"schedule": "0 2 29 2 *", "duration": "1h"}]);
    cluster.set_spec(spec);
    cluster.settle();
    cluster.steps_after(86_400);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn a_drain_has_its_time_anew_whenever_a_revision_moves_on() {
    let mut cluster = draining();
    cluster.start_revision_on("m-1");
    cluster.settle();
    cluster.pass_time(STUCK_AFTER - 60);
    cluster.calm_down();
    cluster.settle();
    assert_eq!(overdue_after(&mut cluster, STUCK_AFTER).reason, "Draining");
}

#[test]
fn a_deletion_is_offered_only_for_a_master_that_is_plainly_lost() {
    let offers_one =
        |it: &Cluster| it.plan().status.waits.iter().any(|wait| wait.command.contains(" delete "));
    let mut cluster = Cluster::adopted(3);
    cluster.set_guard("m-0", false);
    cluster.pass_time(299);
    assert!(!offers_one(&cluster), "its etcd may only be restarting");
    cluster.pass_time(1);
    assert!(offers_one(&cluster));
    cluster.remove_member("m-1");
    cluster.remove_member("m-2");
    cluster.pass_time(3600);
    assert!(!offers_one(&cluster), "in a restore, they may yet rejoin");

    let mut cluster = Cluster::adopted(3);
    cluster.machines().iter_mut().for_each(|machine| machine.status.phase = "Failed".into());
    assert_eq!(cluster.condition("Degraded"), "True MachineFailed");
    assert!(!offers_one(&cluster), "their members work");
}

#[test]
fn a_step_of_quorates_own_that_never_takes_effect_is_overdue() {
    let mut cluster = Cluster::adopted(3);
    cluster.set(1).spec.replicas = Some(2);
    cluster.control_plane.status = cluster.plan().status;
    cluster.pass_time(STUCK_AFTER);
    assert_eq!(cluster.condition("Degraded"), "True Working");
}

fn roll_back_a_replace(cluster: &mut Cluster) {
    cluster.set_spec(json!({"rollout": {"maxAttempts": 1}}));
    ask_to_replace(cluster, "m-1");
    cluster.settle();
    let new = cluster.newest(1);
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.terminate(&new);
    cluster.settle();
    assert_eq!(cluster.condition("Progressing"), "False RolledBack");
}

fn ask_to_retry(cluster: &mut Cluster) {
    cluster.control_plane.metadata.annotations.insert(names::RETRY_ANNOTATION.into(), "1".into());
}

#[test]
fn a_retry_does_not_turn_a_reboot_into_a_deletion() {
    let mut cluster = Cluster::adopted(3);
    roll_back_a_replace(&mut cluster);
    cluster.power("m-1", false);
    cluster.pass_time(10);
    ask_to_retry(&mut cluster);
    assert_eq!(cluster.steps_after(0), ["RequestRenewed m-1"]);
}

#[test]
fn taking_the_retry_annotation_off_is_no_retry() {
    let mut cluster = Cluster::adopted(3);
    ask_to_retry(&mut cluster);
    roll_back_a_replace(&mut cluster);
    cluster.control_plane.metadata.annotations.clear();
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(cluster.condition("Progressing"), "False RolledBack");
    ask_to_retry(&mut cluster);
    assert_eq!(cluster.steps_after(0)[0], "RequestRenewed m-1");
}

#[test]
fn a_replace_that_was_rolled_back_is_carried_out_when_it_is_retried_or_asked_for_again() {
    let retries: [fn(&mut Cluster); 2] = [ask_to_retry, |it| ask_to_replace(it, "m-1")];
    for retry in retries {
        let mut cluster = Cluster::adopted(3);
        roll_back_a_replace(&mut cluster);
        retry(&mut cluster);
        assert_eq!(cluster.settle().last().unwrap(), "MachineDetached m-1");
        finish(&mut cluster, 1);
        let status = cluster.plan().status;
        assert_eq!((status.history[0].result, status.rollback), (ReplacementResult::Succeeded, None));
        assert_eq!(cluster.condition("Progressing"), "False Done");
    }
}

#[test]
fn after_a_rollback_only_an_edit_of_what_the_masters_should_be_is_a_new_try() {
    let (mut cluster, new) = resizing();
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.terminate(&new);
    cluster.settle();
    let mut spec = resize_to("m5.2xlarge");
    for (section, field, value) in [
        ("repair", "unhealthyAfter", json!("10m")),
        ("rollout", "maxAttempts", json!(5)),
        ("loadBalancers", "drainTimeout", json!("1m")),
    ] {
        spec[section][field] = value;
        cluster.set_spec(spec.clone());
        assert_eq!(cluster.steps_after(0), NOTHING, "{field}");
        assert_eq!(cluster.set(0).provider_spec()["instanceType"], "m5.xlarge");
    }
    cluster.set_spec(resize_to("m5.4xlarge"));
    assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
}

#[test]
fn a_master_that_reboots_while_its_replace_waits_has_its_time_to_return() {
    let requests: [fn(&mut Cluster); 2] = [
        |it| ask_to_replace(it, "m-0"),
        |it| drop(it.machine("m-0").metadata.annotations.insert(names::REPLACE_ANNOTATION.into(), "".into())),
    ];
    for request in requests {
        let mut cluster = Cluster::adopted(3);
        cluster.node("m-1").spec.unschedulable = true;
        request(&mut cluster);
        assert_eq!(cluster.steps_after(0), NOTHING);
        cluster.pass_time(10);
        cluster.power("m-0", false);
        assert_eq!(cluster.steps_after(299), NOTHING);
        assert_eq!(cluster.steps_after(1)[0], "UnhealthyMasterDeleted m-0");
    }
}

#[test]
fn voters_without_machines_are_of_unknown_health_and_dead_ones_are_no_quorum() {
    let mut cluster = Cluster::adopted(3);
    cluster.machines().truncate(1);
    assert_eq!(cluster.condition("Available"), "Unknown VotersWithoutMachines");

    let mut cluster = Cluster::adopted(3);
    cluster.power("m-1", false);
    cluster.power("m-2", false);
    assert_eq!(cluster.condition("Available"), "False NoQuorum");
}

#[test]
fn with_repair_disabled_a_dead_zones_master_stays_until_a_person_asks() {
    let mut cluster = Cluster::adopted(3);
    cluster.power("m-2", false);
    let mut spec = domains::spec(&["m-0", "m-1", "new"]);
    spec["disableNodeAutoRepair"] = json!(true);
    cluster.set_spec(spec);
    cluster.settle();
    cluster.steps_after(86_400);
    assert!(!cluster.machine("m-2").metadata.is_deleting());
    let command = cluster.plan().status.waits.remove(0).command;
    assert_eq!(command, "kubectl -n openshift-machine-api delete machine/m-2 --wait=false");

    ask_to_replace(&mut cluster, "m-2");
    assert_eq!(cluster.steps_after(0)[0], "UnhealthyMasterDeleted m-2");
}

#[test]
fn a_name_in_a_command_reaches_the_program_as_one_word_or_there_is_no_command() {
    for name in ["a b", "$(reboot)", "`id`; ls", "it's", "\"*\""] {
        let command = Remedy::uncordon("", name).command.unwrap();
        let script = format!("kubectl() {{ printf '%s|' \"$@\"; }}; {command}");
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("uncordon|node/{name}|"));
    }
    assert_eq!(Remedy::uncordon("", "a\u{1b}[2J").command, None);
    assert_eq!(Remedy::remove_member("", Some("node"), "--endpoints=elsewhere").command, None);
}

#[test]
fn of_two_voters_nobody_is_told_to_remove_one() {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-1").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.remove_member("m-0");
    cluster.power("m-1", false);
    cluster.delete("m-1");
    cluster.settle();
    assert_eq!(cluster.gate("m-1"), "NoMajority");
    assert!(cluster.plan().status.waits.iter().all(|wait| !wait.command.contains("member remove")));
}

#[test]
fn two_deleted_masters_that_are_down_are_reported_by_what_holds_them() {
    let mut cluster = Cluster::adopted(5);
    cluster.calm_down();
    cluster.start_revision_on("m-0");
    for name in ["m-0", "m-1"] {
        cluster.machine(name).spec.lifecycle_hooks.pre_drain.push(etcd_hook());
        cluster.power(name, false);
    }
    cluster.pass_time(300);
    for name in ["m-0", "m-1"] {
        let deletion = format!("kubectl -n openshift-machine-api delete machine/{name} --wait=false");
        assert_eq!(cluster.plan().status.waits[0].command, deletion);
        cluster.delete(name);
    }
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.pass_time(STUCK_AFTER);
    assert_eq!(cluster.condition("Degraded"), "True MemberRemovalNeeded");
}

#[test]
fn of_two_successors_that_keep_each_other_out_the_older_is_given_up() {
    let mut cluster = Cluster::adopted(5);
    cluster.calm_down();
    let mut successors = Vec::new();
    for slot in [1, 0] {
        cluster.delete(&format!("m-{slot}"));
        cluster.steps_after(1);
        let new = cluster.newest(slot);
        cluster.boot(&new);
        cluster.start_revision_on(&new);
        cluster.steps_after(1);
        successors.push(new);
    }
    let steps = [cluster.steps_after(1800), cluster.steps_after(600)].concat();
    let discarded: Vec<_> = steps.iter().filter_map(|step| step.strip_prefix("AttemptDiscarded ")).collect();
    assert_eq!(discarded, [&successors[0]]);
}

#[test]
fn a_drain_is_timed_from_its_start_and_its_events_are_read_once_it_is_overdue() {
    let mut cluster = draining();
    cluster.pass_time(100);
    let began = json!([{"type": "Drainable", "status": "True", "lastTransitionTime": cluster.snapshot.now}]);
    cluster.machine("m-0").status.conditions = from_json(began);
    assert_eq!(wanted_events(&cluster.plan().status).count(), 0);
    overdue_after(&mut cluster, STUCK_AFTER);
    assert_eq!(wanted_events(&cluster.plan().status).next(), Some(("Machine", "m-0")));
}

#[test]
fn a_dump_shows_a_stall_by_the_objects_own_times() {
    let mut cluster = Cluster::adopted(3);
    cluster.machine("m-0").spec.lifecycle_hooks.pre_drain.push(etcd_hook());
    cluster.delete("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.control_plane.status.waits.clear();
    cluster.pass_time(STUCK_AFTER);
    assert_eq!(cluster.condition("Degraded"), "True EtcdOperatorHook");
}

#[test]
fn a_rolled_back_replace_is_asked_for_again_by_a_retry_and_by_nothing_else() {
    let mut cluster = Cluster::adopted(3);
    ask_to_retry(&mut cluster);
    roll_back_a_replace(&mut cluster);
    cluster.set_spec(json!({"template": {"instanceType": "m5.2xlarge"}}));
    assert_eq!(cluster.steps_after(0), NOTHING);

    let (mut cluster, new) = resizing();
    cluster.fail(&new, "no capacity");
    cluster.settle();
    cluster.terminate(&new);
    cluster.settle();
    ask_to_retry(&mut cluster);
    assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
}

#[test]
fn no_rollout_starts_while_the_quorum_check_is_off() {
    let mut cluster = Cluster::adopted(3);
    cluster.calm_down();
    cluster.snapshot.etcd_operator.iter_mut().flatten().for_each(|operator| {
        operator.spec = json!({"unsupportedConfigOverrides": {NO_QUORUM_CHECK: true}});
    });
    cluster.set_spec(resize_to("m5.2xlarge"));
    assert_eq!(cluster.steps_after(0), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True QuorumCheckOff");
    let command = |cluster: &Cluster| cluster.plan().status.waits.remove(0).command;
    assert!(command(&cluster).contains(r#""unsupportedConfigOverrides":null"#), "{{}} blocks upgrades");
    let operator = cluster.snapshot.etcd_operator.as_mut().unwrap().as_mut().unwrap();
    operator.spec["unsupportedConfigOverrides"]["other"] = json!(1);
    assert!(command(&cluster).contains(&format!(r#"{{"{NO_QUORUM_CHECK}":null}}"#)));
}
