//! How large a providerSpec's machine is, and whether that is enough for a master.

use serde_json::Value;

use super::{
    Platform, size,
    size_names::{Shape, shape_named},
};
use crate::model;

const MIN_CPUS: f64 = 4.0;
const MIN_GIB: f64 = 16.0;
/// OpenShift long installed GCP masters on n1-standard-4, which has 15 GiB.
const MIN_GIB_ON_GCP: f64 = 15.0;
pub const MIN_DISK_GB: f64 = 100.0;

/// None for a name that quorate does not know, and where the platform states no size.
pub fn shape(provider_spec: &Value) -> Option<Shape> {
    let number = |field: &str| provider_spec[field].as_f64().filter(|number| *number > 0.0);
    let (cpus, gib) = match Platform::of(provider_spec) {
        Platform::VSphere => (number("numCPUs"), number("memoryMiB").map(|mib| mib / 1024.0)),
        Platform::Nutanix => (
            number("vcpuSockets").zip(number("vcpusPerSocket")).map(|(sockets, each)| sockets * each),
            provider_spec["memorySize"].as_str().and_then(gibibytes),
        ),
        Platform::PowerVs => (None, number("memoryGiB")),
        platform => return shape_named(platform, size(provider_spec)?),
    };
    Some(Shape { cpus, gib, architecture: None })
}

/// Says what the providerSpec lacks, when it is known to be under OpenShift's minimum for a master.
pub fn too_small(provider_spec: &Value) -> Option<String> {
    let min_gib = if Platform::of(provider_spec) == Platform::Gcp { MIN_GIB_ON_GCP } else { MIN_GIB };
    let lack = match shape(provider_spec)? {
        Shape { cpus: Some(cpus), .. } if cpus < MIN_CPUS => "fewer than 4 vCPUs",
        Shape { gib: Some(gib), .. } if gib < min_gib => "less than 16 GiB of memory",
        _ => return None,
    };
    Some(format!(
        "{} has {lack}, and a master needs 4 vCPUs and 16 GiB",
        size(provider_spec).unwrap_or("the size")
    ))
}

/// What the one is known to have less of than the other.
pub fn has_less(one: &Value, other: &Value) -> Option<&'static str> {
    let (one, other) = shape(one).zip(shape(other))?;
    let is_less =
        |one: Option<f64>, other: Option<f64>| one.zip(other).is_some_and(|(one, other)| one < other);
    is_less(one.cpus, other.cpus)
        .then_some("fewer vCPUs")
        .or(is_less(one.gib, other.gib).then_some("less memory"))
}

pub fn knows_size(provider_spec: &Value, size: &str) -> bool {
    shape_named(Platform::of(provider_spec), size).is_some()
}

/// Whether the platform names its sizes by a rule, and this providerSpec's does not follow it.
pub fn breaks_the_naming_rule(provider_spec: &Value) -> bool {
    let is_free_form = Platform::of(provider_spec) == Platform::OpenStack;
    !is_free_form && size(provider_spec).is_some_and(|name| !knows_size(provider_spec, name))
}

/// The vCPUs of a named size on this providerSpec's platform.
pub fn cpus(provider_spec: &Value, size: &str) -> Option<f64> {
    shape_named(Platform::of(provider_spec), size)?.cpus
}

/// The fields that state the size, on a platform that names none.
pub fn size_numbers(provider_spec: &Value) -> &'static [&'static str] {
    match Platform::of(provider_spec) {
        Platform::VSphere => &["numCPUs", "numCoresPerSocket", "memoryMiB"],
        Platform::Nutanix => &["vcpuSockets", "vcpusPerSocket", "memorySize"],
        Platform::PowerVs => &["processors", "memoryGiB"],
        _ => &[],
    }
}

/// Equal for two providerSpecs that ask for the same size.
pub fn stated_size(provider_spec: &Value) -> Vec<&Value> {
    let fields =
        super::size_field(provider_spec).into_iter().chain(size_numbers(provider_spec).iter().copied());
    fields.map(|field| &provider_spec[field]).collect()
}

