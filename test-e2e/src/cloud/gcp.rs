//! Compute Engine and Google's token services. A member's ID is `<zone>/instances/<name>`.
//!
//! A member that is taken out is no longer listed. It keeps its connections only in an instance group whose backend
//! service has a draining timeout.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::message::{Reply, Request, reply};
use super::names::{CLUSTER, DOMAIN, ZONES};
use super::state::State;
use crate::objects::object::Object;

pub const KEY: &str = include_str!("gcp-key.pem");
pub const PROJECT: &str = "project";

pub fn handle(state: &mut State, request: &Request) -> Reply {
    if state.throttle() {
        return error(403, "rateLimitExceeded");
    }
    let token = |token: String| reply(200, json!({"access_token": token, "expires_in": 3599}));
    let denial = |code| reply(400, json!({"error": code, "error_description": request.body}));
    match request.segments()[..] {
        ["token"] => match verified(&request.field("assertion")) {
            Some((key, claims)) if claims["aud"] == format!("https://oauth2.{DOMAIN}/token") => {
                if key == state.secret { token(state.access_token()) } else { denial("disabled_client") }
            }
            _ => denial("invalid_grant"),
        },
        ["v1", "token"] if request.field("subject_token") == state.secret => token("federated".into()),
        ["v1", "token"] => denial("invalid_grant"),
        ["v1", "projects", "-", "serviceAccounts", _] if request.bearer() == "federated" => {
            reply(200, json!({"accessToken": state.access_token()}))
        }
        _ if request.bearer() != state.access_token()
            && verified(request.bearer())
                .is_none_or(|(key, claims)| key != state.secret || claims["sub"] != claims["iss"]) =>
        {
            error(401, "authError")
        }
        _ if state.denies(&request.text()) => error(403, "forbidden"),
        ["compute", "v1", "projects", PROJECT, ref path @ ..] => compute(state, path, request),
        _ => error(404, "notFound"),
    }
}

/// The key's ID and the claims of a JWT that the service account signed, and that is still good.
fn verified(jwt: &str) -> Option<(String, Value)> {
    let (message, signature) = jwt.rsplit_once('.')?;
    let key =
        RsaKeyPair::from_pkcs8(PrivatePkcs8KeyDer::from_pem_slice(KEY.as_bytes()).ok()?.secret_pkcs8_der())
            .ok()?;
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public());
    public.verify(message.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    let decode = |part| serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok();
    let (header, claims) = message.split_once('.')?;
    let (header, claims) = (decode(header)?, decode(claims)?);
    let is_good = claims["exp"].as_i64()? > chrono::Utc::now().timestamp() && claims["scope"].is_string();
    (is_good && header["alg"] == "RS256").then(|| (header["kid"].text().into(), claims))
}

fn error(status: u16, reason: &str) -> Reply {
    reply(status, json!({"error": {"code": status, "errors": [{"domain": "global", "reason": reason}]}}))
}

fn url(tail: &str) -> String {
    format!("https://www.{DOMAIN}/compute/v1/projects/{PROJECT}/zones/{tail}")
}

fn compute(state: &mut State, path: &[&str], request: &Request) -> Reply {
    let group = |zone: &str| format!("{CLUSTER}-master-{zone}");
    let instance = request.json()["instances"][0]["instance"].text().to_owned();
    let id = instance.split_once(&format!("projects/{PROJECT}/zones/")).map_or("", |(_, id)| id);
    match (request.head.method.as_str(), path) {
        ("GET", ["regions", "region", "targetPools", "api"]) => reply(
            200,
            json!({"name": "api", "instances": Value::from_iter(state.listed("api").iter().map(|id| url(id)))}),
        ),
        ("POST", ["regions", "region", "targetPools", "api", verb @ ("addInstance" | "removeInstance")]) => {
            change(state, "api", id, verb)
        }
        ("GET", ["regions", "region", "backendServices", name])
            if *name == format!("{CLUSTER}-api-internal") =>
        {
            let groups =
                ZONES.map(|zone| (zone, group(zone))).into_iter().chain([(ZONES[0], "bootstrap".into())]);
            let backends =
                groups.map(|(zone, name)| json!({"group": url(&format!("{zone}/instanceGroups/{name}"))}));
            let draining = json!({"drainingTimeoutSec": state.drain.as_secs()});
            reply(
                200,
                json!({"name": name, "backends": Value::from_iter(backends), "connectionDraining": draining}),
            )
        }
        ("POST", ["zones", zone, "instanceGroups", name, verb]) if *name == group(zone) => match *verb {
            "listInstances" => {
                let members: Vec<_> =
                    state.listed("internal").into_iter().filter(|id| id.starts_with(zone)).collect();
                let index = request.field("pageToken").parse().unwrap_or(0);
                let mut page = json!({"kind": "compute#instanceGroupsListInstances"});
                if let Some(id) = members.get(index) {
                    page["items"] = json!([{"instance": url(id), "status": "RUNNING"}]);
                }
                if index + 1 < members.len() {
                    page["nextPageToken"] = (index + 1).to_string().into();
                }
                reply(200, page)
            }
            "addInstances" | "removeInstances" if id.starts_with(zone) => change(state, "internal", id, verb),
            _ => error(400, "invalid"),
        },
        ("GET", [_, _, "operations", number]) => reply(
            200,
            match state.outcome(number) {
                None => json!({"name": number, "status": "RUNNING"}),
                Some(true) => json!({"name": number, "status": "DONE"}),
                Some(false) => {
                    json!({"name": number, "status": "DONE", "error": {"errors": [{"code": "RESOURCE_NOT_READY"}]}})
                }
            },
        ),
        _ => error(404, "notFound"),
    }
}

fn change(state: &mut State, pool: &str, id: &str, verb: &str) -> Reply {
    let is_adding = verb.starts_with("add");
    match (is_adding, state.holds(pool, id)) {
        _ if state.fails_operations => {}
        (true, true) => return error(400, "memberAlreadyExists"),
        (false, false) => return error(400, "memberNotFound"),
        (true, false) => state.add(pool, id),
        (false, true) => {
            state.take_out(pool, id, if pool == "internal" { state.drain } else { Duration::ZERO })
        }
    }
    let number = state.start_operation();
    reply(200, json!({"name": number.to_string(), "status": "PENDING"}))
}
