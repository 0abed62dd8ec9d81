//! Runs kustomize on manifests/, so that `quorate install` need not.
//!
//! The result has a document for each object of the base. Then, for each component, it has one for each object that
//! the component adds, changes or removes. A changed object is stored whole, so two components must not change the same.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{Files, ROOT};

pub fn files() -> Result<Files> {
    let overlay = std::env::temp_dir().join(format!("quorate-overlay-{}", std::process::id()));
    fs::create_dir(&overlay).with_context(|| format!("cannot make {}", overlay.display()))?;
    let documents = documents(&overlay);
    fs::remove_dir_all(&overlay)?;
    Ok(vec![("manifests/rendered/install.yaml".into(), serde_saphyr::to_string_multiple(&documents?)?)])
}

fn documents(overlay: &Path) -> Result<Vec<Value>> {
    // kustomize takes no absolute path.
    symlink(Path::new(ROOT).join("manifests"), overlay.join("manifests"))?;
    let tools = output_of(&mut Command::new(Path::new(ROOT).join("hack/install-tools")))?;
    let kustomize = |components: &[String]| -> Result<Vec<Value>> {
        let kustomization =
            json!({"resources": ["manifests"], "components": components, "sortOptions": {"order": "fifo"}});
        fs::write(overlay.join("kustomization.yaml"), kustomization.to_string())?;
        let yaml =
            output_of(Command::new(Path::new(tools.trim()).join("kubectl")).arg("kustomize").arg(overlay))?;
        Ok(serde_saphyr::from_multiple_with_options(&yaml, serde_saphyr::options! { strict_booleans: true })?)
    };
    let base = kustomize(&[])?;
    let mut documents: Vec<_> = base.iter().map(|object| json!({"object": object})).collect();
    let mut changed = Vec::new();
    for component in components()? {
        let objects = kustomize(&[format!("manifests/{component}")])?;
        for object in objects.iter().filter(|object| !base.contains(object)) {
            documents.push(json!({"component": component, "object": object}));
        }
        for original in base.iter().filter(|object| !objects.contains(object)).map(identity) {
            ensure!(!changed.contains(&original), "two components change {original}; let only one do so");
            if objects.iter().all(|object| identity(object) != original) {
                documents.push(json!({"component": component, "object": original, "remove": true}));
            }
            changed.push(original);
        }
    }
    Ok(documents)
}

/// The names of the folders that kustomize can take.
fn components() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join("manifests"))? {
        let entry = entry?;
        if entry.path().join("kustomization.yaml").is_file() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

fn identity(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({"kind": object["kind"], "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]}})
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
