//! The words for evidence that cannot be used, for a refused adoption, and for trouble with a load balancer.

use chrono::TimeDelta;
use quorate_api::Party;
use quorate_api::names::SLOT_LABEL;

use super::{
    remedy::Remedy,
    wait::{Subject, Wait},
};
use crate::plan::safety::takeover;
use crate::{cpms, plan::terms::sentences};
use crate::{
    model::{BalancerError, CLUSTER_LABEL, NO_QUORUM_CHECK},
    plan::{
        evidence::{Gap, Refusal, balancers::Trouble},
        facts::Facts,
        ledger::Echo,
        terms::{Reason, clock, list},
    },
};

pub const SPLIT: &str = "etcd's members disagree about who the members are, as when one was restored while \
                         others kept their quorum.";
pub const USE_A_STOCK_IMAGE: &str = "Give the masters the image that the workers' MachineSets have, or set \
                                     MachineConfiguration's spec.bootImageSkewEnforcement to Manual.";
const UNMANAGE: &str =
    "If something else keeps the balancer, set spec.loadBalancers.management to Unmanaged.";
const ORPHAN: &str = "with --cascade=orphan, which keeps its Machines.";
/// An upgrade removes the budget until every member has the new etcd.
const LONGEST_WITHOUT_A_BUDGET: TimeDelta = TimeDelta::hours(1);
/// `opt-in --from-cpms` makes the ControlPlane first, and deletes the ControlPlaneMachineSet right after.
const TAKEOVER_TIME: TimeDelta = TimeDelta::seconds(15);

pub fn explain_gap(facts: &Facts, gap: Gap) -> Wait {
    let name = &facts.snapshot.scope.budget;
    let budget = |reason: Reason, problem| {
        reason.about(
            Subject::new("PodDisruptionBudget", &name.name),
            format!("PodDisruptionBudget {name} {problem}."),
        )
    };
    let no_budget = budget(Reason::BudgetMissing, "does not exist");
    let voter_list = |reason: Reason, problem: &str| {
        reason.about(
            Subject::new("ConfigMap", "etcd-endpoints"),
            format!("ConfigMap openshift-etcd/etcd-endpoints{problem}"),
        )
    };
    match gap {
        Gap::Unreadable(why) => Reason::Unreadable.says(&why.0).quotes_an_error(),
        Gap::BudgetMissing => no_budget.needs_a_person(Remedy::check_etcd_operator(
            "The etcd operator makes it. If this cluster's has another name, pass --guard-pdb.",
        )),
        Gap::BudgetOffWithQuorumCheck => {
            let advice = "The etcd operator's quorum check is off. When that work is done, turn it on.";
            no_budget.waits_for(Party::Person, Remedy::drop_etcd_override(advice, facts, NO_QUORUM_CHECK))
        }
        Gap::BudgetOffInUpgrade => no_budget
            .waits_for(
                Party::EtcdOperator,
                "Some upgrades remove it for a while. Find out why this one stalls.",
            )
            .lasting(LONGEST_WITHOUT_A_BUDGET),
        Gap::BudgetStale => budget(Reason::BudgetStale, "is behind its generation")
            .waits_for(Party::OpenShift, "Check kube-controller-manager."),
        Gap::VoterListMissing => {
            voter_list(Reason::VoterListMissing, ", which lists etcd's voters, is missing or empty.")
                .needs_a_person(Remedy::etcd_operator())
        }
        Gap::VoterListHasNode(node) => {
            let problem = format!(
                " has Node {node} for a key, so it lists Nodes and not voters: the etcd operator cannot \
                 reach etcd."
            );
            voter_list(Reason::VoterListUntrusted, &problem)
                .waits_for(Party::EtcdOperator, Remedy::etcd_operator())
        }
        Gap::VoterHasNoAddress(member) => {
            voter_list(Reason::VoterListUntrusted, &format!(" has no IP address for member {member}."))
                .needs_a_person(Remedy::etcd_operator())
        }
    }
}

