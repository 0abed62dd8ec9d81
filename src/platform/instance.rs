//! What a master's instance is reported to be, which need not be what its providerSpec once asked for.

use serde_json::Value;

use super::{
    Dimensions, Platform, disk_field, disk_gib, gibibytes, has_less, shape, size_field, zone, zone_field,
};
use crate::{
    json,
    model::{self, Machine, Node},
};

/// The kernel and the file system keep some for themselves.
const LEAST_USABLE_SHARE: f64 = 0.88;
const MACHINE_SIZE: &str = "machine.openshift.io/instance-type";
const NODE_SIZE: &str = "node.kubernetes.io/instance-type";

/// One thing that the provider or the Node says of the instance.
pub struct Report {
    /// For a message: "its Node's label … reads …".
    pub statement: String,
    /// The JSON pointers of the fields that ask for it.
    pub fields: Vec<String>,
    reading: Reading,
}

enum Reading {
    Zone(String),
    Size(String),
    Cpus(f64),
    MemoryGib(f64),
    DiskGib(f64),
}

impl Report {
    /// None where the providerSpec does not say, or the difference may have another cause.
    pub fn fits(&self, provider_spec: &Value) -> Option<bool> {
        match self.reading {
            Reading::Zone(ref name) => {
                Some(is_same_name(name, zone(provider_spec).filter(|it| !it.is_empty())?))
            }
            Reading::Size(ref name) => {
                Some(is_same_name(name, super::size(provider_spec).filter(|it| !it.is_empty())?))
            }
            Reading::Cpus(cpus) => {
                let asked = shape(provider_spec)?.cpus?;
                // A named size can run with cores or threads switched off.
                (cpus >= asked || size_field(provider_spec).is_none()).then_some(cpus == asked)
            }
            Reading::MemoryGib(gib) => {
                let asked = shape(provider_spec)?.gib?;
                // What a name says of the memory is only near enough.
                let fits = is_usable_part_of(gib, asked);
                (fits || gib > asked || size_field(provider_spec).is_none()).then_some(fits)
            }
            Reading::DiskGib(gib) => {
                let asked = disk_gib(provider_spec)?;
                // The kubelet may have only one of several partitions, or a disk of its own.
                let numbers = json::leaves(provider_spec).into_iter().filter_map(|(_, leaf)| leaf.as_f64());
                let is_another = || numbers.filter(|it| *it != asked).any(|it| is_usable_part_of(gib, it));
                let fits = is_usable_part_of(gib, asked);
                (fits || (gib > asked && !is_another())).then_some(fits)
            }
        }
    }

    /// Whether the instance has more than the providerSpec asks for.
    pub fn exceeds(&self, provider_spec: &Value) -> bool {
        let asked = shape(provider_spec).unwrap_or_default();
        self.fits(provider_spec) == Some(false)
            && match &self.reading {
                Reading::Zone(_) => false,
                Reading::Size(name) => has_less(provider_spec, &with_size(provider_spec, name)).is_some(),
                Reading::Cpus(cpus) => asked.cpus < Some(*cpus),
                Reading::MemoryGib(gib) => asked.gib < Some(*gib),
                Reading::DiskGib(_) => true,
            }
    }

    /// The values, by JSON pointer, that ask for what an instance has which exceeds the providerSpec. Empty where
    /// the report does not tell.
    pub fn enlargement_of(&self, provider_spec: &Value) -> Vec<(String, Value)> {
        let mut dimensions = Dimensions::default();
        match &self.reading {
            _ if !self.exceeds(provider_spec) => {}
            Reading::Size(name) if super::knows_size(provider_spec, name) => {
                return self.fields.iter().map(|field| (field.clone(), name.as_str().into())).collect();
            }
            Reading::Zone(_) | Reading::Size(_) => {}
            Reading::Cpus(cpus) => dimensions.cpus = Some(*cpus as u32),
            Reading::MemoryGib(gib) => dimensions.memory_gib = nominal_gib(*gib),
            Reading::DiskGib(gib) => dimensions.disk_gib = Some(gib.ceil() as u32),
        }
        dimensions.fields(&[provider_spec]).unwrap_or_default()
    }
}

fn is_usable_part_of(has: f64, asked: f64) -> bool {
    (asked * LEAST_USABLE_SHARE..=asked * 1.01).contains(&has)
}

