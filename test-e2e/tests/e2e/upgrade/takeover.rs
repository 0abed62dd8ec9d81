//! This release takes over from each earlier one at rest, in each step of a replacement, and after a rollback.

use std::sync::OnceLock;

use chrono::{DateTime, SecondsFormat, Utc};
use quorate_e2e::{
    Cluster, Config, EtcdStep, Kind, Object, Provisioning, Quorate, Sandbox, Step, parse_yaml,
};
use serde_json::Value;

use crate::support::rig::*;

const VERSIONS: [&str; 2] = ["0.1.0", "0.2.0"];

/// What a release stored, and a sandbox with its three first masters.
struct Release {
    sandbox: Sandbox,
    objects: Vec<Value>,
    quorate: OnceLock<Quorate>,
}

fn is_successor(object: &Value) -> bool {
    object["kind"] == "Machine" && object["metadata"]["generateName"].is_string()
}

/// The first three numbers of an address, with their dots.
fn network(address: &str) -> &str {
    address.trim_end_matches(|digit: char| digit.is_ascii_digit())
}

/// Moves every address into this sandbox's network, and every time by as much as has passed.
fn transplant(value: &mut Value, networks: (&str, &str), passed: chrono::TimeDelta) {
    match value {
        Value::String(text) => {
            *text = match text.parse::<DateTime<Utc>>() {
                Ok(time) => (time + passed).to_rfc3339_opts(SecondsFormat::AutoSi, true),
                Err(_) => text.replace(networks.0, networks.1),
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| transplant(item, networks, passed)),
        Value::Object(fields) => fields.values_mut().for_each(|field| transplant(field, networks, passed)),
        _ => {}
    }
}

impl Release {
    async fn stored(version: &str, state: &str) -> Self {
        let path = format!("{}/tests/fixtures/release-{version}/{state}.yaml", env!("CARGO_MANIFEST_DIR"));
        let objects = parse_yaml(&std::fs::read_to_string(path).unwrap());
        let first =
            objects.iter().filter(|it| it["kind"] == "Machine" && !is_successor(it)).cloned().collect();
        // The stored spec has no settleTime, which without this object means none.
        let sandbox =
            Config::light().machines(first).without_crd(Kind::API_SERVER).quorate_crd().start().await;
        Self { sandbox, objects, quorate: OnceLock::new() }
    }

    /// Makes the successor's Machine, and waits until it has come as far as it had.
    async fn with_successor(&self, has_come_as_far: impl Fn(&Cluster, &str) -> bool) -> String {
        let machine = self.objects.iter().find(|it| is_successor(it)).unwrap();
        self.sandbox.load(machine).await;
        self.sandbox.wait_for("the successor", |cluster| has_come_as_far(cluster, machine.name())).await;
        machine.name().to_owned()
    }

    /// Stores the rest, and starts this release on it.
    async fn upgrade(&self) {
        let sandbox = &self.sandbox;
        let mut control_plane = self.objects.last().unwrap().clone();
        let status = control_plane["status"].clone();
        let own_address = sandbox.cluster().instances[0].address.to_string();
        let networks = (network(status["machines"][0]["addresses"][0].text()), network(&own_address));
        let times = status["conditions"].items().iter().map(|it| it["lastTransitionTime"].text());
        let stored_at: DateTime<Utc> = times.max().unwrap().parse().unwrap();
        transplant(&mut control_plane, networks, Utc::now() - stored_at);

        sandbox.settle().await;
        for object in &self.objects {
            match object["kind"].text() {
                "Machine" if object.is_deleting() => sandbox.delete(Kind::MACHINE, object.name()).await,
                "Machine" | "ControlPlane" => {}
                _ => drop(sandbox.load(object).await),
            }
        }
        sandbox.settle().await;
        if let Some(machine) = sandbox.cluster().machine(status["claim"]["machine"].text()) {
            let claim = &mut control_plane["status"]["claim"];
            (claim["uid"], claim["resourceVersion"]) =
                (machine.uid().into(), machine["metadata"]["resourceVersion"].clone());
        }
        sandbox.load(&control_plane).await;
        let quorate = sandbox.start_quorate().await;
        self.quorate.get_or_init(|| quorate);
    }

    /// Waits for rest, and asserts how many masters were ever made and which were deleted.
    async fn assert_ends(&self, progressing: &str, made: usize, deleted: &[&str]) -> Cluster {
        let sandbox = &self.sandbox;
        let is_at_rest = |cluster: &Cluster| {
            cluster.is_whole(3)
                && cluster.reads("Progressing") == progressing
                && cluster.reads("RepairAllowed") == "True Armed"
                && !cluster.status()["revisions"].is_null()
        };
        sandbox.wait_for("this release to come to rest", is_at_rest).await;
        wait_until_idle(sandbox, self.quorate.get().expect("this release was started")).await;
        let first_step = sandbox.proxy().writes().into_iter().find(|write| write.resource != "controlplanes");
        assert!(
            first_step.is_some_and(|write| write.is("PATCH", Kind::HEALTH_CHECK)),
            "the check comes first"
        );
        let check = sandbox.cluster().health_check().clone();
        assert!(
            check["spec"]["remediationTemplate"].is_object() && check.annotation(PAUSED).is_none(),
            "{check}"
        );
        let seen = sandbox.observations();
        seen.assert_safe();
        assert_eq!(
            (seen.machines(Step::Created).len(), seen.machines(Step::Deleted)),
            (made, deleted.to_vec())
        );
        sandbox.cluster()
    }

    async fn assert_replaces_the_first_master_alone(&self) {
        let [a, _, _] = self.sandbox.first_masters();
        let cluster = self.assert_ends("False Done", 1, &[a]).await;
        let past = &cluster.status()["history"][0];
        assert_eq!(
            ["machine", "cause", "result"].map(|field| past[field].text()),
            [a, "Requested", "Succeeded"]
        );
    }

    async fn with_failed_successor(&self) -> String {
        self.sandbox.break_provisioning(Provisioning::Fails("InsufficientInstanceCapacity"));
        self.with_successor(|cluster, name| cluster.machine(name).unwrap().phase() == "Failed").await
    }
}

#[tokio::test]
async fn at_rest_nothing_is_replaced() {
    for version in VERSIONS {
        let release = Release::stored(version, "at-rest").await;
        release.upgrade().await;
        release.assert_ends("False Done", 0, &[]).await;
    }
}

#[tokio::test]
async fn a_replacement_that_is_starting_is_finished() {
    for version in VERSIONS {
        let release = Release::stored(version, "starting").await;
        release.upgrade().await;
        release.assert_replaces_the_first_master_alone().await;
    }
}

#[tokio::test]
async fn a_replacement_that_is_provisioning_is_finished() {
    for version in VERSIONS {
        let release = Release::stored(version, "provisioning").await;
        release.sandbox.break_provisioning(Provisioning::Held);
        release
            .with_successor(|cluster, name| cluster.machine(name).unwrap().phase() == "Provisioning")
            .await;
        release.upgrade().await;
        release.sandbox.fix_provisioning();
        release.assert_replaces_the_first_master_alone().await;
    }
}

#[tokio::test]
async fn a_replacement_that_is_joining_is_finished() {
    for version in VERSIONS {
        let release = Release::stored(version, "joining").await;
        release.sandbox.hold_etcd(EtcdStep::Promote);
        release.with_successor(|cluster, name| cluster.member_of(name).is_some()).await;
        release.upgrade().await;
        release.sandbox.allow_etcd(EtcdStep::Promote);
        release.assert_replaces_the_first_master_alone().await;
    }
}

#[tokio::test]
async fn a_replacement_that_is_removing_is_finished() {
    for version in VERSIONS {
        let release = Release::stored(version, "removing").await;
        release.sandbox.hold_etcd(EtcdStep::Remove);
        release.with_successor(Cluster::is_voter).await;
        release.upgrade().await;
        release.sandbox.allow_etcd(EtcdStep::Remove);
        release.assert_replaces_the_first_master_alone().await;
    }
}

#[tokio::test]
async fn a_replacement_that_is_backing_off_has_its_last_attempt_and_no_more() {
    for version in VERSIONS {
        let release = Release::stored(version, "backing-off").await;
        let first = release.with_failed_successor().await;
        release.upgrade().await;
        let created =
            || release.sandbox.observations().machines(Step::Created).get(1).map(ToString::to_string);
        release.sandbox.wait_for("the second attempt", |_| created().is_some()).await;
        let cluster = release.assert_ends("False RolledBack", 2, &[&first, &created().unwrap()]).await;
        assert_eq!(cluster.status()["history"][0]["attempts"], 2);
    }
}

#[tokio::test]
async fn an_undo_is_finished() {
    for version in VERSIONS {
        let release = Release::stored(version, "undoing").await;
        let last = release.with_failed_successor().await;
        release.upgrade().await;
        let cluster = release.assert_ends("False RolledBack", 1, &[&last]).await;
        assert_eq!(cluster.status()["history"][0]["result"], "RolledBack");
    }
}

#[tokio::test]
async fn a_change_that_was_rolled_back_stays_so() {
    for version in VERSIONS {
        let release = Release::stored(version, "rolled-back").await;
        release.upgrade().await;
        let cluster = release.assert_ends("False RolledBack", 0, &[]).await;
        let (rollback, mut stored) =
            (&cluster.status()["rollback"], release.objects.last().unwrap()["status"]["rollback"].clone());
        // This digest takes the place of 0.1.0's.
        let fields = stored.as_object_mut().unwrap();
        fields.remove("requestDigest");
        fields.entry("changeDigest").or_insert(rollback["changeDigest"].text().into());
        assert_eq!(*rollback, stored);
    }
}

#[tokio::test]
async fn a_replacement_that_is_settling_is_finished() {
    let release = Release::stored("0.2.0", "settling").await;
    release.upgrade().await;
    let cluster = release.assert_ends("False RolledBack", 0, &[]).await;
    assert_eq!(cluster.status()["history"][0]["result"], "RolledBack");
}
