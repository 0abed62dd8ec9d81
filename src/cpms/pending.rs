//! What a ControlPlaneMachineSet asks for, and its masters do not have yet.

use serde_json::Value;

use super::domains;
use crate::{
    json::{self, items},
    model::ControlPlaneMachineSet,
    platform::{self, Platform},
};

pub const TEMPLATE: &str = "machines_v1beta1_machine_openshift_io";

/// Each field by its JSON pointer, with the value that is asked for, or null where it is to go. The size's name, the
/// load balancers and the fields of a failure domain are left out, since they are carried over in other ways.
pub fn pending_fields(set: &ControlPlaneMachineSet, masters: &[&Value]) -> Vec<(String, Value)> {
    let (template, updated) = (&set.spec["template"][TEMPLATE], set.status["updatedReplicas"].as_u64());
    let wanted = json::without_zero_values(&template["spec"]["providerSpec"]["value"]);
    if updated.is_some_and(|count| count >= masters.len() as u64) || !wanted.is_object() {
        return Vec::new();
    }
    let of_domains: &[&str] = match Platform::of(&wanted) {
        _ if json::text(&template["failureDomains"]["platform"]).is_empty() => &[],
        Platform::VSphere => &["/workspace", "/network", "/template"],
        platform => domains::name_and_fields(platform).map_or(&[], |(_, fields)| fields),
    };
    let named = platform::balancer_fields(&wanted).iter().copied().chain(platform::size_field(&wanted));
    // Each master has addresses of its own.
    let addresses = masters.iter().any(|it| platform::has_fixed_addresses(it)).then_some("network");
    let named =
        named.chain(addresses).chain(["apiVersion", "kind", "metadata"]).map(|name| format!("/{name}"));
    let left_out: Vec<_> = named.chain(of_domains.iter().map(|it| it.to_string())).collect();

    let mut fields = Vec::new();
    let masters: Vec<_> = masters.iter().map(|it| json::without_zero_values(it)).collect();
    compare("", &wanted, &masters.iter().collect::<Vec<_>>(), &left_out, &mut fields);
    fields
}

/// It goes down only as far as every master has an object, so that one patch applies to them all.
fn compare(
    field: &str,
    wanted: &Value,
    own: &[&Value],
    left_out: &[String],
    found: &mut Vec<(String, Value)>,
) {
    if left_out.iter().any(|it| it == field) || own.iter().all(|it| *it == wanted) {
        return;
    }
    let is_alike = |it: &&Value| {
        it.is_array() && items(it).len() == items(wanted).len() && items(it).iter().all(Value::is_object)
    };
    if own.iter().chain([&wanted]).all(is_alike) {
        for (index, item) in items(wanted).iter().enumerate() {
            let own: Vec<_> = own.iter().map(|it| &it[index]).collect();
            compare(&format!("{field}/{index}"), item, &own, left_out, found);
        }
        return;
    }
    // A set's template often has nothing there, where a domain fills it in.
    let holds_a_domain = left_out.iter().any(|it| it.starts_with(&format!("{field}/")));
    if !own.iter().all(|it| it.is_object()) || !(wanted.is_object() || holds_a_domain) {
        return found.push((field.into(), wanted.clone()));
    }
    let objects = own.iter().copied().chain([wanted]).filter_map(Value::as_object);
    for key in objects.flat_map(|it| it.keys()).collect::<std::collections::BTreeSet<_>>() {
        let below = format!("{field}/{}", key.replace('~', "~0").replace('/', "~1"));
        compare(&below, &wanted[key], &own.iter().map(|it| &it[key]).collect::<Vec<_>>(), left_out, found);
    }
}