/// People give a machine a round amount of memory, such as 48 GiB, of which its Node reports 47.
fn nominal_gib(usable: f64) -> Option<u32> {
    let whole = usable.ceil() as u32;
    whole.checked_next_multiple_of((whole.checked_next_power_of_two()? / 16).max(1))
}

fn with_size(provider_spec: &Value, name: &str) -> Value {
    let mut sized = provider_spec.clone();
    size_field(provider_spec).into_iter().for_each(|field| sized[field] = name.into());
    sized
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
    let gib = |resource| capacity(resource).and_then(gibibytes);
    // A label can outlast a resize, and the kubelet counts at every start.
    let is_outgrown = |name: &str| {
        let named = shape(&with_size(provider_spec, name)).filter(|_| size.is_some()).unwrap_or_default();
        let memory = named.gib.zip(gib("memory")).filter(|_| platform == Platform::Gcp);
        named.cpus.zip(cpus).into_iter().chain(memory).any(|(named, has)| named < has)
    };
    // On GCP the Machine's labels only repeat the providerSpec, and on OpenStack its size does.
    let machine_meta = Some(&machine.metadata).filter(|_| platform != Platform::Gcp);
    let machine_with_size = machine_meta.filter(|_| platform != Platform::OpenStack);
    let node_meta = node.map(|node| &node.metadata);
    // A Node keeps the size that it registered with.
    let has_shrunk =
        |name: &str| super::cpus(provider_spec, name).zip(cpus).is_some_and(|(named, has)| named > has);
    // OpenStack gives a flavor's ID where its name would make no label.
    let is_id = |name: &str| name.chars().all(|it| it.is_ascii_hexdigit() || it == '-');
    let is_as_born = |name| machine.metadata.label(MACHINE_SIZE).is_some_and(|it| is_same_name(name, it));
    let is_stale = |name| {
        has_shrunk(name)
            || (platform == Platform::OpenStack && (is_id(name) || is_as_born(name)))
            || machine_meta.is_some_and(|it| {
                it.label(MACHINE_SIZE)
                    .is_some_and(|it| super::knows_size(provider_spec, it) && !is_outgrown(it))
            })
    };
    let node_with_size = node_meta.filter(|it| !it.label(NODE_SIZE).is_some_and(is_stale));
    let labels = [
        (&size, "its Machine's", machine_with_size, MACHINE_SIZE),
        (&size, "its Node's", node_with_size, NODE_SIZE),
        (&zone, "its Machine's", machine_meta, "machine.openshift.io/zone"),
        (&zone, "its Node's", node_meta, "topology.kubernetes.io/zone"),
    ];
    let from_labels = labels.into_iter().filter_map(|(field, whose, meta, key)| {
        let name = meta?.label(key).filter(|name| !name.is_empty() && !is_outgrown(name))?;
        let statement = format!("{whose} label {key} reads {name}");
        let reading = if *field == size { Reading::Size(name.into()) } else { Reading::Zone(name.into()) };
        Some(Report { statement, fields: vec![field.clone()?], reading })
    });
    let mut reports: Vec<_> = from_labels.collect();
    let owned = |fields: &[&str]| fields.iter().map(|field| field.to_string()).collect::<Vec<_>>();
    let (cpu_fields, memory_fields) = match platform {
        Platform::VSphere => (owned(&["/numCPUs", "/numCoresPerSocket"]), owned(&["/memoryMiB"])),
        Platform::Nutanix => (owned(&["/vcpuSockets", "/vcpusPerSocket"]), owned(&["/memorySize"])),
        Platform::PowerVs => (Vec::new(), owned(&["/memoryGiB"])),
        Platform::Gcp => (owned(&["/machineType"]), owned(&["/machineType"])),
        _ => (size.iter().cloned().collect(), Vec::new()),
    };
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

/// What the one Node has clearly less of than the other.
pub fn node_has_less(one: &Node, other: &Node) -> Option<&'static str> {
    let has_less = |(resource, _): &(&str, &str)| {
        let [one, other] =
            [one, other].map(|it| model::quantity(it.status.capacity.get(*resource)?.as_str()?));
        one.zip(other).is_some_and(|(one, other)| one < other * LEAST_USABLE_SHARE)
    };
    [("cpu", "fewer vCPUs"), ("memory", "less memory")].into_iter().find(has_less).map(|(_, lack)| lack)
}
