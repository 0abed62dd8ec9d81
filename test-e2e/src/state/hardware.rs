//! Everything that is not in the API: the instances, the hosts and etcd's member list.

use std::net::Ipv4Addr;

use super::instance::Instance;
use super::member::{Entry, Member};
use super::operand::Revisions;
use crate::host::process::Process;

#[derive(Default)]
pub struct Hardware {
    /// The IDs that an outside cloud has for the instances, in the order of their launch.
    pub instance_ids: Vec<String>,
    pub instances: Vec<Instance>,
    pub entries: Vec<Entry>,
    /// The names of the BareMetalHosts. A host's place in this list gives its address.
    pub hosts: Vec<String>,
    /// By operand.
    pub revisions: [Revisions; 4],
    /// The API server and the controllers that run beside OpenShift's own etcd operator.
    pub services: Vec<Process>,
}

impl Hardware {
    /// The number of the instance that answers at an address, which earlier ones may have had.
    pub fn newest_at(&self, address: Ipv4Addr) -> Option<usize> {
        self.instances.iter().rposition(|instance| instance.address == address)
    }

    pub fn members(&self) -> Vec<Member> {
        let member = |entry: &Entry| {
            let instance = entry.instance.map(|number| &self.instances[number]);
            Member {
                machine: instance.map(|instance| instance.machine.clone()).unwrap_or_default(),
                id: entry.id,
                address: entry.address,
                is_voter: entry.is_voter,
                is_live: (entry.has_started || entry.is_voter)
                    && instance.is_some_and(|it| it.etcd_answers() && !it.etcd_is_isolated),
            }
        };
        self.entries.iter().map(member).collect()
    }
}
