//! What can be checked of `make openshift` without OpenShift's programs.

use std::process::{Command, Output};

const SAFETY: &str = include_str!("../../../docs/safety.md");

fn sandbox(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_sandbox")).args(arguments).output().unwrap()
}

#[test]
fn every_scenario_must_end_as_the_safety_page_says() {
    let list = String::from_utf8(sandbox(&["openshift-scenarios"]).stdout).unwrap();
    assert!(list.lines().count() > 20, "{list}");
    for line in list.lines() {
        let (name, endings) = line.split_once(" | ").unwrap();
        let row = SAFETY.lines().find(|row| row.starts_with('|') && row.contains(&format!("`{name}`")));
        let row = row.unwrap_or_else(|| panic!("docs/safety.md has no row for {name}")).replace('*', "");
        assert!(
            row.ends_with(&format!("| {endings} |")),
            "{name} must end as {endings}, but the docs say: {row}"
        );
    }
}

#[test]
fn a_folder_without_the_programs_is_refused_by_their_names() {
    let folder = env!("CARGO_MANIFEST_DIR");
    let refusal = |scenario| {
        let output = sandbox(&["openshift", "--programs", folder, scenario]);
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let (without_peer, with_peer) = (refusal("delete"), refusal("to-cpms"));
    for name in ["cluster-etcd-operator", "machineset", "machine-healthcheck", "nodelink-controller", "crds/"]
    {
        assert!(without_peer.contains(name), "{without_peer}");
    }
    let peer = "control-plane-machine-set-operator";
    assert!(with_peer.contains(peer) && !without_peer.contains(peer), "{with_peer}{without_peer}");
}
