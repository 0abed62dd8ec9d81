//! The words for a member that has to be removed from etcd, and for standing down.

use quorate_api::{Party, Time};

use super::{
    remedy::Remedy,
    voters::{describe_stray, with_cost_of_deletion},
    wait::{Subject, Wait},
};
use crate::{
    model::ETCD_HOOK,
    plan::{
        evidence::{Master, Stray, Voter, majority},
        facts::Facts,
        safety::{
            Stuck,
            members::{self, Candidate, Spared},
            removal::{self, StrayIsNeeded},
        },
        terms::{Reason, clock, list},
    },
};

const STANDING_DOWN: &str = "quorate deletes, releases and repairs nothing meanwhile.";

pub fn removal_needed(facts: &Facts, master: &Master, why: Stuck) -> Wait {
    let problem = match why {
        Stuck::TooFewVoters { voters, desired } => format!(
            "{master} is unhealthy, and with {voters} of {desired} voters the etcd operator removes none."
        ),
        Stuck::NodeIsBehind => down_in_a_revision(master),
        Stuck::GuardDownSince(since) => format!(
            "{master} is deleting and still votes, and its guard has not been Ready since {}.",
            clock::show(since)
        ),
        Stuck::KubeletHungSince(since) => format!(
            "{master} has no Ready Node and still votes, as when its kubelet hangs. Every slot has had \
             another healthy voter since {}, and hook {ETCD_HOOK} still holds it.",
            clock::show(since)
        ),
        Stuck::LostTheOperatorsHook => format!(
            "{master} still votes, and has lost the etcd operator's hook, so that operator will not remove \
             it. Once its instance is gone etcd could not spare a restart."
        ),
        Stuck::OperatorCountsALearner => operator_counts_a_learner(master),
    };
    let lead_in = match why {
        Stuck::TooFewVoters { .. } => "Bring it back, or",
        Stuck::GuardDownSince(_) => "If its etcd runs, mend its guard. If it is down,",
        _ => "To let it go,",
    };
    let member = master.member().unwrap_or_default();
    let may_return = matches!(why, Stuck::TooFewVoters { .. } | Stuck::NodeIsBehind)
        && master
            .down_since()
            .is_some_and(|since| !facts.clock.has_reached(members::given_up_at(facts, since)));
    // Nobody should follow that advice yet, so it gets no command.
    let via = healthy_node_besides(facts, Some(master)).filter(|_| !may_return);
    let remedy =
        Remedy::remove_member(format!("{lead_in} run `etcdctl member remove {member}`."), via, member);
    let ask = Reason::MemberRemovalNeeded
        .about(master, problem)
        .needs_a_person(remedy)
        .since(master.ailing_since());
    unless_quorate_removes(
        facts,
        Candidate::of(facts, master),
        facts.members.lack(master, &facts.roster),
        ask,
    )
}

pub fn down_in_a_revision(master: &Master) -> String {
    format!(
        "{master} is down while a Node is behind etcd's latest revision, which can keep the etcd operator \
         from removing it."
    )
}

pub fn operator_counts_a_learner(master: &Master) -> String {
    format!(
        "etcd has no voter to spare, but its operator counts a learner as one. It would start a revision if \
         the Node of {master} went."
    )
}

pub fn learner_not_removed(facts: &Facts, master: &Master, since: Time) -> Wait {
    let message = format!(
        "{master} does not vote, and hook {ETCD_HOOK} still holds it, so it is a learner that the etcd \
         operator does not remove."
    );
    let ask = Reason::MemberRemovalNeeded.about(master, message).needs_a_person(remove_learner(
        facts,
        master,
        "To remove it,",
    ));
    unless_quorate_removes(
        facts,
        Candidate::of(facts, master),
        facts.members.lack(master, &facts.roster),
        ask.since(since),
    )
}

