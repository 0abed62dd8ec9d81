//! A person who has been paged. They read the first overdue wait in status, and do what it says and no more.
//!
//! Where the remedy has a command they run it, since that is the way which needs no luck.

use quorate_api::WaitingFor;

use crate::{installer::KubePods, promises::stuck, world::*};

impl World {
    pub fn first_overdue(&self) -> Option<&WaitingFor> {
        self.control_plane.as_ref()?.status.waits.iter().find(|wait| wait.overdue)
    }

    pub fn carry_out_remedy(&mut self) {
        let (Some(wait), Some(stored)) = (self.first_overdue().cloned(), self.control_plane.clone()) else {
            return;
        };
        let before = self.fingerprint();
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
            ["kubectl", "-n", _, "describe", object] => self.mend_what_the_events_name(object),
            _ => self.follow_advice(&wait),
        }
        if self.fingerprint() == before {
            self.breach =
                Some(stuck(&format!("the remedy of {} changes nothing", wait.reason), &stored.status));
        }
        self.was_helped = true;
    }

    fn run_in_etcd_pod(&mut self, pod: &str, line: &[&str]) {
        let can_exec = |host: &Host| pod == format!("etcd-{}", node_name(host.id)) && host.pod_is_ready();
        let is_meant = |host: &&Host| match line {
            ["etcdctl", "member", "remove", member] => *member == member_id(host.id),
            ["sh", "-c", script] => {
                host.member == Member::Learner && script.contains(&format!("//{}:", address(host.id)))
            }
            _ => false,
        };
        if let Some(host) = self.hosts.iter().find(is_meant).filter(|_| self.hosts.iter().any(can_exec)) {
            self.remove_member(host.id);
        }
    }

    fn mend_what_the_events_name(&mut self, object: &str) {
        match object.split_once('/') {
            Some(("MachineSet", _)) => self.refuses_machines = false,
            Some(("Machine", name)) => {
                self.named(name).into_iter().for_each(|id| self.host_mut(id).drain_fails = false)
            }
            _ => {}
        }
    }

    fn follow_advice(&mut self, wait: &WaitingFor) {
        let subject = wait.subject.strip_prefix("Machine/").and_then(|name| self.named(name));
        match (wait.reason.as_str(), subject) {
            // "Bring a master back, or remove a dead one's member."
            ("NoMajority", _) => {
                let ails = |host: &&Host| host.member == Member::Voter && host.guard != GuardPod::Ready;
                let others = || self.hosts.iter().filter(ails).filter(|host| Some(host.id) != subject);
                match (others().find(|host| !host.is_live_member()), others().next()) {
                    (Some(dead), _) => self.remove_member(dead.id),
                    (None, ailing) => ailing.map(|host| host.id).into_iter().for_each(|id| self.mend(id)),
                }
            }
            // "Stop its instance without terminating it, delete its Machine, and remove its member."
            ("LearnerStuck", Some(id)) => {
                self.switch(id, Power::Off);
                self.delete_machine(id);
                self.remove_member(id);
            }
            // "Make room for one more master."
            ("SpareNeeded", _) => self.refuses_machines = false,
            // "Create a master Machine to take its place."
            ("SlotEmpty", _) => (0..self.slots)
                .find(|slot| self.is_empty(*slot))
                .into_iter()
                .for_each(|slot| _ = self.add_master(slot)),
            // "If a new Machine has failed, delete it."
            ("StandingDown", _) => {
                let has_failed = |host: &&Host| host.undeleted().is_some() && host.member != Member::Voter;
                self.hosts
                    .iter()
                    .find(has_failed)
                    .map(|host| host.id)
                    .into_iter()
                    .for_each(|id| self.delete_machine(id));
            }
            // "Mend the pod there."
            ("RevisionStuck", _) => {
                self.rollouts.kube =
                    self.rollouts.kube_target().map_or(self.rollouts.kube, |_| KubePods::Rolling)
            }
            // "Look at the installer and etcd pods on that Node."
            ("EtcdRevisionStuck", _) => self.rollouts.target().into_iter().for_each(|id| self.mend(id)),
            _ => {}
        }
    }

    /// Only a master whose instance still runs can be mended for sure.
    fn mend(&mut self, id: Id) {
        let host = self.host_mut(id);
        host.changed_lately |= host.kubelet_hangs;
        (host.is_broken, host.guard_fails, host.kubelet_hangs) = (false, false, false);
    }
}
