//! The words for a step: in its Event once it is taken, and in a preview before.

use quorate_api::names::REPAIR_PAUSED_ANNOTATION;

use crate::{
    model::BalancerId,
    plan::terms::{
        BalancerStep, Deed, Grounds, MemberStep, Step,
        deed::{ClosedFor, CopiedFrom, Discarded, TemplateChange, TryEnded},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Tense {
    Done,
    /// The words that follow "quorate will".
    ToCome,
}

impl Step {
    pub fn message(&self, tense: Tense) -> String {
        describe(&self.deed, &format!("{} {}", self.kind, self.name), &self.name, tense)
    }
}

impl BalancerStep {
    pub fn message(&self) -> String {
        describe(&self.deed, &pool_name(&self.balancer, &self.pool), &self.pool, Tense::Done)
    }
}

impl MemberStep {
    pub fn message(&self) -> String {
        describe(&self.deed, &format!("member {}", self.member()), self.member(), Tense::Done)
    }
}

pub fn pool_name(balancer: &BalancerId, pool: &str) -> String {
    // A target group's ARN ends in its name and a random suffix.
    match pool.rsplit(':').next().unwrap_or_default() {
        "" => format!("load balancer {balancer}"),
        name => format!("{name} of load balancer {balancer}"),
    }
}

/// `it` is the object that the step writes to, with its kind, and `name` is that without.
fn describe(deed: &Deed, it: &str, name: &str, tense: Tense) -> String {
    let say = |done, to_come| if tense == Tense::Done { done } else { to_come };
    let (delete, make, put, take) =
        (say("Deleted", "delete"), say("Made", "make"), say("Put", "put"), say("Took", "take"));
    let (give, let_, keep, now) =
        (say("Gave", "give"), say("Let", "let"), say("kept", "keep"), say("now", "then"));
    let (move_, remove, withdraw) =
        (say("Moved", "move"), say("Removed", "remove"), say("Withdrew", "withdraw"));
    let (add, ask, attach, detach) =
        (say("Added", "add"), say("Asked", "ask"), say("Attached", "attach"), say("Detached", "detach"));
    let (bring, close, open, mark) =
        (say("Brought", "bring"), say("Closed", "close"), say("Opened", "open"), say("Marked", "mark"));
    let (note, opt, update) = (say("Noted", "note"), say("Opted", "opt"), say("Updated", "update"));
    let (release, reserve, stop) =
        (say("Released", "release"), say("Reserved", "reserve"), say("Stopped", "stop"));
    match deed {
        Deed::FinalizerAdded => {
            format!("{add} the finalizer that hands the masters back when the ControlPlane is deleted.")
        }
        Deed::MachineLabelled { slot } => format!("{give} {it} slot {slot} and the lifecycle hooks."),
        Deed::TakenOver => {
            format!("{delete} {it} and {keep} its masters, as the ControlPlane's annotation asks.")
        }
        Deed::SuccessorCreated { old } => format!("{make} {it}, to take the place of {old}."),
        Deed::MachineSetClosed(ClosedFor::NamedSuccessorOf(old)) => {
            format!("{close} {it}, so that quorate can name the successor of {old}.")
        }
        Deed::HooksAdded => format!("{put} the lifecycle hooks on {it}."),
        Deed::NodeProtected => format!("{put} quorate's finalizer on {it}."),
        Deed::NodeUnprotected => format!("{take} quorate's finalizer off {it}."),
        Deed::NodeLetGo(why) => format!("{let_} {it} go, which was deleted: {}.", grounds(*why)),
        Deed::MachineDisowned { set } => format!("{take} {it} out of MachineSet {set}, which is deleted."),
        Deed::MachineRestamped => format!("{note} that {it} matches its slot's template."),
        Deed::SpareMarked => {
            format!("{mark} {it} to go first, should the Machine of a running master come back.")
        }
        Deed::SpareUnmarked => format!("{note} that {it} is its slot's only master, and no longer a spare."),
        Deed::MachineSetCreated(CopiedFrom::Machine(model)) => format!("{make} {it} from Machine {model}."),
        Deed::MachineSetCreated(CopiedFrom::Set(model)) => {
            format!("{make} {it} as a copy of {model}, to add a master.")
        }
        Deed::MachineSetRestored => {
            format!("{put} back the replicas, delete policy, hooks or lack of an owner of {it}.")
        }
        Deed::MachineSetClosed(ClosedFor::DeadVoter(dead)) => {
            format!("{close} {it}, so that no successor comes before the member of {dead} is out.")
        }
        Deed::MachineSetOpened => format!("{open} {it}, which may make a Machine from now on."),
        Deed::RepairPrepared { dead } => {
            format!("{mark} {it}, so that the repair of {dead} starts with what has worked.")
        }
        Deed::TemplateUpdated(TemplateChange::Candidate) => {
            format!("{put} the providerSpec to try next in {it}, whose slot has no master.")
        }
        Deed::TemplateUpdated(TemplateChange::RecordsOnly) => format!("{update} the records on {it}."),
        Deed::TemplateUpdated(TemplateChange::PutBack) => {
            format!("{put} the last working providerSpec back in {it}.")
        }
        Deed::TemplateUpdated(TemplateChange::ProviderSpec) => format!("{update} the providerSpec of {it}."),
        Deed::HealthCheckCreated => format!("{make} {it}, with maxUnhealthy 1."),
        Deed::HealthCheckUpdated => format!("{bring} {it} in line with the spec."),
        Deed::HealthCheckDeleted => format!("{delete} {it}."),
        Deed::HealthCheckDisarmed => {
            format!("{make} the health check ask for a repair, so that it deletes no Machine.")
        }
        Deed::RepairTemplateCreated => format!("{make} {it}, with which the health check asks for a repair."),
        Deed::PauseKept => format!(
            "{move_} an admin's pause from the health check, which goes, to the annotation \
             {REPAIR_PAUSED_ANNOTATION}."
        ),
        Deed::RequestRenewed => {
            format!("{ask} again for the replacement of {it}, which was rolled back and retried.")
        }
        Deed::WindowsRestored => format!("{remove} the annotation start-now, since its change has ended."),
        Deed::MachineDetached => {
            format!("{detach} {it} from its MachineSet, which {now} makes its successor.")
        }
        Deed::MachineReattached => {
            format!("{attach} {it} to its MachineSet again, which deletes the newer one.")
        }
        Deed::AttemptDiscarded(Discarded::Superseded) => {
            format!("{delete} the new {it}, because its template has changed.")
        }
        Deed::AttemptDiscarded(Discarded::Failed) => format!("{delete} the new {it}, because it failed."),
        Deed::AttemptDiscarded(Discarded::SlotRetired) | Deed::MasterRetired => {
            format!("{delete} {it}, whose slot is retired.")
        }
        Deed::SuccessorPutOff => {
            format!("{delete} the new {it}, whose Node must not come before a dead member is out.")
        }
        Deed::OldMasterDeleted { successor } => {
            format!("{delete} {it}, now that {successor} has taken its place.")
        }
        Deed::UnhealthyMasterDeleted => format!("{delete} {it}, which is unhealthy and due to be replaced."),
        Deed::DeadMasterDeleted => format!("{delete} {it}, whose master has died."),
        Deed::LostMasterDeleted => {
            format!("{delete} {it}, which is marked as lost: it has no vote and no Ready Node.")
        }
        Deed::LostMarkRemoved => format!("{take} the lost mark off {name}, which may yet join etcd."),
        Deed::RemediationRequested => format!("{make} {it}, to bring that master back."),
        Deed::RemediationWithdrawn(why) => format!("{withdraw} {it}, because {}.", end_of_try(*why)),
        Deed::AddressReserved { address, machine } => format!("{reserve} {address} for Machine {machine}."),
        Deed::AddressBound { address, machine } => format!("{give} Machine {machine} the address {address}."),
        Deed::AddressReleased { address } => {
            format!("{give} up {address}, since its claim has another address.")
        }
        Deed::MemberRemoved { master, grounds: why } => {
            let whose = master.as_deref().unwrap_or("a master that is gone");
            format!("{remove} {it}, of {whose}, from etcd: {}.", grounds(*why))
        }
        Deed::LeadershipMoved { from, to } => {
            format!("{move_} etcd's leadership from {from}, which is leaving, to {to}.")
        }
        Deed::Released(why) => format!("{release} {it}: {}.", grounds(*why)),
        Deed::ReleaseNoted => {
            format!("{note} that someone else released {it}, so its release counts from now.")
        }
        Deed::Departed => format!("{let_} the instance of {it} be terminated."),
        Deed::ClaimWithdrawn => format!("{withdraw} a claimed step on {it}, which is no longer called for."),
        Deed::TargetAdded { machine, key } => format!("{put} {machine} ({key}) in {it}."),
        Deed::TargetDraining { machine, key } => {
            format!("{stop} new connections to {machine} ({key}) in {it}.")
        }
        Deed::TargetRemoved { machine, key } => format!("{remove} {machine} ({key}) in {it}."),
        Deed::MachineSetDeleted { is_retired: true } => {
            format!("{delete} {it}, whose slot is retired, and {keep} its Machine.")
        }
        Deed::MachineSetDeleted { is_retired: false } => format!("{delete} {it}, and {keep} its Machine."),
        Deed::MachineHandedBack => format!("{take} quorate's labels, annotations and hooks off {it}."),
        Deed::OptedOut => {
            format!("{opt} out. Every master keeps running, and nothing of quorate's is left on it.")
        }
    }
}

fn grounds(grounds: Grounds) -> &'static str {
    match grounds {
        Grounds::QuorumIsKept => "etcd keeps quorum without it",
        Grounds::NeverHadANode => "it never had a Node",
        Grounds::NotAVoter => "it is not a voter",
        Grounds::DownWithAMajorityLeft => "it is down, and the other voters are a majority",
        Grounds::EverySlotHasAnother => "every slot has another healthy voter",
        Grounds::VoterToSpare => "etcd has a voter to spare",
        Grounds::MustRegisterAgain => "it has to register again to rejoin etcd",
        Grounds::NoInstaller => "nothing here restarts etcd's members",
        Grounds::OperatorKnowsOfTheLoss => {
            "the etcd operator knows that no voter is to spare, and starts no revision"
        }
        Grounds::LeavingLearner => "it is a learner whose master is leaving",
        Grounds::HungKubelet => "its kubelet hangs, and every slot has another voter",
        Grounds::DeadMember => "it is dead, and the other voters have a healthy majority",
    }
}

fn end_of_try(why: TryEnded) -> &'static str {
    match why {
        TryEnded::RecordClosed => "its try is over",
        TryEnded::NodeIsReady => "its Node is Ready",
        TryEnded::SpecChanged => "spec.repair.firstTry has changed",
        TryEnded::OptingOut => "the ControlPlane is being deleted",
        TryEnded::Maintenance => "the master is under maintenance",
        TryEnded::TimedOut => "its time is up",
        TryEnded::NodeIsNeeded => "etcd could not spare its Node now",
        TryEnded::ToBeReplaced => "the master is to be replaced",
    }
}
