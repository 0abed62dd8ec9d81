//! A person who has been paged. They read the overdue waits in status from the top, carry out the first remedy that
//! they can, and do no more.
//!
//! Where the remedy has a command they run it, since that is the way which needs no luck.

use quorate_api::{WaitingFor, names};

use crate::{
    promises::stuck,
    state::host::{GuardPod, Host, Id, Member, Power, member_id, node_name},
    state::revisions::KubePods,
    state::world::World,
};

/// Several turns for each candidate.
const MOST_RETRIES_WATCHED: i32 = 15;

impl World {
    pub fn overdue(&self) -> impl Iterator<Item = &WaitingFor> {
        self.control_plane.iter().flat_map(|it| &it.status.waits).filter(|wait| wait.overdue)
    }

    /// A slot with no master retries for ever, so there a person cannot wait until nothing else happens.
    pub fn has_watched_enough_retries(&self) -> bool {
        let mut records = self.control_plane.iter().flat_map(|it| it.status.replacements());
        records.any(|it| it.attempt > MOST_RETRIES_WATCHED) && self.first_remedy().is_some()
    }

    /// The wait whose remedy they carry out, and what that leads to.
    pub fn first_remedy(&self) -> Option<(&WaitingFor, Self)> {
        let before = self.fingerprint();
        let first_that_helps = |act: fn(&mut Self, &WaitingFor)| {
            self.overdue().find_map(|wait| {
                let mut after = self.clone();
                act(&mut after, wait);
                (after.fingerprint() != before).then_some((wait, after))
            })
        };
        first_that_helps(Self::remedy).or_else(|| first_that_helps(Self::delete_the_dead))
    }

    /// Where quorate does not read etcd, and so cannot tell that a master is dead, it prints no command for "delete its Machine". A person can look.
    fn delete_the_dead(&mut self, wait: &WaitingFor) {
        let subject = wait.subject.strip_prefix("Machine/").and_then(|name| self.named(name));
        let is_advised = !self.reads_members() && wait.remedy.contains("delete its Machine");
        if let Some(id) = subject.filter(|id| is_advised && self.host(*id).is_dead()) {
            self.delete_machine(id);
        }
    }

    pub fn carry_out_remedy(&mut self) {
        match self.first_remedy() {
            Some((_, after)) => *self = Self { had_a_remedy: true, ..after },
            None => self.breach = self.control_plane.as_ref().map(|it| stuck("no remedy helps", &it.status)),
        }
    }

    fn remedy(&mut self, wait: &WaitingFor) {
        let subject = wait.subject.strip_prefix("Machine/").and_then(|name| self.named(name));
        let etcd_runs = |id: &Id| self.host(*id).is_live_member();
        if let Some(id) =
            subject.filter(etcd_runs).filter(|_| wait.remedy.starts_with("If its etcd runs, mend"))
        {
            return self.fix(id);
        }
        let command = shlex::split(&wait.command).expect("a command is a line for a shell");
        match &command.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["kubectl", "-n", _, "delete", machines @ .., "--wait=false"] => {
                let ids: Vec<_> =
                    machines.iter().filter_map(|it| self.named(it.strip_prefix("machine/")?)).collect();
                ids.into_iter().for_each(|id| self.delete_machine(id));
            }
            ["kubectl", "-n", _, "exec", pod, "-c", "etcdctl", "--", line @ ..] => {
                self.run_in_etcd_pod(pod, line)
            }
            ["kubectl", "-n", _, "describe", object] => self.fix_what_the_events_name(object),
            ["kubectl", "-n", _, "patch", "controlplane/cluster", "--type", "merge", "-p", patch] => {
                assert_eq!(*patch, r#"{"spec":{"replicas":null}}"#);
                self.ask_for_count(None)
            }
            ["kubectl", "-n", _, "annotate", "--overwrite", machines @ .., annotation]
                if wait.reason == "WouldOverload" =>
            {
                let (key, value) = annotation.split_once('=').expect("an annotation has a value");
                let ids: Vec<_> =
                    machines.iter().filter_map(|it| self.named(it.strip_prefix("machine/")?)).collect();
                for id in ids {
                    self.edit_machine(id, |it| {
                        drop(it.metadata.annotations.insert(key.into(), value.into()))
                    });
                }
            }
            ["quorate", "recover"] => self.mark_the_lost(),
            _ if wait.remedy.starts_with("Restart its kubelet") => {
                subject.into_iter().for_each(|id| self.restart_kubelet_or_give_up(id))
            }
            _ if wait.remedy.starts_with("Mend its guard") => subject.into_iter().for_each(|id| self.fix(id)),
            _ if wait.remedy.starts_with("After a long shutdown") => {
                let hung = self.hosts.iter().filter(|host| host.kubelet_hangs).map(|host| host.id);
                hung.collect::<Vec<_>>().into_iter().for_each(|id| self.fix(id))
            }
            _ if wait.remedy.starts_with("Keep the other masters") => self.help_to_rejoin(),
            _ if wait.remedy.starts_with("Bring the voter") => self.follow_advice("NoMajority", subject),
            _ if wait.remedy.starts_with("Mend its etcd, or else stop") => {
                self.follow_advice("LearnerStuck", subject)
            }
            _ => self.follow_advice(&wait.reason, subject),
        }
    }

