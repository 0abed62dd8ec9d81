//! Routine work, which costs no master and asks for nobody. tests/cases.rs has more, as dumps.

use quorate_api::{MemberState, names};
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    hosts::adopted_with_the_defaults,
    oddities::lose_instance,
    one_decider::watched,
    stalls::{STUCK_AFTER, start_upgrade},
};
use crate::{
    model::{MAINTENANCE_LABEL, NO_QUORUM_CHECK, Remediator, Resource},
    plan::Write,
};

const NOTHING: [&str; 0] = [];

impl Cluster {
    fn drain(&mut self, name: &str) {
        self.node(name).spec.unschedulable = true;
        self.snapshot.guards.as_mut().unwrap().retain(|it| it.spec.node_name != format!("node-{name}"));
    }

    /// The new guard is unready at first.
    fn uncordon(&mut self, name: &str) {
        self.node(name).spec.unschedulable = false;
        let guard = from_json(json!({"spec": {"nodeName": format!("node-{name}")}}));
        self.snapshot.guards.as_mut().unwrap().push(guard);
        self.set_guard(name, false);
    }

    fn report_members(&mut self, are_healthy: bool) {
        let status = if are_healthy { "False" } else { "True" };
        self.etcd().conditions = from_json(
            json!([{"type": "EtcdMembersDegraded", "status": status, "lastTransitionTime": self.snapshot.now}]),
        );
    }

    /// Nothing is done to a master, nobody is asked, and no alert has its signal.
    #[track_caller]
    fn assert_is_quiet_after(&mut self, seconds: i64) {
        assert!(!self.repairs_after(seconds));
        let plan = self.plan();
        assert_eq!(self.condition("Degraded"), "False AsExpected", "{:#?}", plan.status.waits);
        assert!(!self.condition("Available").starts_with("False"));
        assert_eq!((plan.down, plan.flapping), (vec![], vec![]));
    }

    fn commands(&self) -> String {
        self.plan().status.waits.into_iter().map(|wait| wait.command).collect()
    }
}

fn beside_the_operator() -> Cluster {
    let mut cluster = watched();
    cluster.calm_down();
    cluster.report_members(true);
    cluster.settle();
    cluster
}

#[test]
fn a_drained_master_stays_whatever_is_set_and_only_its_cordon_is_named() {
    for spec in [json!({}), json!({"repair": {"memberUnhealthyAfter": "1m"}})] {
        let mut cluster = watched();
        cluster.set_spec(spec);
        cluster.drain("m-1");
        [0, 86_400].into_iter().for_each(|seconds| cluster.assert_is_quiet_after(seconds));
        assert_eq!(cluster.commands(), "kubectl uncordon node/node-m-1");
    }
}

#[test]
fn a_rollout_that_a_drain_holds_up_asks_for_the_uncordon_and_no_deletion() {
    let mut cluster = watched();
    cluster.drain("m-1");
    cluster.ask_to_replace("m-1");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(STUCK_AFTER)], [NOTHING; 2]);
    assert_eq!(cluster.condition("Degraded"), "True NodeCordoned");
}

#[test]
fn a_cordoned_master_that_goes_down_gets_upgrade_timeout() {
    let mut cluster = watched();
    cluster.drain("m-1");
    cluster.lose("m-1");
    cluster.assert_is_quiet_after(3599);
    assert!(cluster.repairs_after(1));
}

#[test]
fn a_master_under_maintenance_stays_and_has_its_time_to_boot_once_that_ends() {
    let mut cluster = watched();
    cluster.node("m-1").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into());
    cluster.lose("m-1");
    cluster.assert_is_quiet_after(7 * 86_400);
    assert_eq!(cluster.wait_of("m-1").reason, "UnderMaintenance");
    cluster.node("m-1").metadata.labels.clear();
    assert_eq!([0, 299, 1].map(|seconds| cluster.repairs_after(seconds)), [false, false, true]);
}

#[test]
fn a_change_that_a_maintenance_holds_asks_nobody() {
    for work in [Cluster::lose, Cluster::drain] {
        let mut cluster = watched();
        cluster.node("m-1").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into());
        work(&mut cluster, "m-1");
        cluster.ask_to_replace("m-0");
        cluster.settle();
        cluster.assert_is_quiet_after(7 * 86_400);
        assert_eq!(cluster.why_nothing_starts(), "UnderMaintenance");
    }
}