/// The JSON pointer of the boot disk's size.
pub fn disk_field(provider_spec: &Value) -> Option<String> {
    let position =
        |list: &str, is_it: fn(&Value) -> bool| provider_spec[list].as_array()?.iter().position(is_it);
    Some(match Platform::of(provider_spec) {
        Platform::Aws => {
            format!(
                "/blockDevices/{}/ebs/volumeSize",
                position("blockDevices", |it| it["deviceName"].is_null())?
            )
        }
        Platform::Gcp => format!("/disks/{}/sizeGb", position("disks", |it| it["boot"] == true)?),
        Platform::Azure => "/osDisk/diskSizeGB".into(),
        Platform::VSphere => "/diskGiB".into(),
        Platform::Nutanix => "/systemDiskSize".into(),
        Platform::OpenStack => "/rootVolume/diskSize".into(),
        _ => return None,
    })
}

/// The clouds that write GB mean GiB.
pub fn disk_gib(provider_spec: &Value) -> Option<f64> {
    let size = provider_spec.pointer(&disk_field(provider_spec)?)?;
    size.as_f64().or_else(|| gibibytes(size.as_str()?)).filter(|gib| *gib > 0.0)
}

/// Reads a Kubernetes quantity of bytes.
pub fn gibibytes(quantity: &str) -> Option<f64> {
    Some(model::quantity(quantity)? / model::GIB)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(kind: &str, field: &str, small: &str, allowed: &str) {
        for (names, expected) in [(small, true), (allowed, false)] {
            for name in names.split_whitespace() {
                assert_eq!(too_small(&json!({"kind": kind, field: name})).is_some(), expected, "{name}");
            }
        }
    }

    #[test]
    fn small_sizes_are_refused_and_unknown_ones_allowed() {
        judge(
            "AWSMachineProviderConfig",
            "instanceType",
            "t3.micro m6i.large r5.large c6i.xlarge c4.2xlarge m3.xlarge g5g.xlarge m2.xlarge",
            "m5.xlarge t3.xlarge c6i.2xlarge m5.metal m7i.metal-24xl z9.gigantic nonsense . é.é",
        );
        judge(
            "AzureMachineProviderSpec",
            "vmSize",
            "Standard_D2s_v3 Standard_F4s_v2 Standard_D4ls_v5 Standard_DS3_v2 Standard_E8-2s_v5 Standard_B2ms \
             Standard_DC2s_v3 Standard_DC2as_v5 Standard_EC2as_v5 Standard_L2s_v4 Standard_FX2ms_v2 Standard_NV4as_v4 \
             Standard_GS1",
            "Standard_D4s_v3 Standard_D8s_v3 Standard_F8s_v2 Standard_DS4_v2 Standard_DS12_v2 Standard_F4as_v6 \
             Standard_E8-4s_v5 Standard_NC4as_T4_v3 Standard_GS2 Standard_ Standard_é1",
        );
        judge(
            "GCPMachineProviderSpec",
            "machineType",
            "e2-medium n1-highcpu-16 n2-standard-2 n2-highcpu-8 c3-highcpu-4 custom-4-8192 n2-custom-2-16384",
            "n2-standard-4 n1-standard-4 n2-highcpu-16 c3-highcpu-8 custom-6-16384 a2-highgpu-1g x",
        );
        judge("IBMCloudMachineProviderSpec", "profile", "bx2-2x8 cx2-4x8", "bx2-4x16 gx2-8x64x1v100 odd");
        judge("OpenstackProviderSpec", "flavor", "", "m1.tiny m1.xlarge");
    }

    #[test]
    fn platforms_without_named_sizes_are_judged_by_their_numbers() {
        let vsphere =
            |cpus, mib| json!({"kind": "VSphereMachineProviderSpec", "numCPUs": cpus, "memoryMiB": mib});
        assert_eq!(too_small(&vsphere(4, 16384)), None);
        assert!(too_small(&vsphere(2, 16384)).unwrap().contains("fewer than 4 vCPUs"));
        assert!(too_small(&vsphere(4, 8192)).unwrap().contains("less than 16 GiB"));
        assert!(too_small(&json!({"kind": "NutanixMachineProviderConfig", "memorySize": "8Gi"})).is_some());
    }
}