    fn run_in_etcd_pod(&mut self, pod: &str, line: &[&str]) {
        let can_exec = |host: &Host| pod == format!("etcd-{}", node_name(host.id)) && host.pod_is_ready();
        let is_meant = |host: &&Host| match line {
            ["etcdctl", "member", "remove", member] => *member == member_id(host.id),
            ["sh", "-c", script] => {
                host.member == Member::Learner && script.contains(&format!("//{}:", host.address()))
            }
            _ => false,
        };
        if let Some(host) = self.hosts.iter().find(is_meant).filter(|_| self.hosts.iter().any(can_exec)) {
            self.remove_member(host.id);
        }
    }

    fn fix_what_the_events_name(&mut self, object: &str) {
        match object.split_once('/') {
            Some(("MachineSet", _)) => self.refuses_machines = false,
            Some(("Machine", name)) => {
                self.named(name).into_iter().for_each(|id| self.host_mut(id).drain_fails = false)
            }
            _ => {}
        }
    }

    fn follow_advice(&mut self, reason: &str, subject: Option<Id>) {
        match (reason, subject) {
            // "Bring a master back, or remove a dead one's member."
            ("NoMajority", _) => {
                let ails = |host: &&Host| host.member == Member::Voter && host.guard != GuardPod::Ready;
                let ailing = || self.hosts.iter().filter(ails);
                match (ailing().find(|host| !host.is_live_member()), ailing().next()) {
                    (Some(dead), _) => self.remove_member(dead.id),
                    (None, alive) => alive.map(|host| host.id).into_iter().for_each(|id| self.fix(id)),
                }
            }
            // "Stop its instance without terminating it, delete its Machine, and remove its member."
            ("LearnerStuck", Some(id)) => {
                self.switch(id, Power::Off);
                self.delete_machine(id);
                self.remove_member(id);
            }
            // "Bring one back", where no deletion is offered.
            ("TooManyUnhealthy", _) => {
                let ailing =
                    self.hosts.iter().find(|host| host.is_on() && (host.kubelet_hangs || host.is_broken));
                ailing.map(|host| host.id).into_iter().for_each(|id| self.fix(id))
            }
            // "Mend its master's kubelet or guard", or "Mend it" where no deletion is offered.
            ("MemberMayBeAlive" | "MasterUnhealthy" | "HostKept", Some(id)) => self.fix(id),
            // "Fix the cause."
            ("AttemptsExhausted", _) => (self.refuses_machines, self.quota) = (false, None),
            // "Make room for one more master."
            ("SpareNeeded", _) if self.refuses_machines => self.refuses_machines = false,
            // "Add a BareMetalHost", or "Add one to spec.spareAddresses".
            ("SpareNeeded", None) => self.add_spare(),
            ("SpareNeeded" | "WaitingForHost" | "WaitingForAddress", _) if !self.has_an_unused_place() => {
                self.add_spare()
            }
            // "Create a master Machine to take its place."
            ("SlotEmpty", _) => (self.slots().into_iter())
                .find(|slot| self.is_empty(*slot))
                .into_iter()
                .for_each(|slot| _ = self.add_master(slot, None)),
            // "Bring those voters back."
            ("VoterUnhealthy", _) => {
                let ailing = self.hosts.iter().find(|host| host.is_live_voter() && host.guard_fails);
                ailing.map(|host| host.id).into_iter().for_each(|id| self.fix(id))
            }
            // "Mend the pod there."
            ("RevisionStuck", _) => {
                self.revisions.kube =
                    self.revisions.kube_target().map_or(self.revisions.kube, |_| KubePods::Rolling)
            }
            // "Look at the installer and etcd pods on that Node."
            ("EtcdRevisionStuck", _) => self.revisions.target().into_iter().for_each(|id| self.fix(id)),
            _ => {}
        }
    }

    /// "Mend its etcd pod, or power it off to give it up."
    fn help_to_rejoin(&mut self) {
        let outside =
            || self.hosts.iter().filter(|host| host.member != Member::Voter && host.node_is_ready());
        match (outside().find(|host| host.is_broken), outside().find(|host| host.is_deleting())) {
            (Some(broken), _) => self.fix(broken.id),
            (_, Some(deleting)) => self.switch(deleting.id, Power::Off),
            _ => {}
        }
    }

    /// The command first has them end a pause.
    fn mark_the_lost(&mut self) {
        let Some(control_plane) = &self.control_plane else { return };
        let lost = quorate::plan::preview::overview(&self.snapshot(), control_plane).lost;
        for id in lost.iter().filter_map(|name| self.named(name)).collect::<Vec<_>>() {
            self.edit_machine(id, |it| {
                drop(it.metadata.annotations.insert(names::LOST_ANNOTATION.into(), String::new()))
            });
        }
        self.edit_control_plane(|it| it.spec.paused = false);
    }

    fn restart_kubelet_or_give_up(&mut self, id: Id) {
        if !self.host(id).is_on() {
            return self.delete_machine(id);
        }
        self.fix(id);
        self.register_again(id);
    }

    /// Only a master whose instance still runs can be fixed for sure.
    fn fix(&mut self, id: Id) {
        let host = self.host_mut(id);
        host.readiness_changed_lately |= host.kubelet_hangs;
        (host.is_broken, host.guard_fails, host.kubelet_hangs) = (false, false, false);
    }
}
