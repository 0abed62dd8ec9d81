//! Installs a CRD in a running sandbox.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Sandbox;
use crate::host::api::Call;
use crate::objects::crds::definition;
use crate::objects::kind::Kind;
use crate::objects::object::Object;

impl Sandbox {
    /// Installs one of OpenShift's CRDs that the config left out.
    pub async fn install_openshift_crd(&self, kind: Kind) {
        self.install_crd(&self.must(definition(kind))).await;
    }

    /// Returns once the kind is served. The garbage collector can take 30 s more to learn of it.
    pub async fn install_crd(&self, crd: &Value) {
        self.must(self.try_install_crd(crd).await);
    }

    pub(crate) async fn try_install_crd(&self, crd: &Value) -> Result<()> {
        let (name, path) = (crd.name(), Kind::CRD.path_of(crd));
        let reply = self.send_until_answered(Call::Create(crd), &Kind::CRD.collection()).await?;
        // A conflict is an earlier attempt that took too long to answer.
        if reply.status != 409 {
            reply.into_result().context(name.to_owned())?;
        }
        self.retry(&format!("{name} to be established"), async || {
            let crd = self.world.api.call(Call::Get, &path).await?;
            anyhow::ensure!(crd.is("Established"), "{}", crd["status"]);
            // The API server delays every create by 2 s while a CRD is younger than 5 s.
            let mut conditions = crd["status"]["conditions"].items().to_vec();
            for condition in &mut conditions {
                condition["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
            }
            let patch = json!({"status": {"conditions": conditions}});
            self.world.api.call(Call::Patch(&patch), &format!("{path}/status")).await
        })
        .await?;
        if self.world.config.is_oldest_kubernetes {
            // It has no aggregated discovery to wait for.
            return Ok(());
        }
        self.retry(&format!("{name} to be discoverable"), async || {
            let discovery = self.world.api.call(Call::Discover, "/apis").await?;
            let groups =
                discovery["items"].items().iter().filter(|group| crd["spec"]["group"] == group.name());
            let mut resources = groups
                .flat_map(|group| group["versions"].items())
                .flat_map(|version| version["resources"].items());
            anyhow::ensure!(
                resources.any(|resource| resource["resource"] == crd["spec"]["names"]["plural"]),
                "not listed"
            );
            Ok(())
        })
        .await
    }
}
