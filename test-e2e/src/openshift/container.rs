//! One container of a pod: its process, its restarts and its status.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::master::Master;
use super::{image, installer, probe, volumes};
use crate::host::process::{Process, Signal};
use crate::objects::object::{Object, now};
use crate::state::instance::{Etcd, Power};
use crate::world::wiring;

/// The others, such as a guard or etcd's metrics, change nothing that an operator looks at. They run no process.
const WITH_PROCESS: [&str; 5] = ["etcd-operator", "installer", "etcd-ensure-env-vars", "etcd", "etcd-readyz"];
const KILLED: i32 = 137;

/// Mounts the folders, which come in pairs before `--`, and runs the rest in the root folder.
const ENTER: &str = r#"
root=$1 options=X-mount.mkdir,ro; shift
while [ "$1" != -- ]; do
  if [ "$1" = --writable ]; then options=X-mount.mkdir; shift; continue; fi
  mount --rbind -o "$options" "$1" "$root$2"; shift 2
done
shift
exec chroot "$root" /usr/bin/env PATH=/bin:/usr/bin:/usr/sbin "$@"
"#;

pub struct Container {
    spec: Value,
    /// Whether it is meant to end, as an init container or an installer is.
    is_a_job: bool,
    run: Option<Run>,
    starts: u32,
    /// Runs that ended since the last one that lasted.
    quick_ends: u32,
    last_end: Option<End>,
}

struct Run {
    process: Option<Process>,
    /// Its probes, or what is done in place of its process. One that returns ends the run with that exit code.
    task: JoinSet<i32>,
    is_ready: Arc<AtomicBool>,
    started: (Instant, String),
}

struct End {
    at: Instant,
    code: i32,
    state: Value,
}

impl Container {
    pub fn new(spec: &Value, is_a_job: bool) -> Self {
        Self { spec: spec.clone(), is_a_job, run: None, starts: 0, quick_ends: 0, last_end: None }
    }

    /// For a job that was running when its master lost power.
    pub fn mark_killed(&mut self) {
        self.end(KILLED, now());
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.last_end.as_ref().filter(|_| self.run.is_none()).map(|end| end.code)
    }

