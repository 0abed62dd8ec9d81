//! Reading, comparing and merging JSON documents.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

/// Empty unless it is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty unless it is a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The merge patch (RFC 7386) that turns `from` into `to`, or nothing when they already agree.
/// A merge patch cannot tell null from absent, so neither does this.
pub fn merge_patch(from: &Value, to: &Value) -> Option<Value> {
    let (Value::Object(from), Value::Object(to)) = (from, to) else {
        return (!is_same_but_for_nulls(from, to)).then(|| to.clone());
    };
    let patch: Map<_, _> = keys_of_either(from, to)
        .filter_map(|key| {
            let [before, after] = [from, to].map(|fields| fields.get(key).unwrap_or(&Value::Null));
            merge_patch(before, after).map(|patch| (key.clone(), patch))
        })
        .collect();
    (!patch.is_empty()).then_some(Value::Object(patch))
}

/// The API server drops a patch's nulls inside lists too.
fn is_same_but_for_nulls(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(fields), Value::Object(others)) => {
            keys_of_either(fields, others).all(|key| is_same_but_for_nulls(&one[key], &other[key]))
        }
        (Value::Array(items), Value::Array(others)) => {
            items.len() == others.len() && items.iter().zip(others).all(|(a, b)| is_same_but_for_nulls(a, b))
        }
        _ => one == other,
    }
}

/// Each key once, since visiting it twice at every depth takes exponential time.
fn keys_of_either<'a>(
    one: &'a Map<String, Value>,
    other: &'a Map<String, Value>,
) -> impl Iterator<Item = &'a String> {
    one.keys().chain(other.keys().filter(|key| !one.contains_key(*key)))
}

/// Drops the fields that Go writes or leaves out at will: null, false, 0, "", [] and {}.
pub fn without_zero_values(value: &Value) -> Value {
    match value {
        Value::Object(fields) => Value::Object(
            (fields.iter().map(|(key, field)| (key.clone(), without_zero_values(field))))
                .filter(|(_, field)| !is_zero(field))
                .collect(),
        ),
        Value::Array(items) => items.iter().map(without_zero_values).collect(),
        scalar => scalar.clone(),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Makes in `base` the edits that turned `before` into `after`, where `before` is `base` with changes
/// of its own that must not leak into it.
pub fn carry_edits(base: &Value, before: &Value, after: &Value) -> Value {
    match (base, before, after) {
        _ if is_same_but_for_nulls(before, after) => base.clone(),
        (Value::Object(fields), Value::Object(old), Value::Object(new)) => {
            let mut fields = fields.clone();
            for key in keys_of_either(old, new).filter(|key| before[key] != after[key]) {
                match new.get(key) {
                    Some(edited) => fields.insert(key.clone(), carry_edits(&base[key], &before[key], edited)),
                    None => fields.remove(key),
                };
            }
            Value::Object(fields)
        }
        (Value::Array(items), Value::Array(old), Value::Array(new)) => {
            let same_shape = items.len() <= old.len() && old.len() == new.len();
            if same_shape {
                items.iter().zip(old).zip(new).map(|((item, old), new)| carry_edits(item, old, new)).collect()
            } else {
                // Positions no longer line up, so go by value.
                let removed = |item: &&Value| old.contains(item) && !new.contains(item);
                let added = new.iter().filter(|item| !old.contains(item));
                items.iter().filter(|item| !removed(item)).chain(added).cloned().collect()
            }
        }
        _ => after.clone(),
    }
}

/// How many objects and arrays are around the innermost value.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// How many values the document has, at every depth.
pub fn count(value: &Value) -> usize {
    match value {
        Value::Object(fields) => 1 + fields.values().map(count).sum::<usize>(),
        Value::Array(items) => 1 + items.iter().map(count).sum::<usize>(),
        _ => 1,
    }
}

/// The values at a JSON pointer in which `*` stands for every item of a list, with their own pointers.
pub fn matches<'a>(value: &'a Value, pattern: &str) -> Vec<(String, &'a Value)> {
    let Some((list, rest)) = pattern.split_once("/*") else {
        return value.pointer(pattern).map(|found| (pattern.to_owned(), found)).into_iter().collect();
    };
    let items = value.pointer(list).and_then(Value::as_array).into_iter().flatten().enumerate();
    items
        .flat_map(|(index, item)| {
            matches(item, rest).into_iter().map(move |(tail, found)| (format!("{list}/{index}{tail}"), found))
        })
        .collect()
}

/// Every scalar in the document, by its JSON pointer.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.replace('~', "~0").replace('/', "~1"), field)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        scalar => return vec![(String::new(), scalar)],
    };
    (children.into_iter())
        .flat_map(|(key, child)| {
            leaves(child).into_iter().map(move |(rest, leaf)| (format!("/{key}{rest}"), leaf))
        })
        .collect()
}

/// One field of a providerSpec. Null stands for unset.
#[derive(PartialEq, Serialize)]
pub struct FieldChange {
    pub path: String,
    pub from: Value,
    pub to: Value,
}

pub fn changes(from: &Value, to: &Value) -> Vec<FieldChange> {
    let mut fields: BTreeMap<String, [Value; 2]> = BTreeMap::new();
    for (side, document) in [from, to].into_iter().enumerate() {
        for (path, leaf) in leaves(document) {
            fields.entry(path).or_default()[side] = leaf.clone();
        }
    }
    let essential = |value: &Value| without_zero_values(&serde_json::json!({"value": value}));
    (fields.into_iter().filter(|(_, [from, to])| essential(from) != essential(to)))
        .map(|(path, [from, to])| FieldChange { path, from, to })
        .collect()
}

