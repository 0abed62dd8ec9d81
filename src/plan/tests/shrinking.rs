//! From five masters to three.

use quorate_api::Cause;
use serde_json::json;

use super::{
    cluster::{Cluster, Spoil, from_json},
    domains,
    growing::{NOTHING, grown},
    rollout::{finish, resize_to},
};

impl Cluster {
    pub fn installed_with(&mut self, count: u8) {
        self.calm_down();
        let operator = self.snapshot.etcd_operator.as_mut().unwrap().as_mut().unwrap();
        operator.spec = json!({"observedConfig": {"controlPlane": {"replicas": count}}});
    }

    fn deleting(&mut self) -> Vec<String> {
        self.machines()
            .iter()
            .map(|it| &it.metadata)
            .filter(|it| it.is_deleting())
            .map(|it| it.name.clone())
            .collect()
    }

    /// Sees off whoever is deleted, until nobody is. Gives their zones.
    fn see_all_off(&mut self) -> Vec<String> {
        let mut zones = Vec::new();
        while let Some(name) = self.deleting().pop() {
            zones.extend(
                self.plan().status.machines.into_iter().filter(|it| it.name == name).map(|it| it.zone),
            );
            self.see_off(&name);
        }
        zones
    }
}

#[test]
fn slots_are_retired_one_at_a_time_from_the_fullest_zones_as_the_preview_says_and_each_set_goes_first() {
    let mut cluster = grown();
    let (fourth, fifth) = (cluster.newest(3), cluster.newest(4));
    let preview = json!(cluster.scale_preview(3));
    assert_eq!([&preview["slots"][0]["machine"], &preview["slots"][1]["machine"]], [&fifth, &fourth]);
    assert_eq!(preview["tolerableFailures"], json!({"before": 2, "during": 1, "after": 1}));

    let set = "MachineSetDeleted c-master-4-controlplane".into();
    assert_eq!(cluster.scale(3)[..2], [set, format!("MasterRetired {fifth}")]);
    assert_eq!(cluster.deleting(), [fifth]);
    assert_eq!(cluster.see_all_off(), ["m-1", "m-0"]);
    assert_eq!(
        (cluster.zones(), cluster.live_sets().len()),
        (["m-0", "m-1", "m-2"].map(String::from).into(), 3)
    );
    assert_eq!(cluster.history()[..2], ["3 Retired Succeeded", "4 Retired Succeeded"]);
    assert_eq!((cluster.warnings(), cluster.repair_is_armed()), (Vec::new(), true));
}

#[test]
fn of_two_two_and_one_the_lone_master_goes_first_if_it_is_unhealthy_and_the_end_is_spread_or_a_warning() {
    for has_domains in [false, true] {
        let mut cluster = grown();
        if has_domains {
            cluster.set_spec(domains::spec(&["m-0", "m-1", "m-2"]));
        }
        cluster.power("m-2", false);
        cluster.scale(3);
        assert_eq!(cluster.deleting(), NOTHING, "it may be a blip");
        cluster.steps_after(60);
        assert_eq!(cluster.see_all_off(), ["m-2", "m-1"]);
        assert_eq!(cluster.plan().status.slots, [0, 1, 3]);
        if has_domains {
            finish(&mut cluster, 3);
            assert_eq!(cluster.zones(), ["m-0", "m-1", "m-2"]);
        } else {
            assert_eq!(cluster.warnings(), ["SharedZone"]);
        }
        assert_eq!(cluster.condition("UpToDate"), "True UpToDate");
    }
}

#[test]
fn two_dead_masters_are_both_retired_since_the_others_are_a_majority() {
    let mut cluster = grown();
    ["m-0", "m-1"].into_iter().for_each(|name| cluster.power(name, false));
    cluster.steps_after(300);
    assert_eq!(
        (cluster.condition("RepairAllowed").as_str(), cluster.deleting().len()),
        ("False TooManyUnhealthy", 0)
    );
    cluster.scale(3);
    assert_eq!(cluster.deleting(), ["m-0", "m-1"]);
    cluster.remove_member("m-0");
    cluster.see_all_off();
    assert_eq!((cluster.plan().status.slots, cluster.machines().len()), (vec![2, 3, 4], 3));
}

