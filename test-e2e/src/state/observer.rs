//! Judges a run from the cluster's state alone. Neither quorate nor a stand-in reports to it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::cluster::Cluster;
use super::instance::Power;
use super::operand::Operand;
use crate::objects::kind::Kind;
use crate::objects::object::Object;

/// What can happen to a master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Created,
    Launched,
    /// Its member was added.
    Joined,
    Promoted,
    PoweredOff,
    PoweredOn,
    /// Its Machine got a deletionTimestamp.
    Deleted,
    MemberRemoved,
    /// Its Machine is deleting and has no preDrain hook left.
    Released,
    Drained,
    Terminated,
    /// Its Machine no longer exists.
    Gone,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Instant,
    pub step: Step,
    pub machine: String,
}

#[derive(Clone, Debug)]
pub struct Restart {
    pub at: Instant,
    pub operand: Operand,
    pub machine: String,
    /// How many members voted at that moment.
    pub voters: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    QuorumLost {
        live: usize,
        voters: usize,
    },
    /// These were released or terminated while they were live voters with a Ready Node, and all of
    /// them were still in the member list.
    SeveralLeaving {
        machines: Vec<String>,
    },
    /// Each of these had the address, on an instance that is not terminated or through a bound claim.
    AddressShared {
        address: IpAddr,
        machines: Vec<String>,
    },
}

/// Everything since the cluster was seeded.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub events: Vec<Event>,
    pub violations: Vec<Violation>,
    /// The most master Machines at once, deleting ones included.
    pub most_masters: usize,
    pub fewest_voters: usize,
    pub fewest_live_voters: usize,
    /// For how long the live voters were no majority.
    pub without_quorum: Duration,
    /// For how long one more failure would have cost quorum, or had.
    pub without_a_spare: Duration,
    /// The restarts of a running program for a revision, in order.
    pub restarts: Vec<Restart>,
    /// The reason and message of each time that the ControlPlane turned Degraded.
    pub degradations: Vec<String>,
}

impl Observations {
    #[track_caller]
    pub fn assert_safe(&self) {
        assert!(self.violations.is_empty(), "{:?} in this run:\n{}", self.violations, self.timeline());
    }

    /// The masters that took a step, in order.
    pub fn machines(&self, step: Step) -> Vec<&str> {
        self.events.iter().filter(|event| event.step == step).map(|event| event.machine.as_str()).collect()
    }

    /// The masters on which a revision restarted the operand, in order.
    pub fn restarted(&self, operand: Operand) -> Vec<&str> {
        let restarts = self.restarts.iter().filter(|restart| restart.operand == operand);
        restarts.map(|restart| restart.machine.as_str()).collect()
    }

    /// The steps that a master took, in order.
    pub fn steps(&self, machine: &str) -> Vec<Step> {
        self.events.iter().filter(|event| event.machine == machine).map(|event| event.step).collect()
    }

    pub fn position(&self, step: Step, machine: &str) -> Option<usize> {
        self.events.iter().position(|event| event.step == step && event.machine == machine)
    }

    /// Asserts that all these things happened, in this order.
    #[track_caller]
    pub fn assert_order(&self, expected: &[(Step, &str)]) {
        let mut events = self.events.iter();
        for (step, machine) in expected {
            let found = events.any(|event| event.step == *step && event.machine == *machine);
            assert!(found, "{step:?} {machine} is missing or out of order in:\n{}", self.timeline());
        }
    }

    pub fn timeline(&self) -> String {
        let steps = self.events.iter().map(|event| (event.at, format!("{:?} {}", event.step, event.machine)));
        let restarts =
            self.restarts.iter().filter(|restart| restart.operand == Operand::Etcd).map(|restart| {
                (restart.at, format!("  etcd restarts on {}, of {} voters", restart.machine, restart.voters))
            });
        let mut lines: Vec<_> = steps.chain(restarts).collect();
        lines.sort_by_key(|(at, _)| *at);
        lines.iter().map(|(at, line)| format!("{:7.2}s {line}\n", (*at - lines[0].0).as_secs_f32())).collect()
    }
}