/// The shortest start of a JSON pointer that leads nowhere in the document.
pub fn first_missing<'a>(document: &Value, pointer: &'a str) -> Option<&'a str> {
    let ends = pointer.match_indices('/').map(|(at, _)| at).chain([pointer.len()]);
    ends.map(|end| &pointer[..end]).find(|start| document.pointer(start).is_none())
}

/// The first field that the API server would prune under this OpenAPI schema: its path, such as `.list[1].name`, and
/// the schema of the object that holds it.
pub fn unknown_field<'a>(value: &Value, schema: &'a Value) -> Option<(String, &'a Value)> {
    let below =
        |step: String, child, schema| unknown_field(child, schema).map(|(path, it)| (step + &path, it));
    match value {
        _ if schema["x-kubernetes-preserve-unknown-fields"] == true => None,
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| below(format!("[{index}]"), item, &schema["items"])),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| {
            match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                Some(schema) => below(format!(".{name}"), field, schema),
                None => Some((format!(".{name}"), schema)),
            }
        }),
        _ => None,
    }
}

/// Sets a field, if the object that would hold it is there.
pub fn put(document: &mut Value, pointer: &str, value: &Value) {
    if let Some((parent, name)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = document.pointer_mut(parent)
    {
        fields.insert(name.into(), value.clone());
    }
}

/// A short name for a document that key order does not change. Clusters store it, so the function
/// (64-bit FNV-1a over the sorted leaves) must stay as it is.
pub fn digest(value: &Value) -> String {
    let mut lines: Vec<String> =
        leaves(value).iter().map(|(path, leaf)| format!("{path}={leaf}\n")).collect();
    lines.sort();
    let hash = (lines.iter().flat_map(|line| line.bytes()))
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_merge_patch_names_only_what_changed() {
        let from = json!({"same": 1, "gone": 2, "nested": {"a": 1, "b": [1]}, "null": null});
        let to = json!({"same": 1, "nested": {"a": 1, "b": [2]}, "new": {"c": 3}});
        assert_eq!(
            merge_patch(&from, &to),
            Some(json!({"gone": null, "nested": {"b": [2]}, "new": {"c": 3}}))
        );
        assert_eq!(merge_patch(&to, &to), None);
    }

    #[test]
    fn a_null_inside_a_list_is_neither_a_change_nor_an_edit() {
        let disks = |ebs| json!({"disks": [{"ebs": ebs}]});
        let (base, written, stored) =
            (disks(json!({"iops": 9})), disks(json!({"iops": null})), disks(json!({})));
        assert_eq!(merge_patch(&stored, &written), None);
        assert_eq!(carry_edits(&base, &written, &stored), base);
    }

    #[test]
    fn a_deeply_nested_change_is_found_and_carried() {
        let nested = |leaf: u8| (0..100).fold(json!(leaf), |inner, _| json!({"a": inner}));
        assert_eq!(merge_patch(&nested(1), &nested(2)), Some(nested(2)));
        assert_eq!(carry_edits(&nested(0), &nested(1), &nested(2)), nested(2));
    }

    #[test]
    fn zero_values_go_at_every_depth_but_list_positions_stay() {
        let value = json!({"a": {"b": {"c": ""}}, "d": [{"e": 0}, {"f": 1}], "g": false, "h": []});
        assert_eq!(without_zero_values(&value), json!({"d": [{}, {"f": 1}]}));
    }

    #[test]
    fn an_edit_beside_an_overlaid_field_reaches_the_base_without_the_overlay() {
        let base = json!({"size": "s", "disks": [{"image": "1", "gb": 100}], "tags": ["a"], "old": 1});
        let before =
            json!({"size": "l", "disks": [{"image": "1", "gb": 200}], "tags": ["a", "ours"], "old": 1});
        let after =
            json!({"size": "l", "disks": [{"image": "2", "gb": 200}], "tags": ["a", "ours", "theirs"]});
        assert_eq!(
            carry_edits(&base, &before, &after),
            json!({"size": "s", "disks": [{"image": "2", "gb": 100}], "tags": ["a", "theirs"]})
        );
    }

    #[test]
    fn a_field_is_unknown_only_where_the_schema_would_prune_it() {
        let unknown_field =
            |value: &Value, schema: &Value| unknown_field(value, schema).map(|(path, _)| path);
        let schema = json!({"properties": {
            "list": {"items": {"properties": {"known": {}}}},
            "map": {"additionalProperties": {"type": "string"}},
            "open": {"x-kubernetes-preserve-unknown-fields": true},
        }});
        let mut value = json!({"list": [{"known": 1}], "map": {"any": "x"}, "open": {"any": {"thing": 1}}});
        assert_eq!(unknown_field(&value, &schema), None);
        value["list"] = json!([{"known": 1}, {"newer": 2}]);
        assert_eq!(unknown_field(&value, &schema).as_deref(), Some(".list[1].newer"));
    }

    #[test]
    fn the_digest_of_a_document_never_changes() {
        assert_eq!(digest(&json!({})), "cbf29ce484222325");
        assert_eq!(digest(&json!({"b": [1], "a": "x"})), "aa562322f041f5fc");
    }
}