pub fn explain_refusal(facts: &Facts, refusal: &Refusal) -> Wait {
    let snapshot = facts.snapshot;
    let machine = |reason: Reason, name: &str, problem: &str| {
        reason.about(Subject::new("Machine", name), format!("Machine {name} {problem}."))
    };
    let untied = |name, lack| {
        machine(Reason::UntiedMaster, name, &format!("is tied to {lack}, and is not plainly a dead master"))
            .needs_a_person(
                "If it is joining, let it finish. If it is left over from an install, each real master \
                 needs a Machine of its own first.",
            )
    };
    match *refusal {
        Refusal::Unknown(gap) => explain_gap(facts, gap),
        Refusal::NoMachineAPI => {
            let kinds = list(&snapshot.missing_kinds);
            Reason::NoMachineAPI
                .says(format!(
                    "This cluster has no Machine API: it does not serve {kinds} in machine.openshift.io."
                ))
                .needs_a_person("quorate needs an OpenShift cluster whose masters are Machines.")
        }
        Refusal::OpenShiftTooOld(version) => {
            let message = format!("OpenShift {} cannot remove a dead etcd member.", version.running());
            Reason::OpenShiftTooOld
                .about(Subject::new("ClusterVersion", "version"), message)
                .needs_a_person("Upgrade to 4.12 or newer.")
        }
        Refusal::UnsupportedTopology { topology } => {
            let message =
                format!("This cluster's controlPlaneTopology is {topology}, which quorate does not support.");
            Reason::UnsupportedTopology
                .about(Subject::new("Infrastructure", "cluster"), message)
                .needs_a_person("quorate needs three to five full masters, with no arbiter.")
        }
        Refusal::WrongMasterCount(count) => {
            let namespace = facts.namespace();
            let message = format!(
                "Found {count} master Machines in namespace {namespace}, and quorate needs three to five."
            );
            Reason::WrongMasterCount.says(message).needs_a_person(match count {
                2 => "Add a master first. Two masters and an arbiter are a topology that is not supported.",
                _ => "Add or remove masters first.",
            })
        }
        Refusal::OneOfFourDoesNotVote(name) => Reason::WrongMasterCount
            .says(format!("Found 4 master Machines, of which {name} is no etcd voter."))
            .needs_a_person("If it is joining, let it finish. If another has replaced it, delete it."),
        Refusal::NoClusterID => Reason::NoClusterID
            .says(format!("No master Machine has the label {CLUSTER_LABEL}."))
            .needs_a_person("Add it."),
        Refusal::MasterDeleting(name) => machine(Reason::MasterDeleting, name, "is being deleted")
            .needs_a_person("Finish replacing it first."),
        Refusal::NoProviderSpec(name) => {
            machine(Reason::NoProviderSpec, name, "has no spec.providerSpec.value to make a successor from")
                .needs_a_person("Add it.")
        }
        Refusal::PinnedField(name, ref field) => {
            let problem =
                format!("pins {field} in its providerSpec, which it and its successor cannot share");
            machine(Reason::PinnedIdentity, name, &problem)
                .needs_a_person("Remove that field, and let the platform assign it.")
        }
        Refusal::TiedToNoNode(name) => untied(name, "no Node"),
        Refusal::TiedToNoVoter(name) => untied(name, "no etcd voter"),
        Refusal::ActiveControlPlaneMachineSet => {
            let subject = Subject::new("ControlPlaneMachineSet", "cluster");
            let remedy = match takeover::is_asked_for(facts) {
                true if takeover::would_change_masters(facts) => {
                    "A takeover changes no master, and this spec would. Make it match them, and change it afterwards."
                }
                true => "quorate deletes it once it reports every master as updated, and nothing else is in the way.",
                false => {
                    "Take over with `quorate opt-in --from-cpms`. Or delete it with --cascade=orphan; the Inactive one that \
                     OpenShift then makes does no harm."
                },
            };
            let message = sentences(["ControlPlaneMachineSet cluster is Active.", &pending_change(facts)]);
            in_a_takeover(facts, Reason::ForeignController.about(subject, message).needs_a_person(remedy))
        }
        Refusal::OwnedByControlPlaneMachineSet(name, owner) => {
            in_a_takeover(facts, explain_refusal(facts, &Refusal::ForeignController(name, owner)))
        }
        Refusal::ForeignController(name, owner) => machine(
            Reason::ForeignController,
            name,
            &format!("is controlled by {} {}", owner.kind, owner.name),
        )
        .needs_a_person(format!("Delete that {ORPHAN}")),
        Refusal::UnderClusterAPI(name) => {
            machine(Reason::ClusterAPIAuthority, name, "is under Cluster API's authority")
                .needs_a_person("Set its spec.authoritativeAPI to MachineAPI.")
        }
        Refusal::MirroredByClusterAPI(name) => {
    let problem = "is mirrored to Cluster API, which can delete a master when quorate deletes its MachineSet";
    machine(Reason::ClusterAPIMirror, name, problem)
        .needs_a_person("quorate needs a cluster without the feature gate MachineAPIMigration.")
}
Refusal::UpdaterWritesUserData => Reason::BootImageUpdater
    .about(
        Subject::new("MachineConfiguration", "cluster"),
        "In this release, OpenShift's boot-image updater would give the masters' MachineSets the workers' \
                 user data.",
    )
    .needs_a_person(format!(
        "Upgrade to 4.19, or make MachineConfiguration's spec.managedBootImages Partial, and select only sets \
                 without the label {SLOT_LABEL}."
    )),
Refusal::ImageWouldBlockUpgrades(name) => {
    let problem = "has a boot image that OpenShift does not update, so its MachineSet would block upgrades";
    machine(Reason::BootImageUpdater, name, problem).needs_a_person(USE_A_STOCK_IMAGE)
}
Refusal::HookNameTaken(name, hook) => machine(
            Reason::NameTaken,
            name,
            &format!("has a hook {} that belongs to {}", hook.name, hook.owner),
        )
        .needs_a_person("Have its owner remove it."),
        Refusal::HealthCheckNameTaken => Reason::NameTaken
            .about(Subject::health_check(), "MachineHealthCheck control-plane is not quorate's.")
            .needs_a_person("Delete or rename it."),
        Refusal::SetNameTaken(set) => Reason::NameTaken
            .about(set, format!("MachineSet {} is not quorate's.", set.metadata.name))
            .needs_a_person(format!("Delete it {ORPHAN}")),
        Refusal::RivalHealthCheck { check, master } => {
            let message = format!(
                "MachineHealthCheck {check} selects master {master}, and may delete it once it is adopted."
            );
            Reason::RivalHealthCheck
                .about(Subject::new("MachineHealthCheck", check), message)
                .needs_a_person("Delete that check, or narrow its selector.")
        }
        Refusal::RivalNodeHealthCheck { check, node } => {
            let message = format!("NodeHealthCheck {check} selects master Node {node}.");
            Reason::RivalHealthCheck.about(Subject::new("NodeHealthCheck", check), message).needs_a_person(
                "Narrow its selector to Nodes without the label node-role.kubernetes.io/master.",
            )
        }
    }
}