    pub fn is_ready(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_ready.load(Ordering::SeqCst))
    }

    pub fn has_process(&self) -> bool {
        self.run.as_ref().and_then(|run| run.process.as_ref()).is_some_and(Process::is_running)
    }

    fn is_etcd(&self) -> bool {
        self.spec["name"] == "etcd"
    }

    /// Notes the end of a run, and starts the next once its back-off has passed.
    pub async fn tend(&mut self, master: &Arc<Master>, pod: &Value) -> Result<()> {
        if let Some(run) = &mut self.run {
            let verdict = run.task.try_join_next().map(|code| code.unwrap_or(KILLED));
            let exit = run.process.as_ref().and_then(Process::exit_status);
            let Some(code) = exit.map(|status| status.code().unwrap_or(KILLED)).or(verdict) else {
                return Ok(());
            };
            if run.started.0.elapsed() > Duration::from_secs(600) {
                self.quick_ends = 0;
            }
            let started_at = run.started.1.clone();
            self.kill(master);
            self.end(code, started_at);
            master.log(format!("{} of {} ended with {code}", self.spec["name"].text(), pod.name()));
        }
        let is_due = self.last_end.as_ref().is_none_or(|end| {
            let is_final = pod["spec"]["restartPolicy"] == "Never" || self.is_a_job && end.code == 0;
            !is_final && end.at.elapsed() >= self.back_off()
        });
        if is_due { self.start(master, pod).await } else { Ok(()) }
    }

    /// As a kubelet's: none at first, then ten seconds, which double up to five minutes.
    fn back_off(&self) -> Duration {
        let doublings = self.quick_ends.checked_sub(2);
        Duration::from_secs(doublings.map_or(0, |doublings| (10 << doublings.min(5)).min(300)))
    }

    fn end(&mut self, code: i32, started_at: String) {
        let reason = if code == 0 { "Completed" } else { "Error" };
        let state = json!({"exitCode": code, "reason": reason, "startedAt": started_at, "finishedAt": now()});
        self.quick_ends += 1;
        self.last_end = Some(End { at: Instant::now(), code, state: json!({"terminated": state}) });
    }

    async fn start(&mut self, master: &Arc<Master>, pod: &Value) -> Result<()> {
        let name = self.spec["name"].text();
        let imitation = master.setup().tempo.imitated_installer().filter(|_| name == "installer");
        let process = match WITH_PROCESS.contains(&name) && imitation.is_none() {
            true => Some(self.spawn(master, command(master, pod, &self.spec).await?)?),
            false => None,
        };
        let (is_ready, mut task) = (Arc::<AtomicBool>::default(), JoinSet::new());
        let (master, pod, spec, readiness) =
            (master.clone(), pod.clone(), self.spec.clone(), is_ready.clone());
        let is_done_at_once = self.is_a_job && process.is_none();
        task.spawn(async move {
            if let Some(duration) = imitation {
                tokio::time::sleep(duration).await;
                let outcome = installer::imitate(&master, &pod).await;
                return outcome
                    .inspect_err(|error| master.log(format!("installer: {error:#}")))
                    .is_err()
                    .into();
            }
            if is_done_at_once {
                return 0;
            }
            probe::follow(&master, &spec, &readiness).await;
            KILLED
        });
        self.starts += 1;
        self.run = Some(Run { process, task, is_ready, started: (Instant::now(), now()) });
        Ok(())
    }

    /// Under the instance's lock, so that a loss of power either comes first or finds the process.
    fn spawn(&self, master: &Master, mut command: Command) -> Result<Process> {
        let log = format!("{}-{}", self.spec["name"].text(), master.instance.address.octets()[3]);
        master.world.change_instance(&master.instance.machine, |instance| {
            ensure!(master.is_this_boot(instance) && instance.power == Power::On, "the master is off");
            command.envs(instance.etcd_is_broken.then_some((image::ETCD_IS_BROKEN, "1")));
            let process = master.world.host.start(&log, command)?;
            instance.system_containers.retain(Process::is_running);
            instance.system_containers.push(process.clone());
            if self.is_etcd() {
                instance.set_etcd(Etcd::Starting(process.clone()));
            }
            Ok(process)
        })?
    }

    pub fn ask_to_stop(&self, master: &Master) {
        let Some(process) = self.run.as_ref().and_then(|run| run.process.clone()) else { return };
        if self.is_etcd() {
            master.set_etcd(Etcd::Stopping(process.clone(), Instant::now()));
        }
        process.signal(Signal::TERM);
    }

    pub fn kill(&mut self, master: &Master) {
        self.run.take().and_then(|run| run.process).inspect(Process::kill);
        if self.is_etcd() {
            master.set_etcd(Etcd::Stopped);
        }
    }

    pub fn status(&self) -> Value {
        let last = self.last_end.as_ref().map(|end| &end.state);
        let (state, last) = match (&self.run, &self.last_end) {
            (Some(run), _) => (json!({"running": {"startedAt": run.started.1}}), last),
            (None, Some(end)) if self.is_a_job => (end.state.clone(), None),
            (None, Some(_)) => (json!({"waiting": {"reason": "CrashLoopBackOff"}}), last),
            (None, None) => (json!({"waiting": {"reason": "PodInitializing"}}), None),
        };
        json!({
            "name": self.spec["name"],
            "image": self.spec["image"],
            "ready": self.is_ready(),
            "restartCount": self.starts.saturating_sub(1),
            "state": state,
            "lastState": last,
        })
    }
}

/// The container's command, in its master's network and in a mount namespace of its own.
async fn command(master: &Master, pod: &Value, container: &Value) -> Result<Command> {
    let (world, variables) = (&master.world, environment(master, pod, container));
    let mut command = world.host.command(Path::new("nsenter"));
    command.envs(variables.iter().cloned()).arg(format!("--net={}", wiring::namespace_of(&master.instance)));
    command.args(["unshare", "--mount", "sh", "-ec", ENTER, "sh"]).arg(image::root(world));
    for (folder, path) in image::borrowed_folders(master.setup())? {
        command.arg(folder).arg(path);
    }
    command.arg("--writable");
    for (folder, path) in volumes::mounts(master, pod, container).await? {
        command.arg(folder).arg(path);
    }
    command.arg("--");
    for word in container["command"].items().iter().chain(container["args"].items()) {
        let expand =
            |word: String, (name, value): &(String, String)| word.replace(&format!("$({name})"), value);
        command.arg(variables.iter().fold(word.text().to_owned(), expand));
    }
    Ok(command)
}

fn environment(master: &Master, pod: &Value, container: &Value) -> Vec<(String, String)> {
    let (api, network) = (master.world.api.address(), &master.world.host.network);
    let own = [
        ("KUBERNETES_SERVICE_HOST", api.ip().to_string()),
        ("KUBERNETES_SERVICE_PORT", api.port().to_string()),
        ("SANDBOX_ETCD_PORT", network.etcd_client_port.to_string()),
        // These spare the disk and the processors, which many clusters share.
        ("ETCD_UNSAFE_NO_FSYNC", "true".to_owned()),
        ("GOMAXPROCS", "1".to_owned()),
    ];
    let declared = container["env"].items().iter().map(|variable| {
        let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].text() {
            "" => variable["value"].text().to_owned(),
            "status.podIP" => master.instance.address.to_string(),
            path => path.split('.').fold(pod, |object, field| &object[field]).text().to_owned(),
        };
        (variable["name"].text(), value)
    });
    own.into_iter().chain(declared).map(|(name, value)| (name.to_owned(), value)).collect()
}
