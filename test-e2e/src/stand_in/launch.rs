//! Turns a pod's container into a process on loopback, with the pod's arguments, environment and account.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::host::api::Call;
use crate::host::tools::quorate_binary;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::world::World;

pub struct Launch {
    pub command: Command,
    /// Where the readiness probe goes. None if the container has none, or nothing will listen on its port.
    pub probe: Option<(SocketAddr, String)>,
}

pub fn container_of(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]
}

/// The sandbox has no registry. It has the image `quorate`, under any registry's name and any tag.
pub fn has_image(pod: &Value) -> bool {
    let last_part = container_of(pod)["image"].text().rsplit('/').next().unwrap_or_default();
    last_part.split([':', '@']).next() == Some("quorate")
}

pub async fn prepare(world: &World, pod: &Value) -> Result<Launch> {
    let (host, container) = (&world.host, container_of(pod));
    let binary = world.config.image_binary.clone().map_or_else(quorate_binary, Ok)?;
    let kubeconfig = host.pki.kubeconfig(world.api.address(), &token_for(world, pod).await?);
    let mut command = host.command(&binary);
    for variable in container["env"].items() {
        let field = variable["valueFrom"]["fieldRef"]["fieldPath"].as_str();
        let value = field.map_or(&variable["value"], |path| path.split('.').fold(pod, |it, name| &it[name]));
        command.env(variable["name"].text(), value.text());
    }
    command.env("KUBECONFIG", host.write(&format!("{}.kubeconfig", pod.name()), kubeconfig)?);

    // A pod's ports are its own. Here each becomes a socket of the sandbox's, so that nothing listens beyond loopback.
    let (mut sockets, mut previous) = (HashMap::new(), "");
    for argument in container["args"].items().iter().map(Object::text) {
        let (flag, value) = match argument.split_once('=') {
            Some((flag, value)) => (flag, value),
            None => (previous, argument),
        };
        let port = value.rsplit_once(':').and_then(|(_, port)| port.parse::<u64>().ok());
        match port.filter(|_| flag.ends_with("-bind-address")) {
            Some(port) => {
                let socket = host.network.free_socket()?;
                sockets.insert(port, socket);
                command.arg(format!("{}{socket}", &argument[..argument.len() - value.len()]))
            }
            None => command.arg(argument),
        };
        previous = argument;
    }

    let get = &container["readinessProbe"]["httpGet"];
    let named = container["ports"].items().iter().find(|port| port["name"] == get["port"]);
    let port = named.map_or(&get["port"], |port| &port["containerPort"]).as_u64();
    let probe =
        port.and_then(|port| sockets.get(&port)).map(|socket| (*socket, get["path"].text().to_owned()));
    Ok(Launch { command, probe })
}

pub async fn token_for(world: &World, pod: &Value) -> Result<String> {
    let name = pod["spec"]["serviceAccountName"].as_str().unwrap_or("default");
    let account = json!({"metadata": {"name": name, "namespace": pod["metadata"]["namespace"]}});
    let request = json!({"spec": {"expirationSeconds": 30 * 86400}});
    let reply =
        world.api.call(Call::Create(&request), &(Kind::SERVICE_ACCOUNT.path_of(&account) + "/token")).await;
    Ok(reply.context("get a token for the pod's ServiceAccount")?["status"]["token"].text().to_owned())
}
