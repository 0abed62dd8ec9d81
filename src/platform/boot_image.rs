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

/// For people. Of a URL or a path it is the last part, so that no login or signature shows.
pub fn boot_image_name(provider_spec: &Value) -> String {
    const LONGEST: usize = 100;
    let image = &boot_image(provider_spec)[0];
    let fields =
        ["", "/id", "/arn", "/name", "/uuid", "/resourceID", "/url", "/version", "/filters/0/values/0"];
    let name = fields.into_iter().find_map(|field| image.pointer(field)?.as_str()).unwrap_or_default();
    let path = name.split(['?', '#']).next().unwrap_or_default();
    // An Azure gallery's image ends in /images/NAME/versions/VERSION.
    let path = path.replace("/versions/", ":");
    path.rsplit(['/', '@']).next().unwrap_or_default().chars().take(LONGEST).collect()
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
