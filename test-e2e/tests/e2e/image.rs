//! The image that `make image` builds. `make test-image` runs this.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use quorate_e2e::{Kind, Object, QuorateOptions, parse_yaml, run_program};
use serde_json::{Value, json};

use crate::support::rig::*;

const WORKLOAD: &str = include_str!("../../../manifests/deployment.yaml");

/// Whether a 64-bit little-endian ELF file names a dynamic loader, which the image does not have.
fn needs_a_loader(elf: &[u8]) -> bool {
    const PT_INTERP: usize = 3;
    assert!(elf.starts_with(b"\x7fELF\x02\x01"));
    let number = |at: usize, size| elf[at..at + size].iter().rfold(0, |sum, &byte| sum << 8 | byte as usize);
    let (table, entry_size, entries) = (number(0x20, 8), number(0x36, 2), number(0x38, 2));
    (0..entries).any(|index| number(table + index * entry_size, 4) == PT_INTERP)
}

#[tokio::test]
#[ignore = "needs QUORATE_IMAGE"]
async fn the_binary_from_the_unpacked_image_replaces_a_master() {
    let archive = std::env::var("QUORATE_IMAGE").expect("QUORATE_IMAGE names the image's archive");
    let sandbox = hostile().quorate_crd().start().await;
    let (layout, unpacked) = (sandbox.folder().join("image"), sandbox.folder().join("unpacked"));
    fs::create_dir(&layout).unwrap();
    assert!(Command::new("tar").args(["-xf", &archive]).current_dir(&layout).status().unwrap().success());
    let image = format!("{}:{}", layout.display(), env!("CARGO_PKG_VERSION"));
    let unpack = ["unpack", "--rootless", "--image", &image, unpacked.to_str().unwrap()];
    run_program("umoci", &unpack, "").await.success();

    let config: Value = serde_json::from_slice(&fs::read(unpacked.join("config.json")).unwrap()).unwrap();
    let process = &config["process"];
    assert_eq!((&process["args"], &process["user"]["uid"]), (&json!(["/quorate", "run"]), &json!(65532)));
    let binary = unpacked.join("rootfs/quorate");
    for path in [&binary, &unpacked.join("rootfs")] {
        let mode = fs::metadata(path).unwrap().permissions().mode();
        assert_eq!(mode & 0o005, 0o005, "OpenShift runs it as any user");
    }
    assert!(needs_a_loader(&fs::read("/bin/sh").unwrap()) && !needs_a_loader(&fs::read(&binary).unwrap()));

    // The Deployment's flags, but for the addresses: the sandbox keeps to loopback.
    let container = &parse_yaml(WORKLOAD)[0]["spec"]["template"]["spec"]["containers"][0];
    let flags = container["args"].items().iter().skip(1).map(Object::text);
    let arguments: &Vec<_> = &flags.filter(|flag| !flag.contains("-bind-address=")).collect();
    let quorate =
        sandbox.spawn_quorate(QuorateOptions { binary: Some(&binary), arguments, ..Default::default() });
    sandbox.apply_control_plane(json!({})).await;
    sandbox.wait_for("the adoption", |cluster| cluster.is_whole(3)).await;
    let [a, _, _] = sandbox.first_masters();
    sandbox.delete(Kind::MACHINE, a).await;
    sandbox.wait_for("A's replacement", |cluster| cluster.machine(a).is_none() && cluster.is_whole(3)).await;
    sandbox.observations().assert_safe();
    assert_eq!(quorate.probe("/readyz").await, Some(200));
}
