//! Azure Resource Manager and its sign-in. A pool is `<public or internal>/<name>`, and a member's ID is its
//! NIC's name. Every NIC has two address families.
//!
//! The cluster is an awkward one: its first masters' NICs are named as older installers did it, its providerSpecs
//! leave out the public balancer, and it has ARO's pools of one master each.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::message::{Reply, Request, reply};
use super::names::{CLUSTER, DOMAIN};
use super::state::State;
use crate::objects::object::Object;

/// The pools that every master is in, and that requests come through.
pub const POOLS: [&str; 3] = ["public/main", "public/main-v6", "internal/main"];
/// It has no rule for inbound traffic.
pub const OUTBOUND_POOL: &str = "public/outbound";
pub const SSH_POOLS: [&str; 3] = ["internal/ssh-0", "internal/ssh-1", "internal/ssh-2"];
const ROOT: &str = "/subscriptions/subscription/resourceGroups/group/providers/Microsoft.Network/";
const LIST: &str = "loadBalancerBackendAddressPools";
const ADDRESSES: &str = "loadBalancerBackendAddresses";
const NICS_PER_PAGE: usize = 2;
/// Azure Stack's, which has no admin states.
const OLD_VERSION: &str = "2018-11-01";

pub fn nic_name(vm: &str) -> String {
    match vm.rsplit_once("-master-").filter(|(_, index)| index.len() == 1) {
        Some((cluster, index)) => format!("{cluster}-master{index}-nic"),
        None if vm.contains("-master-") => format!("{vm}-nic"),
        None => format!("nic-of-{vm}"),
    }
}

pub fn handle(state: &mut State, request: &Request) -> Reply {
    if state.throttle() {
        return with_header(error(429, "TooManyRequests"), "retry-after", "1");
    }
    let audience = format!("https://audience.{DOMAIN}");
    let resource: Vec<_> =
        request.head.uri.path().strip_prefix(ROOT).unwrap_or_default().split('/').collect();
    let is_old = request.field("api-version") == OLD_VERSION;
    match (request.head.method.as_str(), &request.segments()[..], &resource[..]) {
        ("GET", ["metadata", "endpoints"], _) => reply(
            200,
            json!({"authentication": {"loginEndpoint": format!("https://login.{DOMAIN}/"), "audiences": [audience]}}),
        ),
        ("POST", ["tenant", "oauth2", "v2.0", "token"], _) => {
            let is_federated = request.field("client_assertion_type").ends_with(":jwt-bearer");
            let proof = request.field(if is_federated { "client_assertion" } else { "client_secret" });
            let asked = ["grant_type", "client_id", "scope"].map(|name| request.field(name));
            match proof == state.secret
                && asked == ["client_credentials", "client", &format!("{audience}/.default")]
            {
                true => reply(200, json!({"access_token": state.access_token(), "expires_in": 3599})),
                false => reply(401, json!({"error": "invalid_client", "error_description": request.body})),
            }
        }
        _ if request.bearer() != state.access_token() => error(401, "InvalidAuthenticationToken"),
        _ if state.denies(&request.text()) => error(403, "AuthorizationFailed"),
        ("GET", ["operations", number], _) => reply(
            200,
            match state.outcome(number) {
                None => json!({"status": "InProgress"}),
                Some(true) => json!({"status": "Succeeded"}),
                Some(false) => json!({"status": "Failed", "error": {"code": "InternalServerError"}}),
            },
        ),
        ("GET", _, ["loadBalancers", name @ (CLUSTER | "internal")]) => {
            reply(200, balancer(state, name, is_old))
        }
        ("PUT", _, ["loadBalancers", balancer, "backendAddressPools", name]) if !is_old => {
            match all_pools().find(|pool| names(pool) == (*balancer, *name)) {
                Some(pool) => update_pool(state, pool, request),
                None => error(404, "ResourceNotFound"),
            }
        }
        ("GET", _, ["networkInterfaces"]) => list_nics(state, request),
        (_, _, ["networkInterfaces", name]) if state.vms().iter().all(|(vm, _)| nic_name(vm) != *name) => {
            error(404, "ResourceNotFound")
        }
        ("GET", _, ["networkInterfaces", name]) => reply(200, nic(state, name)),
        ("PUT", _, ["networkInterfaces", _]) if state.lacks_the_networks_role => {
            error(403, "LinkedAuthorizationFailed")
        }
        ("PUT", _, ["networkInterfaces", name]) => update_nic(state, name, request),
        _ => error(404, "ResourceNotFound"),
    }
}

