//! `disruption::check` by itself. Its callers often ask some of the same rules first, and it must not rely on that.

use super::{
    cluster::{Cluster, Spoil},
    former_voters::frozen_list,
    rollout::resizing,
};
use crate::plan::{
    evidence::Master,
    facts::Facts,
    report::words::explain,
    safety::{
        Operation,
        disruption::{
            self,
            Disruption::{self, *},
        },
        preconditions,
    },
};

impl Cluster {
    /// Puts a question about one master to a rule.
    pub fn ask<T>(&self, name: &str, question: impl for<'a> FnOnce(&'a Facts<'a>, &'a Master<'a>) -> T) -> T {
        let facts = Facts::gather(&self.snapshot, &self.control_plane);
        question(&facts, facts.roster.masters.iter().find(|it| it.name() == name).unwrap())
    }

    /// "Allowed", or the reason that status would give.
    pub fn verdict(&self, name: &str, how: Disruption) -> String {
        self.ask(name, |facts, master| match disruption::check(facts, master, how) {
            Ok(_) => "Allowed".into(),
            Err(blocker) => explain(facts, &blocker).reason.to_string(),
        })
    }

    /// The same, for the whole of an operation's preconditions.
    pub fn verdict_on_start(&self, name: &str, operation: Operation) -> String {
        self.ask(name, |facts, master| match preconditions::check(facts, operation, Some(master)) {
            Ok(()) => "Allowed".into(),
            Err(blocker) => explain(facts, &blocker).reason.to_string(),
        })
    }

    pub fn drop_node(&mut self, name: &str) {
        self.snapshot.nodes.as_mut().unwrap().retain(|node| node.metadata.name != format!("node-{name}"));
    }
}

#[test]
fn no_voter_is_disrupted_in_any_way_while_a_restore_is_suspected() {
    let mut cluster = Cluster::adopted(3);
    cluster.add_stray_node();
    for how in [Detach, Copy, Retire, DeleteReplaced, DeleteUnhealthy, GiveUp, Discard, Retry, Remediate] {
        assert_eq!(cluster.verdict("m-0", how), "StandingDown", "{how:?}");
    }
}

#[test]
fn without_a_voter_list_not_even_a_lost_master_or_a_machine_with_no_node_is_deleted() {
    let mut cluster = Cluster::adopted(3);
    cluster.add_master("new");
    cluster
        .machine("new")
        .metadata
        .annotations
        .insert(quorate_api::names::LOST_ANNOTATION.into(), String::new());
    cluster.snapshot.voter_list = Ok(None);
    assert_eq!([DeleteLost, Discard].map(|how| cluster.verdict("new", how)), ["VoterListMissing"; 2]);
}

#[test]
fn no_healthy_master_is_detached_while_another_is_deleting_or_a_slot_has_not_exactly_one() {
    let cases: [(Spoil, &str); 2] = [
        (|it| it.delete("m-1"), "MasterLeaving"),
        (
            |it| {
                it.remove_member("m-1");
                it.drop_node("m-1");
                it.machines().remove(1);
            },
            "SlotNotFilled",
        ),
    ];
    for (spoil, reason) in cases {
        let mut cluster = Cluster::adopted(3);
        spoil(&mut cluster);
        assert_eq!(cluster.verdict("m-0", Detach), reason);
    }
}

#[test]
fn a_former_masters_member_keeps_a_voter_from_being_discarded_though_that_has_no_node() {
    let (mut cluster, new, _) = frozen_list();
    cluster.drop_node("m-1");
    assert_eq!([&new, "m-1"].map(|name| cluster.verdict(name, Discard)), ["Allowed", "MasterLeaving"]);
}

#[test]
fn an_earlier_attempt_holds_a_discard_only_while_it_has_a_node_and_the_next_has_no_vote() {
    let (mut cluster, first) = resizing();
    cluster.boot(&first);
    cluster.delete(&first);
    cluster.settle();
    let second = cluster.newest(0);
    cluster.boot(&second);
    assert_eq!(cluster.verdict(&second, Discard), "MasterLeaving");
    cluster.promote(&second);
    assert_eq!(cluster.verdict(&second, Discard), "Allowed");
    cluster.remove_member(&second);
    cluster.drop_node(&first);
    assert_eq!(cluster.verdict(&second, Discard), "Allowed");
}

#[test]
fn a_dead_voter_is_not_deleted_while_the_revisions_are_unknown_though_quorate_could_remove_its_member() {
    let mut cluster = Cluster::adopted(5);
    cluster.manage_members();
    cluster.power("m-0", false);
    assert_eq!(cluster.verdict("m-0", DeleteUnhealthy), "Allowed");
    cluster.snapshot.etcd_operator = Err(crate::model::Unreadable("forbidden".into()));
    assert_eq!(cluster.verdict("m-0", DeleteUnhealthy), "Unreadable");
}
