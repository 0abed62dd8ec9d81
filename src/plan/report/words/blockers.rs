//! The words for each blocker: who is waited for, until when, and what a person can do.

use quorate_api::{
    Party::{Clock, Cloud, EtcdOperator, MachineAPI, OpenShift, Person, Quorate},
    names,
};

use super::{backups, prospects};
use super::{
    capacity::{add_one, await_place, describe_lack, kept_for_a_successor, spare_or_power_off},
    evidence::{SPLIT, explain_gap, explain_refusal, explain_trouble},
    members,
    remedy::{CHECK_MACHINE_API, Remedy},
    repair::{
        etcd_still_works, offer_deletion, repair_waits, replace_failed, several_down, too_many_unhealthy,
        under_maintenance,
    },
    voters::{describe_upgrade, describe_voters, drained, on_its_target, revision_remaining, uncordon},
    wait::{Queue, Subject, Wait},
};
use crate::plan::safety::downsizing::THREE_MASTERS;
use crate::{
    model::{ETCD_HOOK, NO_QUORUM_CHECK},
    plan::{
        evidence::{Installer, Master, Upgrade},
        facts::Facts,
        intent::autoscaling::overload_limit,
        safety::{Blocker, downsizing::Shrink},
        terms::{Reason::*, SpecFault, clock::show, list, marks},
    },
};

const MEND_THE_GUARDS: &str = "Every other master Node needs a Ready guard.";

