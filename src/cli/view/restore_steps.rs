//! How a person restores etcd's quorum on each release of OpenShift, by the etcd operator's scripts.

use serde::Serialize;
use serde_json::json;

use crate::{
    cli::cluster::LastSeen,
    model::{NO_QUORUM_CHECK, is_object_name, minor_release},
};

/// The first release that has `quorum-restore.sh` and `disable-etcd.sh`.
const RESTORES_FROM_LIVE_DATA: (u32, u32) = (4, 18);

#[derive(Serialize)]
pub struct RestoreStep {
    #[serde(rename = "runOn")]
    pub run_on: RunOn,
    pub text: String,
    pub commands: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
pub enum RunOn {
    Here,
    EveryHost,
    ChosenHost,
    OtherHosts,
}

fn step<const N: usize>(run_on: RunOn, text: &str, commands: [&str; N]) -> RestoreStep {
    RestoreStep { run_on, text: text.into(), commands: commands.map(String::from).into() }
}

pub fn for_cluster(seen: &LastSeen) -> Vec<RestoreStep> {
    let mut steps = vec![log_in(seen), compare_hosts()];
    match minor_release(&seen.version) {
        Some(release) if release < RESTORES_FROM_LIVE_DATA => steps.extend(from_a_backup()),
        Some(_) => steps.extend(from_live_data()),
        None => {
            let text = "The OpenShift version is unknown, and the next steps are for 4.18 and newer. If this script is \
                        missing, stop, and pass the version with --openshift-version.";
            steps.push(step(RunOn::ChosenHost, text, ["ls /usr/local/bin/quorum-restore.sh"]));
            steps.extend(from_live_data());
        }
    }
    steps
}

fn log_in(seen: &LastSeen) -> RestoreStep {
    let text = "Open a shell on each master that still runs. Power on any that you can: once a majority runs, etcd \
                recovers by itself, and nothing is lost.";
    // Any other name could pass for a flag, or for a second command.
    let commands = seen.hosts.iter().filter_map(|host| {
        let name = Some(&host.name).filter(|name| is_object_name(name));
        let doubt = if host.voter == Some(false) { ", was no voter: do not choose it" } else { "" };
        let target = host.address.map(|it| it.to_string()).or(name.cloned())?;
        Some(format!("ssh core@{target}  # {}{doubt}", name.map_or("a master", String::as_str)))
    });
    let placeholder = seen.hosts.is_empty().then(|| "ssh core@MASTER_ADDRESS  # for each master".into());
    RestoreStep { commands: commands.chain(placeholder).collect(), ..step(RunOn::Here, text, []) }
}

/// The container's own endpoints are the voters, so on a learner's host they would show only other hosts.
fn compare_hosts() -> RestoreStep {
    let text = "Ask etcd on each of them. If any member is a leader, quorum is not lost: stop here, and check the load \
                balancer, the API servers and your login. Never restore twice: if you have just done so, wait for the API \
                and run this command again. Otherwise leave out every host where IS LEARNER is true: it can have the \
                newest data, and etcd crashes if it is restored there. Of the rest, choose the one with the highest RAFT \
                TERM and then RAFT INDEX. If only a learner runs, restore a backup, as OpenShift's documentation says. An \
                etcd that has restarted since the loss does not answer. Its log has its index as commit-index, and if its \
                last configuration lists learners, leave out the newest master.";
    let status = r#"sudo crictl exec "$(sudo crictl ps -q --name '^etcdctl$')" env ETCDCTL_ENDPOINTS=https://localhost:2379 etcdctl endpoint status -w table"#;
    let log = r#"sudo crictl logs "$(sudo crictl ps -a -q --latest --name '^etcd$')" 2>&1 | grep -e commit-index -e 'switched to configuration'"#;
    step(RunOn::EveryHost, text, [status, log])
}

fn from_live_data() -> Vec<RestoreStep> {
    let stop = "Stop etcd on every other host that runs, a learner too, and keep the rest powered off. Members that are left running \
                can keep a quorum of their own, and the cluster then has two histories.";
    let restore = "Restart the chosen host's etcd as the only member, from its own data. Writes that it never received \
                   are lost.";
    let rejoin =
        "Only if you stopped etcd on a host: once the API answers, have the etcd operator start it again.";
    vec![
        step(RunOn::OtherHosts, stop, ["sudo -E /usr/local/bin/disable-etcd.sh"]),
        step(RunOn::ChosenHost, restore, ["sudo -E /usr/local/bin/quorum-restore.sh"]),
        step(RunOn::Here, rejoin, [&set_quorum_check(false), &redeploy("etcd")]),
        replace_the_lost(),
        switch_the_check_on(),
    ]
}

fn from_a_backup() -> Vec<RestoreStep> {
    let copy = "This release restores only from a backup of the same z-stream, and whatever was written since is lost. \
                Copy the folder with snapshot_*.db and static_kuberesources_*.tar.gz to /home/core/backup on the chosen \
                host. With no backup, stop and call Red Hat's support: the next step gives up the hosts' own data.";
    let stop = "On every other host that runs, stop the control plane, wait until crictl ps shows none of it, and only \
                then move etcd's data away. Keep the rest powered off.";
    let manifests = "sudo mv /etc/kubernetes/manifests/{etcd,kube-apiserver,kube-controller-manager,kube-scheduler}-pod.yaml /tmp";
    let restore = "Restore the backup. If the cluster has a proxy, export HTTP_PROXY, HTTPS_PROXY and NO_PROXY first. \
                   From 4.14 the variable keeps resourceVersions from running backwards.";
    let kubelets = "Restart the kubelet on every host that runs. Once the API answers, approve the Nodes' pending \
                    certificate requests. With OVN-Kubernetes, also restart its pods as \"Restoring to a previous cluster \
                    state\" in this release's documentation says.";
    let operators = "Once etcd is at its latest revision everywhere, put the rest of the control plane back.";
    let [api_server, controllers, scheduler] =
        ["kubeapiserver", "kubecontrollermanager", "kubescheduler"].map(redeploy);
    vec![
        step(RunOn::ChosenHost, copy, ["ls /home/core/backup"]),
        step(
            RunOn::OtherHosts,
            stop,
            [manifests, "sudo crictl ps", "sudo mv /var/lib/etcd /var/lib/etcd-before-restore"],
        ),
        step(
            RunOn::ChosenHost,
            restore,
            [
                "sudo -E ETCD_ETCDCTL_RESTORE_ENABLE_BUMP=true /usr/local/bin/cluster-restore.sh /home/core/backup",
            ],
        ),
        step(RunOn::EveryHost, kubelets, ["sudo systemctl restart kubelet.service"]),
        step(
            RunOn::Here,
            "Have the etcd operator work on one member.",
            [&set_quorum_check(false), &redeploy("etcd")],
        ),
        replace_the_lost(),
        switch_the_check_on(),
        step(RunOn::Here, operators, [&api_server, &controllers, &scheduler]),
    ]
}

fn replace_the_lost() -> RestoreStep {
    let text = "Once the API answers and the dead masters' Nodes are no longer Ready, have those masters replaced. Use a \
                kubeconfig with a certificate, such as the installer's, since logins may not work yet.";
    step(RunOn::Here, text, ["quorate recover --wait"])
}

fn switch_the_check_on() -> RestoreStep {
    let text = "When every master votes, switch the etcd operator's quorum check back on. Overrides that are left empty \
                block upgrades, so the second command removes them. It fails, and changes nothing, if you have others.";
    let field = "/spec/unsupportedConfigOverrides";
    let if_empty = json!([{"op": "test", "path": field, "value": {}}, {"op": "remove", "path": field}]);
    step(
        RunOn::Here,
        text,
        [&set_quorum_check(true), &format!("kubectl patch etcd/cluster --type json -p '{if_empty}'")],
    )
}

fn set_quorum_check(is_on: bool) -> String {
    let patch = json!({"spec": {"unsupportedConfigOverrides": {NO_QUORUM_CHECK: (!is_on).then_some(true)}}});
    format!("kubectl patch etcd/cluster --type merge -p '{patch}'")
}

fn redeploy(operator: &str) -> String {
    format!(
        r#"kubectl patch {operator}/cluster --type merge -p '{{"spec":{{"forceRedeploymentReason":"recovery-'"$(date +%s)"'"}}}}'"#
    )
}
