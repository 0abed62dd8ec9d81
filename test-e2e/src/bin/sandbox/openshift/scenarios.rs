//! What is played, and how `docs/safety.md` says that each ends.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::LocalBoxFuture;
use quorate_e2e::{Cluster, Kind, Object, Operand, Provisioning};
use serde_json::{Value, json};

use super::person::Ending;
use super::play::Play;

const LARGER: &str = "m6i.2xlarge";
const WITH_MEMBERS: &str = "+members";

pub struct Scenario {
    name: &'static str,
    /// Causes the fault or the change. The run then goes on until the control plane is whole.
    pub act: for<'a> fn(&'a Play) -> LocalBoxFuture<'a, Result<()>>,
    /// How many masters there are at the start, and at the end.
    pub masters: usize,
    /// How many of the first masters are gone at the end.
    pub replaces: RangeInclusive<usize>,
    /// How it ends without `manageMembers`.
    by_default: Ending,
    /// The reasons for which status may turn to a person, though none is needed.
    pub alarms: &'static [&'static str],
    pub may_lose_quorum: bool,
    pub sits_through_time_outs: bool,
    /// Whether `unhealthyAfter` is the default at every pace.
    pub keeps_its_patience: bool,
    pub needs_peer: bool,
    pub opts_in_itself: bool,
    /// Whether it is timed beside the peer: with no `settleTime`, and until the last revision has ended.
    pub is_timed: bool,
    /// Whether the ControlPlaneMachineSet plays it, with no quorate.
    pub is_the_peers: bool,
}

/// A scenario, with or without `manageMembers`.
#[derive(Clone, Copy)]
pub struct Case {
    pub scenario: &'static Scenario,
    pub manages_members: bool,
}

macro_rules! scenarios {
    ($($name:literal: $act:ident $(, $field:ident: $value:expr)*;)*) => {
        &[$(Scenario { name: $name, act: |play| Box::pin($act(play)), $($field: $value,)* ..PLAIN }),*]
    };
}

const PLAIN: Scenario = Scenario {
    name: "",
    act: |_| Box::pin(async { Ok(()) }),
    masters: 3,
    replaces: 1..=1,
    by_default: Ending::Unaided,
    alarms: &[],
    may_lose_quorum: false,
    sits_through_time_outs: false,
    keeps_its_patience: false,
    needs_peer: false,
    opts_in_itself: false,
    is_timed: false,
    is_the_peers: false,
};

/// The longest come first, so that they do not run alone at the end.
static SCENARIOS: &[Scenario] = scenarios! {
    "resize-five": resize, masters: 5, replaces: 5..=5;
    "resize": resize, replaces: 3..=3;
    "surge": surge, replaces: 3..=3;
    "surge-cancel": cancel_a_surge, replaces: 0..=0;
    "scale": scale_up_and_down, replaces: 0..=0;
    "death-in-replacement": die_in_a_replacement, replaces: 2..=2, by_default: Ending::MemberRemove, sits_through_time_outs: true;
    "death-then-no-etcd": die_with_a_successor_without_etcd, by_default: Ending::Mend, sits_through_time_outs: true;
    "successor-has-no-etcd": delete_with_a_successor_without_etcd, by_default: Ending::MemberRemove, sits_through_time_outs: true;
    "successor-dies": kill_a_successor_that_votes, by_default: Ending::MemberRemove, may_lose_quorum: true, sits_through_time_outs: true;
    "death-then-never-ready": die_with_a_successor_never_ready, sits_through_time_outs: true;
    "size-never-ready": resize_to_never_ready, replaces: 0..=0, alarms: &["RolledBack"], sits_through_time_outs: true;
    "delete-all": delete_all, replaces: 3..=3;
    "death-in-revision": die_in_a_revision, by_default: Ending::MemberRemove, sits_through_time_outs: true;
    "hung-kubelet": hang_a_kubelet, replaces: 0..=1, by_default: Ending::RestartKubelet, sits_through_time_outs: true;
    "delete-of-five": delete_one, masters: 5;
    "power-off-of-five": power_off, masters: 5;
    "terminate-of-five": terminate, masters: 5;
    "delete": delete_one;
    "power-off": power_off;
    "power-off-operator": power_off_the_operators_master;
    "terminate": terminate;
    "opt-out": opt_out_in_a_replacement, replaces: 0..=1;
    "cancel": cancel_a_resize, replaces: 0..=0;
    "wrongly-failed": replace_a_wrongly_failed_master, alarms: &["MachineFailed"];
    "hibernate": hibernate, replaces: 0..=0, may_lose_quorum: true, keeps_its_patience: true;
    "drain": drain_and_reboot, replaces: 0..=0;
    "maintenance": power_off_for_maintenance, replaces: 0..=0;
    "node-deleted": register_again, replaces: 0..=0;
    "size-fails": resize_to_a_failure, replaces: 0..=0, alarms: &["RolledBack"];
    "revision": roll_a_revision, replaces: 0..=0;
    "two-die": power_off_two, replaces: 0..=0, by_default: Ending::Restore, may_lose_quorum: true;
    "from-cpms": take_over, replaces: 0..=0, needs_peer: true, opts_in_itself: true;
    "to-cpms": hand_back, replaces: 0..=0, needs_peer: true;
};

