//! The admin who is on call. They do what status asks, and nothing else.

use std::fmt;
use std::time::{Duration, Instant};

use quorate_e2e::{Cluster, Member, Object};

use super::play::Play;

/// Advice that is withdrawn sooner is not followed.
const REACTION_TIME: Duration = Duration::from_secs(60);
/// How long trouble must last, with no command to run, before they mend a successor's etcd or restore the cluster's.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// The most that a person had to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Unaided,
    RestartKubelet,
    MemberRemove,
    Mend,
    Restore,
}

#[derive(Clone, PartialEq)]
enum Task {
    RestartKubelet(String),
    Remove(String),
    Mend(String),
    Restore,
}

/// Raises `help` to what they have done. Returns only if etcd must be restored, which ends the scenario.
pub async fn stand_by(play: &Play<'_>, help: &mut Ending) {
    loop {
        let mut asked: Option<(Task, Instant)> = None;
        let is_due = |cluster: &Cluster| {
            let Some(task) = task_in(cluster) else {
                asked = None;
                return None;
            };
            asked.take_if(|(earlier, _)| *earlier != task);
            let wait = if matches!(task, Task::Mend(_) | Task::Restore) { PATIENCE } else { REACTION_TIME };
            let (_, since) = asked.get_or_insert((task.clone(), Instant::now()));
            (since.elapsed() >= wait).then_some(task)
        };
        match play.sandbox.follow(is_due).await {
            Task::RestartKubelet(machine) => {
                play.note("help", Some(&machine));
                *help = Ending::RestartKubelet.max(*help);
                play.sandbox.set_node_ready(&machine, true);
            }
            Task::Remove(machine) => {
                play.note("remove-member", Some(&machine));
                *help = Ending::MemberRemove.max(*help);
                play.sandbox.remove_member(&machine).await;
            }
            Task::Mend(machine) => {
                play.note("help", Some(&machine));
                *help = Ending::Mend.max(*help);
                play.sandbox.set_etcd_running(&machine, true);
            }
            Task::Restore => {
                play.note("help", None);
                return *help = Ending::Restore;
            }
        }
    }
}

fn task_in(cluster: &Cluster) -> Option<Task> {
    let mut overdue =
        cluster.control_plane()["status"]["waits"].items().iter().filter(|wait| wait["overdue"] == true);
    let advice: Vec<_> =
        overdue.clone().map(|wait| format!("{} {}", wait["remedy"].text(), wait["command"].text())).collect();
    if !cluster.has_quorum() {
        // On a cluster the API is away now, and status with it. Nobody minds that while every master is off.
        return cluster.members.iter().any(|member| member.is_live).then_some(Task::Restore);
    }
    if let Some(wait) = overdue.find(|wait| wait["remedy"].text().starts_with("Restart its kubelet")) {
        return Some(Task::RestartKubelet(wait["subject"].text().trim_start_matches("Machine/").into()));
    }
    // A learner is named by its address, since status does not know its ID.
    let is_named = |member: &&Member| {
        let (id, url) = (format!("member remove {:x}", member.id), format!("//{}:", member.address));
        advice.iter().any(|it| {
            it.contains(&id) || !member.is_voter && it.contains("member remove") && it.contains(&url)
        })
    };
    if let Some(member) = cluster.members.iter().find(is_named) {
        return Some(Task::Remove(member.machine.clone()));
    }
    let learner = cluster.members.iter().find(|member| !member.is_voter && !member.is_live)?;
    (!advice.is_empty()).then(|| Task::Mend(learner.machine.clone()))
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Unaided => "unaided",
            Self::RestartKubelet => "restart the kubelet",
            Self::MemberRemove => "`member remove`",
            Self::Mend => "mend the successor",
            Self::Restore => "restore etcd",
        })
    }
}
