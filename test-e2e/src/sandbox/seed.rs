//! Creates the objects that an installer leaves behind.

use anyhow::Result;
use serde_json::{Value, json};

use super::Sandbox;
use crate::config::{Config, Mode};
use crate::host::api::Call;
use crate::host::random::random;
use crate::lock::lock;
use crate::objects::kind::{CONFIG_NAMESPACE, ETCD_NAMESPACE, Kind, NAMESPACE};
use crate::objects::object::{Object, now, without_history};
use crate::platform;
use crate::platform::machines::{CLUSTER_ID, CLUSTER_LABEL};
use crate::stand_in::etcd_checks;
use crate::state::cluster::Cluster;
use crate::state::instance::Etcd;
use crate::state::member::Entry;
use crate::state::operand::{FIRST_REVISION, Operand};

impl Sandbox {
    /// Adds a master that votes from the start, as if installed with the cluster. Light mode only.
    pub async fn add_installed_master(&self, machine: &Value) {
        assert_eq!(
            self.world.config.mode,
            Mode::Light,
            "in stacked mode a master must join: create its Machine"
        );
        let machine = without_history(machine);
        self.must(self.launch_simulated_voter(&machine));
        self.create(&machine).await;
        let name = machine.name();
        self.wait_for(&format!("{name} to run"), |cluster| {
            cluster.machine(name).is_some_and(|machine| machine.phase() == "Running")
                && cluster.guard_of(name).is_some_and(|guard| guard.is("Ready"))
        })
        .await;
    }

    pub(crate) fn launch_simulated_voter(&self, machine: &Value) -> Result<()> {
        self.world.launch_installed(machine)?;
        let mut hardware = lock(&self.world.hardware);
        if let Some(instance) =
            hardware.instances.iter_mut().rfind(|instance| instance.machine == machine.name())
        {
            instance.set_etcd(Etcd::Simulated);
            let entry = Entry {
                id: random(),
                address: instance.address,
                is_voter: true,
                has_started: true,
                instance: Some(instance.number),
            };
            hardware.entries.retain(|other| other.address != entry.address);
            hardware.entries.push(entry);
        }
        drop(hardware);
        self.world.changed();
        Ok(())
    }

    pub(crate) async fn seed(&self, masters: &[Value]) -> Result<()> {
        let config = &self.world.config;
        for name in [NAMESPACE, ETCD_NAMESPACE, CONFIG_NAMESPACE] {
            self.seed_object(Kind::NAMESPACE, json!({"metadata": {"name": name}})).await?;
        }
        let mut objects = cluster_objects(config, masters);
        objects.extend(masters.iter().map(|machine| (Kind::MACHINE, machine.clone())));
        objects.extend(platform::installed_objects(&self.world, masters)?);
        if config.mode == Mode::OpenShift {
            // The real operator's manifests have this object.
            objects.retain(|(kind, _)| *kind != Kind::ETCD);
        } else if !config.is_oldest_kubernetes {
            objects.extend(hook_policy());
        }
        objects.retain(|(kind, _)| config.has_crd(*kind));
        futures::future::try_join_all(
            objects.into_iter().map(|(kind, object)| self.seed_object(kind, object)),
        )
        .await?;
        Ok(())
    }

    pub(crate) async fn seed_object(&self, kind: Kind, mut object: Value) -> Result<()> {
        object["apiVersion"] = kind.api_version.into();
        object["kind"] = kind.name.into();
        let created =
            self.send_until_answered(Call::Create(&object), &kind.collection()).await?.into_result()?;
        // A kind with no status subresource has taken its status already.
        if let Some(status) = object.get("status").filter(|&status| created["status"] != *status) {
            self.send_until_answered(
                Call::Patch(&json!({"status": status})),
                &(kind.path_of(&object) + "/status"),
            )
            .await?
            .into_result()?;
        }
        Ok(())
    }

    pub(crate) fn is_seeded(&self, cluster: &Cluster, count: usize) -> bool {
        let config = &self.world.config;
        let has_hook = |machine: &&Value| machine.hooks("preDrain").contains(&etcd_checks::HOOK);
        let wants_hook = !config.is_hostile();
        let machines_are_ready = || {
            cluster.is_steady(count)
                && cluster.masters().iter().all(|machine| has_hook(machine) == wants_hook)
        };
        count == 0
            || cluster.etcd_is_steady(count)
                && (!config.has_crd(Kind::MACHINE) || machines_are_ready())
                && Operand::ALL.into_iter().all(|operand| {
                    config.is_hostile()
                        || !config.has_crd(operand.kind())
                        || !cluster.operator(operand).is_null()
                })
    }
}