#[test]
fn a_maintenance_that_ends_before_the_uncordon_leaves_upgrade_timeout_to_boot() {
    let mut cluster = watched();
    cluster.drain("m-1");
    cluster.node("m-1").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into());
    cluster.lose("m-1");
    cluster.assert_is_quiet_after(3 * 3600);
    cluster.node("m-1").metadata.labels.clear();
    assert_eq!([0, 3599, 1].map(|seconds| cluster.repairs_after(seconds)), [false, false, true]);
}

#[test]
fn a_cordon_counts_after_its_node_has_gone() {
    let mut cluster = watched();
    cluster.drain("m-1");
    cluster.lose("m-1");
    cluster.snapshot.nodes.as_mut().unwrap().retain(|node| node.metadata.name != "node-m-1");
    assert_eq!([0, 3599, 1].map(|seconds| cluster.repairs_after(seconds)), [false, false, true]);
}

#[test]
fn a_person_hears_of_an_instance_that_is_lost_under_maintenance() {
    let mut cluster = watched();
    cluster.node("m-1").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into());
    cluster.lose("m-1");
    lose_instance(&mut cluster, "m-1");
    assert!(!cluster.repairs_after(86_400));
    assert_eq!(cluster.condition("Degraded"), "True UnderMaintenance");
}

#[test]
fn a_drain_hides_no_dead_etcd_for_longer_than_upgrade_timeout() {
    let mut cluster = beside_the_operator();
    cluster.drain("m-1");
    cluster.report_members(false);
    cluster.assert_is_quiet_after(3599);
    assert_eq!(cluster.steps_after(2), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "True NodeCordoned");
}

#[test]
fn a_drain_that_holds_up_another_masters_repair_is_said_to() {
    let mut cluster = watched();
    cluster.drain("m-1");
    assert_eq!(cluster.condition("RepairAllowed"), "False NodeCordoned");
    cluster.lose("m-2");
    assert!(!cluster.wait_of("m-2").message.contains("replaced"));
    assert!(!cluster.repairs_after(300));
    assert!(cluster.message("Degraded").contains("m-2 is down, and repair waits."));
    cluster.uncordon("m-1");
    cluster.set_guard("m-1", true);
    assert!(cluster.repairs_after(0));
}

#[test]
fn a_successor_that_votes_and_is_drained_has_not_failed() {
    let mut cluster = watched();
    cluster.ask_to_replace("m-0");
    cluster.settle();
    let new = cluster.newest(0);
    cluster.join(&new);
    cluster.drain(&new);
    cluster.settle();
    assert_eq!([cluster.steps_after(3600), cluster.steps_after(3600)], [NOTHING; 2]);
    assert!(cluster.commands().contains("uncordon") && !cluster.commands().contains("delete"));
}

#[test]
fn a_kubelet_whose_clock_is_behind_does_not_use_up_its_masters_time() {
    let mut cluster = watched();
    let ready = json!([{"type": "Ready", "status": "False", "lastTransitionTime": cluster.snapshot.now}]);
    cluster.pass_time(3000);
    cluster.node("m-1").status.conditions = from_json(ready);
    cluster.set_guard("m-1", false);
    cluster.ask_for_repair("m-1");
    assert_eq!([0, 299, 1].map(|seconds| cluster.repairs_after(seconds)), [false, false, true]);
}

