//! An admission webhook that changes or refuses new Machines.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::Sandbox;
use crate::host::api::Call;
use crate::host::network::listen;
use crate::objects::kind::Kind;
use crate::objects::object::Object;
use crate::platform::machines::master_machine;

/// The name of the Machine whose dry run shows that the API server calls the webhook.
const PROBE: &str = "webhook-probe";

/// A JSON patch, or why the Machine is refused.
type Verdict = Result<Value, String>;

impl Sandbox {
    /// Has the API server apply the JSON patch that `mutate` returns to every Machine that is created.
    pub async fn mutate_new_machines(&self, mutate: impl Fn(&Value) -> Value + Send + Sync + 'static) {
        self.admit_new_machines(move |machine| Ok(mutate(machine))).await;
    }

    /// Has the API server refuse every new Machine for which `objection` gives a message.
    pub async fn refuse_new_machines(
        &self,
        objection: impl Fn(&Value) -> Option<String> + Send + Sync + 'static,
    ) {
        self.admit_new_machines(move |machine| objection(machine).map_or(Ok(json!([])), Err)).await;
    }

    async fn admit_new_machines(&self, judge: impl Fn(&Value) -> Verdict + Send + Sync + 'static) {
        let host = self.world.host.clone();
        let address = self.free_socket();
        let listener = self.must(listen(address));
        let judge = Arc::new(judge);
        self.world.host.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (acceptor, judge) = (host.pki.acceptor.clone(), judge.clone());
                host.spawn(async move {
                    let Ok(stream) = acceptor.accept(stream).await else { return };
                    let service = service_fn(|request| review(request, judge.as_ref()));
                    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
                });
            }
        });

        let rule = json!({
            "apiGroups": [Kind::MACHINE.group()],
            "apiVersions": ["*"],
            "operations": ["CREATE"],
            "resources": [Kind::MACHINE.plural],
        });
        self.apply(&json!({
            "apiVersion": Kind::MUTATING_WEBHOOK.api_version,
            "kind": Kind::MUTATING_WEBHOOK.name,
            "metadata": {"name": "sandbox-new-machines"},
            "webhooks": [{
                "name": "machines.sandbox.invalid",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": format!("https://{address}/"), "caBundle": self.world.host.pki.ca_bundle},
                "rules": [rule],
            }],
        }))
        .await;
        let (probe, path) = (master_machine(PROBE, json!({})), Kind::MACHINE.collection() + "?dryRun=All");
        self.eventually("the webhook to be called", async || {
            self.world
                .api
                .call(Call::Create(&probe), &path)
                .await
                .is_ok_and(|machine| machine.label(PROBE).is_some())
        })
        .await;
    }
}

async fn review(
    request: http::Request<Incoming>,
    judge: &(impl Fn(&Value) -> Verdict + Sync),
) -> anyhow::Result<http::Response<Full<Bytes>>> {
    let mut review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let request = review["request"].take();
    let verdict = match request["object"].name() {
        PROBE => Ok(json!([{"op": "add", "path": format!("/metadata/labels/{PROBE}"), "value": ""}])),
        _ => judge(&request["object"]),
    };
    review["response"] = match verdict {
        Ok(patch) => {
            let patch = BASE64_STANDARD.encode(patch.to_string());
            json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch})
        }
        Err(message) => json!({"uid": request["uid"], "allowed": false, "status": {"message": message}}),
    };
    Ok(http::Response::builder()
        .header("content-type", "application/json")
        .body(review.to_string().into())?)
}
