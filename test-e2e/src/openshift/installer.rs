//! What an installer pod leaves on a master's disk, for the pace at which the real one is too slow.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::master::Master;
use super::volumes::{files_of, write};
use crate::objects::kind::Kind;
use crate::objects::object::Object;

pub async fn imitate(master: &Master, pod: &Value) -> Result<()> {
    let arguments = pod["spec"]["containers"][0]["args"].items();
    let all = |flag: &str| -> Vec<&str> {
        let prefix = format!("--{flag}=");
        arguments.iter().filter_map(|argument| argument.text().strip_prefix(&prefix)).collect()
    };
    let one = |flag: &str| all(flag).pop().with_context(|| format!("the installer has no --{flag}"));
    let (revision, name, node) = (one("revision")?, one("pod")?, &master.instance.node);
    let fill_in = |content: &[u8]| {
        String::from_utf8_lossy(content)
            .replace("REVISION", revision)
            .replace("NODE_NAME", node)
            .replace("NODE_ENVVAR_NAME", &node.replace(['-', '.'], "_"))
    };

    let resources = master.on_disk(one("resource-dir")?).join(format!("{name}-{revision}"));
    let places: [(&str, String, PathBuf); 2] = [
        ("", format!("-{revision}"), resources.clone()),
        ("cert-", String::new(), master.on_disk(one("cert-dir")?)),
    ];
    for (flag, suffix, folder) in places {
        for kind in [Kind::CONFIG_MAP, Kind::SECRET] {
            let required = all(&format!("{flag}{}", kind.plural));
            for source in required.iter().chain(&all(&format!("optional-{flag}{}", kind.plural))) {
                let files = files_of(&master.world, kind, pod, &format!("{source}{suffix}")).await?;
                ensure!(files.is_some() || !required.contains(source), "{source}{suffix} is missing");
                for (file, content) in files.unwrap_or_default() {
                    write(&folder.join(kind.plural).join(source).join(file), fill_in(&content).as_bytes())?;
                }
            }
        }
    }
    let manifest = std::fs::read(resources.join("configmaps").join(name).join("pod.yaml"))?;
    write(&master.on_disk(one("pod-manifest-dir")?).join(format!("{name}.yaml")), &manifest)
}