fn error(status: u16, code: &str) -> Reply {
    reply(status, json!({"error": {"code": code, "message": "See the code."}}))
}

fn with_header(mut reply: Reply, name: &'static str, value: &str) -> Reply {
    reply.headers_mut().insert(name, value.parse().expect("a header's value"));
    reply
}

/// Azure gives IDs back in another case than it was given them.
fn id(tail: &str) -> String {
    ROOT.replace("/group/", "/GROUP/") + tail
}

fn all_pools() -> impl Iterator<Item = &'static str> {
    POOLS.into_iter().chain([OUTBOUND_POOL]).chain(SSH_POOLS)
}

/// The balancer's, and the pool's own.
fn names(pool: &str) -> (&str, &str) {
    let (balancer, name) = pool.split_once('/').expect("a pool has a balancer");
    (if balancer == "public" { CLUSTER } else { balancer }, name)
}

/// The ID of a pool, or of the rule or probe that is named after it.
fn part_id(pool: &str, kind: &str) -> String {
    let (balancer, name) = names(pool);
    id(&format!("loadBalancers/{balancer}/{kind}/{name}"))
}

/// Which of a NIC's configurations can be in the pool.
fn family(pool: &str) -> usize {
    pool.ends_with("-v6").into()
}

fn version(state: &State, name: &str) -> u32 {
    state.versions.get(name).copied().unwrap_or_default()
}

fn etag(state: &State, name: &str) -> String {
    format!("W/\"{}\"", version(state, name))
}

fn balancer(state: &State, name: &str, is_old: bool) -> Value {
    let pools = || all_pools().filter(|pool| names(pool).0 == name);
    let rule = |pool| {
        let mut rule =
            json!({"backendAddressPool": {"id": part_id(pool, "backendAddressPools")}, "protocol": "Tcp"});
        rule["backendPort"] = if SSH_POOLS.contains(&pool) { 22 } else { 6443 }.into();
        if !state.lacks_probes {
            rule["probe"] = json!({"id": part_id(pool, "probes")});
        }
        json!({"id": part_id(pool, "loadBalancingRules"), "properties": rule})
    };
    let properties = json!({
        "backendAddressPools": Value::from_iter(pools().map(|pool| backend_pool(state, pool, is_old))),
        "loadBalancingRules": Value::from_iter(pools().filter(|pool| *pool != OUTBOUND_POOL).map(rule)),
    });
    json!({"name": name, "sku": {"name": "Standard"}, "properties": properties})
}

fn backend_pool(state: &State, pool: &str, is_old: bool) -> Value {
    let member =
        |nic: &str| json!({"id": id(&format!("networkInterfaces/{nic}/ipConfigurations/{}", family(pool)))});
    let mut properties =
        json!({"backendIPConfigurations": Value::from_iter(state.reached(pool).map(|it| member(&it.id)))});
    let rules = if pool == OUTBOUND_POOL { "outboundRules" } else { "loadBalancingRules" };
    properties[rules] = json!([{"id": part_id(pool, rules)}]);
    if !is_old {
        let addresses = state.reached(pool).map(|it| {
            let admin_state = if it.taken_out_at.is_some() { "Down" } else { "None" };
            let properties =
                json!({"networkInterfaceIPConfiguration": member(&it.id), "adminState": admin_state});
            json!({"name": it.id, "properties": properties})
        });
        properties[ADDRESSES] = addresses.collect();
    }
    let (id, (balancer, name)) = (part_id(pool, "backendAddressPools"), names(pool));
    json!({"id": id, "name": name, "etag": etag(state, balancer), "properties": properties})
}

fn list_nics(state: &State, request: &Request) -> Reply {
    let (vms, first) = (state.vms(), request.field("$skiptoken").parse().unwrap_or(0));
    let nics = vms.iter().skip(first).take(NICS_PER_PAGE).map(|(vm, _)| nic(state, &nic_name(vm)));
    let (mut page, next) = (json!({"value": Value::from_iter(nics)}), first + NICS_PER_PAGE);
    if next < vms.len() {
        let (host, version) = (request.header("host"), request.field("api-version"));
        page["nextLink"] =
            format!("https://{host}{ROOT}networkInterfaces?api-version={version}&$skiptoken={next}").into();
    }
    reply(200, page)
}