pub fn kept_out_by_a_stray(facts: &Facts, new: &Master, stray: &Voter, since: Time) -> Wait {
    let (id, members) = (stray.member, &facts.members);
    let message = format!(
        "{new} cannot join etcd beside {}, whose master is gone.",
        describe_stray(Stray::Voter(stray))
    );
    let remedy = remove_stray(facts, stray, &format!("Run `etcdctl member remove {id}`."));
    let ask = Reason::MemberRemovalNeeded.about(new, message).needs_a_person(remedy).since(since);
    let is_out = !members.listed.is_empty() && members.find(id).is_none();
    unless_quorate_removes(facts, Candidate::left_behind(facts).find(|it| it.member.id == id), is_out, ask)
}

/// `ask` has a person remove the member. It stands only where quorate will not, and the member is still in.
fn unless_quorate_removes(facts: &Facts, candidate: Option<Candidate>, is_out: bool, ask: Wait) -> Wait {
    let subject = ask.subject.clone();
    let Some(candidate) = candidate else {
        let out = Reason::EtcdOperatorHook
            .about(subject, "The member is out of etcd, and the etcd operator has yet to follow.");
        return if is_out { out.waits_its_turn(Party::EtcdOperator, Remedy::etcd_operator()) } else { ask };
    };
    let may_be_alive = |why| {
        let message = format!("Member {} stays, because it may be alive, and {why}.", candidate.member.id);
        let remedy = "Mend its master's kubelet or guard. Or power it off, and quorate removes the member.";
        Reason::MemberMayBeAlive.about(subject.clone(), message).needs_a_person(remedy).since(ask.since)
    };
    let why = match members::due_at(facts, candidate) {
        Ok(due) => return removal_pending(facts, subject, &candidate.member.id, due),
        Err(Spared::SlotsNotFilled) => return may_be_alive("not every slot has another healthy voter"),
        Err(Spared::NodeIsReady) => return may_be_alive("its Node is Ready"),
        Err(Spared::MembersUnknown) => "it cannot read etcd's members",
        Err(Spared::MembersDisagree) => "etcd's members disagree",
        Err(Spared::Paused) => "spec.paused is set",
        Err(Spared::StandingDown) => "it stands down",
        Err(Spared::AnotherIsInFlight(id)) => {
            &format!("the removal of member {id} may still be in flight (status.etcd.removing)")
        }
        Err(Spared::NotDeleting) => "its Machine is not deleting",
        Err(Spared::LearnerWithNoHook) => "the etcd operator does not hold its Machine",
        Err(Spared::NoMajority { well, voters }) => {
            &format!("only {well} of the other {voters} voters are healthy")
        }
    };
    ask.affecting(subject, &format!("quorate leaves the member alone, because {why}."))
}

pub fn removal_pending(facts: &Facts, subject: Subject, member: &str, due: Time) -> Wait {
    let problem = |sequel: &str| {
        Reason::MemberRemovalPending
            .about(subject, format!("The etcd operator has not removed member {member}. {sequel}"))
    };
    match facts.clock.has_reached(due) {
        true => problem("quorate is removing it.").waits_for_quorate(facts),
        false => problem(&format!("quorate does so at {}.", clock::show(due))).ends_at(due),
    }
}

pub fn remove_learner(facts: &Facts, master: &Master, lead_in: &str) -> Remedy {
    let advice = format!("{lead_in} {}.", how_to_remove_learner(master));
    Remedy::remove_learner(advice, healthy_node_besides(facts, Some(master)), &master.addresses)
}

/// A learner is not in the voter list, so quorate knows no ID for it.
fn how_to_remove_learner(master: &Master) -> String {
    let address = if master.addresses.is_empty() { "its address".into() } else { list(&master.addresses) };
    format!("run `etcdctl member remove` with the ID that `etcdctl member list` shows for {address}")
}

pub fn learner_stuck(new: &Master) -> Wait {
    let message = format!(
        "{new} has not joined etcd, and may be a learner. etcd has no voter to spare, and would lose quorum \
         if {new} were deleted and then caught up."
    );
    let removal = how_to_remove_learner(new);
    let remedy = format!(
        "Mend its etcd, or else stop its instance without terminating it, delete Machine {new}, and \
         {removal}."
    );
    Reason::LearnerStuck.about(new, message).needs_a_person(remedy)
}

