//! Short stories, which are played in the usual order of events. Exploring begins where one ends.

use quorate_api::{Truth, condition};

use super::{
    event::{Event, Moment},
    timetable::Timetable,
};
use crate::state::revisions::Pending;
use crate::state::settings::{FALLBACK, SMALLER};
use crate::{
    outside::faults::Fault,
    outside::faults::Fault::*,
    state::host::{GuardPod, Host, Id, Work},
    state::settings::{Demand, LARGER, Rebooter, SOLD_OUT},
    state::world::World,
};
use Ending::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Unaided,
    /// It stops, status asks for `etcdctl member remove`, and after that it ends.
    MemberRemoval,
    /// The same, with another remedy.
    OtherRemedy,
    /// The control plane is not whole at the end.
    Stall,
}

type Cue = (fn(&World) -> bool, Fault);

pub struct Scenario {
    pub name: &'static str,
    /// Each fault comes as soon as its condition holds. With none, the masters have yet to be adopted.
    cues: &'static [Cue],
    /// Up to 4.17, in 4.18, and from 4.19.
    pub endings: [Ending; 3],
    pub endings_of_five: Option<[Ending; 3]>,
    /// With `manageMembers`, on any operator and any number of masters.
    pub ending_when_managed: Ending,
}

const A: Id = (0, 0);
const B: Id = (1, 0);
const C: Id = (2, 0);
/// A's first successor.
const D: Id = (0, 1);

const E: Id = (1, 1);
const F: Id = (2, 1);

/// The first masters of the fourth slot and the fifth, and the fifth's successor.
const FOURTH: Id = (3, 0);
const FIFTH: Id = (4, 0);
const NEXT_FIFTH: Id = (4, 1);

fn at_once(_: &World) -> bool {
    true
}

fn d_is(world: &World, holds: impl Fn(&Host) -> bool) -> bool {
    world.hosts.iter().any(|host| host.id == D && holds(host))
}

fn d_is_made(world: &World) -> bool {
    d_is(world, |_| true)
}

fn d_has_a_node(world: &World) -> bool {
    d_is(world, |host| host.has_node)
}

fn d_votes(world: &World) -> bool {
    let has_moved_on =
        world.revisions.target().is_some_and(|target| target != D) || !world.operator.has_revisions();
    has_moved_on && d_is(world, |host| host.is_listed && host.guard == GuardPod::Ready)
}

fn d_has_timed_out(world: &World) -> bool {
    d_is(world, Host::is_deleting) || world.reads(condition::DEGRADED).1 == "LearnerStuck"
}

fn has(world: &World, id: Id, holds: fn(&Host) -> bool) -> bool {
    world.hosts.iter().any(|host| host.id == id && holds(host))
}

fn all_six_vote(world: &World) -> bool {
    world.voters() == 6 && world.voter_list_is_current()
}

fn six_are_calm(world: &World) -> bool {
    all_six_vote(world) && world.revisions.pending == Pending::No && !world.any_node_is_behind()
}

fn has_grown(world: &World) -> bool {
    world.voters() == 5 && world.reads(condition::UP_TO_DATE).0 == Truth::True
}

fn deaths_show(world: &World) -> bool {
    world.hosts.iter().all(|host| !host.death_is_unseen)
}

fn a_revision_rolls(world: &World) -> bool {
    world.any_node_is_behind() || !world.operator.has_revisions()
}

const fn unaided(name: &'static str, cues: &'static [Cue]) -> Scenario {
    Scenario { name, cues, endings: [Unaided; 3], endings_of_five: None, ending_when_managed: Unaided }
}

const fn with_five_too(scenario: Scenario) -> Scenario {
    Scenario { endings_of_five: Some(scenario.endings), ..scenario }
}

/// Only 4.18 removes a member while a Node is behind.
const NEEDS_REMOVAL: [Ending; 3] = [MemberRemoval, Unaided, MemberRemoval];

