//! A pod's volumes, as folders on its master's disk.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::master::Master;
use crate::host::api::Call;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::stand_in::launch::token_for;
use crate::world::World;

const ACCOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn folder_of(master: &Master, pod: &Value, volume: &Value) -> PathBuf {
    match volume["hostPath"]["path"].as_str() {
        Some(path) => master.on_disk(path),
        None => master.on_disk("/pods").join(pod.name()).join(volume["name"].text()),
    }
}

/// Makes every volume, and returns the folders that the container mounts, each with its path there.
pub async fn mounts(master: &Master, pod: &Value, container: &Value) -> Result<Vec<(PathBuf, String)>> {
    refresh(master, pod).await?;
    let mut mounts = Vec::new();
    for mount in container["volumeMounts"].items().iter().filter(|it| it["mountPath"] != ACCOUNT_PATH) {
        let volume = pod["spec"]["volumes"].items().iter().find(|volume| volume["name"] == mount["name"]);
        let folder = folder_of(master, pod, volume.context("a mount names no volume")?);
        fs::create_dir_all(&folder)?;
        mounts.push((folder, mount["mountPath"].text().to_owned()));
    }
    // A static pod has no account.
    if pod["spec"]["serviceAccountName"].is_string() {
        let (world, folder) = (&master.world, master.on_disk("/pods").join(pod.name()).join("account"));
        write(&folder.join("token"), token_for(world, pod).await?.as_bytes())?;
        write(&folder.join("ca.crt"), &BASE64_STANDARD.decode(&world.host.pki.ca_bundle)?)?;
        write(&folder.join("namespace"), pod["metadata"]["namespace"].text().as_bytes())?;
        mounts.push((folder, ACCOUNT_PATH.to_owned()));
    }
    Ok(mounts)
}

/// Brings the files of the pod's Secrets and ConfigMaps up to date.
pub async fn refresh(master: &Master, pod: &Value) -> Result<()> {
    for volume in pod["spec"]["volumes"].items() {
        let (kind, source, name) = match (&volume["secret"], &volume["configMap"]) {
            (Value::Null, Value::Null) => continue,
            (Value::Null, map) => (Kind::CONFIG_MAP, map, map["name"].text()),
            (secret, _) => (Kind::SECRET, secret, secret["secretName"].text()),
        };
        let files = files_of(&master.world, kind, pod, name).await?;
        ensure!(files.is_some() || source["optional"] == true, "there is no {} {name}", kind.name);
        for (file, content) in files.unwrap_or_default() {
            write(&folder_of(master, pod, volume).join(file), &content)?;
        }
    }
    Ok(())
}

/// The data of a Secret or a ConfigMap in the pod's namespace, if it exists.
pub async fn files_of(
    world: &World,
    kind: Kind,
    pod: &Value,
    name: &str,
) -> Result<Option<Vec<(String, Vec<u8>)>>> {
    let reply = world.api.send(Call::Get, &format!("{}/{name}", kind.collection_of(pod))).await?;
    if reply.status == 404 {
        return Ok(None);
    }
    let mut files = Vec::new();
    for (file, text) in reply.into_result()?["data"].as_object().into_iter().flatten() {
        let content =
            if kind == Kind::SECRET { BASE64_STANDARD.decode(text.text())? } else { text.text().into() };
        files.push((file.clone(), content));
    }
    Ok(Some(files))
}

/// Replaces a file in one step, if it differs, so that no reader sees half of it.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let draft = path.with_added_extension("new");
    fs::create_dir_all(path.parent().context("a file has no folder")?)?;
    fs::write(&draft, content)
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("write {}", path.display()))
}
