//! What a test does with vSphere's fixed addresses and with BareMetalHosts.

use anyhow::Context;
use serde_json::{Value, json};

use super::Sandbox;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::platform::bare_metal::new_host;
use crate::platform::vsphere::FixedAddress;
use crate::state::cluster::Cluster;

impl Sandbox {
    /// One of seven addresses in this sandbox's range that nothing has until it is handed out.
    pub fn spare_address(&self, index: usize) -> FixedAddress {
        FixedAddress::new(&self.world, self.must(self.world.host.network.spare_address(index)))
    }

    /// The address that a Machine's instance has or had.
    pub fn address_of(&self, machine: &str) -> FixedAddress {
        let address = self.cluster().instance(machine).map(|instance| instance.address);
        FixedAddress::new(
            &self.world,
            self.must(address.with_context(|| format!("{machine} has no instance"))),
        )
    }

    /// Waits for a claim and binds it, as a person or an IPAM controller would.
    pub async fn bind_claim(&self, name: &str, address: FixedAddress) {
        let exists = |cluster: &Cluster| cluster.find(Kind::ADDRESS_CLAIM, name).is_some();
        self.wait_for(&format!("the claim {name}"), exists).await;
        let claim = self.get(Kind::ADDRESS_CLAIM, name).await;
        let owner = json!({"apiVersion": claim["apiVersion"], "kind": claim["kind"], "name": name, "uid": claim.uid()});
        self.create(&json!({
            "apiVersion": Kind::ADDRESS.api_version,
            "kind": Kind::ADDRESS.name,
            "metadata": {"name": name, "ownerReferences": [owner]},
            "spec": address.spec_for(&claim),
        }))
        .await;
        self.patch_status(Kind::ADDRESS_CLAIM, name, json!({"addressRef": {"name": name}})).await;
    }

    /// Adds a host with these labels, and waits until it has been inspected.
    pub async fn add_host(&self, name: &str, labels: Value) {
        let mut host = new_host(name, json!({"online": false}));
        host["metadata"]["labels"] = labels;
        self.create(&host).await;
        let is_inspected = |cluster: &Cluster| !matches!(cluster.host_state(name), "" | "inspecting");
        self.wait_for(&format!("the host {name} to be inspected"), is_inspected).await;
    }

    /// Sets `spec.online` to false, as a person would, and waits until the host is off.
    pub async fn power_off_host(&self, name: &str) {
        self.patch(Kind::HOST, name, json!({"spec": {"online": false}})).await;
        self.wait_for(&format!("the host {name} to be off"), |cluster| {
            cluster.find(Kind::HOST, name).is_some_and(|host| host["status"]["poweredOn"] == false)
        })
        .await;
    }

    /// Has a host's BMC fail with this message, or fixes it. Meanwhile its state and its power do not change.
    pub async fn set_host_error(&self, name: &str, message: Option<&str>) {
        let status = json!({
            "errorMessage": message.unwrap_or_default(),
            "errorType": message.map(|_| "power management error"),
            "errorCount": usize::from(message.is_some()),
            "operationalStatus": if message.is_some() { "error" } else { "OK" },
        });
        self.patch_status(Kind::HOST, name, status).await;
    }
}
