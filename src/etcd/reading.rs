//! Asks every member at once, and makes one membership of their answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    time::Duration,
};

use futures::future::join_all;
use quorate_api::{MemberState, MemberStatus};
use tokio::time::timeout;

use super::{
    credentials::Credentials,
    link::{Failure, Link},
    messages::{Member, StatusResponse},
};
use crate::{
    client::Client,
    model::{Alarm, Membership, Observed, Unreadable},
};

const MEMBER_TIMEOUT: Duration = Duration::from_millis(1500);
/// A step is sent only within five seconds of the reading's start, and an etcd that is slow must hold up none.
const READING_TIMEOUT: Duration = Duration::from_millis(3500);
/// Five masters and their successors, with room to spare.
const MOST_MEMBERS: usize = 16;
const NAME_CHARS_KEPT: usize = 253;

enum Answer {
    Failed(Failure),
    /// It took the connection, and then said nothing.
    Hangs,
    Runs {
        status: StatusResponse,
        members: Option<Vec<Member>>,
    },
}

type Answers = BTreeMap<IpAddr, Answer>;

/// `known` are members' own addresses. A Machine's are never dialled, since the API's floating address can be one.
pub async fn read(client: &Client, known: &BTreeSet<IpAddr>) -> Observed<Membership> {
    let reading = async {
        let credentials = Credentials::read(client).await?;
        let first = read_once(&credentials, known).await?;
        // The members can change between two answers.
        if first.is_split { read_once(&credentials, known).await } else { Ok(first) }
    };
    let late = |_| Err(Unreadable(format!("etcd's members could not be read within {READING_TIMEOUT:?}.")));
    timeout(READING_TIMEOUT, reading).await.unwrap_or_else(late)
}

async fn read_once(credentials: &Credentials, known: &BTreeSet<IpAddr>) -> Observed<Membership> {
    let ask_all = async |addresses: BTreeSet<IpAddr>| {
        join_all(addresses.into_iter().take(MOST_MEMBERS).map(async |it| (it, ask(credentials, it).await)))
            .await
    };
    let mut answers = Answers::from_iter(ask_all(known.clone()).await);
    let listed = lists(&answers).flat_map(|(_, members)| members).filter_map(address_of);
    let unasked = listed.filter(|address| !answers.contains_key(address)).collect();
    answers.extend(ask_all(unasked).await);
    combine(&answers)
}

async fn ask(credentials: &Credentials, address: IpAddr) -> Answer {
    let mut answer = Answer::Hangs;
    let talk = async {
        let mut link = Link::open(credentials, address).await?;
        let status = link.status().await?;
        let is_learner = status.is_learner;
        answer = Answer::Runs { status, members: None };
        if let (Answer::Runs { members, .. }, false) = (&mut answer, is_learner) {
            *members = link.members().await.ok();
        }
        Ok(())
    };
    match timeout(MEMBER_TIMEOUT, talk).await {
        Ok(Err(failure)) => Answer::Failed(failure),
        _ => answer,
    }
}

/// Those of the members that have a quorum.
fn lists(answers: &Answers) -> impl Iterator<Item = (&StatusResponse, &Vec<Member>)> {
    answers.values().filter_map(|answer| match answer {
        Answer::Runs { status, members } => Some((status, members.as_ref()?)),
        _ => None,
    })
}

fn combine(answers: &Answers) -> Observed<Membership> {
    let (status, members) = lists(answers).next().ok_or_else(|| why_none_answers(answers))?;
    let view = |(status, members): (&StatusResponse, &Vec<Member>)| {
        (status.header.cluster_id, members.iter().map(|it| it.id).collect::<BTreeSet<_>>())
    };
    if !(1..=MOST_MEMBERS).contains(&members.len()) {
        return Err(Unreadable(format!("etcd lists no members, or more than {MOST_MEMBERS}.")));
    }
    let describe = |member: &Member| MemberStatus {
        id: format!("{:x}", member.id),
        name: member.name.chars().take(NAME_CHARS_KEPT).collect(),
        address: address_of(member).map(|it| it.to_string()).unwrap_or_default(),
        learner: member.is_learner,
        unhealthy_since: None,
        health: health_of(member, address_of(member).and_then(|it| answers.get(&it))),
    };
    let alarms: BTreeSet<_> =
        status.errors.iter().filter_map(|text| alarm_in(text)).take(MOST_MEMBERS).collect();
    Ok(Membership {
        members: members.iter().map(describe).collect(),
        leader: (status.leader != 0).then(|| format!("{:x}", status.leader)),
        alarms: alarms.into_iter().collect(),
        is_split: lists(answers).any(|other| view(other) != view((status, members))),
    })
}

