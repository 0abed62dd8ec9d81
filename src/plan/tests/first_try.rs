//! `repair.firstTry`.

use quorate_api::{Replacement, names};
use serde_json::json;

use super::cluster::{Cluster, Spoil, from_json};
use crate::{
    model::{MAINTENANCE_LABEL, Remediation, Remediator, Resource, Unreadable},
    plan::{
        Write,
        safety::{death, first_try},
    },
};

const NOTHING: [&str; 0] = [];
const REQUESTED: [&str; 1] = ["RemediationRequested m-0"];
const WITHDRAWN: [&str; 1] = ["RemediationWithdrawn m-0"];

fn armed() -> Cluster {
    armed_with(3)
}

fn armed_with(masters: u8) -> Cluster {
    let mut cluster = Cluster::adopted(masters);
    cluster.calm_down();
    let template = json!({"kind": "FenceAgentsRemediationTemplate", "name": "reboot"});
    cluster.set_spec(json!({"repair": {"firstTry": {"remediationTemplate": template}}}));
    let object =
        json!({"metadata": {"name": "reboot"}, "spec": {"template": {"spec": {"agent": "fence_ipmilan"}}}});
    cluster.snapshot.remediator = Some(Remediator {
        kind: Resource::made_from(&from_json(template)).unwrap(),
        template: Ok(Some(from_json(object))),
        requests: Ok(Vec::new()),
    });
    // It proves nothing alone, and is there so that only the first try keeps a dead m-0.
    cluster.ask_for_repair("m-0");
    cluster.settle();
    cluster
}

fn rebooting() -> Cluster {
    let mut cluster = armed();
    cluster.power("m-0", false);
    assert_eq!([cluster.steps_after(0), cluster.steps_after(299)], [NOTHING; 2]);
    assert_eq!(cluster.steps_after(1), REQUESTED);
    cluster
}

impl Cluster {
    fn deletes_after(&mut self, seconds: i64) -> bool {
        self.steps_after(seconds).contains(&"DeadMasterDeleted m-0".into())
    }

    fn remediator(&mut self) -> &mut Remediator {
        self.snapshot.remediator.as_mut().unwrap()
    }

    fn requests(&mut self) -> &mut Vec<Remediation> {
        self.remediator().requests.as_mut().unwrap()
    }

    fn lose_node(&mut self, name: &str) {
        self.snapshot.nodes.as_mut().unwrap().retain(|node| node.metadata.name != format!("node-{name}"));
    }
}

#[test]
fn the_request_is_what_the_remediators_expect() {
    let mut cluster = armed();
    cluster.power("m-0", false);
    cluster.pass_time(300);
    let step = cluster.plan().steps.remove(0);
    let Write::Create(request) = &step.write else { panic!("{step:?}") };
    assert!(step.is_disruptive());
    assert_eq!(request["apiVersion"], "fence-agents-remediation.medik8s.io/v1alpha1");
    assert_eq!(
        (&request["kind"], &request["spec"]),
        (&json!("FenceAgentsRemediation"), &json!({"agent": "fence_ipmilan"}))
    );
    assert_eq!(request["metadata"]["annotations"]["remediation.medik8s.io/node-name"], "node-m-0");
    assert_eq!(request["metadata"]["ownerReferences"][0]["uid"], cluster.machine("m-0").metadata.uid);
}