/// What `--compare` plays.
static TIMED: &[Scenario] = scenarios! {
    "timed-resize": resize, replaces: 3..=3, is_timed: true;
    "peer-resize": resize_with_the_peer, replaces: 3..=3, is_timed: true, is_the_peers: true, needs_peer: true;
    "timed-surge": surge, replaces: 3..=3, is_timed: true;
    "timed-repair": power_off_another_master, is_timed: true;
    "peer-repair": power_off_another_master, is_timed: true, is_the_peers: true, needs_peer: true;
    "timed-repair-operator": power_off_the_operators_master, is_timed: true;
    "peer-repair-operator": power_off_the_operators_master, is_timed: true, is_the_peers: true, needs_peer: true;
};

/// A line for each scenario: its name, its ending by default, and its ending with `manageMembers`.
pub fn endings() -> String {
    let line = |scenario| {
        let [by_default, with_members] =
            [false, true].map(|manages_members| Case { scenario, manages_members }.ending());
        format!("{} | {by_default} | {with_members}\n", scenario.name)
    };
    SCENARIOS.iter().map(line).collect()
}

impl Case {
    /// Every scenario, and again with `manageMembers` where that changes the ending.
    pub fn all() -> Vec<Self> {
        let both = |scenario| [false, true].map(|manages_members| Self { scenario, manages_members });
        let matters = |case: &Self| !case.manages_members || case.ending() != case.scenario.by_default;
        SCENARIOS.iter().flat_map(both).filter(matters).collect()
    }

    pub fn timed() -> Vec<Self> {
        TIMED.iter().map(|scenario| Self { scenario, manages_members: false }).collect()
    }

    pub fn ending(self) -> Ending {
        match self.scenario.by_default {
            Ending::MemberRemove | Ending::Mend | Ending::RestartKubelet if self.manages_members => {
                Ending::Unaided
            }
            ending => ending,
        }
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_suffix(WITH_MEMBERS).unwrap_or(text);
        match SCENARIOS.iter().chain(TIMED).find(|scenario| scenario.name == name) {
            Some(scenario) => Ok(Self { scenario, manages_members: name != text }),
            None => Err(format!(
                "the scenarios are {}",
                Vec::from_iter(SCENARIOS.iter().chain(TIMED).map(|it| it.name)).join(", ")
            )),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.scenario.name, if self.manages_members { WITH_MEMBERS } else { "" })
    }
}

async fn delete_one(play: &Play<'_>) -> Result<()> {
    play.delete(&play.masters[0]).await;
    Ok(())
}

async fn delete_all(play: &Play<'_>) -> Result<()> {
    for master in &play.masters {
        play.delete(master).await;
    }
    Ok(())
}

async fn resize(play: &Play<'_>) -> Result<()> {
    play.quorate(&["resize", LARGER]).await
}

async fn surge(play: &Play<'_>) -> Result<()> {
    play.quorate(&["resize", LARGER, "--surge"]).await
}

async fn cancel_a_surge(play: &Play<'_>) -> Result<()> {
    surge(play).await?;
    until(play, |cluster| cluster.voters().len() == 5).await?;
    play.quorate(&["cancel"]).await
}

async fn resize_with_the_peer(play: &Play<'_>) -> Result<()> {
    let machine = json!({"spec": {"providerSpec": {"value": {"instanceType": LARGER}}}});
    let patch = json!({"spec": {"template": {"machines_v1beta1_machine_openshift_io": machine}}});
    play.sandbox.patch(Kind::CONTROL_PLANE_MACHINE_SET, "cluster", patch).await;
    Ok(())
}

async fn resize_to_a_failure(play: &Play<'_>) -> Result<()> {
    resize_until_rolled_back(play, Provisioning::Fails("the size is not offered")).await
}

async fn resize_to_never_ready(play: &Play<'_>) -> Result<()> {
    resize_until_rolled_back(play, Provisioning::NodeNotReady).await
}

