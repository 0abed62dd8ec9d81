//! Finds the files of a folder that may matter. In a must-gather, their paths say which.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::client::Query;

const CLUSTER_SCOPED: &str = "cluster-scoped-resources";
const NAMESPACES: &str = "namespaces";
pub const TIMESTAMP: &str = "timestamp";

/// In the order of their names. Links to folders are not followed, since they can loop.
pub fn files(folder: &Path, queries: &[Query]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending: Vec<(PathBuf, Option<PathBuf>)> = vec![(folder.into(), None)];
    while let Some((folder, root)) = pending.pop() {
        let root = root.or_else(|| is_must_gather(&folder).then(|| folder.clone()));
        let cannot_read = || format!("cannot read the folder {}", folder.display());
        for entry in fs::read_dir(&folder).with_context(cannot_read)? {
            let entry = entry.with_context(cannot_read)?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
            let within = root.as_ref().and_then(|root| path.strip_prefix(root).ok());
            if name.starts_with('.') || within.is_some_and(|within| !may_matter(within, queries)) {
                continue;
            }
            let is_wanted =
                name == TIMESTAMP || [".yaml", ".yml", ".json"].iter().any(|it| name.ends_with(it));
            if entry.file_type().with_context(cannot_read)?.is_dir() {
                pending.push((path, root.clone()));
            } else if is_wanted && path.is_file() {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

fn is_must_gather(folder: &Path) -> bool {
    folder.join(CLUSTER_SCOPED).is_dir()
        || (folder.join(NAMESPACES).is_dir() && folder.join(TIMESTAMP).is_file())
}

/// A must-gather has `cluster-scoped-resources/GROUP/PLURAL` and `namespaces/NAME/GROUP/PLURAL`, each a file
/// or a folder of files, and `namespaces/NAME/pods/POD/POD.yaml`.
fn may_matter(path: &Path, queries: &[Query]) -> bool {
    let parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap_or_default()).collect();
    let (namespace, rest) = match parts[..] {
        [TIMESTAMP | NAMESPACES] => return true,
        // An Insights archive has `cluster-scoped-resources` too, and keeps what matters elsewhere.
        ["config"]
        | ["config", "machines" | "node" | "machineconfigpools" | "pdbs", ..]
        | ["config", "infrastructure.json" | "version.json"]
        | ["machinesets", ..] => return true,
        [CLUSTER_SCOPED, ref rest @ ..] => (None, rest),
        [NAMESPACES, namespace, ref rest @ ..] => (Some(namespace), rest),
        _ => return false,
    };
    queries.iter().filter(|query| query.namespace.as_deref() == namespace).any(|query| match rest {
        [] => true,
        ["pods", below @ ..] => query.resource.plural == "pods" && below.len() <= 2,
        [group, below @ ..] => {
            *group == if query.resource.group.is_empty() { "core" } else { query.resource.group }
                && below.first().is_none_or(|name| name.split('.').next() == Some(query.resource.plural))
        }
    })
}