#[test]
fn a_master_that_comes_back_is_kept() {
    let mut cluster = rebooting();
    let node = cluster.node("m-0").clone();
    cluster.lose_node("m-0");
    assert_eq!(cluster.steps_after(600), NOTHING);
    cluster.snapshot.nodes.as_mut().unwrap().push(node);
    cluster.power("m-0", true);
    assert_eq!(cluster.steps_after(0), WITHDRAWN);
    assert!(cluster.repair_is_armed());
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn one_that_does_not_has_its_request_withdrawn_and_is_then_deleted() {
    let mut cluster = rebooting();
    assert_eq!(cluster.steps_after(899), NOTHING);
    assert_eq!(cluster.steps_after(1)[..2], ["RemediationWithdrawn m-0", "DeadMasterDeleted m-0"]);
}

#[test]
fn one_that_has_to_stay_gets_no_second() {
    let mut cluster = rebooting();
    cluster.snapshot.repair_requests = Ok(Vec::new());
    assert_eq!([cluster.steps_after(900), cluster.steps_after(30 * 86400)].concat(), WITHDRAWN);
}

#[test]
fn it_is_withdrawn_from_a_master_that_returns_while_repair_is_held() {
    let mut cluster = rebooting();
    cluster.power("m-1", false);
    assert_eq!(cluster.steps_after(60), NOTHING);
    assert_eq!(cluster.condition("RepairAllowed"), "False TooManyUnhealthy");
    cluster.control_plane.spec.paused = true;
    cluster.power("m-0", true);
    assert_eq!(cluster.steps_after(0), WITHDRAWN);
    assert_eq!(cluster.steps_after(3600), NOTHING);
}

#[test]
fn it_is_withdrawn_first_whenever_the_master_or_the_setting_goes() {
    let ends: [Spoil; 5] = [
        |it| it.delete("m-0"),
        |it| it.ask_to_replace("m-0"),
        |it| it.set_spec(json!({})),
        |it| it.control_plane.metadata.deletion_timestamp = Some(it.snapshot.now),
        |it| it.start_revision_on("m-0"),
    ];
    for (index, end) in ends.into_iter().enumerate() {
        let mut cluster = rebooting();
        end(&mut cluster);
        cluster.pass_alone();
        assert!(cluster.requests().is_empty(), "{index}");
        assert_eq!(cluster.machine("m-0").metadata.is_deleting(), index == 0, "{index}");
    }
}

#[test]
fn with_no_voter_to_spare_there_is_none_while_another_node_is_behind() {
    let mut cluster = armed();
    cluster.start_revision_on("m-0");
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(300), ["DeadMasterDeleted m-0", "Released m-0"]);
}

#[test]
fn the_node_that_a_remediator_deletes_goes_once_the_operator_must_know_of_the_power_off() {
    let mut cluster = rebooting();
    cluster.delete_node("m-0");
    assert_eq!(cluster.steps_after(89), NOTHING);
    assert_eq!(cluster.steps_after(1), ["NodeLetGo node-m-0"]);
}

#[test]
fn the_node_that_a_remediator_deletes_stays_while_another_is_behind() {
    let mut cluster = rebooting();
    cluster.delete_node("m-0");
    cluster.start_revision_on("m-0");
    assert_eq!(cluster.steps_after(90)[..1], WITHDRAWN);
    assert!(cluster.has_node("m-0"));
}

#[test]
fn it_waits_until_the_etcd_operator_knows_of_the_death() {
    let mut cluster = armed();
    cluster.control_plane.spec.repair.unhealthy_after = Some(quorate_api::Duration::from_secs(10));
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(89), NOTHING);
    assert_eq!(cluster.steps_after(1), REQUESTED);
}

#[test]
fn there_is_none_while_repair_is_held_or_for_a_master_that_no_reboot_can_reach() {
    let spoilers: [Spoil; 6] = [
        |it| it.control_plane.spec.paused = true,
        |it| it.control_plane.spec.disable_node_auto_repair = true,
        |it| it.power("m-1", false),
        Cluster::add_stray_node,
        |it| it.lose_node("m-0"),
        |it| it.machine("m-0").status.phase = "Failed".into(),
    ];
    for (index, spoil) in spoilers.into_iter().enumerate() {
        let mut cluster = armed();
        cluster.power("m-0", false);
        spoil(&mut cluster);
        assert!(!cluster.steps_after(300).contains(&REQUESTED[0].into()), "{index}");
    }
}