fn cluster_objects(config: &Config, masters: &[Value]) -> Vec<(Kind, Value)> {
    let first = masters.first().unwrap_or(&Value::Null);
    let count = if masters.is_empty() { 3 } else { masters.len() };
    let provider = first.provider_spec()["kind"].as_str().unwrap_or("AWS").to_lowercase();
    let platforms =
        ["AWS", "Azure", "GCP", "VSphere", "OpenStack", "Nutanix", "BareMetal", "IBMCloud", "PowerVS"];
    let platform =
        platforms.into_iter().find(|name| provider.starts_with(&name.to_lowercase())).unwrap_or("None");
    let conditions = |states: &[(&str, &str)]| -> Value {
        states
            .iter()
            .map(|(kind, state)| json!({"type": kind, "status": state, "lastTransitionTime": now()}))
            .collect()
    };
    let release = json!({"version": config.version(), "image": "release"});
    let mut platform_status = json!({"type": platform});
    if platform == "VSphere" {
        // As an installer leaves it. Without this address, the API's balancer would be the admin's own.
        platform_status["vsphere"] = json!({"apiServerInternalIPs": ["192.0.2.5"]});
    }
    let infrastructure = json!({
        "metadata": {"name": "cluster"},
        "spec": {},
        "status": {
            "infrastructureName": first.label(CLUSTER_LABEL).unwrap_or(CLUSTER_ID),
            "controlPlaneTopology": "HighlyAvailable",
            "platform": platform,
            "platformStatus": platform_status,
        },
    });
    let version = json!({
        "metadata": {"name": "version"},
        "spec": {"clusterID": "00000000-0000-4000-8000-000000000000"},
        "status": {
            "desired": release,
            "observedGeneration": 1,
            "versionHash": "sandbox",
            "availableUpdates": [],
            "history": [{
                "state": "Completed",
                "version": config.version(),
                "image": release["image"],
                "startedTime": now(),
                "completionTime": now(),
                "verified": false,
            }],
            "conditions": conditions(&[("Available", "True"), ("Progressing", "False"), ("Failing", "False")]),
        },
    });
    let operator = |operand: Operand| {
        let mut spec = json!({"managementState": "Managed"});
        if operand == Operand::Etcd {
            spec["observedConfig"] = json!({"controlPlane": {"replicas": count}});
        }
        let status = json!({"latestAvailableRevision": FIRST_REVISION});
        (operand.kind(), json!({"metadata": {"name": "cluster"}, "spec": spec, "status": status}))
    };
    let pool = json!({
        "metadata": {"name": "master"},
        "spec": {},
        "status": {
            "observedGeneration": 1,
            "machineCount": count,
            "readyMachineCount": count,
            "updatedMachineCount": count,
            "unavailableMachineCount": 0,
            "degradedMachineCount": 0,
            "conditions": conditions(&[("Updated", "True"), ("Updating", "False"), ("Degraded", "False")]),
        },
    });
    let mut objects = vec![
        (Kind::INFRASTRUCTURE, infrastructure),
        (Kind::CLUSTER_VERSION, version),
        (Kind::MACHINE_CONFIG_POOL, pool),
    ];
    if !config.is_hostile() {
        objects.extend(Operand::ALL.map(operator));
    }
    objects
}

/// Stands in for the rule of OpenShift's Machine webhook.
fn hook_policy() -> [(Kind, Value); 2] {
    const NAME: &str = "sandbox-lifecycle-hooks";
    let validation = |stage| {
        let hooks = |object| format!("{object}.?spec.?lifecycleHooks.?{stage}.orValue([])");
        json!({
            "expression": format!("{}.all(hook, hook in {})", hooks("object"), hooks("oldObject")),
            "message": format!("a deleting Machine's {stage} hooks can only be removed"),
        })
    };
    let rule = json!({
        "apiGroups": [Kind::MACHINE.group()],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": [Kind::MACHINE.plural],
    });
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "deleting", "expression": "has(oldObject.metadata.deletionTimestamp)"}],
        "validations": [validation("preDrain"), validation("preTerminate")],
    });
    let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
    [(Kind::POLICY, policy), (Kind::POLICY_BINDING, binding)]
        .map(|(kind, spec)| (kind, json!({"metadata": {"name": NAME}, "spec": spec})))
}