#[derive(Default)]
pub struct Observer {
    observations: Observations,
    previous: Option<Cluster>,
    leaving: BTreeSet<String>,
    ongoing: Vec<Violation>,
    /// When the last look was, if it found no quorum.
    lacked_quorum_at: Option<Instant>,
    lacked_a_spare_at: Option<Instant>,
}

impl Observer {
    pub fn begin(&mut self, cluster: Cluster) {
        let voters = cluster.voters().len();
        self.observations.most_masters = cluster.masters().len();
        self.observations.fewest_voters = voters;
        self.observations.fewest_live_voters = voters;
        self.previous = Some(cluster);
    }

    /// A loss of quorum that lasts counts up to now.
    pub fn observations(&self) -> Observations {
        let [quorum, spare] = [self.lacked_quorum_at, self.lacked_a_spare_at].map(time_since);
        Observations {
            without_quorum: self.observations.without_quorum + quorum,
            without_a_spare: self.observations.without_a_spare + spare,
            ..self.observations.clone()
        }
    }

    pub fn look(&mut self, snapshot: impl FnOnce() -> Cluster) {
        let Some(before) = self.previous.take() else { return };
        let now = snapshot();
        let instances = now.instances.iter().filter(|instance| instance.is_master);
        let mut masters: BTreeSet<_> = instances.map(|instance| instance.machine.as_str()).collect();
        masters.extend(now.masters().into_iter().chain(before.masters()).map(Object::name));
        for machine in masters {
            for step in steps_between(&before, &now, machine) {
                if matches!(step, Step::Released | Step::Terminated) && is_sound_voter(&before, machine) {
                    self.leaving.insert(machine.to_owned());
                }
                self.observations.events.push(Event {
                    at: Instant::now(),
                    step,
                    machine: machine.to_owned(),
                });
            }
        }
        self.note_restarts(&before, &now);
        if now.control_plane().is("Degraded") && !before.control_plane().is("Degraded") {
            let condition = now.control_plane().condition("Degraded");
            let (reason, message) = (condition["reason"].text(), condition["message"].text());
            self.observations.degradations.push(format!("{reason}: {message}"));
        }
        self.judge(&now);
        self.previous = Some(now);
    }

    fn note_restarts(&mut self, before: &Cluster, now: &Cluster) {
        for (old, new) in before.instances.iter().zip(&now.instances) {
            for operand in Operand::ALL {
                let [old, installed] = [old, new].map(|it| it.static_pod(operand).map(|pod| pod.revision));
                let ran = operand != Operand::Etcd || before.member_of(&new.machine).is_some();
                if old.is_some() && old != installed && ran {
                    let (machine, voters) = (new.machine.clone(), now.voting_members().count());
                    self.observations.restarts.push(Restart { at: Instant::now(), operand, machine, voters });
                }
            }
        }
    }

    fn judge(&mut self, cluster: &Cluster) {
        let voters = cluster.voting_members().count();
        let live = cluster.voting_members().filter(|member| member.is_live).count();
        let observations = &mut self.observations;
        observations.most_masters = observations.most_masters.max(cluster.masters().len());
        observations.fewest_voters = observations.fewest_voters.min(voters);
        observations.fewest_live_voters = observations.fewest_live_voters.min(live);

        self.leaving.retain(|machine| cluster.is_voter(machine));
        let mut violations = Vec::new();
        observations.without_quorum += time_since(self.lacked_quorum_at.take());
        observations.without_a_spare += time_since(self.lacked_a_spare_at.take());
        self.lacked_a_spare_at = (live <= voters / 2 + 1).then(Instant::now);
        if voters > 0 && live * 2 <= voters {
            self.lacked_quorum_at = Some(Instant::now());
            violations.push(Violation::QuorumLost { live, voters });
        }
        if self.leaving.len() > 1 {
            violations.push(Violation::SeveralLeaving { machines: self.leaving.iter().cloned().collect() });
        }
        violations.extend(shared_addresses(cluster));
        observations.violations.extend(violations.iter().filter(|new| !self.ongoing.contains(new)).cloned());
        self.ongoing = violations;
    }
}