#[test]
fn a_master_that_could_get_no_successor_is_still_rebooted() {
    let mut cluster = armed();
    cluster.set(0).spec.template.spec.provider_spec.value = json!({"kind": "BareMetalMachineProviderSpec"});
    cluster.settle();
    cluster.power("m-0", false);
    assert_eq!(cluster.steps_after(1200), REQUESTED);
    assert_eq!(cluster.condition("RepairAllowed"), "False NoSpareCapacity");
}

#[test]
fn a_master_that_keeps_dying_is_rebooted_twice_unless_a_week_lies_between() {
    for (pause, third) in [(6 * 86400, "DeadMasterDeleted m-0"), (7 * 86400, REQUESTED[0])] {
        let mut cluster = rebooting();
        for expected in [REQUESTED[0], third] {
            cluster.power("m-0", true);
            assert_eq!(cluster.steps_after(0), WITHDRAWN);
            cluster.pass_time(if cluster.control_plane.status.first_tries[0].count == 2 {
                pause
            } else {
                3600
            });
            cluster.power("m-0", false);
            assert!(cluster.steps_after(300).contains(&expected.into()), "{expected}");
        }
    }
}

#[test]
fn a_remediator_that_finishes_a_withdrawn_request_keeps_the_master_until_the_time_out() {
    let mut cluster = rebooting();
    cluster.power("m-0", true);
    cluster.requests()[0].metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert_eq!(cluster.settle(), NOTHING);
    cluster.lose_node("m-0");
    cluster.settle();
    assert_eq!([cluster.deletes_after(899), cluster.deletes_after(1)], [false, true]);
}

#[test]
fn a_stalled_leaders_late_request_is_withdrawn_and_anothers_is_left_alone() {
    let late = rebooting().requests().remove(0);
    let mut cluster = armed();
    *cluster.requests() = vec![late, from_json(json!({"metadata": {"name": "worker"}}))];
    assert_eq!(cluster.steps_after(0), WITHDRAWN);
}

#[test]
fn a_template_that_is_missing_or_unreadable_is_a_warning_and_does_not_keep_a_dead_master() {
    for (template, seconds) in [(Ok(None), 0), (Err(Unreadable("403".into())), 900)] {
        let mut cluster = armed();
        cluster.remediator().template = template;
        assert_eq!(cluster.warnings(), ["NoFirstTry"]);
        cluster.power("m-0", false);
        assert_eq!([cluster.deletes_after(300), cluster.deletes_after(seconds)], [seconds == 0, seconds > 0]);
    }
}

#[test]
fn a_reference_that_names_no_template_is_refused() {
    for template in [
        json!({"kind": "Metal3Remediation", "name": "reboot"}),
        json!({"kind": "OtherTemplate", "name": "reboot"}),
        json!({"apiVersion": "a/../v1", "kind": "OtherTemplate", "name": "reboot"}),
        json!({"kind": "Metal3RemediationTemplate", "name": "a,b=c"}),
    ] {
        let mut cluster = Cluster::adopted(3);
        cluster.set_spec(json!({"repair": {"firstTry": {"remediationTemplate": template}}}));
        assert_eq!(cluster.condition("Degraded"), "True InvalidSpec", "{template}");
    }
}

#[test]
fn a_blip_or_unknown_evidence_delays_it_and_only_one_that_lasts_leaves_the_master_to_repair() {
    let spoilers: [(Spoil, Spoil); 2] = [
        (|it| it.set_guard("m-1", false), |it| it.set_guard("m-1", true)),
        (|it| it.snapshot.etcd_operator = Err(Unreadable("500".into())), Cluster::calm_down),
    ];
    for (spoil, mend) in spoilers {
        let mut clusters = [armed(), armed()];
        for cluster in &mut clusters {
            cluster.power("m-0", false);
            spoil(cluster);
            assert_eq!(cluster.steps_after(1199), NOTHING);
        }
        let [mut passes, mut lasts] = clusters;
        mend(&mut passes);
        assert_eq!(passes.steps_after(0), REQUESTED);
        assert_eq!(lasts.steps_after(1).iter().filter(|step| *step == REQUESTED[0]).count(), 0);
        assert!(lasts.plan().status.waits.iter().any(|wait| wait.message.contains("due for repair")));
    }
}