#[test]
fn a_person_who_turns_the_quorum_check_off_is_given_time_and_told_how_to_turn_it_on() {
    let mut cluster = beside_the_operator();
    let operator = cluster.snapshot.etcd_operator.as_mut().unwrap().as_mut().unwrap();
    operator.spec = json!({"unsupportedConfigOverrides": {NO_QUORUM_CHECK: true}});
    (cluster.snapshot.budget, cluster.snapshot.guards) = (Ok(None), Ok(Vec::new()));
    cluster.assert_is_quiet_after(0);
    assert!(cluster.commands().contains(r#"{"unsupportedConfigOverrides":null}"#));
}

/// The operator's pod goes with a deleted Node.
#[test]
fn the_etcd_operators_word_stands_while_it_starts_again() {
    let mut cluster = beside_the_operator();
    cluster.delete_node("m-1");
    cluster.ask_for_repair("m-1");
    cluster.settle();
    cluster.pass_time(300);
    cluster.etcd().conditions = from_json(json!([
        {"type": "EtcdMembersDegraded", "status": "False"},
        {"type": "EtcdMembersControllerDegraded", "status": "True", "lastTransitionTime": cluster.snapshot.now},
    ]));
    assert_eq!([cluster.repairs_after(119), cluster.repairs_after(1)], [false, true]);
}

#[test]
fn a_master_that_was_wrongly_failed_long_ago_gets_its_time_when_its_node_is_deleted() {
    let mut cluster = watched();
    lose_instance(&mut cluster, "m-0");
    cluster.ask_for_repair("m-0");
    cluster.steps_after(86_400);
    cluster.snapshot.nodes.as_mut().unwrap().retain(|node| node.metadata.name != "node-m-0");
    assert_eq!([0, 299, 1].map(|seconds| cluster.repairs_after(seconds)), [false, false, true]);
}

#[test]
fn a_master_whose_node_is_deleted_stays_for_as_long_as_its_etcd_is_healthy() {
    let mut cluster = beside_the_operator();
    cluster.delete_node("m-1");
    cluster.ask_for_repair("m-1");
    assert_eq!([cluster.steps_after(0), cluster.steps_after(86_400)].concat(), ["NodeLetGo node-m-1"]);
    let wait = cluster.wait_of("m-1");
    assert!(wait.overdue && wait.remedy.starts_with("Restart its kubelet"), "{wait:?}");
    assert!(!cluster.commands().contains("delete"));
    cluster.report_members(false);
    assert!(cluster.repairs_after(0));
}

#[test]
fn a_master_that_registers_under_a_new_name_is_the_same_master() {
    let mut cluster = watched();
    cluster.node("m-1").spec.provider_id = "m-1".into();
    cluster.node("m-1").metadata.name = "renamed".into();
    cluster.assert_is_quiet_after(60);
    assert_eq!(cluster.plan().status.machines[1].node, "renamed");
}

#[test]
fn a_silent_kubelet_costs_its_master_only_where_quorate_can_see_that_through_and_only_after_upgrade_timeout()
{
    for manages_members in [false, true] {
        let mut cluster = beside_the_operator();
        if manages_members {
            cluster.manage_members();
            assert_eq!(cluster.member("m-1").health, MemberState::Healthy);
        }
        cluster.lose("m-1");
        assert_eq!([cluster.repairs_after(3599), cluster.repairs_after(1)], [false, manages_members]);
    }
}

#[test]
fn a_guard_that_fails_beside_a_healthy_member_costs_no_master() {
    let mut cluster = beside_the_operator();
    cluster.set_spec(json!({"repair": {"memberUnhealthyAfter": "1m"}}));
    cluster.set_guard("m-1", false);
    assert_eq!([cluster.steps_after(0), cluster.steps_after(86_400)], [NOTHING; 2]);
    assert!(cluster.message("Degraded").contains("Mend its guard") && !cluster.commands().contains("delete"));
}

#[test]
fn a_wrongly_failed_master_stays_through_a_reboot_and_until_a_person_has_it_replaced() {
    let mut cluster = watched();
    lose_instance(&mut cluster, "m-0");
    cluster.ask_for_repair("m-0");
    assert_eq!(cluster.steps_after(86_400), NOTHING);
    assert_eq!(cluster.commands(), "quorate replace m-0");
    cluster.power("m-0", false);
    assert!(!cluster.repairs_after(299));
    cluster.power("m-0", true);
    cluster.ask_to_replace("m-0");
    assert_eq!(cluster.steps_after(0), ["MachineDetached m-0"]);
}

#[test]
fn a_wrongly_failed_master_stays_at_the_opt_in_and_no_warning_says_otherwise() {
    let mut cluster = Cluster::installed(3);
    lose_instance(&mut cluster, "m-0");
    cluster.pass_time(3600);
    assert_eq!(cluster.warnings(), NOTHING);
    let mut cluster = cluster.adopt();
    cluster.ask_for_repair("m-0");
    assert!(!cluster.repairs_after(3600));
}

#[test]
fn a_master_outside_its_failure_domains_is_given_up_only_as_repair_would() {
    let holds: [(Spoil, i64); 3] = [
        (|_| (), 299),
        (
            |it| {
                _ = it
                    .control_plane
                    .metadata
                    .annotations
                    .insert(names::REPAIR_PAUSED_ANNOTATION.into(), "".into())
            },
            3600,
        ),
        (|it| _ = it.node("m-2").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into()), 3600),
    ];
    for (hold, seconds) in holds {
        let mut cluster = watched();
        hold(&mut cluster);
        cluster.lose("m-2");
        cluster.set_spec(super::domains::spec(&["m-0", "m-1", "new"]));
        assert!(!cluster.repairs_after(seconds));
    }
}

#[test]
fn a_whole_upgrade_is_quiet_and_offers_no_command() {
    let mut cluster = beside_the_operator();
    let conditions = json!([{"type": "Progressing", "status": "True"}]);
    cluster.snapshot.cluster_version = Ok(from_json(json!({"status": {"conditions": conditions}})));
    let (masters, budget) = (["m-0", "m-1", "m-2"], cluster.snapshot.budget.clone());
    let pass = |cluster: &mut Cluster, seconds| {
        for seconds in [0, seconds] {
            cluster.assert_is_quiet_after(seconds);
            assert_eq!(cluster.commands(), "");
        }
    };
    (cluster.snapshot.budget, cluster.snapshot.guards) = (Ok(None), Ok(Vec::new()));
    pass(&mut cluster, 1200);
    assert_eq!(cluster.condition("Available"), "Unknown EvidenceDisagrees");
    cluster.snapshot.budget = budget;
    masters.into_iter().for_each(|name| cluster.uncordon(name));
    pass(&mut cluster, 20);
    masters.into_iter().for_each(|name| cluster.set_guard(name, true));
    start_upgrade(&mut cluster);
    type Stage = fn(&mut Cluster, &str);
    let stages: [(Stage, i64); 5] = [
        (Cluster::drain, 600),
        (Cluster::lose, 1500),
        (|it, name| it.power(name, true), 60),
        (Cluster::uncordon, 20),
        (|it, name| it.set_guard(name, true), 1),
    ];
    for (name, (stage, seconds)) in masters.into_iter().flat_map(|name| stages.map(|stage| (name, stage))) {
        stage(&mut cluster, name);
        pass(&mut cluster, seconds);
    }
}

#[test]
fn with_no_guards_a_deletion_is_held() {
    let mut cluster = beside_the_operator();
    cluster.snapshot.guards = Ok(Vec::new());
    cluster.delete("m-0");
    assert_eq!(cluster.steps_after(0), NOTHING);
}

#[test]
fn while_the_api_answers_quorum_is_not_called_lost_and_no_deletion_is_offered() {
    let mut cluster = watched();
    ["m-0", "m-1", "m-2"].into_iter().for_each(|name| cluster.lose(name));
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    assert_eq!(cluster.steps_after(7 * 86_400), NOTHING);
    assert_eq!(cluster.condition("Available"), "Unknown EvidenceDisagrees");
    assert_eq!(cluster.commands(), "kubectl get certificatesigningrequests");
}

#[test]
fn short_outages_add_up_unless_they_are_planned_and_are_forgotten_after_a_day() {
    for is_cordoned in [false, true] {
        let mut cluster = watched();
        cluster.node("m-1").spec.unschedulable = is_cordoned;
        let counts = [(); 3].map(|()| {
            cluster.lose("m-1");
            assert!(!cluster.repairs_after(200));
            cluster.power("m-1", true);
            cluster.steps_after(600);
            cluster.plan().flapping.len()
        });
        assert_eq!(counts, [0, 0, usize::from(!is_cordoned)]);
        assert_eq!(cluster.warnings().contains(&"MasterFlapping".into()), !is_cordoned);
        cluster.assert_is_quiet_after(86_400);
    }
}

fn bare_metal_with_metal3() -> Cluster {
    let mut cluster = adopted_with_the_defaults();
    cluster.snapshot.remediator =
        Some(Remediator { kind: Resource::METAL3_REQUESTS, template: Ok(None), requests: Ok(Vec::new()) });
    cluster
}

#[test]
fn bare_metal_gets_twenty_minutes_and_one_reboot_and_is_wiped_only_if_that_is_asked_for() {
    let mut cluster = bare_metal_with_metal3();
    assert!(cluster.repair_is_armed() && cluster.warnings().is_empty());
    assert_eq!(cluster.health_check().spec["unhealthyConditions"][0]["timeout"], "20m");
    cluster.lose("m-0");
    assert_eq!(cluster.steps_after(1199), NOTHING);
    cluster.pass_time(1);
    let Write::Create(request) = cluster.plan().steps.remove(0).write else { panic!("no request") };
    assert_eq!(
        (&request["kind"], &request["spec"]["strategy"]["type"]),
        (&json!("Metal3Remediation"), &json!("Reboot"))
    );
    assert_eq!(cluster.settle(), ["RemediationRequested m-0"]);
    assert_eq!(cluster.steps_after(1199), NOTHING);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    assert_eq!([cluster.steps_after(1), cluster.steps_after(86_400)].concat(), ["RemediationWithdrawn m-0"]);
    assert_eq!(cluster.condition("Degraded"), "True HostKept");
    assert!(cluster.message("Degraded").contains("wipes every disk"));
    cluster.control_plane.spec.repair.wipe_hosts = true;
    assert!(cluster.repairs_after(0));
}

#[test]
fn a_dead_etcd_wipes_no_host_either() {
    let mut cluster = adopted_with_the_defaults();
    assert_eq!(cluster.condition("RepairAllowed"), "False HostKept");
    cluster.set_spec(json!({"repair": {"memberUnhealthyAfter": "1m"}}));
    cluster.set_guard("m-0", false);
    assert_eq!([cluster.steps_after(0), cluster.steps_after(86_400)], [NOTHING; 2]);
}

#[test]
fn a_host_that_a_person_has_set_offline_is_neither_rebooted_nor_wiped() {
    let mut cluster = bare_metal_with_metal3();
    cluster.control_plane.spec.repair.wipe_hosts = true;
    cluster.host("h-m-0").spec.online = Some(false);
    cluster.lose("m-0");
    assert_eq!(cluster.steps_after(86_400), NOTHING);
    cluster.assert_is_quiet_after(0);
}

#[test]
fn a_report_that_another_member_is_unhealthy_costs_no_master_whose_kubelet_hangs() {
    for (names, is_repaired) in [
        ("node-m-2 is unhealthy", false),
        ("NAME-PENDING-10.0.0.9 has not started", false),
        ("node-m-1 is unhealthy", true),
        ("NAME-PENDING-10.0.0.9 has not started, node-m-1 is unhealthy", true),
        ("a-former-name is unhealthy", true),
    ] {
        let mut cluster = beside_the_operator();
        cluster.lose("m-1");
        assert!(!cluster.repairs_after(3600));
        let message = format!("2 of 3 members are available, {names}");
        cluster.etcd().conditions =
            from_json(json!([{"type": "EtcdMembersDegraded", "status": "True", "message": message}]));
        assert_eq!(cluster.repairs_after(0), is_repaired, "{names}");
    }
}

#[test]
fn the_operators_word_does_not_cover_a_master_that_is_still_listed_and_that_etcd_does_not_have() {
    let mut cluster = beside_the_operator();
    cluster.manage_members();
    cluster.lose("m-1");
    cluster.drop_member("m-1");
    cluster.control_plane.spec.paused = true;
    cluster.steps_after(300);
    assert!(cluster.commands().contains("delete machine/m-1"), "{:#?}", cluster.plan().status.waits);

    // The list also has m-2, which makes it doubt the majority.
    cluster.set_guard("m-2", false);
    cluster.steps_after(300);
    assert_eq!(cluster.condition("Available"), "Unknown EvidenceDisagrees");
    assert!(cluster.commands().contains("delete machine/m-1"), "{:#?}", cluster.plan().status.waits);
}

#[test]
fn no_deletion_is_offered_for_the_masters_that_a_restore_has_left_out_and_the_list_still_has() {
    let mut cluster = beside_the_operator();
    cluster.manage_members();
    for name in ["m-1", "m-2"] {
        cluster.set_guard(name, false);
        cluster.drop_member(name);
    }
    cluster.settle();
    cluster.steps_after(3600);
    assert!(!cluster.commands().contains("delete machine"), "{}", cluster.commands());
}

#[test]
fn a_member_that_answers_has_its_time_though_the_provider_calls_its_instance_gone() {
    let mut cluster = beside_the_operator();
    cluster.manage_members();
    cluster.lose("m-1");
    lose_instance(&mut cluster, "m-1");
    assert_eq!([0, 3599, 1].map(|seconds| cluster.repairs_after(seconds)), [false, false, true]);
}
