//! Evidence that a controller has had its chance to act.
//!
//! A test deletes master A, and checks for a second that A stays. If quorate gets no processor time in that second, the
//! check passes whatever quorate would have done. So such a check also waits for one of these.

use serde_json::{Value, json};

use super::Sandbox;
use super::quorate::Quorate;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::proxy::request::Request;

/// Counts the turns of quorate's loop that have ended. One turn plans, and sends that plan.
const PASSES: &str = "quorate_pass_duration_seconds_count";
/// quorate ignores it, but any change of the ControlPlane starts a pass.
const WAKE_UP_ANNOTATION: &str = "sandbox/wake-up";
/// For `status.updatedReplicas`, which quorate reports and decides nothing from.
const WRONG_COUNT: u64 = 99;

impl Sandbox {
    /// Returns once this leader has planned from live reads that began after the call, and has sent all that it
    /// wanted to. So it has seen every earlier change, however late its watches are.
    ///
    /// This spoils a count in status, and has the proxy answer quorate's correction with a conflict. After a failed
    /// write quorate reads everything and plans again. Its proxy records both writes of status.
    pub async fn wait_for_a_live_plan(&self, quorate: &Quorate) {
        let is_status_write = |request: &Request| {
            request.is_write()
                && request.resource == Kind::CONTROL_PLANE.plural
                && request.subresource == "status"
        };
        let earlier = quorate.proxy().requests().len();
        quorate.proxy().refuse_next(409, is_status_write);
        self.patch_status(Kind::CONTROL_PLANE, "cluster", json!({"updatedReplicas": WRONG_COUNT})).await;

        self.eventually("quorate to plan from live reads", async || {
            let requests = quorate.proxy().requests().split_off(earlier);
            let is_conflict = |request: &Request| is_status_write(request) && request.status == Some(409);
            let reads_machines = |request: &Request| request.is("GET", Kind::MACHINE) && request.is_list();
            let is_stored = |request: &Request| is_status_write(request) && request.status == Some(200);
            let mut in_order = requests.iter();
            in_order.any(is_conflict)
                && in_order.any(reads_machines)
                && in_order.any(is_stored)
                && self.cluster().control_plane()["status"]["updatedReplicas"] != WRONG_COUNT
        })
        .await;
        self.wait_for_an_idle_pass(quorate).await;
    }

    /// Returns once this replica has begun and ended a pass in which it wrote nothing. It causes no write of
    /// quorate's, so it suits a test that counts them. That pass may go by the cache, so first wait for a sign that
    /// quorate has seen the test's last change.
    pub async fn wait_for_an_idle_pass(&self, quorate: &Quorate) {
        self.eventually("quorate to end a pass with no write", async || {
            let writes = quorate.proxy().writes().len();
            // The first pass to end may have begun before this call, so wait for two.
            self.wake_until_a_pass_ends(quorate, json!("")).await;
            self.wake_until_a_pass_ends(quorate, Value::Null).await;
            quorate.proxy().writes().len() == writes
        })
        .await;
    }

    async fn wake_until_a_pass_ends(&self, quorate: &Quorate, annotation: Value) {
        let mut before = None;
        self.eventually("quorate's count of passes", async || {
            before = quorate.metric(PASSES).await;
            before.is_some()
        })
        .await;
        let patch = json!({"metadata": {"annotations": {WAKE_UP_ANNOTATION: annotation}}});
        self.patch(Kind::CONTROL_PLANE, "cluster", patch).await;
        self.eventually("quorate to end a pass", async || quorate.metric(PASSES).await > before).await;
    }

    /// Returns once the garbage collector has removed an object whose owner was deleted after the call.
    pub async fn wait_for_the_garbage_collector(&self) {
        let kind = Kind::CONFIG_MAP.within("default");
        let config_map = |owners: Value| {
            let metadata =
                json!({"generateName": "garbage-", "namespace": kind.namespace, "ownerReferences": owners});
            json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata})
        };
        let owner = self.create(&config_map(json!([]))).await;
        let reference = json!({"apiVersion": kind.api_version, "kind": kind.name, "name": owner.name(), "uid": owner.uid()});
        let dependent = self.create(&config_map(json!([reference]))).await;
        self.delete(kind, owner.name()).await;
        self.eventually("the garbage collector", async || self.find(kind, dependent.name()).await.is_none())
            .await;
    }
}
