//! The root folder that every container shares, with stand-ins for the small programs that etcd's script calls.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::Setup;
use crate::config::openshift_programs::ETCD_OPERATOR;
use crate::host::tools::program;
use crate::lock::lock;
use crate::world::World;

/// Set in a container whose etcd must fail as soon as it starts.
pub const ETCD_IS_BROKEN: &str = "SANDBOX_ETCD_IS_BROKEN";

const SCRIPTS: [(&str, &str); 5] = [
    ("discover-etcd-initial-cluster", include_str!("bin/discover-etcd-initial-cluster")),
    ("etcd", include_str!("bin/etcd")),
    // The script only prints the members with it.
    ("etcdctl", "#!/bin/sh\n"),
    // Each takes two arguments, and a priority that a user may not have.
    ("nice", "#!/bin/sh\nexec \"${@:3}\"\n"),
    ("ionice", "#!/bin/sh\nexec \"${@:3}\"\n"),
];

pub fn root(world: &World) -> PathBuf {
    world.host.folder.join("image")
}

pub fn create(world: &World) -> Result<()> {
    let (root, bin) = (root(world), root(world).join("bin"));
    for folder in ["bin", "etc", "tmp"] {
        fs::create_dir_all(root.join(folder))?;
    }
    fs::write(root.join("etc/hosts"), "127.0.0.1 localhost\n")?;
    // As on Red Hat's images. The pod's scripts count on it.
    symlink("/usr/bin/bash", bin.join("sh"))?;
    symlink(Path::new("/opt/programs").join(ETCD_OPERATOR), bin.join(ETCD_OPERATOR))?;
    for (name, script) in SCRIPTS {
        fs::write(bin.join(name), script)?;
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// The folders of this machine that a container reads, and where it finds them.
pub fn borrowed_folders(setup: &Setup) -> Result<Vec<(PathBuf, &'static str)>> {
    let etcd = program("etcd")?.canonicalize()?;
    let system = ["/usr", "/lib", "/lib64", "/dev", "/proc"].map(|path| (PathBuf::from(path), path));
    let mut folders: Vec<_> = system.into_iter().filter(|(path, _)| path.exists()).collect();
    folders.push((setup.programs.folder().into(), "/opt/programs"));
    folders.push((etcd.parent().context("etcd has no folder")?.into(), "/opt/etcd"));
    Ok(folders)
}

/// etcd's members, in the form that `discover-etcd-initial-cluster` reads.
pub fn member_list(world: &World, setup: &Setup) -> String {
    let hardware = lock(&world.hardware);
    // There is no bootstrap machine, so the first master founds etcd alone.
    if let ([], [founder, ..], None) = (&hardware.entries[..], &hardware.instances[..], &setup.installation) {
        return format!("{} unstarted {}\n", founder.address, founder.node);
    }
    let mut list = String::new();
    for entry in &hardware.entries {
        let name = entry.instance.map_or("unknown", |number| &hardware.instances[number].node);
        let state = if entry.has_started { "started" } else { "unstarted" };
        list += &format!("{} {state} {name}\n", entry.address);
    }
    list
}