fn pending_change(facts: &Facts) -> String {
    let Ok(Some(set)) = &facts.snapshot.control_plane_machine_set else { return String::new() };
    let masters: Vec<_> = facts.roster.masters.iter().map(|it| it.machine.provider_spec()).collect();
    match list(cpms::pending_fields(set, &masters).into_iter().map(|(field, _)| field)) {
        fields if fields.is_empty() => fields,
        fields => {
            format!("It has yet to roll out {fields}, which only `quorate opt-in --from-cpms` carries over.")
        }
    }
}

/// A ControlPlaneMachineSet needs no person if it is about to be deleted, or has been.
fn in_a_takeover(facts: &Facts, rival: Wait) -> Wait {
    let set = facts.snapshot.control_plane_machine_set.as_ref();
    if !set.is_ok_and(|set| set.as_ref().is_none_or(|set| set.metadata.is_deleting())) {
        return rival.until(clock::after(facts.control_plane.metadata.creation_timestamp, TAKEOVER_TIME));
    }
    let remedy = "Check the finalizers of the ControlPlaneMachineSet, or remove the Machines' \
                  ownerReferences to it.";
    let problem =
        rival.reason.about(rival.subject, "The ControlPlaneMachineSet has yet to let go of the masters.");
    problem.waits_for(Party::OpenShift, remedy)
}

pub fn explain_trouble(trouble: Trouble) -> Wait {
    let unreachable = |balancer: &dyn std::fmt::Display, problem: String| {
        let remedy =
            format!("Check the pods' route to it, the cluster's proxy and the credentials. {UNMANAGE}");
        Reason::LoadBalancerUnreachable
            .about(Subject::new("LoadBalancer", balancer), format!("Load balancer {balancer}{problem}."))
            .waits_its_turn(Party::Cloud, remedy)
    };
    match trouble {
        Trouble::Failing(balancer, error @ BalancerError::NoAccess(_)) => Reason::LoadBalancerNoAccess
            .about(Subject::new("LoadBalancer", balancer), format!("Load balancer {balancer}: {error}."))
            .accepted("Give quorate credentials for it."),
        Trouble::Failing(balancer, error) => unreachable(balancer, format!(": {error}")),
        Trouble::Unanswered { balancer } => unreachable(&balancer, " has not answered yet".into()),
        Trouble::Draining { master, target, until } => {
            let (state, name, time) = (target.state, &target.name, clock::show(until));
            let message =
                format!("{master} is {state} in load balancer {name}. It goes once it is out, or at {time}.");
            Reason::LoadBalancerDraining.about(Subject::new("Machine", master), message).ends_at(until)
        }
        Trouble::OutOfStep { master, target, cause } => {
            let said = cause.map(|cause| format!(" {cause}")).unwrap_or_default();
            let message = format!("{master} is {} in load balancer {}.{said}", target.state, target.name);
            let remedy = format!(
                "{} {UNMANAGE}",
                cause.unwrap_or("Check that master's API server, and its firewall.")
            );
            Reason::LoadBalancerOutOfStep
                .about(Subject::new("Machine", master), message)
                .waits_its_turn(Party::Cloud, remedy)
        }
        Trouble::Echoed(Echo(reason, stored)) => {
            let (kind, name) = stored.subject.split_once('/').unwrap_or_default();
            reason.about(Subject::new(kind, name), &stored.message).relays(stored)
        }
    }
}