pub fn explain(facts: &Facts, blocker: &Blocker) -> Wait {
    let (roster, namespace) = (&facts.roster, facts.namespace());
    let slot_of = |slot| Subject::slot(facts, slot);
    let etcd = || Subject::new("Etcd", "cluster");
    let (pods, operator) = (|advice: &str| Remedy::list_etcd_pods(advice), Remedy::etcd_operator);
    let resume = || Remedy::quorate("When the reason for the pause is over:", &["resume"]);
    match *blocker {
        Blocker::Unknown(gap) => explain_gap(facts, gap),
        Blocker::NewerVersion => NewerVersion
            .says(format!(
                "status.reconcileVersion is {}, which this build of quorate does not know. It starts \
                 nothing, but runs the gate and can opt out.",
                facts.ledger.memory.version
            ))
            .needs_a_person("Install the newer quorate again."),
        Blocker::InvalidSpec(ref first, ref others) => {
            let wait = |fault: &SpecFault| InvalidSpec.says(&fault.problem).needs_a_person(&*fault.remedy);
            wait(first).and(others.iter().map(wait))
        }
        Blocker::Refused(ref refusal) => explain_refusal(facts, refusal),
        Blocker::SlotsBeingGiven => adopting(
            Subject::control_plane(),
            format!("Slots are being given to {}.", list(facts.adoption.new_slots.keys())),
        ),
        Blocker::SlotEmpty(slot) => SlotEmpty
            .says(format!("Slot {slot} has neither a Machine nor a MachineSet."))
            .needs_a_person("Create a master Machine to take its place."),
        Blocker::SlotHasNoSet(slot) => {
            adopting(Subject::control_plane(), format!("Slot {slot} has no MachineSet yet."))
        }
        Blocker::NotAdopted(master, slot) => adopting(
            slot_of(slot),
            format!("The MachineSet of slot {slot} has not adopted Machine {master} yet."),
        ),
        Blocker::Balancer(trouble) => explain_trouble(trouble),

        Blocker::TooFewVoters => members::too_few_voters(facts),
        Blocker::AddressChanged(master, voter) => members::address_changed(facts, master, voter),
        Blocker::UnknownStrays => members::unknown_strays(facts),
        Blocker::StraysLeftBehind => members::strays_left_behind(facts),
        Blocker::MembersDisagree => MembersDisagree
            .about(etcd(), SPLIT)
            .needs_a_person("Stop etcd on every master but the restored one."),

        Blocker::OptingOut { holds_repair } => {
            let effect = if holds_repair { "" } else { ", so nothing starts" };
            OptingOut
                .says(format!("The ControlPlane is being deleted{effect}."))
                .accepted("Let the opt-out finish.")
        }
        Blocker::Paused { holds_repair: true } => Paused
            .says("spec.paused is set, so a dead master stays until you resume, or delete its Machine.")
            .accepted(Remedy::quorate("Resume.", &["resume"])),
        Blocker::Paused { holds_repair: false } => {
            Paused.says("spec.paused is set, so nothing starts.").accepted(resume())
        }
        Blocker::RolloutPaused => RolloutPaused
            .says(
                "spec.rollout.paused is set, so no rollout, request or scaling starts. That does not hold \
                 repair.",
            )
            .accepted(resume()),
        Blocker::RepairDisabled => Disabled
            .says("spec.disableNodeAutoRepair is set, so a dead master stays.")
            .chosen("Delete its Machine to have it replaced."),
        Blocker::RepairPaused => PausedByAdmin.says("Someone paused repair.").chosen(format!(
            "Remove the ControlPlane's annotation {} to resume.",
            names::REPAIR_PAUSED_ANNOTATION
        )),
        Blocker::HealthCheckPaused => PausedByAdmin
            .about(Subject::health_check(), "Someone paused MachineHealthCheck control-plane.")
            .chosen(format!("Remove its annotation {} to resume.", marks::PAUSED)),
        Blocker::RolledBack(rollback) => RolledBack
            .says(&rollback.message)
            .accepted(Remedy::quorate("Change the template, or remove the cause and try again:", &["retry"])),
        Blocker::GrowthRolledBack(rollback) => RolledBack
            .says(&rollback.message)
            .accepted(Remedy::quorate("Scale back to three, or remove the cause and try again:", &["retry"])),
        Blocker::OnDelete(master) => {
            let message = "Outdated masters stay until you delete their Machines, or set \
                           spec.rollout.strategy to RollingUpdate.";
            let command = ["replace", &master.slot.unwrap_or_default().to_string()];
            OnDelete
                .says(message)
                .accepted(Remedy::quorate("Replace the outdated masters when it suits you:", &command))
        }
        Blocker::OutsideWindow { opens_at } => {
            let message = opens_at.map(|time| format!("The next window opens at {}.", show(time)));
            let remedy = Remedy::quorate("Wait for it, or run this one change now:", &["start-now"]);
            OutsideWindow.says(message.unwrap_or("No window will open again.".into())).accepted(remedy)
        }
        Blocker::BackupJobMissing(required) => backups::job_missing(required),
        Blocker::BackupTooOld { required, last } => backups::too_old(required, last),
        Blocker::Upgrading { upgrade, holds_repair } => upgrading(facts, upgrade, holds_repair),
        Blocker::BrokenTemplate(master, ref flaw) => {
            let message = format!("The providerSpec for the successor of {master} {}.", flaw.problem);
            BrokenTemplate
                .about(master.slot.map_or(master.into(), slot_of), message)
                .needs_a_person(flaw.remedy)
        }
        Blocker::NameTooLong(set) => prospects::name_too_long(facts, set),
        Blocker::ProviderFails(master) => prospects::provider_fails(facts, master),
        Blocker::NobodyBalances(master) => prospects::nobody_balances(facts, master),
        Blocker::OutsideTheBalancer(new) => prospects::outside_the_balancer(facts, new),
        Blocker::ChangeWouldBeLost(master) => prospects::change_would_be_lost(facts, master),
        Blocker::FellowLags { old, slot } => OtherSuccessorPending
            .about(old, format!("{old} stays until the successor in slot {slot} has taken its place too."))
            .waits_its_turn(MachineAPI, format!("See what slot {slot} waits for.")),
        Blocker::SuccessorIsSmaller { old, new, lack } => prospects::successor_is_smaller(old, new, lack),
        Blocker::PodFails { installer, old, new } => prospects::pod_fails(installer, old, new),
        Blocker::SetIsMirrored(set) => {
            let message = format!(
                "MachineSet {} is mirrored to Cluster API, which can delete its master when the set is deleted.",
                set.metadata.name
            );
            let advice = "While Cluster API's migration controller is stopped, remove the finalizer \
                          sync.machine.openshift.io/finalizer from each of quorate's sets.";
            ClusterAPIMirror.about(set, message).needs_a_person(advice)
        }
        Blocker::TemplatePending(slot) => TemplatePending
            .about(slot_of(slot), format!("The MachineSet of slot {slot} has not taken up its template yet."))
            .waits_for(MachineAPI, CHECK_MACHINE_API),
        Blocker::QuorumCheckOff => {
            let message = format!(
                "Etcd cluster has the override {NO_QUORUM_CHECK}, which switches its operator's quorum \
                 check off, so no rollout starts."
            );
            let remedy =
                Remedy::drop_etcd_override("Once the restore is over, remove it.", facts, NO_QUORUM_CHECK);
            QuorumCheckOff.about(etcd(), message).needs_a_person(remedy)
        }
        Blocker::Cordoned { node } => {
            let message = format!("Node {node} is cordoned, which would stall another master's drain.");
            NodeCordoned
                .about(Subject::new("Node", node), message)
                .waits_for(Person, Remedy::uncordon("Uncordon it.", node))
        }
        Blocker::SlotsRestored => {
            let message = format!(
                "The masters of slot(s) {} were put back after spec.replicas was set to 3, as when a backup \
                 is restored, so none is retired.",
                list(&facts.scaling.restored_slots)
            );
            let advice = "Ask for five. To shrink all the same, then ask for three again.";
            StandingDown.says(message).needs_a_person(Remedy::quorate(advice, &["scale", "5"]))
        }
        Blocker::InstalledCountUnknown => BelowInstalledCount
            .says("Etcd cluster does not say how many voters its operator keeps, so no master is retired.")
            .needs_a_person(operator()),
        Blocker::BelowInstalledCount { installed, target } => BelowInstalledCount
            .says(format!(
                "This cluster was installed with {installed} masters, and etcd's operator keeps that many \
                 voters, so quorate does not shrink it to {target}."
            ))
            .needs_a_person(Remedy::unset_replicas("Remove spec.replicas.", namespace)),
        Blocker::ReadingLoad { ref size } => ReadingLoad
            .says(format!("The masters' use is read before they go to {}.", spell_out(size)))
            .waits_for_quorate(facts),
        Blocker::WouldOverload { ref size } => {
            let advice = "Choose a larger size, or wait for the use to fall. To shrink all the same, \
                          annotate the Machines.";
            let alike = Shrink::all(facts).filter(|it| it.size == *size).map(|it| it.master.name());
            let annotation = format!("{}={size}", names::ALLOW_OVERLOAD_ANNOTATION);
            let remedy = Remedy::annotate_machines(advice, namespace, alike, &annotation);
            WouldOverload.says(overload_danger(facts, size)).waits_for(Person, remedy)
        }
        Blocker::NoRoomToGrow { masters, ref lack } => {
            let what = describe_lack(lack);
            SpareNeeded
                .says(format!(
                    "Five masters take {masters} more, each of which needs {what}, and there are too few."
                ))
                .needs_a_person(add_one(lack.need()))
        }
        Blocker::NoRoomToRepair(master, ref lack) => {
            let what = describe_lack(lack);
            NoSpareCapacity
                .says(format!("A successor of {master} needs {what}, and could not have that master's own."))
                .chosen(add_one(lack.need()))
        }
        Blocker::NoSpare(master, ref lack) => {
            let message = format!(
                "The successor of {master} needs {} while that master still runs.",
                describe_lack(lack)
            );
            SpareNeeded.about(master, message).needs_a_person(spare_or_power_off(facts, lack.need(), master))
        }
        Blocker::SpareNotFreeYet(master, need, ref place) => await_place(facts, master, need, place),

        Blocker::Restarting(master) => Restarting
            .about(master, format!("The etcd of {master} is restarting for a revision."))
            .waits_for(EtcdOperator, pods("Read the log of its etcd pod."))
            .since(master.guard_changed_at),
        Blocker::VotersUnhealthy { besides } => {
            let names = describe_voters(facts, roster.unhealthy_voters(besides));
            let subject = besides.map_or_else(Subject::control_plane, Subject::from);
            VoterUnhealthy
                .about(subject, format!("Not every other voter is healthy: {names}."))
                .waits_its_turn(EtcdOperator, pods("Bring those voters back."))
        }
        Blocker::GuardsNotReady(master) => {
            let names = describe_voters(facts, roster.voters_with_no_ready_guard());
            VoterUnhealthy
                .about(master, format!("Not every voter's guard is Ready: {names}."))
                .waits_its_turn(EtcdOperator, pods("Bring those voters back."))
        }
        Blocker::NoMajority { master, healthy, voters } => {
            let ailing =
                describe_voters(facts, roster.voters_besides(master).filter(|it| !roster.can_count_on(it)));
            let ailing = if ailing.is_empty() { ailing } else { format!(" ({ailing})") };
            let message = format!(
                "Without {master}, {healthy} of {voters} voters are healthy, which is no majority{ailing}."
            );
            NoMajority
                .about(master, message)
                .needs_a_person("Bring a master back, or remove a dead one's member from etcd by hand.")
        }
        Blocker::SlotNotFilled(master, slot) => {
            let message =
                format!("Without {master}, slot {slot} has no healthy voter. Its successor must join first.");
            let remedy = format!("Find out why the MachineSet of slot {slot} gives no master.");
            SlotNotFilled.about(master, message).waits_its_turn(MachineAPI, remedy)
        }
        Blocker::BudgetNotMet { master, ready, wanted } => {
            let budget = &facts.snapshot.scope.budget;
            let message = format!(
                "Without {master}, {ready} guards are Ready, and PodDisruptionBudget {budget} asks for \
                 {wanted}."
            );
            BudgetTooLow.about(master, message).waits_its_turn(EtcdOperator, pods(MEND_THE_GUARDS))
        }
        Blocker::BudgetAllowsNone => {
            let budget = &facts.snapshot.scope.budget;
            let message = format!("PodDisruptionBudget {budget} allows no disruption.");
            BudgetTooLow
                .about(Subject::new("PodDisruptionBudget", &budget.name), message)
                .waits_its_turn(EtcdOperator, pods(MEND_THE_GUARDS))
        }
        Blocker::Deleting(master) => MasterLeaving
            .about(master, format!("{master} is being deleted, and masters are replaced one at a time."))
            .waits_its_turn(MachineAPI, Remedy::read_events(facts, master)),
        Blocker::Drained(master) | Blocker::Unhealthy(master) if master.maintenance.is_some() => {
            let wait = under_maintenance(master);
            Wait { message: format!("{} No rollout starts meanwhile.", wait.message), ..wait }
        }
        Blocker::Drained(master) => drained(master).waits_for(Person, uncordon("Uncordon it.", master)),
        Blocker::Unhealthy(master) => {
            let ailment = master.health().ailment().unwrap_or_default();
            let message =
                format!("{master} {ailment}, and a rollout needs every master to be a healthy voter.");
            MasterUnhealthy.about(master, message).waits_its_turn(Cloud, "Mend it, or delete its Machine.")
        }
        Blocker::SlotNotSingle(slot) => SlotNotFilled
            .about(slot_of(slot), format!("Slot {slot} does not have exactly one Machine."))
            .waits_its_turn(MachineAPI, "Check its MachineSet."),
        Blocker::DownBehindAReadyGuard { master, member } => {
            etcd_knows_better(master, format!("Member {member} is down, and its guard does not show that."))
        }
        Blocker::VotesUnlisted { master, member } => etcd_knows_better(
            master,
            format!("Member {member} votes, and the voter list does not show that."),
        ),
        Blocker::LostButListed(master) => {
            let remedy =
                Remedy::check_etcd_operator("After a restore, the etcd operator takes it off that list.");
            VoterUnhealthy
                .about(master, format!("{master} is marked as lost, and is still listed as a voter."))
                .waits_for(EtcdOperator, remedy)
        }

        Blocker::HeldByTheOperator(master) => held_by_the_operator(
            master,
            ". The etcd operator removes its member once it is unhealthy or a successor votes.",
        ),
        Blocker::MayBeALearner(master) => held_by_the_operator(
            master,
            ", so it may be a learner. The etcd operator removes one once no Node is behind.",
        ),
        Blocker::GuardStillReady(master) => {
            let message =
                format!("{master} is not listed as a voter, but its guard is Ready, so it may be a member.");
            GuardStillReady
                .about(master, message)
                .waits_its_turn(EtcdOperator, members::remove_learner(facts, master, "If it is one,"))
        }
        Blocker::CordonedOneGoesFirst { master, other } => NodeCordoned
            .about(master, format!("{other} is deleting and cordoned, so it goes first."))
            .waits_its_turn(EtcdOperator, uncordon("Uncordon it.", other)),
        Blocker::AnotherIsLeaving { master, other } => MasterLeaving
            .about(master, format!("{other} is leaving, and masters leave one at a time."))
            .waits_its_turn(MachineAPI, Remedy::read_events(facts, other)),
        Blocker::NotDrained(master) => Draining
            .about(master, format!("The Node of {master} is not drained yet."))
            .waits_for(MachineAPI, Remedy::read_events(facts, master))
            .since(facts.installers.last_progress_of_drain(master, roster)),
        Blocker::NodeKept(master) => {
            let node = master.node_name().unwrap_or_default();
            let message = format!(
                "Node {node} is deleted, and stays until etcd has a voter to spare or Machine {master} \
                 goes, so that its going starts no revision."
            );
            NodeKept
                .about(Subject::new("Node", node), message)
                .waits_its_turn(EtcdOperator, "Bring the unhealthy master back, or have it replaced.")
        }
        Blocker::NodeTakenOver(master) => {
            let node = master.node_name().unwrap_or_default();
            let message = format!(
                "Node {node} was deleted while its master was down. It stays, since that master is back."
            );
            let advice = "To be rid of it, pause quorate, restart that kubelet once the Node has gone, and \
                          resume.";
            NodeKept.about(Subject::new("Node", node), message).chosen(Remedy::quorate(advice, &["pause"]))
        }
        Blocker::NodeAwaited(master, ref cause) => {
            as_it_holds_an_opt_out(facts, master, explain(facts, cause))
        }

        Blocker::NodeIsBehind { master, node } => KeptForInstaller
            .about(master, format!("etcd has no voter to spare, and Node {node} is behind on its revision."))
            .waits_its_turn(EtcdOperator, "Let repair replace it."),
        Blocker::InstallerIsOnAVoter { master, voter, for_its_node } => {
            let what = if for_its_node { "the Node of" } else { "Machine" };
            let message = format!(
                "etcd has no voter to spare, and its installer would restart {voter} once more if {what} \
                 {master} went now."
            );
            KeptForInstaller
                .about(master, message)
                .waits_its_turn(EtcdOperator, pods("Look at the installer pod on that voter's Node."))
        }
        Blocker::StillListed { master, since } => KeptForInstaller
            .about(
                master,
                format!("{master} is still listed as a voter, and etcd has none to spare without it."),
            )
            .waits_for(EtcdOperator, operator())
            .since(since),
        Blocker::OperatorMayNotKnow { master, until } => {
            let message = format!(
                "etcd has no voter to spare, which its operator may not know yet. The Node of {master} \
                 stays until {}, or until a successor has a Node, so that its going starts no revision.",
                show(until)
            );
            KeptForInstaller.about(master, message).ends_at(until)
        }
        Blocker::OperatorCountsALearner(master) => KeptForInstaller
            .about(master, members::operator_counts_a_learner(master))
            .waits_its_turn(EtcdOperator, operator()),
        Blocker::KeptUntilASuccessorHasANode { master, since } => kept_for_a_successor(facts, master, since),
        Blocker::LearnerCouldCatchUp { new, failed_at } => members::learner_stuck(new).since(failed_at),
        Blocker::EarlierAttemptRemains { new, other } => MasterLeaving
            .about(new, format!("{new} is not given up before {other} has gone."))
            .waits_its_turn(MachineAPI, Remedy::read_events(facts, other)),

        Blocker::SuccessorKeptBack { slot, dead, until } => {
            let message = format!(
                "Slot {slot} gets its next Machine once the etcd operator has removed the dead member of \
                 {dead}, or at {}. A new Node would keep it from doing so.",
                show(until)
            );
            let wait =
                AwaitingMemberRemoval.about(slot_of(slot), message).waits_for(EtcdOperator, operator());
            wait.since(dead.machine.metadata.deletion_timestamp).until(until)
        }
        Blocker::SetNotClosed(master, set) => TemplatePending
            .about(set, format!("{master} is deleted once MachineSet {} is closed.", set.metadata.name))
            .waits_for(MachineAPI, CHECK_MACHINE_API),
        Blocker::OperatorMayBeBlocked { master, since } => EtcdOperatorHook
            .about(master, members::down_in_a_revision(master))
            .waits_for(EtcdOperator, Remedy::check_etcd_operator("Check that the etcd operator runs."))
            .since(since),
        Blocker::RemovalPending { master, member, due } => {
            members::removal_pending(facts, master.into(), member, due)
        }
        Blocker::RemovalNeeded(master, why) => members::removal_needed(facts, master, why),
        Blocker::LearnerNotRemoved { master, since } => members::learner_not_removed(facts, master, since),
        Blocker::KeptOutByAStray { new, stray, since } => {
            members::kept_out_by_a_stray(facts, new, stray, since)
        }

        Blocker::EtcdIsBehind { etcd: it, except } => {
            let advice = format!(
                "Look at the installer and etcd pods{}, in namespace openshift-etcd.",
                on_its_target(it)
            );
            let reason = if it.stuck_since.is_some() { EtcdRevisionStuck } else { EtcdRevisionRollingOut };
            let problem = reason.about(etcd(), revision_remaining(it, except));
            problem.waits_for(EtcdOperator, Remedy::list_etcd_pods(advice)).since(it.last_progress())
        }
        Blocker::KubeIsBehind { first, ref others, except } => {
            let wait = |it| rolling_out(it, revision_remaining(it, except)).since(it.last_progress());
            wait(first).and(others.iter().copied().map(wait))
        }
        Blocker::PodAwaited { installer, new } => {
            rolling_out(installer, format!("{new} has no pod of {} yet.", installer.kind()))
                .since(new.node_changed_at)
        }
        Blocker::PodStuck { installer, old, new } => {
            let (kind, place) = (installer.kind(), on_its_target(installer));
            let message =
                format!("{old} stays, because {new} has no pod of {kind}, whose revision is stuck{place}.");
            let problem = RevisionStuck.about(Subject::new(kind, "cluster"), message);
            problem
                .needs_a_person("Mend the pod there, or delete that Node's Machine.")
                .since(installer.stuck_since)
        }
        Blocker::Settling { since, until } => {
            let message = format!(
                "The control plane is calm, and must stay so until {} (spec.rollout.settleTime).",
                show(until)
            );
            Settling.says(message).ends_at(until).since(since).in_queue(Queue::Apart)
        }
        Blocker::MayBeABlip { master, since, until } => {
            let message =
                format!("{master} is unhealthy, and is deleted at {} unless it recovers.", show(until));
            VoterUnhealthy.about(master, message).ends_at(until).since(since)
        }

        Blocker::UnderMaintenance(master) => under_maintenance(master),
        Blocker::EtcdStillWorks { master, since, until } => etcd_still_works(facts, master, since, until),
        Blocker::HostKept(master) => {
            let remedy =
                offer_deletion(facts, "Bring it back, or delete its Machine to have it replaced.", &[master]);
            HostKept
                .about(
                    master,
                    format!("{master} is down, and stays because spec.repair.wipeHosts is not set."),
                )
                .needs_a_person(remedy)
        }
        Blocker::FirstTryOpen { machine } => FirstTry
            .about(Subject::new("Machine", machine), format!("The first try at {machine} is not over yet."))
            .waits_its_turn(Quorate, Remedy::read_the_log(namespace)),
        Blocker::NotAskedFor(master) => {
            let advice = "Read the health check's conditions, and check that the pod \
                          machine-api-controllers runs.";
            let remedy = Remedy::describe(advice, namespace, Subject::health_check().as_str());
            AwaitingRequest
                .about(
                    master,
                    format!("{master} is due for repair, which the health check has yet to ask for."),
                )
                .waits_for(OpenShift, remedy)
        }
        Blocker::AnotherGuardIsDown { master, other } => {
            let message = format!(
                "Repair has stopped, because {master} is down and the guard of {other} is not Ready either."
            );
            too_many_unhealthy(facts, message, "Bring one back.", &[master, other])
        }
        Blocker::AnotherIsDrained { master, other } => {
            repair_waits(master, drained(other).needs_a_person(uncordon("To let repair go on:", other)))
        }
        Blocker::AnotherIsUnhealthy(master) => {
            repair_waits(master, explain(facts, &Blocker::VotersUnhealthy { besides: Some(master) }))
        }
        Blocker::SeveralDown(ref down) => several_down(facts, down),
        Blocker::WronglyFailed { first, ref all } => {
            let error = first.machine.provider_error().unwrap_or("none").trim_end_matches('.');
            let message = format!(
                "Repair has stopped, because the provider calls Machines Failed whose Nodes are Ready: {}. \
                 Its error: {error}.",
                list(all)
            );
            MachineFailed.says(message).needs_a_person(replace_failed(first))
        }
        Blocker::SharedOutage { ended, until } => {
            let message = format!(
                "Several masters were down together. The last one has until {} to return.",
                show(until)
            );
            SharedOutage.says(message).ends_at(until).since(ended)
        }
    }
}

