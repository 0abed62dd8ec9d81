//! BareMetalHosts, as the installer leaves them.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::lock::lock;
use crate::objects::kind::{Kind, NAMESPACE};
use crate::objects::object::Object;
use crate::state::cluster::Cluster;
use crate::state::instance::Placement;
use crate::world::World;

pub const HOST_ANNOTATION: &str = "metal3.io/BareMetalHost";

pub fn provider_spec() -> Value {
    json!({
        "apiVersion": "baremetal.cluster.k8s.io/v1alpha1",
        "kind": "BareMetalMachineProviderSpec",
        "customDeploy": {"method": "install_coreos"},
        "hostSelector": {},
        "image": {"url": "", "checksum": ""},
        "userData": {"name": "master-user-data-managed"},
    })
}

pub fn host_state(host: &Value) -> &str {
    host["status"]["provisioning"]["state"].text()
}

pub fn give_host(machine: &mut Value, index: usize) {
    machine["metadata"]["annotations"][HOST_ANNOTATION] = format!("{NAMESPACE}/master-{index}").into();
}

fn annotated_host(machine: &Value) -> Option<&str> {
    machine.annotation(HOST_ANNOTATION)?.strip_prefix(NAMESPACE)?.strip_prefix('/')
}

pub fn consumer_reference(machine: &Value) -> Value {
    let kind = Kind::MACHINE;
    json!({"apiVersion": kind.api_version, "kind": kind.name, "namespace": NAMESPACE, "name": machine.name()})
}

/// What the provider writes into a host's spec to have it provisioned for a Machine.
pub fn provisioning_order(machine: &Value) -> Value {
    let wanted = machine.provider_spec();
    let mut order = json!({"consumerRef": consumer_reference(machine), "online": true});
    if ["url", "checksum"].iter().all(|field| !wanted["image"][field].text().is_empty()) {
        order["image"] = wanted["image"].clone();
    }
    if !wanted["customDeploy"]["method"].text().is_empty() {
        order["customDeploy"] = wanted["customDeploy"].clone();
    }
    if let Some(name) = wanted["userData"]["name"].as_str() {
        let namespace = wanted["userData"]["namespace"].as_str().unwrap_or(NAMESPACE);
        order["userData"] = json!({"name": name, "namespace": namespace});
    }
    order
}

/// A host keeps its address and its name, whichever Machine it serves.
fn address_of_host(world: &World, host: &str) -> Result<Ipv4Addr> {
    let hosts = &mut lock(&world.hardware).hosts;
    let index = hosts.iter().position(|known| known == host).unwrap_or_else(|| {
        hosts.push(host.to_owned());
        hosts.len() - 1
    });
    Ok(world.host.network.instance_addresses(index)?.0)
}

fn hostname(host: &str) -> String {
    format!("{host}.internal")
}

pub fn placement(world: &World, host: &str) -> Result<Placement> {
    let addresses = vec![address_of_host(world, host)?.into()];
    Ok(Placement { addresses, node: Some(hostname(host)), host: Some(host.to_owned()) })
}

pub fn installed_placement(world: &World, machine: &Value) -> Result<Placement> {
    placement(world, annotated_host(machine).context("an installed master on bare metal must name its host")?)
}

pub fn first_status(world: &World, host: &str, state: &str, is_powered_on: bool) -> Result<Value> {
    Ok(json!({
        "provisioning": {"ID": host, "state": state},
        "poweredOn": is_powered_on,
        "operationalStatus": "OK",
        "errorMessage": "",
        "errorCount": 0,
        "provisioningFailCount": 0,
        "hardware": {"hostname": hostname(host), "nics": [{"name": "eth0", "ip": address_of_host(world, host)?}]},
    }))
}

pub fn new_host(name: &str, mut spec: Value) -> Value {
    spec["bmc"] =
        json!({"address": format!("redfish://{name}.invalid"), "credentialsName": format!("{name}-bmc")});
    json!({"apiVersion": Kind::HOST.api_version, "kind": Kind::HOST.name, "metadata": {"name": name}, "spec": spec})
}

pub fn installed_hosts(
    world: &World,
    masters: &[Value],
    spares: usize,
    is_externally_provisioned: bool,
) -> Result<Vec<(Kind, Value)>> {
    let mut hosts = Vec::new();
    for machine in masters {
        let name = annotated_host(machine).context("a master names no host")?;
        let (spec, state) = if is_externally_provisioned {
            let spec = json!({"consumerRef": consumer_reference(machine), "online": true, "externallyProvisioned": true});
            (spec, "externally provisioned")
        } else {
            (provisioning_order(machine), "provisioned")
        };
        let mut host = new_host(name, spec);
        host["status"] = first_status(world, name, state, true)?;
        hosts.push((Kind::HOST, host));
    }
    for name in (0..spares).map(|index| format!("spare-{index}")) {
        let mut host = new_host(&name, json!({"online": false}));
        host["status"] = first_status(world, &name, "available", false)?;
        hosts.push((Kind::HOST, host));
    }
    Ok(hosts)
}

impl Cluster {
    /// The BareMetalHost that a Machine's annotation names.
    pub fn host_of(&self, machine: &str) -> Option<&Value> {
        self.find(Kind::HOST, annotated_host(self.machine(machine)?)?)
    }

    /// A host's `status.provisioning.state`, or "".
    pub fn host_state(&self, host: &str) -> &str {
        self.find(Kind::HOST, host).map_or("", host_state)
    }
}
