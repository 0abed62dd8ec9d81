//! `resize --cpu --memory --disk`, as operations of the template's patch.

use clap::Args;
use quorate_api::{PatchOperation, PatchVerb};
use serde_json::Value;

use crate::{cli::cluster::ClusterState, platform::Dimensions};

/// Below any master's memory in MiB, so that such a number is not taken for GiB.
const MAX_GIB: u32 = 16_000;

#[derive(Args)]
pub struct DimensionArgs {
    /// The vCPUs on vSphere and Nutanix, and the processors on PowerVS
    #[arg(long, value_name = "COUNT", group = "wish", conflicts_with = "size", value_parser = clap::value_parser!(u32).range(1..=1024))]
    cpu: Option<u32>,
    /// The memory on vSphere, Nutanix and PowerVS, such as 32Gi
    #[arg(long, value_name = "GIB", group = "wish", conflicts_with = "size", value_parser = gibibytes)]
    memory: Option<u32>,
    /// The boot disk, such as 200Gi
    #[arg(long, value_name = "GIB", group = "wish", value_parser = gibibytes)]
    disk: Option<u32>,
}

fn gibibytes(text: &str) -> Result<u32, String> {
    let number = text.strip_suffix("GiB").or(text.strip_suffix("Gi")).unwrap_or(text);
    (number.parse().ok().filter(|gib| (1..=MAX_GIB).contains(gib)))
        .ok_or_else(|| format!("write a whole number of GiB up to {MAX_GIB}, such as 32 or 32Gi"))
}

impl DimensionArgs {
    /// Gives the reason if the platform has no such field.
    pub fn apply(&self, state: &mut ClusterState) -> Result<(), String> {
        if self.cpu.or(self.memory).or(self.disk).is_none() {
            return Ok(());
        }
        let machines = state.snapshot.machines.iter().flatten();
        let masters: Vec<_> = machines.map(|machine| machine.provider_spec()).collect();
        let dimensions = Dimensions { cpus: self.cpu, memory_gib: self.memory, disk_gib: self.disk };
        for (path, value) in dimensions.fields(&masters)? {
            set(&mut state.control_plane.spec.template.provider_spec_patch, path, value);
        }
        Ok(())
    }
}

/// Reuses the operation that has the last word on the field, so that the same command twice makes one edit.
fn set(patch: &mut Vec<PatchOperation>, path: String, value: Value) {
    let reaches_it = |it: &&mut PatchOperation| format!("{path}/").starts_with(&format!("{}/", it.path));
    match patch.iter_mut().rfind(reaches_it) {
        Some(last) if last.path == path && matches!(last.op, PatchVerb::Add | PatchVerb::Replace) => {
            last.value = Some(value);
        }
        _ => patch.push(PatchOperation { op: PatchVerb::Add, path, from: None, value: Some(value) }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_set_once_and_after_whatever_would_overwrite_it() {
        let op = |path, value| json!({"op": "add", "path": path, "value": value});
        let (first, whole) = (op("/osDisk/diskSizeGB", json!(150)), op("/osDisk", json!({})));
        let mut patch = serde_json::from_value(json!([first, whole])).unwrap();
        for gib in [200, 300] {
            set(&mut patch, "/osDisk/diskSizeGB".into(), json!(gib));
        }
        assert_eq!(json!(patch), json!([first, whole, op("/osDisk/diskSizeGB", json!(300))]));
    }

    #[test]
    fn other_units_are_not_taken_for_gibibytes() {
        assert_eq!(["32", "32Gi", "32GiB"].map(gibibytes), [Ok(32), Ok(32), Ok(32)]);
        assert!(["16384", "32Mi", "0", "-1", "1.5", ""].map(gibibytes).iter().all(Result::is_err));
    }
}
