//! What a master's instance is reported to be, which need not be what its providerSpec once asked for.

use serde_json::Value;

use super::{Platform, disk_field, disk_gib, gibibytes, shape, size_field, zone_field};
use crate::model::{Machine, Node};

/// The kernel and the file system keep some for themselves.
const LEAST_USABLE_SHARE: f64 = 0.88;

/// One thing that the provider or the Node says of the instance.
pub struct Report {
    /// For a message: "its Node's label … reads …".
    pub statement: String,
    /// The JSON pointers of the fields that ask for it.
    pub fields: Vec<String>,
    reading: Reading,
}

enum Reading {
    Name(String),
    Cpus(f64),
    MemoryGib(f64),
    DiskGib(f64),
}

impl Report {
    /// None where the providerSpec does not say, or the difference may have another cause.
    pub fn fits(&self, provider_spec: &Value) -> Option<bool> {
        let is_usable_part_of =
            |has: f64, asked: f64| (asked * LEAST_USABLE_SHARE..=asked * 1.01).contains(&has);
        match self.reading {
            Reading::Name(ref name) => {
                let asked =
                    provider_spec.pointer(self.fields.first()?)?.as_str().filter(|it| !it.is_empty())?;
                Some(is_same_name(name, asked))
            }
            Reading::Cpus(cpus) => {
                let asked = shape(provider_spec)?.cpus?;
                // A named size can run with cores or threads switched off.
                (cpus >= asked || size_field(provider_spec).is_none()).then_some(cpus == asked)
            }
            Reading::MemoryGib(gib) => Some(is_usable_part_of(gib, shape(provider_spec)?.gib?)),
            Reading::DiskGib(gib) => {
                let asked = disk_gib(provider_spec)?;
                // The kubelet may have only one of several partitions.
                (gib >= asked * LEAST_USABLE_SHARE).then(|| is_usable_part_of(gib, asked))
            }
        }
    }
}

/// A label cannot hold every letter of a name, and on Azure a Node's zone 1 is `eastus-1`.
fn is_same_name(label: &str, asked: &str) -> bool {
    let letters = |name: &str| name.replace(|it: char| !it.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    letters(label) == letters(asked) || label.rsplit('-').next() == Some(asked)
}

pub fn reports(machine: &Machine, node: Option<&Node>) -> Vec<Report> {
    let provider_spec = machine.provider_spec();
    let platform = Platform::of(provider_spec);
    let size = size_field(provider_spec).map(|field| format!("/{field}"));
    // Nutanix's field names a failure domain, which is not what its labels hold.
    let zone = zone_field(provider_spec).filter(|_| platform != Platform::Nutanix).map(str::to_owned);
    let capacity = |resource: &str| node?.status.capacity.get(resource)?.as_str();
    let cpus = capacity("cpu").and_then(|cpus| cpus.parse().ok());
    // A label can outlast a resize, and the kubelet counts the vCPUs at every start.
    let is_outgrown =
        |name: &str| super::cpus(provider_spec, name).zip(cpus).is_some_and(|(named, has)| named < has);
    // On GCP the Machine's labels only repeat the providerSpec.
    let machine_meta = Some(&machine.metadata).filter(|_| platform != Platform::Gcp);
    let node_meta = node.map(|node| &node.metadata);
    let labels = [
        (&size, "its Machine's", machine_meta, "machine.openshift.io/instance-type"),
        (&size, "its Node's", node_meta, "node.kubernetes.io/instance-type"),
        (&zone, "its Machine's", machine_meta, "machine.openshift.io/zone"),
        (&zone, "its Node's", node_meta, "topology.kubernetes.io/zone"),
    ];
    let from_labels = labels.into_iter().filter_map(|(field, whose, meta, key)| {
        let name = meta?.label(key).filter(|name| !name.is_empty() && !is_outgrown(name))?;
        let statement = format!("{whose} label {key} reads {name}");
        Some(Report { statement, fields: vec![field.clone()?], reading: Reading::Name(name.into()) })
    });
    let mut reports: Vec<_> = from_labels.collect();
    let owned = |fields: &[&str]| fields.iter().map(|field| field.to_string()).collect::<Vec<_>>();
    let (cpu_fields, memory_fields) = match platform {
        Platform::VSphere => (owned(&["/numCPUs", "/numCoresPerSocket"]), owned(&["/memoryMiB"])),
        Platform::Nutanix => (owned(&["/vcpuSockets", "/vcpusPerSocket"]), owned(&["/memorySize"])),
        Platform::PowerVs => (Vec::new(), owned(&["/memoryGiB"])),
        _ => (size.into_iter().collect(), Vec::new()),
    };
    let gib = |resource| capacity(resource).and_then(gibibytes);
    let capacities = [
        (cpus.map(|it| (Reading::Cpus(it), format!("{it} vCPUs"))), cpu_fields),
        (gib("memory").map(|it| (Reading::MemoryGib(it), format!("{it:.0} GiB of memory"))), memory_fields),
        (
            gib("ephemeral-storage").map(|it| (Reading::DiskGib(it), format!("{it:.0} GiB of disk"))),
            disk_field(provider_spec).into_iter().collect(),
        ),
    ];
    reports.extend(capacities.into_iter().filter_map(|(reading, fields)| {
        let (reading, amount) = reading.filter(|_| !fields.is_empty())?;
        Some(Report { statement: format!("its Node has {amount}"), fields, reading })
    }));
    reports
}