async fn resize_until_rolled_back(play: &Play<'_>, fault: Provisioning) -> Result<()> {
    play.sandbox.break_provisioning_where(|spec| spec["instanceType"] == LARGER, fault);
    resize(play).await?;
    until(play, |cluster| cluster.control_plane().condition("UpToDate")["reason"] == "RolledBack").await
}

async fn cancel_a_resize(play: &Play<'_>) -> Result<()> {
    resize(play).await?;
    play.successor(|cluster, name| cluster.is_voter(name)).await;
    play.quorate(&["cancel"]).await
}

async fn scale_up_and_down(play: &Play<'_>) -> Result<()> {
    play.quorate(&["scale", "5"]).await?;
    until(play, |cluster| play.is_whole(cluster, 5)).await?;
    play.quorate(&["scale", "3"]).await
}

async fn opt_out_in_a_replacement(play: &Play<'_>) -> Result<()> {
    play.quorate(&["replace", &play.masters[0]]).await?;
    play.successor(|cluster, name| cluster.member_of(name).is_some()).await;
    play.quorate(&["opt-out"]).await
}

async fn roll_a_revision(play: &Play<'_>) -> Result<()> {
    play.start_revision().await;
    Ok(())
}

async fn power_off(play: &Play<'_>) -> Result<()> {
    play.power_off(&play.masters[0]);
    Ok(())
}

async fn power_off_two(play: &Play<'_>) -> Result<()> {
    play.masters[..2].iter().for_each(|master| play.power_off(master));
    Ok(())
}

async fn power_off_the_operators_master(play: &Play<'_>) -> Result<()> {
    let master = play.masters.iter().find(|it| runs_the_etcd_operator(play, it));
    play.power_off(master.context("no master runs the etcd operator")?);
    Ok(())
}

async fn power_off_another_master(play: &Play<'_>) -> Result<()> {
    let master = play.masters.iter().find(|it| !runs_the_etcd_operator(play, it));
    play.power_off(master.context("every master runs the etcd operator")?);
    Ok(())
}

fn runs_the_etcd_operator(play: &Play, master: &str) -> bool {
    let cluster = play.sandbox.cluster();
    let pods = cluster.all(Kind::POD.within("openshift-etcd-operator"));
    cluster.instance(master).is_some_and(|it| pods.iter().any(|pod| pod["spec"]["nodeName"] == it.node))
}

async fn terminate(play: &Play<'_>) -> Result<()> {
    play.terminate(&play.masters[0]);
    Ok(())
}

async fn hang_a_kubelet(play: &Play<'_>) -> Result<()> {
    play.note("hang", Some(&play.masters[0]));
    play.sandbox.set_node_ready(&play.masters[0], false);
    until(play, |cluster| !cluster.is_steady(3)).await
}

async fn die_in_a_revision(play: &Play<'_>) -> Result<()> {
    play.power_off(&play.start_revision().await);
    Ok(())
}

async fn die_in_a_replacement(play: &Play<'_>) -> Result<()> {
    play.delete(&play.masters[0]).await;
    play.successor(|cluster, name| cluster.installing_on(Operand::Etcd) == Some(name)).await;
    play.power_off(&play.masters[1]);
    Ok(())
}

async fn die_with_a_successor_never_ready(play: &Play<'_>) -> Result<()> {
    play.spoil_first_successor(Provisioning::NodeNotReady, async { play.power_off(&play.masters[0]) }).await;
    Ok(())
}

async fn die_with_a_successor_without_etcd(play: &Play<'_>) -> Result<()> {
    play.spoil_first_successor(Provisioning::EtcdNeverStarts, async { play.power_off(&play.masters[0]) })
        .await;
    Ok(())
}

async fn delete_with_a_successor_without_etcd(play: &Play<'_>) -> Result<()> {
    play.spoil_first_successor(Provisioning::EtcdNeverStarts, play.delete(&play.masters[0])).await;
    Ok(())
}

async fn kill_a_successor_that_votes(play: &Play<'_>) -> Result<()> {
    play.delete(&play.masters[0]).await;
    play.power_off(&play.successor(|cluster, name| cluster.is_voter(name)).await);
    Ok(())
}

/// One master is missed before the API goes, the cluster sleeps for longer than `unhealthyAfter`, and that master is
/// started only once the health check has asked for its repair, and quorate has had a minute to agree.
async fn hibernate(play: &Play<'_>) -> Result<()> {
    let first = &play.masters[0];
    play.power_off(first);
    until(play, |cluster| cluster.node_of(first).is_some_and(|node| !node.is("Ready"))).await?;
    play.note("hibernate", None);
    let watch = |cluster: &Cluster| cluster.control_plane()["status"]["watch"]["since"].text().to_owned();
    let before = watch(&play.sandbox.cluster());
    play.sandbox.hibernate(Duration::from_secs(6 * 60), first).await?;
    until(play, |cluster| watch(cluster) > before && cluster.find(Kind::REPAIR_REQUEST, first).is_some())
        .await?;
    tokio::time::sleep(Duration::from_secs(60)).await;
    play.sandbox.revive(first)?;
    until_all_are_ready(play).await
}