#[test]
fn a_slot_that_is_under_repair_is_retired_in_place_of_a_healthy_one_and_its_successor_with_it() {
    let mut cluster = grown();
    cluster.power("m-0", false);
    cluster.delete("m-0");
    cluster.settle();
    let successor = cluster.newest(0);
    cluster.scale(3);
    assert_eq!(cluster.deleting(), ["m-0", &successor]);
    assert_eq!(cluster.history()[0], "0 Unhealthy Cancelled");
}

#[test]
fn a_healthy_master_is_retired_only_from_calm_and_when_a_rollout_could_start() {
    let holds: [(Spoil, &str); 7] = [
        (|it| it.control_plane.spec.paused = true, "Paused"),
        (
            |it| {
                it.control_plane.spec.rollout.windows =
                    from_json(json!([{"schedule": "0 2 * * SAT", "duration": "1h"}]))
            },
            "OutsideWindow",
        ),
        (|it| it.add_stray_node(), "StandingDown"),
        (|it| it.name_a_silent_balancer(), "LoadBalancerUnreachable"),
        (|it| it.node("m-0").spec.unschedulable = true, "NodeCordoned"),
        (|it| it.budget().status.disruptions_allowed = 0, "BudgetTooLow"),
        (
            |it| {
                it.installed_with(3);
                it.start_revision_on("m-0");
            },
            "EtcdRevisionRollingOut",
        ),
    ];
    for (spoil, reason) in holds {
        let mut cluster = grown();
        spoil(&mut cluster);
        cluster.scale(3);
        assert_eq!((cluster.live_sets().len(), cluster.why_nothing_starts().as_str()), (5, reason));
    }
}

#[test]
fn the_second_slot_waits_until_the_control_plane_has_settled_without_the_first() {
    let mut cluster = grown();
    cluster.control_plane.spec.rollout.settle_time = "2m".parse().ok();
    cluster.scale(3);
    assert_eq!(cluster.see_all_off().len(), 1);
    assert_eq!(cluster.steps_after(119), NOTHING);
    assert_eq!(cluster.steps_after(1)[0], "MachineSetDeleted c-master-3-controlplane");
}

#[test]
fn nothing_shrinks_below_the_installed_count_or_an_unknown_one_and_rollouts_go_on() {
    for installed in [Some(5), Some(4), None] {
        let mut cluster = Cluster::adopted(5);
        match installed {
            Some(count) => cluster.installed_with(count),
            None => cluster.calm_down(),
        }
        assert!(cluster.scale_preview(3).refusal.is_some());
        assert_eq!(
            (cluster.scale(3), cluster.condition("Degraded").as_str()),
            (Vec::new(), "True BelowInstalledCount")
        );
        cluster.ask_to_replace("m-4");
        assert_eq!(cluster.steps_after(0), ["MachineDetached m-4"]);
    }
}

#[test]
fn more_masters_than_were_installed_get_a_warning() {
    let mut cluster = grown();
    cluster.installed_with(3);
    assert_eq!(cluster.warnings(), ["AboveInstalledCount"]);
}

#[test]
fn a_slot_whose_set_has_gone_is_kept_if_five_are_asked_for_again_or_another_master_dies() {
    let turns: [Spoil; 3] = [
        |it| it.control_plane.spec.replicas = Some(5),
        |it| it.control_plane.spec.replicas = None,
        |it| it.set_guard("m-0", false),
    ];
    for turn in turns {
        let mut cluster = grown();
        cluster.control_plane.spec.replicas = Some(3);
        (0..2).for_each(|_| cluster.pass_alone());
        assert_eq!(cluster.live_sets().len(), 4);
        turn(&mut cluster);
        assert_eq!(
            cluster.steps_after(0),
            ["Created", "Opened"].map(|it| format!("MachineSet{it} c-master-4-controlplane"))
        );
        assert_eq!((cluster.machines().len(), cluster.history()[0].as_str()), (5, "4 Retired Cancelled"));
    }
}

