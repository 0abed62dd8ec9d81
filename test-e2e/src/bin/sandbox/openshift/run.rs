//! One run of a scenario: quorate is installed, the fault is caused, and a person stands by until it ends.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_e2e::openshift::Tempo;
use quorate_e2e::{Cluster, Sandbox};
use serde_json::json;

use super::alarms::Alarms;
use super::person::Ending;
use super::play::Play;
use super::scenarios::{Case, Scenario};
use super::verdict::Findings;
use super::{comparison, person, scenarios, verdict};

/// It has been seen 24 to 73 s after the first calm.
const LAST_REVISION_COMES_WITHIN: Duration = Duration::from_secs(100);

pub struct Run<'a> {
    case: Case,
    play: Play<'a>,
}

impl<'a> Run<'a> {
    pub fn new(sandbox: &'a Sandbox, case: Case, pace: Tempo, turn: usize) -> Self {
        let scenario = case.scenario;
        Self { case, play: Play::new(sandbox, pace, turn % scenario.masters, *scenario.replaces.start()) }
    }

    async fn install(&self) -> Result<()> {
        let mut install = vec!["install", "--image=registry.example.com/quorate"];
        install.extend(self.case.manages_members.then_some("--with=etcd-access"));
        // It gives up after seconds, and an API server that has just started on a busy machine can take longer.
        let mut tries_left = 5;
        while let Err(error) = self.play.quorate(&install).await {
            tries_left -= 1;
            ensure!(tries_left > 0, error);
        }
        Ok(())
    }

    pub async fn run(&self) -> Result<()> {
        let Scenario { is_the_peers, opts_in_itself, .. } = *self.case.scenario;
        if !is_the_peers {
            self.install().await?;
        }

        // Alarms count from before the opt-in, and the trace begins after it.
        let (alarms, is_recording) = (RefCell::new(Alarms::default()), RefCell::new(false));
        let watch = self.play.sandbox.follow(|cluster| {
            alarms.borrow_mut().look(cluster);
            if *is_recording.borrow() {
                self.play.trace.borrow_mut().record(self.play.elapsed(), cluster);
            }
            None
        });
        let writer = self.play.sandbox.start_etcd_writer();
        let mut help = Ending::Unaided;
        let scenario = async {
            if is_the_peers {
                self.set_up_the_peer().await?;
            } else if !opts_in_itself {
                self.opt_in().await?;
            }
            self.play.started.replace(Instant::now());
            is_recording.replace(true);
            self.play.trace.borrow_mut().record(Duration::ZERO, &self.play.sandbox.cluster());
            tokio::select! {
                outcome = self.act_until_whole() => outcome,
                () = person::stand_by(&self.play, &mut help) => Ok(self.play.elapsed()),
            }
        };
        // Nobody helps the peer, and its repair can need help.
        let minutes = if is_the_peers { 20 * *self.case.scenario.replaces.start() as u64 } else { 90 };
        let limit = Duration::from_secs(60 * minutes * if self.play.pace == Tempo::Real { 2 } else { 1 });
        let outcome = tokio::select! {
            outcome = tokio::time::timeout(limit, scenario) => outcome.context("it did not end").flatten(),
            never = watch => never,
        };
        let cluster = self.play.sandbox.cluster();
        // The change that ended the run can have beaten the recorder.
        self.play.trace.borrow_mut().record(self.play.elapsed(), &cluster);
        let findings = Findings {
            case: self.case,
            ending: outcome.is_ok().then_some(help),
            time: outcome.as_ref().map_or(self.play.elapsed(), |time| *time),
            replaced: self.play.replaced(&cluster),
            observations: self.play.sandbox.observations(),
            alarms: alarms.take(),
            writes: if cluster.has_quorum() { Some(writer.finish().await) } else { None },
        };
        let folder = std::env::temp_dir();
        std::fs::write(folder.join(verdict::TRACE_FILE), self.play.trace.borrow().to_string())?;
        std::fs::write(folder.join(verdict::ROW_FILE), findings.cells())?;
        std::fs::write(folder.join(comparison::FIGURES_FILE), json!(findings.figures()).to_string())?;
        // The peer makes none of quorate's promises, and its row shows how it fared.
        if is_the_peers { Ok(()) } else { outcome.and_then(|_| findings.judge()) }
    }

    /// Gives the time that it took.
    async fn act_until_whole(&self) -> Result<Duration> {
        let scenario = self.case.scenario;
        (scenario.act)(&self.play).await?;
        let lasting = if scenario.is_timed { LAST_REVISION_COMES_WITHIN } else { Duration::ZERO };
        let mut whole_since = None;
        let has_stayed_whole = |cluster: &Cluster| {
            let now = self.play.elapsed();
            whole_since = self.play.is_whole(cluster, scenario.masters).then_some(whole_since.unwrap_or(now));
            whole_since.filter(|since| now >= *since + lasting)
        };
        Ok(self.play.sandbox.follow(has_stayed_whole).await)
    }

    /// With the health check that OpenShift's documentation gives for masters, and quorate's patience.
    async fn set_up_the_peer(&self) -> Result<()> {
        scenarios::put_the_peer_in_charge(&self.play).await?;
        let timeout = if self.play.pace == Tempo::Real { "300s" } else { "60s" };
        let conditions =
            ["False", "Unknown"].map(|status| json!({"type": "Ready", "status": status, "timeout": timeout}));
        let masters = json!({"matchLabels": {"machine.openshift.io/cluster-api-machine-role": "master"}});
        let check = json!({
            "apiVersion": "machine.openshift.io/v1beta1",
            "kind": "MachineHealthCheck",
            "metadata": {"name": "control-plane-health", "namespace": "openshift-machine-api"},
            "spec": {"maxUnhealthy": 1, "selector": masters, "unhealthyConditions": conditions},
        });
        self.play.sandbox.apply(&check).await;
        Ok(())
    }

    /// Every setting is the default, but for time-outs that a scenario sits through when the pace is not real.
    async fn opt_in(&self) -> Result<()> {
        let mut spec = json!({"etcd": {"manageMembers": self.case.manages_members}, "rollout": {}});
        if self.play.pace != Tempo::Real && !self.case.scenario.keeps_its_patience {
            spec["repair"] = json!({"unhealthyAfter": "1m"});
            if self.case.scenario.sits_through_time_outs {
                spec["repair"]["startupTimeout"] = "8m".into();
                spec["repair"]["stuckAfter"] = "6m".into();
                spec["repair"]["upgradeTimeout"] = "6m".into();
                spec["rollout"]["maxAttempts"] = 2.into();
            }
        }
        if self.case.scenario.is_timed {
            spec["rollout"]["settleTime"] = "0s".into();
        }
        self.play.sandbox.apply_control_plane(spec).await;
        self.play.await_adoption().await
    }
}
