//! Which BareMetalHosts the bare-metal provider would give a Machine, by its `chooseHost`.

use serde_json::Value;

use crate::model::{BareMetalHost, Labels};

/// On a Machine: the namespace and name of its host.
pub const HOST_ANNOTATION: &str = "metal3.io/BareMetalHost";

/// Whether it could have this host, once that is wiped and has no other Machine.
pub(crate) fn could_take(provider_spec: &Value, host: &BareMetalHost) -> bool {
    !host.metadata.is_deleting()
        && !host.spec.externally_provisioned
        && !host.is_out_of_reach()
        && host.status.error_message.is_empty()
        && selects(&provider_spec["hostSelector"], &host.metadata.labels)
}

pub(crate) fn is_free(host: &BareMetalHost) -> bool {
    host.spec.consumer_ref.is_none() && ["ready", "available"].contains(&host.state())
}

/// Whether it will be free with no help from anyone.
pub(crate) fn is_coming_free(host: &BareMetalHost) -> bool {
    let passing = ["registering", "inspecting", "match profile", "preparing", "deprovisioning"];
    host.spec.consumer_ref.is_none() && passing.contains(&host.state())
}

pub(crate) fn takes_any_host(provider_spec: &Value) -> bool {
    crate::json::without_zero_values(provider_spec).get("hostSelector").is_none()
}

/// Its operators are those of a selector on the command line, and not those of a LabelSelector.
fn selects(selector: &Value, labels: &Labels) -> bool {
    let holds = |requirement: &Value| {
        let label = requirement["key"].as_str().and_then(|key| labels.get(key));
        let mut values = requirement["values"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let numbers = || {
            let bound = requirement["values"][0].as_str()?.parse::<i64>().ok()?;
            Some((label?.parse::<i64>().ok()?, bound))
        };
        match requirement["operator"].as_str().unwrap_or_default().to_lowercase().as_str() {
            "in" | "=" | "==" => values.any(|value| label.is_some_and(|label| label == value)),
            "notin" | "!=" => values.all(|value| label.is_none_or(|label| label != value)),
            "exists" => label.is_some(),
            "!" => label.is_none(),
            "gt" => numbers().is_some_and(|(own, bound)| own > bound),
            "lt" => numbers().is_some_and(|(own, bound)| own < bound),
            _ => false,
        }
    };
    let mut wanted = selector["matchLabels"].as_object().into_iter().flatten();
    wanted.all(|(key, value)| labels.get(key).is_some_and(|label| value == label))
        && selector["matchExpressions"].as_array().into_iter().flatten().all(holds)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_host_selector_has_the_providers_operators() {
        let labels = Labels::from([("rack".into(), "7".into())]);
        for (key, operator, values, expected) in [
            ("rack", "In", json!(["6", "7"]), true),
            ("rack", "==", json!(["6"]), false),
            ("rack", "notin", json!(["7"]), false),
            ("row", "!=", json!(["7"]), true),
            ("rack", "Exists", json!([]), true),
            ("row", "!", json!([]), true),
            // The provider cannot parse this one, and so chooses no host.
            ("row", "DoesNotExist", json!([]), false),
            ("rack", "gt", json!(["6"]), true),
            ("rack", "lt", json!(["7"]), false),
        ] {
            let selector =
                json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
            assert_eq!(selects(&selector, &labels), expected, "{selector}");
        }
        assert!(!selects(&json!({"matchLabels": {"rack": "8"}}), &labels));
    }
}
