//! The folder that holds OpenShift's programs, CRDs and manifests.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub const ETCD_OPERATOR: &str = "cluster-etcd-operator";
pub const MACHINE_SETS: &str = "machineset";
pub const HEALTH_CHECKS: &str = "machine-healthcheck";
pub const NODE_LINK: &str = "nodelink-controller";
pub const PEER: &str = "control-plane-machine-set-operator";

#[derive(Clone, Debug)]
pub struct Programs(PathBuf);

impl Programs {
    /// Fails with the names of all that is missing.
    pub fn find(folder: &Path, needs_peer: bool) -> Result<Self> {
        let remedy = "docs/contributing/openshift.md lists what the folder must hold";
        let folder = folder.canonicalize().with_context(|| format!("open {}; {remedy}", folder.display()))?;
        let needed = [ETCD_OPERATOR, MACHINE_SETS, HEALTH_CHECKS, NODE_LINK, "crds/", "manifests/"];
        let missing: Vec<_> = needed
            .into_iter()
            .chain(needs_peer.then_some(PEER))
            .filter(|name| rustix::fs::access(folder.join(name), rustix::fs::Access::EXEC_OK).is_err())
            .collect();
        ensure!(
            missing.is_empty(),
            "missing from {}, or not executable: {}; {remedy}",
            folder.display(),
            missing.join(", ")
        );
        Ok(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}
