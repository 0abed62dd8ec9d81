//! Elastic Load Balancing and STS. Unlike moto it checks signatures, pages, warms targets up and drains them.

use std::time::Instant;

use ring::{digest, hmac};

use super::message::{Reply, Request, reply};
use super::names::DOMAIN;
use super::state::{Member, State};

pub const REGION: &str = "us-east-1";
/// The target groups of the network balancer `network`, with their target types.
pub const GROUPS: [(&str, &str); 2] = [("by-address", "ip"), ("by-instance", "instance")];
const ARN: &str = "arn:aws:elasticloadbalancing:us-east-1:123456789012";

pub fn handle(state: &mut State, request: &Request) -> Reply {
    let action = request.field("Action");
    if state.throttle() {
        return error(400, "Throttling", request);
    }
    let result = if action == "AssumeRoleWithWebIdentity" {
        assume_role(state, request)
    } else if !is_signed(state, request) {
        Err((403, "SignatureDoesNotMatch"))
    } else if state.denies(&action) {
        Err((403, "AccessDenied"))
    } else if request.field("Version") == "2012-06-01" {
        classic(state, &action, request)
    } else {
        network(state, &action, request)
    };
    match result {
        Ok(result) => reply(
            200,
            format!(
                "<{action}Response xmlns=\"http://{}/doc/\"><{action}Result>{result}</{action}Result></{action}Response>",
                DOMAIN
            ),
        ),
        Err((status, code)) => error(status, code, request),
    }
}

type Outcome = Result<String, (u16, &'static str)>;

/// The message repeats the request, as AWS's does for a bad signature.
fn error(status: u16, code: &str, request: &Request) -> Reply {
    let message = format!("{} {}", request.header("authorization"), request.body.replace('&', "&amp;"));
    reply(
        status,
        format!(
            "<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
        ),
    )
}

fn assume_role(state: &mut State, request: &Request) -> Outcome {
    if state.identity_provider_outages > 0 {
        state.identity_provider_outages -= 1;
        return Err((400, "IDPCommunicationError"));
    }
    if request.field("WebIdentityToken") != state.secret || request.field("RoleArn").is_empty() {
        return Err((400, "InvalidIdentityToken"));
    }
    Ok(format!(
        "<Credentials><AccessKeyId>ASIATEMPORARY</AccessKeyId><SecretAccessKey>{}</SecretAccessKey>\
         <SessionToken>{}</SessionToken><Expiration>{}</Expiration></Credentials>",
        state.secret,
        state.access_token(),
        (chrono::Utc::now() + chrono::TimeDelta::hours(1)).to_rfc3339()
    ))
}

fn is_signed(state: &State, request: &Request) -> bool {
    let authorization = request.header("authorization");
    let part =
        |name| authorization.split([' ', ',']).find_map(|part| part.strip_prefix(name)).unwrap_or_default();
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let hash = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let (names, time) = (part("SignedHeaders="), request.header("x-amz-date"));
    let headers: String = names.split(';').map(|name| format!("{name}:{}\n", request.header(name))).collect();
    let canonical =
        format!("POST\n{}\n\n{headers}\n{names}\n{}", request.head.uri.path(), hash(&request.body));
    let scope = format!("{time:.8}/{REGION}/elasticloadbalancing/aws4_request");
    let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(&canonical));
    let signature = scope
        .split('/')
        .chain([to_sign.as_str()])
        .fold(format!("AWS4{}", state.secret).into_bytes(), |key, text| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        });
    let has_session = !part("Credential=").starts_with("ASIA")
        || request.header("x-amz-security-token") == state.access_token();
    has_session && hex(&signature) == part("Signature=")
}

fn list(name: &str, members: impl IntoIterator<Item = String>) -> String {
    let members: String = members.into_iter().map(|member| format!("<member>{member}</member>")).collect();
    format!("<{name}>{members}</{name}>")
}

fn by_state<T>(member: &Member, initial: T, healthy: T, draining: T) -> T {
    match member.gone_at {
        Some(_) => draining,
        None if Instant::now() < member.serves_from => initial,
        None => healthy,
    }
}