fn nic(state: &State, name: &str) -> Value {
    let configuration = |index: usize, version| {
        let pools = all_pools().filter(|pool| family(pool) == index && state.holds(pool, name));
        let pools =
            pools.chain(["other/kept"]).map(|pool| json!({"id": part_id(pool, "backendAddressPools")}));
        let properties = json!({"primary": index == 0, "privateIPAddressVersion": version, "subnet": {"id": "subnet"}, LIST: Value::from_iter(pools)});
        json!({"name": index.to_string(), "properties": properties})
    };
    let mut properties = json!({
        "enableAcceleratedNetworking": true,
        "ipConfigurations": [configuration(0, "IPv4"), configuration(1, "IPv6")],
    });
    if let Some((vm, _)) = state.vms().iter().find(|(vm, exists)| *exists && nic_name(vm) == name) {
        let id = id(&format!("virtualMachines/{}", vm.to_uppercase())).replace(".Network", ".Compute");
        (properties["virtualMachine"], properties["primary"]) = (json!({"id": id}), true.into());
    }
    let tags = json!({"version": version(state, name).to_string()});
    json!({"name": name, "etag": etag(state, name), "tags": tags, "properties": properties})
}

/// Stricter than Azure, which would take an update with no ETag, or one that loses a field.
fn is_overtaken(state: &mut State, name: &str, request: &Request) -> bool {
    if state.rival_updates > 0 {
        state.rival_updates -= 1;
        *state.versions.entry(name.into()).or_default() += 1;
    }
    etag(state, name) != request.header("if-match")
}

fn accept(state: &mut State, name: &str, request: &Request, resource: impl Fn(&State) -> Value) -> Reply {
    *state.versions.entry(name.into()).or_default() += u32::from(!state.fails_operations);
    let url =
        format!("https://{}/operations/{}?api-version=1", request.header("host"), state.start_operation());
    with_header(reply(200, resource(state)), "azure-asyncoperation", &url)
}

/// A member whose admin state is Down gets no new connections, and keeps the old ones.
fn update_pool(state: &mut State, pool: &str, request: &Request) -> Reply {
    let balancer = names(pool).0;
    if is_overtaken(state, balancer, request) {
        return error(412, "PreconditionFailed");
    }
    let (mut old, new) = (backend_pool(state, pool, false), request.json());
    let addresses = old["properties"][ADDRESSES].as_array_mut().into_iter().flatten();
    let mut down = Vec::new();
    for (old, new) in addresses.zip(new["properties"][ADDRESSES].items()) {
        if new["properties"]["adminState"] == "Down" {
            old["properties"]["adminState"] = "Down".into();
            down.push(old["name"].text().to_owned());
        }
    }
    if old != new {
        return error(400, "OtherFieldsChanged");
    }
    let takes_effect = !state.fails_operations;
    for member in
        state.members.iter_mut().filter(|it| takes_effect && it.pool == pool && down.contains(&it.id))
    {
        member.taken_out_at.get_or_insert_with(Instant::now);
    }
    accept(state, balancer, request, |state| backend_pool(state, pool, false))
}

/// A NIC that leaves a pool loses its connections at once.
fn update_nic(state: &mut State, name: &str, request: &Request) -> Reply {
    if is_overtaken(state, name, request) {
        return error(412, "PreconditionFailed");
    }
    let (mut old, mut new) = (nic(state, name), request.json());
    let take_pools = |nic: &mut Value| -> Vec<&str> {
        let take = |pool: &&str| {
            let list = &mut nic["properties"]["ipConfigurations"][family(pool)]["properties"][LIST];
            let wanted = part_id(pool, "backendAddressPools");
            let position = list.items().iter().position(|it| it["id"].text().eq_ignore_ascii_case(&wanted));
            position.zip(list.as_array_mut()).map(|(position, list)| list.remove(position)).is_some()
        };
        all_pools().filter(take).collect()
    };
    let (before, after) = (take_pools(&mut old), take_pools(&mut new));
    if old != new {
        return error(400, "OtherFieldsChanged");
    }
    for pool in all_pools().filter(|pool| before.contains(pool) != after.contains(pool)) {
        match after.contains(&pool) {
            _ if state.fails_operations => continue,
            true => state.add(pool, name),
            false => state.take_out(pool, name, Duration::ZERO),
        }
        *state.versions.entry(names(pool).0.into()).or_default() += 1;
    }
    accept(state, name, request, |state| nic(state, name))
}