#[test]
fn removing_the_setting_does_not_have_a_master_deleted_in_mid_reboot() {
    let mut cluster = rebooting();
    cluster.lose_node("m-0");
    cluster.set_spec(json!({}));
    cluster.requests()[0].metadata.deletion_timestamp = Some(cluster.snapshot.now);
    assert!(!cluster.deletes_after(60));
}

#[test]
fn a_voter_whose_address_only_its_deleted_node_listed_is_no_stray() {
    let mut cluster = rebooting();
    cluster.machine("m-0").status.addresses =
        from_json(json!([{"type": "InternalIP", "address": "172.22.0.9"}]));
    cluster.lose_node("m-0");
    assert!(cluster.deletes_after(900));
}

#[test]
fn there_is_none_where_a_learner_makes_the_operator_believe_that_etcd_can_spare_a_voter() {
    for has_a_learner in [false, true] {
        let mut cluster = armed_with(5);
        cluster.delete("m-4");
        cluster.see_off("m-4");
        if has_a_learner {
            let new = cluster.newest(4);
            cluster.boot(&new);
            cluster.set_guard(&new, true);
        }
        cluster.calm_down();
        cluster.power("m-0", false);
        let steps = [cluster.steps_after(0), cluster.steps_after(300)].concat();
        assert_eq!(steps == REQUESTED, !has_a_learner, "{steps:?}");
    }
}

#[test]
fn only_a_voter_that_is_down_by_accident_and_is_meant_to_stay_is_owed_one() {
    let cases: [Spoil; 7] = [
        |it| it.power("m-0", true),
        |it| it.lose_node("m-0"),
        |it| it.remove_member("m-0"),
        |it| it.delete("m-0"),
        |it| _ = it.machine("m-0").metadata.annotations.insert(names::LOST_ANNOTATION.into(), String::new()),
        |it| _ = it.node("m-0").metadata.labels.insert(MAINTENANCE_LABEL.into(), "true".into()),
        |it| {
            let record = Replacement {
                new_machine: "m-0".into(),
                ..super::rollout::resizing().0.plan().status.replacement.unwrap()
            };
            it.control_plane.status.replacement = Some(record);
        },
    ];
    for (index, spoil) in cases.into_iter().enumerate() {
        let mut cluster = armed();
        cluster.power("m-0", false);
        assert!(cluster.ask("m-0", first_try::is_owed));
        spoil(&mut cluster);
        assert!(!cluster.ask("m-0", first_try::is_owed), "{index}");
    }
}

#[test]
fn a_master_with_no_slot_is_worth_curing_only_before_adoption_and_unless_it_is_deleted() {
    let mut cluster = Cluster::installed(3);
    assert!(cluster.ask("m-0", first_try::is_worth_curing));
    cluster.delete("m-0");
    assert!(!cluster.ask("m-0", first_try::is_worth_curing));
    let mut cluster = armed();
    cluster.add_master("extra");
    assert!(!cluster.ask("extra", first_try::is_worth_curing));
}

#[test]
fn none_is_called_for_during_a_pause() {
    let mut cluster = armed();
    cluster.power("m-0", false);
    cluster.pass_time(300);
    assert!(cluster.ask("m-0", first_try::is_called_for));
    cluster.control_plane.spec.paused = true;
    assert!(!cluster.ask("m-0", first_try::is_called_for));
}

#[test]
fn a_cordon_that_the_remediator_leaves_buys_the_master_no_more_time() {
    let mut cluster = rebooting();
    cluster.node("m-0").spec.unschedulable = true;
    assert!(cluster.ask("m-0", death::is_due));
}

#[test]
fn with_a_voter_to_spare_there_is_one_though_another_node_is_behind() {
    let mut cluster = armed_with(5);
    cluster.start_revision_on("m-1");
    cluster.power("m-0", false);
    assert_eq!([cluster.steps_after(0), cluster.steps_after(300)].concat(), REQUESTED);
}