fn network(state: &mut State, action: &str, request: &Request) -> Outcome {
    let balancer = format!("{ARN}:loadbalancer/net/network/1");
    let arn = |group: &str| format!("{ARN}:targetgroup/{group}/1");
    let group = GROUPS.into_iter().find(|(name, _)| arn(name) == request.field("TargetGroupArn"));
    let (group, id) = (group.ok_or((400, "TargetGroupNotFound")), request.field("Targets.member.1.Id"));
    match action {
        "DescribeLoadBalancers" if request.field("Names.member.1") == "network" => {
            Ok(list("LoadBalancers", [format!("<LoadBalancerArn>{balancer}</LoadBalancerArn>")]))
        }
        "DescribeTargetGroups" if request.field("LoadBalancerArn") == balancer => {
            let page = request.field("Marker").parse().unwrap_or(0);
            let (name, kind) = GROUPS[page];
            let group =
                format!("<TargetGroupArn>{}</TargetGroupArn><TargetType>{kind}</TargetType>", arn(name));
            let next = (page + 1 < GROUPS.len()).then(|| format!("<NextMarker>{}</NextMarker>", page + 1));
            Ok(list("TargetGroups", [group]) + &next.unwrap_or_default())
        }
        "DescribeLoadBalancers" | "DescribeTargetGroups" => Err((400, "LoadBalancerNotFound")),
        "DescribeTargetHealth" => {
            let describe = |member: &Member| {
                let initial = ("initial", "Elb.InitialHealthChecking");
                let own = by_state(
                    member,
                    initial,
                    ("healthy", ""),
                    ("draining", "Target.DeregistrationInProgress"),
                );
                let (id, (state, reason)) =
                    (&member.id, state.health.get(&member.id).copied().unwrap_or(own));
                let reason =
                    if reason.is_empty() { String::new() } else { format!("<Reason>{reason}</Reason>") };
                format!(
                    "<AdministrativeOverride><State>no_override</State><Reason>AdministrativeOverride.NoOverride</Reason>\
                     </AdministrativeOverride><Target><Id>{id}</Id><Port>6443</Port></Target>\
                     <TargetHealth><State>{state}</State>{reason}</TargetHealth>"
                )
            };
            Ok(list("TargetHealthDescriptions", state.reached(group?.0).map(describe)))
        }
        "RegisterTargets" if id.starts_with("i-") == (group?.1 == "instance") => {
            state.add(group?.0, &id);
            Ok(String::new())
        }
        "DeregisterTargets" if state.holds(group?.0, &id) => {
            state.take_out(group?.0, &id, state.drain);
            Ok(String::new())
        }
        "RegisterTargets" | "DeregisterTargets" => Err((400, "InvalidTarget")),
        _ => Err((400, "InvalidAction")),
    }
}

fn classic(state: &mut State, action: &str, request: &Request) -> Outcome {
    const NAME: &str = "classic";
    if request.field("LoadBalancerName") + &request.field("LoadBalancerNames.member.1") != NAME {
        return Err((400, "LoadBalancerNotFound"));
    }
    let id = request.field("Instances.member.1.InstanceId");
    match action {
        "DescribeInstanceHealth" => {
            let describe = |member: &Member| {
                let (state, description) = by_state(
                    member,
                    ("OutOfService", "Instance registration is still in progress."),
                    ("InService", "N/A"),
                    ("InService", "Instance deregistration currently in progress."),
                );
                format!(
                    "<Description>{description}</Description><InstanceId>{}</InstanceId><State>{state}</State>",
                    member.id
                )
            };
            return Ok(list("InstanceStates", state.reached(NAME).map(describe)));
        }
        "DescribeLoadBalancers" => {}
        "RegisterInstancesWithLoadBalancer" => state.add(NAME, &id),
        "DeregisterInstancesFromLoadBalancer" => state.take_out(NAME, &id, state.drain),
        _ => return Err((400, "InvalidAction")),
    }
    let instances =
        list("Instances", state.listed(NAME).iter().map(|id| format!("<InstanceId>{id}</InstanceId>")));
    Ok(if action == "DescribeLoadBalancers" {
        list("LoadBalancerDescriptions", [instances])
    } else {
        instances
    })
}