const fn needs_removal(name: &'static str, cues: &'static [Cue]) -> Scenario {
    Scenario { endings: NEEDS_REMOVAL, ..unaided(name, cues) }
}

const fn needs_a_remedy(name: &'static str, cues: &'static [Cue]) -> Scenario {
    Scenario { endings: [OtherRemedy; 3], ending_when_managed: OtherRemedy, ..unaided(name, cues) }
}

const RESIZE: Cue = (at_once, Resize(Some(LARGER)));
const SURGE: Cue = (at_once, Surge(3));
const GROW: Cue = (at_once, Scale(Some(5)));
const SHRINK: Cue = (has_grown, Scale(Some(3)));
const HOLD: Cue = (at_once, ToggleRolloutPause);
const A_IS_DELETED: Cue = (at_once, Delete(A));
const A_DIES: Cue = (at_once, Dies(A));

pub const ALL: &[Scenario] = &[
    unaided("adopt", &[]),
    unaided("revision", &[(at_once, NewRevision)]),
    with_five_too(unaided("delete one", &[(at_once, Delete(A))])),
    with_five_too(unaided("delete all", &[(at_once, DeleteAll)])),
    unaided("replace one", &[(at_once, AskToReplace(A))]),
    unaided("rename one", &[(at_once, AskToRename(A))]),
    with_five_too(unaided("resize", &[RESIZE])),
    with_five_too(unaided("one dies", &[A_DIES])),
    unaided("one dies with the operator", &[A_DIES, (at_once, OperatorRestarts)]),
    with_five_too(unaided("one is terminated", &[(at_once, InstanceTerminated(A))])),
    // The operator's cache still counts B as healthy, so that list starts a revision, which B's Node then holds up.
    Scenario {
        endings: [Unaided, Unaided, MemberRemoval],
        ..unaided(
            "one dies, and the voter list names Nodes",
            &[(at_once, Dies(B)), (at_once, VoterListNamesNodes)],
        )
    },
    Scenario {
        endings: [Unaided, Unaided, MemberRemoval],
        ..unaided(
            "one is terminated, and the list names Nodes",
            &[(at_once, InstanceTerminated(B)), (at_once, VoterListNamesNodes)],
        )
    },
    unaided(
        "one dies, and the list names Nodes late",
        &[(at_once, Dies(B)), (|it| !it.revisions.cache_shows_a_spare_member, VoterListNamesNodes)],
    ),
    unaided(
        "one is terminated with the operator",
        &[(at_once, InstanceTerminated(A)), (at_once, OperatorRestarts)],
    ),
    unaided("bad resize", &[(at_once, Resize(Some(SOLD_OUT)))]),
    unaided("a size whose Node is never Ready", &[RESIZE, (d_has_a_node, Dies(D))]),
    unaided("opt out", &[(at_once, OptOut)]),
    unaided("opt out in a replacement", &[RESIZE, (d_has_a_node, OptOut)]),
    unaided("one dies, and its successor fails", &[A_DIES, (d_is_made, ProvisioningFails(D))]),
    unaided("one dies, and its successor is never Ready", &[A_DIES, (d_has_a_node, Dies(D))]),
    unaided(
        "one dies, and its successor is slow",
        &[A_DIES, (d_has_a_node, EtcdFails(D)), (d_has_timed_out, EtcdRecovers(D))],
    ),
    Scenario {
        endings: [OtherRemedy; 3],
        ..unaided("one dies, and the next etcd never starts", &[A_DIES, (d_has_a_node, EtcdFails(D))])
    },
    with_five_too(unaided(
        "an etcd dies on a Ready Node",
        &[(at_once, RepairMembers), (at_once, EtcdFails(A))],
    )),
    needs_a_remedy(
        "two die, and the third is restored",
        &[A_DIES, (at_once, Dies(B)), (at_once, Restore(C))],
    ),
    needs_removal("one dies in a revision", &[(at_once, NewRevision), (a_revision_rolls, Dies(B))]),
    needs_removal("one dies in another's replacement", &[RESIZE, (d_has_a_node, Dies(B))]),
    needs_removal("the successor's etcd never starts", &[RESIZE, (d_has_a_node, EtcdFails(D))]),
    needs_removal("the successor votes and dies", &[RESIZE, (d_votes, Dies(D))]),
    needs_removal("the successor votes and is terminated", &[RESIZE, (d_votes, InstanceTerminated(D))]),
    Scenario { endings: [OtherRemedy; 3], ..unaided("a kubelet hangs", &[(at_once, KubeletHangs(A))]) },
    needs_removal("a kubelet hangs, and it is deleted", &[(at_once, KubeletHangs(A)), (at_once, Delete(A))]),
    with_five_too(unaided("a drain", &[(at_once, RepairMembers), (at_once, Begin(Work::Drain, B))])),
    with_five_too(unaided("a maintenance", &[(at_once, Begin(Work::Maintenance, B))])),
    unaided("a Node is deleted", &[(at_once, Begin(Work::Registration, B))]),
    with_five_too(unaided("an upgrade", &[(at_once, RepairMembers), (at_once, Upgrade)])),
    with_five_too(unaided("a hibernation", &[(at_once, Hibernate(A))])),
    unaided(
        "one dies beside the workers' check",
        &[(at_once, ToggleWorkersCheck), (|it| it.check.is_none(), Dies(A))],
    ),
    unaided("one dies, and is rebooted", &[(at_once, TryFirst(Rebooter::FenceAgents)), A_DIES]),
    unaided("one dies, and Metal3 reboots it", &[(at_once, TryFirst(Rebooter::Metal3)), A_DIES]),
    unaided(
        "a kubelet hangs beside Metal3",
        &[(at_once, TryFirst(Rebooter::Metal3)), (at_once, KubeletHangs(A))],
    ),
    unaided(
        "the workers outgrow the size",
        &[(at_once, Autoscale), (at_once, DemandTurns(Demand::ManyWorkers))],
    ),
    unaided("the load outgrows the size", &[(at_once, Autoscale), (at_once, DemandTurns(Demand::HighLoad))]),
    unaided("one dies while a rollout is paused", &[(at_once, ToggleRolloutPause), RESIZE, A_DIES]),
    unaided("one dies, and only the old size boots", &[HOLD, RESIZE, (at_once, OnlyHas(SMALLER)), A_DIES]),
    unaided("one dies, and only the new size boots", &[HOLD, RESIZE, (at_once, OnlyHas(LARGER)), A_DIES]),
    unaided("one dies, and only a fallback boots", &[HOLD, RESIZE, (at_once, OnlyHas(FALLBACK)), A_DIES]),
    unaided(
        "delete one, and only the old size boots",
        &[HOLD, RESIZE, (at_once, OnlyHas(SMALLER)), A_IS_DELETED],
    ),
    unaided(
        "delete one, and only the new size boots",
        &[HOLD, RESIZE, (at_once, OnlyHas(LARGER)), A_IS_DELETED],
    ),
    unaided(
        "delete one, and only a fallback boots",
        &[HOLD, RESIZE, (at_once, OnlyHas(FALLBACK)), A_IS_DELETED],
    ),
    with_five_too(unaided("surge", &[SURGE, RESIZE])),
    unaided("surge by two", &[(at_once, Surge(2)), RESIZE]),
    unaided("surge with quota for one", &[(at_once, QuotaFor(1)), SURGE, RESIZE]),
    unaided("surge with quota for two", &[(at_once, QuotaFor(2)), SURGE, RESIZE]),
    unaided("surge to a bad size", &[SURGE, (at_once, Resize(Some(SOLD_OUT)))]),
    unaided("surge, and cancel", &[SURGE, RESIZE, (all_six_vote, Resize(None))]),
    unaided("surge, and opt out", &[SURGE, RESIZE, (all_six_vote, OptOut)]),
    unaided("surge, and the last successor dies", &[SURGE, RESIZE, (six_are_calm, Dies(F))]),
    unaided("surge, and an old master dies", &[SURGE, RESIZE, (six_are_calm, Dies(A))]),
    needs_a_remedy(
        "surge, and a zone is lost",
        &[SURGE, RESIZE, (six_are_calm, Dies(B)), (at_once, Dies(E))],
    ),
    unaided("grow", &[GROW]),
    unaided("shrink", &[GROW, SHRINK]),
    unaided("grow, and turn back", &[GROW, (|it| has(it, FIFTH, |it| it.has_node), Scale(Some(3)))]),
    unaided(
        "shrink, and turn back",
        &[GROW, SHRINK, (|it| has(it, FIFTH, Host::is_deleting), Scale(Some(5)))],
    ),
    unaided(
        "the fifth cannot be made",
        &[
            GROW,
            (|it| has(it, FIFTH, |_| true), ProvisioningFails(FIFTH)),
            (|it| has(it, NEXT_FIFTH, |_| true), ProvisioningFails(NEXT_FIFTH)),
        ],
    ),
    needs_removal(
        "the fourth's etcd never starts",
        &[GROW, (|it| has(it, FOURTH, |it| it.has_node), EtcdFails(FOURTH))],
    ),
    unaided(
        "one of five dies, and three are asked for",
        &[GROW, (has_grown, Dies(A)), (deaths_show, Scale(Some(3)))],
    ),
    unaided(
        "two of five die, and are deleted",
        &[
            GROW,
            (has_grown, Dies(A)),
            (at_once, Dies(B)),
            (|it| !it.revisions.cache_shows_a_spare_member, Delete(A)),
            (at_once, Delete(B)),
        ],
    ),
    unaided(
        "two of five die, and three are asked for",
        &[GROW, (has_grown, Dies(A)), (at_once, Dies(B)), (deaths_show, Scale(Some(3)))],
    ),
    needs_a_remedy("a drain keeps failing", &[(at_once, Delete(A)), (at_once, DrainFails(A))]),
    needs_a_remedy("admission refuses the successor", &[(at_once, AdmissionRefuses), (at_once, Delete(A))]),
];