fn time_since(moment: Option<Instant>) -> Duration {
    moment.map_or(Duration::ZERO, |at| at.elapsed())
}

fn shared_addresses(cluster: &Cluster) -> impl Iterator<Item = Violation> {
    let mut holders: BTreeMap<IpAddr, BTreeSet<&str>> = BTreeMap::new();
    // An instance without power counts, since it comes back with its address.
    for instance in cluster.instances.iter().filter(|instance| instance.power != Power::Terminated) {
        for address in instance.other_addresses.iter().copied().chain([instance.address.into()]) {
            holders.entry(address).or_default().insert(&instance.machine);
        }
    }
    for claim in cluster.all(Kind::ADDRESS_CLAIM) {
        let owner = claim.controller().and_then(|owner| cluster.machine(owner["name"].text()));
        // A deleting Machine launches nothing more, and may be gone before its watch says so.
        if let Some(machine) = owner.filter(|machine| !machine.is_deleting())
            && let Some(address) = cluster.address_bound_to(claim.name())
        {
            holders.entry(address).or_default().insert(machine.name());
        }
    }
    holders.into_iter().filter(|(_, machines)| machines.len() > 1).map(|(address, machines)| {
        Violation::AddressShared { address, machines: machines.into_iter().map(str::to_owned).collect() }
    })
}

fn is_sound_voter(cluster: &Cluster, machine: &str) -> bool {
    cluster.member_of(machine).is_some_and(|member| member.is_voter && member.is_live)
        && cluster.node_of(machine).is_some_and(|node| node.is("Ready"))
}

fn steps_between(before: &Cluster, now: &Cluster, name: &str) -> Vec<Step> {
    let power = |cluster: &Cluster| cluster.instance(name).map(|instance| instance.power);
    let began = |holds: &dyn Fn(&Cluster) -> bool| holds(now) && !holds(before);
    let ended = |holds: &dyn Fn(&Cluster) -> bool| holds(before) && !holds(now);
    let machine_became =
        |holds: fn(&Value) -> bool| began(&|cluster| cluster.machine(name).is_some_and(holds));
    let gone = ended(&|cluster| cluster.machine(name).is_some());
    // A Machine with no finalizer goes without ever showing a deletionTimestamp.
    let vanished = gone && !before.machine(name).is_some_and(Object::is_deleting);
    [
        (Step::Created, machine_became(|_| true)),
        (Step::Launched, began(&|cluster| power(cluster).is_some())),
        (Step::Joined, began(&|cluster| cluster.member_of(name).is_some())),
        (Step::Promoted, began(&|cluster| cluster.is_voter(name))),
        (Step::PoweredOff, began(&|cluster| power(cluster) == Some(Power::Off))),
        (Step::PoweredOn, power(before) == Some(Power::Off) && power(now) == Some(Power::On)),
        (Step::Deleted, vanished || machine_became(Object::is_deleting)),
        (Step::MemberRemoved, ended(&|cluster| cluster.member_of(name).is_some())),
        (
            Step::Released,
            machine_became(|machine| machine.is_deleting() && machine.hooks("preDrain").is_empty()),
        ),
        (Step::Drained, machine_became(|machine| machine.is("Drained"))),
        (Step::Terminated, began(&|cluster| power(cluster) == Some(Power::Terminated))),
        (Step::Gone, gone),
    ]
    .into_iter()
    .filter_map(|(step, happened)| happened.then_some(step))
    .collect()
}
