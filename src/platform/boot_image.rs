//! Where each platform keeps the boot image, and what OpenShift's updater makes of it.

use serde_json::Value;

use super::Platform;
use crate::json::{self, items, text};

/// Their JSON pointers.
pub fn boot_image_fields(provider_spec: &Value) -> Vec<String> {
    let fields: &[&str] = match Platform::of(provider_spec) {
        Platform::Aws => &["/ami"],
        Platform::VSphere => &["/template"],
        Platform::OpenStack => &["/image", "/rootVolume/sourceUUID"],
        Platform::Gcp => {
            let disks = items(&provider_spec["disks"]).iter().enumerate();
            let boot = disks.filter(|(_, disk)| disk["boot"] == true);
            return boot.map(|(index, _)| format!("/disks/{index}/image")).collect();
        }
        _ => &["/image"],
    };
    fields.iter().map(|field| field.to_string()).collect()
}

/// Equal for two providerSpecs that have the same one.
pub fn boot_image(provider_spec: &Value) -> Value {
    let values = boot_image_fields(provider_spec).into_iter().filter_map(|it| provider_spec.pointer(&it));
    values.filter(|it| !it.is_null() && *it != "").map(json::without_zero_values).collect()
}

pub fn with_boot_image_of(source: &Value, provider_spec: &Value) -> Value {
    let mut changed = provider_spec.clone();
    for (from, to) in boot_image_fields(source).iter().zip(boot_image_fields(provider_spec)) {
        source.pointer(from).into_iter().for_each(|value| json::put(&mut changed, &to, value));
    }
    changed
}

/// What keeps the updater from updating a set.
#[derive(Clone, Copy, PartialEq)]
pub enum ImageObstacle {
    /// It skips the set.
    Custom,
    /// It skips the set unless the image is Red Hat's, which an ID does not show.
    MaybeCustom,
    /// It fails on the set.
    UnknownPublisher,
}

pub fn image_obstacle(provider_spec: &Value) -> Option<ImageObstacle> {
    match Platform::of(provider_spec) {
        Platform::Aws if text(&provider_spec["ami"]["id"]).is_empty() => Some(ImageObstacle::Custom),
        Platform::Aws => Some(ImageObstacle::MaybeCustom),
        Platform::Gcp => {
            let is_stock =
                text(&boot_image(provider_spec)[0]).starts_with("projects/rhcos-cloud/global/images");
            (!is_stock).then_some(ImageObstacle::Custom)
        }
        Platform::Azure => {
            let image = &provider_spec["image"];
            let is_left_alone =
                !text(&provider_spec["securityProfile"]["settings"]["securityType"]).is_empty();
            let is_known = !text(&image["resourceID"]).is_empty()
                || ["azureopenshift", "redhat", "redhat-limited"].contains(&text(&image["publisher"]));
            (!is_known && !is_left_alone).then_some(ImageObstacle::UnknownPublisher)
        }
        _ => None,
    }
}
