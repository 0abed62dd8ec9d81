//! What a person can do about a wait, and the commands for it.

use std::net::{IpAddr, SocketAddr};

use crate::plan::{evidence::Master, facts::Facts};

const ETCD_NAMESPACE: &str = "openshift-etcd";
pub const CHECK_MACHINE_API: &str = "Check that the pod machine-api-controllers runs.";
const PEER_PORT: u16 = 2380;

#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    pub advice: String,
    /// One line for a POSIX shell, with nothing left to fill in.
    pub command: Option<String>,
}

impl From<String> for Remedy {
    fn from(advice: String) -> Self {
        Self { advice, command: None }
    }
}

impl From<&str> for Remedy {
    fn from(advice: &str) -> Self {
        advice.to_owned().into()
    }
}

impl Remedy {
    pub fn quorate(advice: impl Into<String>, arguments: &[&str]) -> Self {
        Self::run(advice, shell_line(&[&["quorate"], arguments].concat()))
    }

    /// Shows an object with its conditions and Events. `object` is `Kind/name`.
    pub fn describe(advice: impl Into<String>, namespace: &str, object: &str) -> Self {
        Self::run(advice, shell_line(&["kubectl", "-n", namespace, "describe", object]))
    }

    /// For a Machine that the Machine API does not get on with.
    pub fn read_events(facts: &Facts, master: &Master) -> Self {
        Self::describe(
            format!("Put right what the Events of Machine {master} name."),
            facts.namespace(),
            &format!("Machine/{master}"),
        )
    }

    pub fn run_cron_job(advice: &str, namespace: &str, cron_job: &str, job: &str) -> Self {
        let from = format!("cronjob/{cron_job}");
        Self::run(advice, shell_line(&["kubectl", "-n", namespace, "create", "job", job, "--from", &from]))
    }

    pub fn etcd_operator() -> Self {
        Self::check_etcd_operator("Check the etcd operator.")
    }

    pub fn check_etcd_operator(advice: impl Into<String>) -> Self {
        Self::run(advice, Some("kubectl describe clusteroperator/etcd".into()))
    }

    pub fn list_etcd_pods(advice: impl Into<String>) -> Self {
        Self::run(advice, Some(format!("kubectl -n {ETCD_NAMESPACE} get pods -o wide")))
    }

    pub fn list_certificate_requests(advice: impl Into<String>) -> Self {
        Self::run(advice, Some("kubectl get certificatesigningrequests".into()))
    }

    pub fn read_the_log(namespace: &str) -> Self {
        let selector = "app.kubernetes.io/name=quorate";
        let words = ["kubectl", "-n", namespace, "logs", "-l", selector, "--prefix", "--tail", "50"];
        Self::run("Check that quorate runs, and read its log.", shell_line(&words))
    }

    pub fn delete_machine(advice: impl Into<String>, namespace: &str, name: &str) -> Self {
        let line = shell_line(&["kubectl", "-n", namespace, "delete", &format!("machine/{name}")]);
        // The gate holds the Machine for as long as its replacement takes.
        Self::run(advice, line.map(|line| line + " --wait=false"))
    }

    pub fn orphan_set(advice: impl Into<String>, namespace: &str, name: &str) -> Self {
        let object = format!("machineset.machine.openshift.io/{name}");
        Self::run(advice, shell_line(&["kubectl", "-n", namespace, "delete", &object, "--cascade", "orphan"]))
    }

    /// `annotation` is `key=value`.
    pub fn annotate_machines<'a>(
        advice: impl Into<String>,
        namespace: &str,
        names: impl Iterator<Item = &'a str>,
        annotation: &str,
    ) -> Self {
        let machines: Vec<_> = names.map(|name| format!("machine/{name}")).collect();
        let mut words = vec!["kubectl", "-n", namespace, "annotate", "--overwrite"];
        words.extend(machines.iter().map(String::as_str).chain([annotation]));
        Self::run(advice, shell_line(&words))
    }

    /// Overrides that are left empty block upgrades.
    pub fn drop_etcd_override(advice: impl Into<String>, facts: &Facts, name: &str) -> Self {
        let operator = facts.snapshot.etcd_operator.iter().flatten();
        let mut overrides =
            operator.filter_map(|it| it.spec["unsupportedConfigOverrides"].as_object()).flatten();
        let kept = overrides.any(|(other, _)| other != name).then(|| serde_json::json!({name: null}));
        let patch = serde_json::json!({"spec": {"unsupportedConfigOverrides": kept}}).to_string();
        Self::run(advice, shell_line(&["kubectl", "patch", "etcd/cluster", "--type", "merge", "-p", &patch]))
    }

    pub fn unset_replicas(advice: impl Into<String>, namespace: &str) -> Self {
        let (object, patch) = ("controlplane/cluster", r#"{"spec":{"replicas":null}}"#);
        Self::run(
            advice,
            shell_line(&["kubectl", "-n", namespace, "patch", object, "--type", "merge", "-p", patch]),
        )
    }

    pub fn power_off(advice: impl Into<String>, namespace: &str, host: &str) -> Self {
        let (object, patch) = (format!("baremetalhost/{host}"), r#"{"spec":{"online":false}}"#);
        Self::run(
            advice,
            shell_line(&["kubectl", "-n", namespace, "patch", &object, "--type", "merge", "-p", patch]),
        )
    }

    pub fn uncordon(advice: impl Into<String>, node: &str) -> Self {
        Self::run(advice, shell_line(&["kubectl", "uncordon", &format!("node/{node}")]))
    }

    /// `via` is the Node of a healthy voter, in whose etcd pod the command runs.
    pub fn remove_member(advice: impl Into<String>, via: Option<&str>, member: &str) -> Self {
        // Any other key of the voter list could pass for a flag.
        let via = via.filter(|_| member.starts_with(char::is_alphanumeric));
        Self::run(advice, via.and_then(|node| in_etcd_pod(node, &["etcdctl", "member", "remove", member])))
    }

    /// The voter list has no learner's ID, so the command looks it up. It finds no voter at these addresses.
    pub fn remove_learner(advice: impl Into<String>, via: Option<&str>, addresses: &[IpAddr]) -> Self {
        let patterns: String =
            addresses.iter().map(|ip| format!(" -e \"//{}\"", SocketAddr::new(*ip, PEER_PORT))).collect();
        let script = format!(
            "etcdctl member list | grep -F{patterns} | grep -w \"true$\" | cut -d, -f1 | xargs -n1 etcdctl member remove"
        );
        let pod = via.filter(|_| !addresses.is_empty()).and_then(|node| in_etcd_pod(node, &["sh", "-c"]));
        // Addresses were parsed, so the script holds no single quote.
        Self::run(advice, pod.map(|pod| format!("{pod} '{script}'")))
    }

    fn run(advice: impl Into<String>, command: Option<String>) -> Self {
        Self { advice: advice.into(), command }
    }
}

fn in_etcd_pod(node: &str, words: &[&str]) -> Option<String> {
    let pod = format!("etcd-{node}");
    shell_line(&[&["kubectl", "-n", ETCD_NAMESPACE, "exec", &pod, "-c", "etcdctl", "--"], words].concat())
}

/// No quoting makes a control code safe to paste into a terminal.
fn shell_line(words: &[&str]) -> Option<String> {
    shlex::try_join(words.iter().copied()).ok().filter(|line| !line.contains(char::is_control))
}