#[test]
fn turning_back_once_a_master_is_deleted_lets_it_go_and_then_grows_again() {
    let mut cluster = grown();
    cluster.scale(3);
    assert_eq!(cluster.scale(5), NOTHING);
    assert_eq!(cluster.see_all_off(), ["m-1"]);
    cluster.fill(4);
    assert_eq!(cluster.zones(), ["m-0", "m-1", "m-2", "m-0", "m-1"]);
}

#[test]
fn a_shrink_goes_before_a_rollout_whose_preview_leaves_the_retired_masters_out() {
    let mut cluster = grown();
    cluster.set_spec(resize_to("m5.2xlarge"));
    cluster.control_plane.spec.replicas = Some(3);
    let turns = crate::plan::preview::preview(&cluster.snapshot, &cluster.control_plane).forecast.turns;
    assert_eq!(turns.iter().map(|it| &it.machine).collect::<Vec<_>>(), ["m-0", "m-1", "m-2"]);
    cluster.settle();
    assert_eq!(cluster.see_all_off().len(), 2);
    assert_eq!(cluster.plan().status.replacement.unwrap().machine, "m-0");
}

#[test]
fn a_master_that_an_installer_keeps_an_api_server_from_goes_before_those_that_have_one() {
    let mut cluster = grown();
    cluster.installed_with(3);
    cluster.api_server().latest_available_revision += 1;
    cluster.api_server().node_statuses[2].target_revision = 2;
    cluster.settle();
    cluster.steps_after(900);
    assert_eq!(cluster.scale_preview(3).slots[0].machine, "m-2");
}

fn asked_to_shrink_while_a_successor_joins() -> (Cluster, String) {
    let mut cluster = grown();
    cluster.delete("m-0");
    cluster.settle();
    let successor = cluster.newest(0);
    cluster.boot(&successor);
    cluster.set_spec(json!({"replicas": 3}));
    (cluster, successor)
}

#[test]
fn a_successor_that_starts_to_vote_just_as_its_slot_is_retired_raises_no_alarm() {
    let (mut cluster, successor) = asked_to_shrink_while_a_successor_joins();
    cluster.pass_alone();
    assert_eq!(cluster.history()[0], "0 Deleted Cancelled");
    assert_eq!(cluster.plan().steps[0].reason.to_string(), "MachineSetDeleted");
    cluster.pass_alone();
    cluster.promote(&successor);
    cluster.set_guard(&successor, false);
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
}

#[test]
fn a_successor_that_is_alone_in_a_slot_that_is_kept_after_all_goes_on_joining() {
    let (mut cluster, successor) = asked_to_shrink_while_a_successor_joins();
    (0..2).for_each(|_| cluster.pass_alone());
    assert_eq!(cluster.plan().status.replacements().map(|it| it.cause).collect::<Vec<_>>(), [Cause::Retired]);
    cluster.remove_member("m-0");
    cluster.machine("m-0").spec.lifecycle_hooks = Default::default();
    cluster.terminate("m-0");
    cluster.set_spec(json!({"replicas": 5}));
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    cluster.settle();
    assert_eq!(cluster.condition("Degraded"), "False AsExpected");
    assert_eq!(cluster.condition("Progressing"), "True Joining");
    cluster.join(&successor);
    cluster.steps_after(900);
    assert_eq!((cluster.machines().len(), cluster.live_sets().len()), (5, 5));
    assert_eq!(cluster.newest(0), successor);
}