async fn until_all_are_ready(play: &Play<'_>) -> Result<()> {
    until(play, |cluster| cluster.is_steady(3) && cluster.control_plane()["status"]["readyReplicas"] == 3)
        .await
}

async fn drain_and_reboot(play: &Play<'_>) -> Result<()> {
    let master = &play.masters[0];
    play.note("drain", Some(master));
    play.sandbox.drain(master).await;
    tokio::time::sleep(play.too_long()).await;
    play.sandbox.reboot(master, play.too_long()).await;
    play.sandbox.uncordon(master).await;
    until_all_are_ready(play).await
}

async fn power_off_for_maintenance(play: &Play<'_>) -> Result<()> {
    let master = &play.masters[0];
    play.sandbox.set_maintenance(master, true).await;
    play.sandbox.reboot(master, play.too_long()).await;
    play.sandbox.set_maintenance(master, false).await;
    until_all_are_ready(play).await
}

async fn register_again(play: &Play<'_>) -> Result<()> {
    let master = &play.masters[0];
    play.note("delete-node", Some(master));
    play.sandbox.delete_node(master).await;
    until(play, |cluster| cluster.find(Kind::REPAIR_REQUEST, master).is_some()).await?;
    tokio::time::sleep(play.too_long()).await;
    play.sandbox.register_node(master);
    until_all_are_ready(play).await
}

async fn replace_a_wrongly_failed_master(play: &Play<'_>) -> Result<()> {
    let master = &play.masters[0];
    play.note("fail-wrongly", Some(master));
    play.sandbox.fail_wrongly(master).await;
    until(play, |cluster| cluster.control_plane().condition("Degraded")["reason"] == "MachineFailed").await?;
    tokio::time::sleep(play.too_long()).await;
    ensure!(
        play.sandbox.cluster().machine(master).is_some_and(|it| !it.is_deleting()),
        "it was deleted unasked"
    );
    play.quorate(&["replace", master]).await
}

pub async fn put_the_peer_in_charge(play: &Play<'_>) -> Result<()> {
    // Its operator has made an Inactive one by itself.
    until(play, |cluster| !peers_set(cluster).is_null()).await?;
    let activation = json!({"spec": {"state": "Active"}});
    play.sandbox.patch(Kind::CONTROL_PLANE_MACHINE_SET, "cluster", activation).await;
    until(play, peer_is_in_charge).await
}

async fn take_over(play: &Play<'_>) -> Result<()> {
    put_the_peer_in_charge(play).await?;
    let saved = play.sandbox.folder().join("controlplanemachineset.yaml");
    play.quorate(&["opt-in", "--from-cpms", &format!("--save-to={}", saved.display())]).await?;
    play.await_adoption().await?;
    stays_as_it_is(play).await
}

async fn hand_back(play: &Play<'_>) -> Result<()> {
    play.quorate(&["opt-out", "--to-cpms"]).await?;
    until(play, peer_is_in_charge).await?;
    stays_as_it_is(play).await
}

fn peers_set(cluster: &Cluster) -> &Value {
    cluster.find(Kind::CONTROL_PLANE_MACHINE_SET, "cluster").unwrap_or(&Value::Null)
}

fn peer_is_in_charge(cluster: &Cluster) -> bool {
    let set = peers_set(cluster);
    let is_its_own = |machine: &&Value| machine.controller().is_some_and(|owner| owner["uid"] == set.uid());
    set["status"]["updatedReplicas"] == 3 && !set.is("Degraded") && cluster.masters().iter().all(is_its_own)
}

/// Neither controller makes or deletes a master once it has had a minute to think.
async fn stays_as_it_is(play: &Play<'_>) -> Result<()> {
    play.sandbox
        .try_wait_for_lasting("calm", Duration::from_secs(60), |cluster| cluster.is_steady(3))
        .await?;
    let most = play.sandbox.observations().most_masters;
    ensure!(most == 3, "there were {most} masters");
    Ok(())
}

async fn until(play: &Play<'_>, condition: impl Fn(&Cluster) -> bool) -> Result<()> {
    play.sandbox.follow(|cluster| condition(cluster).then_some(())).await;
    Ok(())
}
