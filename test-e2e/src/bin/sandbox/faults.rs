//! What a person can do to a sandbox that is up.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use quorate_e2e::{Cluster, Object, Operand, Power, Provisioning, Sandbox, Signal};
use serde_json::Value;

const QUORATE: &str = "quorate";
const SLOT_LABELS: [&str; 2] =
    ["controlplane.machine.openshift.io/slot", "controlplane.machine.openshift.io/replacing-slot"];
const TAKEOVER: &str = " Its leader was on a master that is down, so the standby takes over within a minute.";
/// How long a command waits for the API to show what it did. Without quorum, the API never will.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Subcommand)]
pub enum Fault {
    /// Kills a master, so that no reboot helps, or kills quorate, which then keeps its Lease.
    Kill(Target),
    /// Powers a master off, so that a remediator's reboot cures it, or stops quorate cleanly.
    Stop(Target),
    /// Brings back a master or quorate, after `kill`, `stop` or `isolate`.
    #[command(visible_alias = "start")]
    Revive(Target),
    /// Terminates a master's instance behind the Machine API's back. Nothing brings it back.
    Terminate {
        /// Its slot, or any part of its Machine's or Node's name that fits no other.
        master: String,
    },
    /// Cuts a master's etcd off from the other members. Its Node and its guard stay Ready.
    Isolate {
        /// Its slot, or any part of its Machine's or Node's name that fits no other.
        master: String,
    },
    /// Has every new Machine of this size fail, as when the cloud has no capacity.
    FailSize {
        /// Such as m6i.4xlarge.
        size: String,
    },
    /// Lets Machines of every size boot again.
    MendSizes,
    /// Runs a command on a master. The sandbox's `ssh` and `kubectl exec` call this.
    #[command(hide = true)]
    OnHost {
        host: String,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
    /// Starts a revision, which restarts a program on one master after another.
    Revision {
        #[arg(default_value = "etcd")]
        program: Operand,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// `quorate`, or a master: its slot, or any part of its Machine's or Node's name that fits no other.
    #[arg(value_name = "MASTER|quorate")]
    name: String,
}

/// Returns what to tell the person.
pub async fn cause(sandbox: &Sandbox, fault: Fault) -> Result<String> {
    match fault {
        Fault::Kill(target) if target.name == QUORATE => stop_quorate(sandbox, Signal::KILL).await,
        Fault::Stop(target) if target.name == QUORATE => stop_quorate(sandbox, Signal::TERM).await,
        Fault::Revive(target) if target.name == QUORATE => start_quorate(sandbox).await,
        Fault::Kill(target) => bring_down(sandbox, &target.name, Power::Off, false).await,
        Fault::Stop(target) => bring_down(sandbox, &target.name, Power::Off, true).await,
        Fault::Terminate { master } => bring_down(sandbox, &master, Power::Terminated, false).await,
        Fault::Isolate { master } => isolate(sandbox, &master),
        Fault::Revive(target) => revive(sandbox, &target.name).await,
        Fault::FailSize { size } => fail_size(sandbox, size),
        Fault::MendSizes => {
            sandbox.fix_provisioning();
            Ok("Every size boots again. If a change was rolled back, `quorate retry` repeats it.".into())
        }
        Fault::OnHost { host, words } => {
            sandbox.run_on_host(&host, &Vec::from_iter(words.iter().map(String::as_str))).await
        }
        Fault::Revision { program } => start_revision(sandbox, program).await,
    }
}

async fn shows_soon(sandbox: &Sandbox, condition: impl FnMut(&Cluster) -> bool) -> bool {
    matches!(tokio::time::timeout(PATIENCE, sandbox.try_wait_for("a command", condition)).await, Ok(Ok(_)))
}

fn is_ready(object: Option<&Value>) -> bool {
    object.is_some_and(|object| object.is("Ready"))
}

async fn stop_quorate(sandbox: &Sandbox, signal: Signal) -> Result<String> {
    ensure!(
        !sandbox.cluster().deployed_pods().is_empty(),
        "quorate has no pod to stop; run `quorate install` first"
    );
    sandbox.hold_pods(signal).await?;
    shows_soon(sandbox, |cluster| {
        !cluster.has_quorum() || !cluster.deployed_pods().iter().any(|it| it.is("Ready"))
    })
    .await;
    let lease = if signal == Signal::KILL { " Its Lease looks fresh for up to 137 s more." } else { "" };
    Ok(format!("quorate is down until `sandbox start quorate`.{lease}"))
}

async fn start_quorate(sandbox: &Sandbox) -> Result<String> {
    sandbox.release_pods();
    ensure!(
        !sandbox.cluster().deployed_pods().is_empty(),
        "quorate has no pod to start; run `quorate install` first"
    );
    let is_up =
        shows_soon(sandbox, |cluster| cluster.deployed_pods().iter().any(|pod| pod.is("Ready"))).await;
    ensure!(is_up, "quorate may start, but no pod is Ready yet; see `kubectl get pods -o wide`");
    let cluster = sandbox.cluster();
    let is_dead = |node: &String| {
        cluster.instances.iter().rfind(|it| it.node == *node).is_some_and(|it| it.power != Power::On)
    };
    let delay = sandbox.leading_node().await.ok().filter(is_dead).map_or("", |_| TAKEOVER);
    Ok(format!("quorate is running.{delay} See `quorate status`."))
}

async fn bring_down(sandbox: &Sandbox, name: &str, power: Power, a_reboot_cures: bool) -> Result<String> {
    let before = sandbox.cluster();
    let machine = find_master(&before, name)?;
    let leader = if before.has_quorum() { sandbox.leading_node().await.ok() } else { None };
    let was_leading = before.instance(&machine).is_some_and(|it| Some(&it.node) == leader.as_ref());
    sandbox.bring_down(&machine, power, a_reboot_cures)?;
    let is_missed =
        |cluster: &Cluster| !is_ready(cluster.node_of(&machine)) && !is_ready(cluster.guard_of(&machine));
    shows_soon(sandbox, |cluster| !cluster.has_quorum() || is_missed(cluster)).await;

    let mut reply = match power {
        Power::Terminated => format!("The instance of {machine} is gone for good."),
        _ => format!("{machine} is down. `sandbox revive {machine}` brings it back."),
    };
    if !sandbox.cluster().has_quorum() {
        reply += "\netcd has lost quorum. Revive a master, or see `quorate recover`.";
    } else if was_leading {
        reply +=
            "\nquorate's leader ran there. As on a real cluster, the standby takes over within a minute.";
    }
    Ok(reply)
}

fn isolate(sandbox: &Sandbox, name: &str) -> Result<String> {
    let machine = find_master(&sandbox.cluster(), name)?;
    sandbox.try_set_etcd_isolated(&machine, true)?;
    let loss = if sandbox.cluster().has_quorum() { "" } else { "\netcd has lost quorum." };
    Ok(format!("The etcd of {machine} is cut off until `sandbox revive {machine}`.{loss}"))
}

async fn revive(sandbox: &Sandbox, name: &str) -> Result<String> {
    let machine = find_master(&sandbox.cluster(), name)?;
    sandbox.revive(&machine)?;
    Ok(
        match shows_soon(sandbox, |cluster| cluster.has_quorum() && is_ready(cluster.node_of(&machine))).await
        {
            true => format!("{machine} is up."),
            false => format!("{machine} has power. Its Node is not Ready yet, or etcd has no quorum."),
        },
    )
}

fn fail_size(sandbox: &Sandbox, size: String) -> Result<String> {
    let has_sizes =
        sandbox.cluster().masters().iter().any(|it| it.provider_spec()["instanceType"].is_string());
    ensure!(has_sizes, "this platform has no named sizes; start the sandbox with --platform cloud");
    let reply = format!(
        "New Machines of size {size} fail until `sandbox mend-sizes`. Try `quorate resize {size} --wait`."
    );
    let fault = Provisioning::Fails("InsufficientInstanceCapacity: the sandbox was told to fail this size");
    sandbox.break_provisioning_where(move |provider_spec| provider_spec["instanceType"] == size, fault);
    Ok(reply)
}

async fn start_revision(sandbox: &Sandbox, program: Operand) -> Result<String> {
    let name = program.to_possible_value().context("every program has a name")?.get_name().to_owned();
    let cluster = sandbox.cluster();
    ensure!(
        !cluster.operator(program).is_null(),
        "there are no revisions; start the sandbox without --hostile-etcd"
    );
    let before = cluster.latest_revision(program);
    sandbox.request_revision(program);
    Ok(match shows_soon(sandbox, |cluster| cluster.latest_revision(program) > before).await {
        true => format!("Revision {} of {name} has started.", sandbox.cluster().latest_revision(program)),
        false => format!("A revision of {name} is due. Its operator holds it back for now."),
    })
}

/// A number is a slot, which before adoption is the end of a Machine's name.
fn find_master(cluster: &Cluster, name: &str) -> Result<String> {
    let is_slot = name.parse::<u8>().is_ok();
    let fits = |machine: &&Value| match SLOT_LABELS.iter().find_map(|label| machine.label(label)) {
        Some(slot) if is_slot => slot == name,
        None if is_slot => machine.name().ends_with(&format!("-{name}")),
        _ => machine.name().contains(name) || machine.node_name().is_some_and(|node| node.contains(name)),
    };
    let fitting: Vec<_> = cluster.masters().into_iter().filter(fits).map(Object::name).collect();
    match fitting[..] {
        [machine] => Ok(machine.to_owned()),
        [] => bail!("no master fits {name:?}; name one of {}", cluster.master_names().join(", ")),
        _ => bail!("several masters fit {name:?}; name one of {}", fitting.join(", ")),
    }
}