pub fn adopting(subject: Subject, message: String) -> Wait {
    let remedy = "Check that the pod machine-api-controllers runs, and read the log of its \
                  machineset-controller.";
    Adopting.about(subject, message).waits_its_turn(MachineAPI, remedy)
}

/// It has no figure of the use, which would change with every reading.
pub fn overload_danger(facts: &Facts, size: &str) -> String {
    let limit = overload_limit(facts.spec().autoscaling.as_ref());
    let size = spell_out(size);
    format!(
        "The masters' present use of CPU or memory would overload {size}, where their mean may be {limit}% \
         at most."
    )
}

fn spell_out(size: &str) -> &str {
    if size == THREE_MASTERS { "three masters" } else { size }
}

fn upgrading(facts: &Facts, upgrade: Upgrade, holds_repair: bool) -> Wait {
    let (subject, message) = describe_upgrade(upgrade);
    let remedy = Remedy::describe("Put right what its conditions name.", facts.namespace(), subject.as_str());
    let problem = Upgrading.about(subject, message);
    // A hold on repair ends by itself, so it needs no deadline.
    if holds_repair {
        return problem.accepted("Let the upgrade finish.");
    }
    // An upgrade shows no progress that could be timed. It has `upgradeTimeout` for each master, and one for the operators.
    let timeout = facts.spec().repair.upgrade_timeout().as_delta();
    let patience = facts.roster.slots().fold(timeout, |sum, _| sum + timeout);
    let (Upgrade::Cluster(began_at) | Upgrade::MasterPool(began_at)) = upgrade;
    problem.waits_for(OpenShift, remedy).since(began_at).lasting(patience).in_queue(Queue::Apart)
}