fn remove_stray(facts: &Facts, stray: &Voter, advice: &str) -> Remedy {
    match removal::why_stray_is_needed(facts, stray) {
        Some(StrayIsNeeded::ForAMajority) => {
            "Bring the other voters back first: without that member they have no healthy majority.".into()
        }
        Some(StrayIsNeeded::WhileItsNodeIsReady) => {
            "Its Node is Ready, so keep its member until every slot has a healthy voter, or power it off."
                .into()
        }
        None => Remedy::remove_member(advice, healthy_node_besides(facts, None), stray.member),
    }
}

/// The Node of a healthy voter, in whose etcd pod a command can run.
fn healthy_node_besides<'a>(facts: &'a Facts, master: Option<&Master>) -> Option<&'a str> {
    let others = facts.roster.masters.iter().filter(|other| !master.is_some_and(|it| it.is(other)));
    others.filter(|other| other.is_healthy_voter()).min_by_key(|other| other.is_deleting())?.node_name()
}

pub fn too_few_voters(facts: &Facts) -> Wait {
    let (roster, masters) = (&facts.roster, || facts.roster.masters.iter());
    let (voters, slots) = (roster.voters.iter().flatten().count(), roster.slots().len());
    let message = format!(
        "etcd lists {voters} voter(s) for {slots} masters, as it does while it is restored. Until a \
         majority votes again, quorate deletes, releases and repairs only what is marked as lost."
    );
    let remedy = if masters().any(|it| it.may_be_lost() && !it.is_marked_lost()) {
        let advice = "If the masters that have no Ready Node are lost, have them replaced with `quorate \
                      recover`.";
        Remedy::quorate(advice, &["recover"])
    } else if let Some(voter) = masters().find(|it| it.is_voter() && !it.node_is_ready()) {
        format!("Bring the voter {voter} back first: nobody joins etcd while its Node is not Ready.").into()
    } else if masters().any(|it| it.node_is_ready() && !it.is_voter()) {
        "Keep the other masters: their Nodes are Ready, so they should rejoin. If one does not, mend its \
         etcd pod, or power it off to give it up."
            .into()
    } else {
        "Wait while the lost masters are replaced. `quorate status` says what each waits for.".into()
    };
    Reason::StandingDown.says(message).needs_a_person(remedy)
}

pub fn address_changed(facts: &Facts, master: &Master, voter: &Voter) -> Wait {
    let (new, old) = (list(&master.addresses), voter.address);
    let message = format!(
        "{master} now has the address {new}, and etcd still has its member at {old}. {STANDING_DOWN}"
    );
    let mut remedy = format!("Give it {old} again, and reboot it.");
    let (healthy, voters) = (facts.roster.healthy_voters(), facts.roster.voters.iter().flatten().count());
    if healthy + 1 == voters && healthy >= majority(voters) {
        let deletion = with_cost_of_deletion(facts, master, "and delete its Machine.");
        remedy += &format!(" Or else run `etcdctl member remove {}`, {deletion}", voter.member);
    }
    Reason::AddressChanged.about(master, message).needs_a_person(remedy)
}

pub fn unknown_strays(facts: &Facts) -> Wait {
    let strays = list(facts.roster.strays().map(describe_stray));
    Reason::StandingDown
        .says(format!(
            "No Machine matches {strays}, as happens when an etcd backup is restored. {STANDING_DOWN}"
        ))
        .needs_a_person("Make the Machine, or remove the member or Node.")
}

pub fn strays_left_behind(facts: &Facts) -> Wait {
    let (strays, advice) = (list(facts.roster.strays().map(describe_stray)), "Remove it by hand.");
    let remedy =
        facts.roster.stray_voters().next().map_or(advice.into(), |it| remove_stray(facts, it, advice));
    Reason::MasterLeaving
        .says(format!("A master is gone, and has left behind {strays}."))
        .waits_its_turn(Party::EtcdOperator, remedy)
}
