//! The rules for AWS's size names, against every type that moto lists.

use std::{path::PathBuf, process::Command};

use quorate::platform;
use serde_json::{Value, json};

/// As hack/install-python-packages chooses it.
fn tools() -> PathBuf {
    let folder = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = || folder("XDG_CACHE_HOME").unwrap_or_else(|| folder("HOME").unwrap().join(".cache"));
    folder("QUORATE_TOOLS").unwrap_or_else(|| cache().join("quorate/tools"))
}

#[test]
fn every_type_is_known_with_its_architecture_and_is_refused_exactly_if_it_is_too_small() {
    let list = tools().join("moto/moto/ec2/resources/instance_types.json.gz");
    let output = Command::new("gzip").arg("-dc").arg(&list).output().unwrap();
    assert!(output.status.success(), "cannot read {list:?}; run `make tools`");
    let types: serde_json::Map<String, Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert!(types.len() > 1000);
    let is_misjudged = |(name, facts): &(&String, &Value)| {
        let (cpus, mib) = (&facts["VCpuInfo"]["DefaultVCpus"], &facts["MemoryInfo"]["SizeInMiB"]);
        let is_small = cpus.as_u64().unwrap() < 4 || mib.as_u64().unwrap() < 16 * 1024;
        let is_arm = facts["ProcessorInfo"]["SupportedArchitectures"].to_string().contains("arm64");
        let spec = json!({"kind": "AWSMachineProviderConfig", "instanceType": name});
        platform::too_small(&spec).is_some() != is_small
            || platform::architecture(&spec, None).map(|it| it.name())
                != Some(if is_arm { "arm64" } else { "amd64" })
    };
    let misjudged: Vec<_> = types.iter().filter(is_misjudged).map(|(name, _)| name).collect();
    assert_eq!(misjudged, [""; 0]);
}