fn etcd_knows_better(master: &Master, message: String) -> Wait {
    let advice = "Read the log of that etcd pod, and check that no firewall turns quorate away from port \
                  2379.";
    VoterUnhealthy.about(master, message).waits_for(EtcdOperator, Remedy::list_etcd_pods(advice))
}

fn held_by_the_operator(master: &Master, sequel: &str) -> Wait {
    let remedy = Remedy::check_etcd_operator("Read that operator's conditions and its log.");
    EtcdOperatorHook
        .about(master, format!("{master} still has hook {ETCD_HOOK}{sequel}"))
        .waits_its_turn(EtcdOperator, remedy)
}

/// Nothing repairs during an opt-out, and no revision ends beside a dead master.
fn as_it_holds_an_opt_out(facts: &Facts, master: &Master, wait: Wait) -> Wait {
    let is_lost = master.down_since().is_some_and(|since| facts.unhealthy_after_has_passed(since));
    if !facts.is_opting_out() || !is_lost || wait.party == Clock {
        return wait;
    }
    let advice = format!("Bring {master} back, or delete its Machine. The opt-out then goes on.");
    NodeKept.about(wait.subject, wait.message).needs_a_person(offer_deletion(facts, &advice, &[master]))
}

fn rolling_out(installer: &Installer, message: String) -> Wait {
    let remedy = format!("Check the conditions of {} cluster.", installer.kind());
    RevisionRollingOut.about(Subject::new(installer.kind(), "cluster"), message).waits_for(OpenShift, remedy)
}