/// All of them, if no name is given.
pub fn named(names: &[String]) -> Result<Vec<&'static Scenario>, String> {
    let find = |name: &String| {
        let unknown = || format!("There is no scenario {name:?}. `model table` lists them.");
        ALL.iter().find(|scenario| scenario.name == name).ok_or_else(unknown)
    };
    if names.is_empty() { Ok(ALL.iter().collect()) } else { names.iter().map(find).collect() }
}

impl Scenario {
    /// The state in which its first fault comes.
    pub fn stage(&self, mut installed: World, manages_members: bool) -> World {
        installed.edit_control_plane(|it| it.spec.etcd.manage_members = manages_members);
        if self.cues.is_empty() { installed } else { Moment::of(installed).settled().world }
    }

    /// The events up to its last fault, and the state after that.
    pub fn play(&self, stage: &World, timetable: &mut Timetable) -> Result<(Vec<Event>, World), String> {
        let (mut moment, mut events) = (Moment::of(stage.clone()), Vec::new());
        let mut cues = self.cues.iter().peekable();
        while let Some((_, fault)) = cues.peek() {
            let event = match cues.next_if(|(is_due, _)| is_due(&moment.world)) {
                Some((_, fault)) => Event::Fault(*fault),
                None => {
                    timetable.next(&moment).ok_or(format!("{}: it never comes to {fault:?}", self.name))?
                }
            };
            events.push(event);
            moment = Moment::of(moment.after(event));
        }
        Ok((events, moment.world))
    }
}