fn health_of(member: &Member, answer: Option<&Answer>) -> MemberState {
    match answer {
        // The ID is compared because a successor may have taken over a removed member's address.
        Some(Answer::Runs { status, members }) if status.header.member_id == member.id => {
            if members.is_some() || status.is_learner { MemberState::Healthy } else { MemberState::Down }
        }
        None | Some(Answer::Failed(Failure::NoRoute | Failure::Tls)) => MemberState::Unreachable,
        Some(_) => MemberState::Down,
    }
}

fn why_none_answers(answers: &Answers) -> Unreadable {
    let cause = |answer: &Answer| match answer {
        Answer::Failed(failure) => failure.to_string(),
        Answer::Hangs => "the member hangs".into(),
        Answer::Runs { .. } => "the member has no quorum".into(),
    };
    let causes: String =
        answers.iter().map(|(address, it)| format!(" At {address}, {}.", cause(it))).collect();
    Unreadable(format!("No voter of etcd gave its members.{causes}"))
}

fn address_of(member: &Member) -> Option<IpAddr> {
    let url: http::Uri = member.peer_urls.first()?.parse().ok()?;
    url.host()?.trim_matches(['[', ']']).parse().ok()
}

/// Status has each alarm as `memberID:123 alarm:NOSPACE`. The call for alarms would write to etcd's log.
fn alarm_in(text: &str) -> Option<Alarm> {
    let field = |name| text.split_whitespace().find_map(|word| word.strip_prefix(name));
    let kind = ["NOSPACE", "CORRUPT"].into_iter().find(|kind| field("alarm:") == Some(kind))?;
    Some(Alarm { kind, member: format!("{:x}", field("memberID:").map_or(Ok(0), str::parse::<u64>).ok()?) })
}

#[cfg(test)]
mod tests {
    use super::{super::messages::ResponseHeader, *};

    fn address(id: u64) -> IpAddr {
        format!("fd00::{id}").parse().unwrap()
    }

    fn runs(member_id: u64, lists: Option<&[u64]>) -> Answer {
        let member = |id: &u64| Member {
            id: *id,
            peer_urls: vec![format!("https://[{}]:2380", address(*id))],
            ..Member::default()
        };
        let header = ResponseHeader { cluster_id: 7, member_id };
        let status = StatusResponse { header, ..StatusResponse::default() };
        Answer::Runs { status, members: lists.map(|ids| ids.iter().map(member).collect()) }
    }

    fn combined<const N: usize>(answers: [Answer; N]) -> Observed<Membership> {
        combine(&(1..).map(address).zip(answers).collect())
    }

    #[test]
    fn a_voter_is_healthy_only_if_it_is_itself_that_answers_with_a_quorum() {
        use MemberState::*;
        let all = Some(&[1, 2, 3, 4, 5, 6, 7][..]);
        let [refused, no_route, tls] = [Failure::Refused, Failure::NoRoute, Failure::Tls].map(Answer::Failed);
        let read =
            combined([runs(1, all), runs(2, None), runs(9, all), Answer::Hangs, refused, no_route, tls]);
        let health: Vec<_> = read.unwrap().members.iter().map(|it| it.health).collect();
        assert_eq!(health, [Healthy, Down, Down, Down, Down, Unreachable, Unreachable]);
    }

    #[test]
    fn a_restored_member_beside_the_old_quorum_is_a_split() {
        let all = Some(&[1, 2, 3, 4, 5][..]);
        let with =
            |first| combined([first, Answer::Hangs, runs(3, all), runs(4, all), runs(5, all)]).unwrap();
        assert!(with(runs(1, Some(&[1]))).is_split);
        assert!(!with(runs(1, all)).is_split);
    }

    #[test]
    fn only_an_alarms_kind_and_member_are_taken_from_etcds_words() {
        assert_eq!(
            alarm_in("memberID:255 alarm:NOSPACE "),
            Some(Alarm { kind: "NOSPACE", member: "ff".into() })
        );
        assert_eq!(alarm_in("memberID:secret alarm:NOSPACE").or(alarm_in("etcdserver: no leader")), None);
    }
}
