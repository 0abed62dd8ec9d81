//! Runs one pod's containers in order, and reports on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::container::Container;
use super::master::{Master, TICK};
use super::volumes;
use crate::objects::kind::Kind;
use crate::objects::object::{Object, set_condition, truth};

const VOLUME_REFRESH: Duration = Duration::from_secs(20);

pub struct Pod {
    master: Arc<Master>,
    manifest: Value,
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    volumes_refreshed_at: Instant,
    /// The UID of the pod's object, and what was last written to it.
    reported: Value,
}

impl Pod {
    pub fn new(master: &Arc<Master>, manifest: &Value) -> Self {
        let runs_once = manifest["spec"]["restartPolicy"] == "Never";
        let list = |field: &str, are_jobs| -> Vec<_> {
            manifest["spec"][field].items().iter().map(|spec| Container::new(spec, are_jobs)).collect()
        };
        let mut containers = list("containers", runs_once);
        if runs_once && manifest.phase() == "Running" {
            containers.iter_mut().for_each(Container::mark_killed);
        }
        Self {
            master: master.clone(),
            manifest: manifest.clone(),
            init_containers: list("initContainers", true),
            containers,
            volumes_refreshed_at: Instant::now(),
            reported: Value::Null,
        }
    }

    /// Does what is due, and writes the status of `object`, which a static pod can do without.
    pub async fn tend(&mut self, object: Option<&Value>) -> Result<()> {
        for container in &mut self.init_containers {
            container.tend(&self.master, &self.manifest).await?;
            if container.exit_code() != Some(0) {
                return self.report(object).await;
            }
        }
        for container in &mut self.containers {
            container.tend(&self.master, &self.manifest).await?;
        }
        if self.volumes_refreshed_at.elapsed() >= VOLUME_REFRESH {
            self.volumes_refreshed_at = Instant::now();
            volumes::refresh(&self.master, &self.manifest).await?;
        }
        self.report(object).await
    }

    /// Returns once no process of the pod is left.
    pub async fn stop(mut self) {
        let grace = self.manifest["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(30);
        let deadline = Instant::now() + Duration::from_secs(grace);
        self.containers.iter().for_each(|container| container.ask_to_stop(&self.master));
        while self.containers.iter().any(Container::has_process) && Instant::now() < deadline {
            tokio::time::sleep(TICK).await;
        }
        for container in self.init_containers.iter_mut().chain(&mut self.containers) {
            container.kill(&self.master);
        }
    }

    fn phase(&self) -> &'static str {
        let codes: Option<Vec<_>> = self.containers.iter().map(Container::exit_code).collect();
        match codes.filter(|_| self.manifest["spec"]["restartPolicy"] == "Never") {
            Some(codes) if codes.iter().all(|&code| code == 0) => "Succeeded",
            Some(_) => "Failed",
            None if self.init_containers.iter().all(|init| init.exit_code() == Some(0)) => "Running",
            None => "Pending",
        }
    }

    async fn report(&mut self, object: Option<&Value>) -> Result<()> {
        let Some(object) = object else { return Ok(()) };
        let statuses = |containers: &[Container]| Value::from_iter(containers.iter().map(Container::status));
        let address = self.master.instance.address;
        let fields = [
            ("phase", self.phase().into()),
            ("hostIP", json!(address)),
            ("podIP", json!(address)),
            ("initContainerStatuses", statuses(&self.init_containers)),
            ("containerStatuses", statuses(&self.containers)),
        ];
        let is_ready = self.containers.iter().all(Container::is_ready);
        // The API server adds fields, so its copy never equals this one. Others write only the Ready condition.
        let report = json!([object.uid(), fields]);
        if report == self.reported && object.is("Ready") == is_ready {
            return Ok(());
        }
        let mut status = object["status"].clone();
        for (field, value) in fields {
            status[field] = value;
        }
        set_condition(&mut status, "Ready", truth(is_ready), "", "");
        self.master.world.set_status(Kind::POD, object, status).await?;
        self.reported = report;
        Ok(())
    }
}
