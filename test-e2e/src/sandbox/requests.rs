//! A test's own requests, made as an admin. They outlast an API server that goes away, and a write
//! returns once [`Sandbox::cluster`] shows it.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Sandbox;
use crate::host::api::{Call, Reply};
use crate::host::process::{Output, run_to_end};
use crate::host::random::random;
use crate::host::tools::program;
use crate::objects::kind::{Kind, NAMESPACE};
use crate::objects::object::{Object, set_condition, truth, without_history};

impl Sandbox {
    pub async fn get(&self, kind: Kind, name: &str) -> Value {
        self.must(self.find(kind, name).await.with_context(|| format!("there is no {} {name}", kind.name)))
    }

    pub async fn find(&self, kind: Kind, name: &str) -> Option<Value> {
        let reply = self.must(self.send_until_answered(Call::Get, &kind.path(name)).await);
        (reply.status != 404).then(|| self.must(reply.into_result()))
    }

    pub async fn list(&self, kind: Kind) -> Vec<Value> {
        let reply = self.must(self.send_until_answered(Call::Get, &kind.collection()).await);
        self.must(reply.into_result())["items"].items().to_vec()
    }

    pub async fn create(&self, object: &Value) -> Value {
        self.must(self.try_create(object).await.into_result())
    }

    pub async fn try_create(&self, object: &Value) -> Reply {
        let kind = self.must(Kind::of(object));
        self.write(kind, Call::Create(object), &kind.collection_of(object)).await
    }

    /// A server-side apply that wins conflicts.
    pub async fn apply(&self, object: &Value) -> Value {
        self.must(self.try_apply(object).await.into_result())
    }

    pub async fn try_apply(&self, object: &Value) -> Reply {
        let kind = self.must(Kind::of(object));
        self.write(kind, Call::Apply(object), &(kind.path_of(object) + "?fieldManager=test&force=true")).await
    }

    /// Applies the ControlPlane with this spec, or with none if it is null.
    pub async fn apply_control_plane(&self, spec: Value) -> Value {
        let kind = Kind::CONTROL_PLANE;
        let metadata = json!({"name": "cluster", "namespace": NAMESPACE});
        let mut object = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata});
        if !spec.is_null() {
            object["spec"] = spec;
        }
        self.apply(&object).await
    }

    /// Creates an object from another cluster, with its status and without its owners.
    pub async fn load(&self, object: &Value) -> Value {
        let created = self.create(&without_history(object)).await;
        let Some(status) = object.get("status") else { return created };
        let kind = self.must(Kind::of(object));
        let path = kind.path_of(&created) + "/status";
        self.must(self.write(kind, Call::Patch(&json!({"status": status})), &path).await.into_result())
    }

    /// A merge patch, or a JSON patch if it is an array. The name may end in a subresource: `a/scale`.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        self.must(self.try_patch(kind, name, patch).await.into_result())
    }

    pub async fn try_patch(&self, kind: Kind, name: &str, patch: Value) -> Reply {
        self.write(kind, Call::Patch(&patch), &kind.path(name)).await
    }

    /// Merges these fields into the status.
    pub async fn patch_status(&self, kind: Kind, name: &str, status: Value) -> Value {
        self.patch(kind, &format!("{name}/status"), json!({"status": status})).await
    }

    /// Deletes in the background, and does not wait for finalizers.
    pub async fn delete(&self, kind: Kind, name: &str) {
        self.must(self.try_delete(kind, name, "Background").await.into_result());
    }

    /// `propagation` is `Background`, `Foreground` or `Orphan`.
    pub async fn try_delete(&self, kind: Kind, name: &str, propagation: &str) -> Reply {
        let object = self.find(kind, name).await;
        let options = json!({"propagationPolicy": propagation});
        let reply = self.must(self.send_until_answered(Call::Delete(&options), &kind.path(name)).await);
        if let Some(object) = object.filter(|_| reply.is_success()) {
            self.world.wait_for_cached_deletion(kind, &object).await;
        }
        reply
    }

    /// Sets the fields by which ClusterVersion and the masters' MachineConfigPool show an upgrade.
    pub async fn set_upgrading(&self, upgrading: bool) {
        let mut history = self.get(Kind::CLUSTER_VERSION, "version").await["status"]["history"].take();
        history[0]["state"] = json!(if upgrading { "Partial" } else { "Completed" });
        self.patch_status(Kind::CLUSTER_VERSION, "version", json!({"history": history})).await;
        let conditions = [
            (Kind::CLUSTER_VERSION, "version", "Progressing", upgrading),
            (Kind::MACHINE_CONFIG_POOL, "master", "Updating", upgrading),
            (Kind::MACHINE_CONFIG_POOL, "master", "Updated", !upgrading),
        ];
        for (kind, name, condition, holds) in conditions {
            let mut status = self.get(kind, name).await["status"].take();
            set_condition(&mut status, condition, truth(holds), "", "");
            self.patch_status(kind, name, json!({"conditions": status["conditions"]})).await;
        }
    }

    /// A token of a ServiceAccount, which is created if it does not exist.
    pub async fn service_account_token(&self, namespace: &str, name: &str) -> String {
        let kind = Kind::SERVICE_ACCOUNT;
        let account = json!({"apiVersion": "v1", "kind": kind.name, "metadata": {"name": name, "namespace": namespace}});
        self.apply(&account).await;
        let request = json!({"spec": {"expirationSeconds": 86400}});
        let reply = self.must(
            self.send_until_answered(Call::Create(&request), &(kind.path_of(&account) + "/token")).await,
        );
        self.must(reply.into_result())["status"]["token"].text().to_owned()
    }

    /// A kubeconfig with this token that passes no proxy.
    pub fn kubeconfig_for(&self, token: &str) -> PathBuf {
        let host = &self.world.host;
        let content = host.pki.kubeconfig(self.world.api.address(), token);
        self.must(host.write(&format!("{:08x}.kubeconfig", random() as u32), content))
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> Output {
        self.kubectl_with_input(arguments, "").await
    }

    pub async fn kubectl_with_input(&self, arguments: &[&str], input: &str) -> Output {
        let mut command = self.world.host.command(&self.must(program("kubectl")));
        command.env("KUBECONFIG", self.kubeconfig()).args(arguments);
        self.must(run_to_end(command, input).await)
    }

    async fn write(&self, kind: Kind, call: Call<'_>, path: &str) -> Reply {
        let reply = self.must(self.send_until_answered(call, path).await);
        if reply.is_success() && !path.contains("dryRun") {
            self.world.wait_for_cached_write(kind, &reply.body).await;
        }
        reply
    }

    /// Asks until an API server gives an answer that is not about its own trouble.
    pub(crate) async fn send_until_answered(&self, call: Call<'_>, path: &str) -> Result<Reply> {
        self.retry(&format!("an answer to {path}"), async || {
            let reply = self.world.api.send(call, path).await?;
            ensure!(reply.status != 429 && reply.status < 500, "{} {}", reply.status, reply.message());
            Ok(reply)
        })
        .await
    }
}
