//! Where each platform keeps the vCPUs, the memory and the disk, for a size that is given in numbers.

use serde_json::{Value, json};

use super::{MIN_DISK_GB, Platform, disk_field, shape, size};
use crate::json;

#[derive(Clone, Copy, Default)]
pub struct Dimensions {
    pub cpus: Option<u32>,
    pub memory_gib: Option<u32>,
    pub disk_gib: Option<u32>,
}

/// The size's name or, where sizes have none, its numbers, as in `4cpu-16Gi`.
pub fn size_label(provider_spec: &Value) -> Option<String> {
    if let Some(name) = size(provider_spec) {
        return Some(name.into()).filter(|_| !name.is_empty());
    }
    let shape = shape(provider_spec)?;
    let parts = [shape.cpus.map(|cpus| format!("{cpus}cpu")), shape.gib.map(|gib| format!("{gib:.0}Gi"))];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join("-")).filter(|label| !label.is_empty())
}

impl Dimensions {
    /// The values, by JSON pointer, that give these dimensions to each of the masters' providerSpecs.
    pub fn fields(self, masters: &[&Value]) -> Result<Vec<(String, Value)>, String> {
        let first = masters
            .first()
            .ok_or("No master can be read, so the platform is unknown. See `quorate status`.")?;
        let mut fields = Vec::new();
        let mut set = |pointer: &str, value: Value| fields.push((pointer.to_owned(), value));
        let platform = Platform::of(first);
        // Sockets are whole, so the cores of one must divide the vCPUs.
        let cores = |field: &str, cpus: u32| {
            let own = masters.iter().filter_map(|it| it[field].as_u64()).filter(|cores| *cores > 0);
            own.map(|cores| greatest_divisor(cores, cpus.into())).reduce(greatest_divisor)
        };
        match (platform, self.cpus) {
            (_, None) => {}
            (Platform::VSphere, Some(cpus)) => {
                set("/numCPUs", json!(cpus));
                cores("numCoresPerSocket", cpus)
                    .into_iter()
                    .for_each(|it| set("/numCoresPerSocket", json!(it)));
            }
            (Platform::Nutanix, Some(cpus)) => {
                let each = cores("vcpusPerSocket", cpus).unwrap_or(1);
                set("/vcpuSockets", json!(u64::from(cpus) / each));
                set("/vcpusPerSocket", json!(each));
            }
            (Platform::PowerVs, Some(cpus)) => set("/processors", json!(cpus)),
            _ => return Err(has_no_numbers(first)),
        }
        match (platform, self.memory_gib) {
            (_, None) => {}
            (Platform::VSphere, Some(gib)) => set("/memoryMiB", json!(u64::from(gib) * 1024)),
            (Platform::Nutanix, Some(gib)) => set("/memorySize", json!(format!("{gib}Gi"))),
            (Platform::PowerVs, Some(gib)) => set("/memoryGiB", json!(gib)),
            _ => return Err(has_no_numbers(first)),
        }
        if let Some(gib) = self.disk_gib {
            if f64::from(gib) < MIN_DISK_GB {
                return Err(format!("A master needs a disk of {MIN_DISK_GB} GiB. Choose a larger --disk."));
            }
            let value = if platform == Platform::Nutanix { json!(format!("{gib}Gi")) } else { json!(gib) };
            set(&common_disk_field(masters)?, value);
        }
        Ok(fields)
    }
}

fn has_no_numbers(provider_spec: &Value) -> String {
    match size(provider_spec) {
        Some(name) => {
            format!("This platform names its sizes. Pass a name such as {name}, and not --cpu or --memory.")
        }
        None => {
            "--cpu and --memory are for vSphere, Nutanix and PowerVS. Use spec.template.providerSpecPatch."
                .into()
        }
    }
}

/// One patch serves every slot, so the boot disk must be in the same place in each.
fn common_disk_field(masters: &[&Value]) -> Result<String, String> {
    let field_of = |provider_spec: &Value| {
        disk_field(provider_spec)
            .filter(|field| json::first_missing(provider_spec, field).is_none_or(|it| it == field))
    };
    let fields: Option<Vec<_>> = masters.iter().map(|it| field_of(it)).collect();
    match fields.as_deref() {
        Some([first, others @ ..]) if others.iter().all(|it| it == first) => Ok(first.clone()),
        Some(_) => Err("The masters list their boot disks in different places. Edit each MachineSet instead.".into()),
        None => Err("A master's providerSpec has no boot disk whose size can be set, as when its image or its flavor \
                     decides that. Use spec.template.providerSpecPatch."
            .into()),
    }
}

fn greatest_divisor(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { greatest_divisor(other, one % other) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Dimensions = Dimensions { cpus: Some(6), memory_gib: Some(32), disk_gib: Some(200) };
    const DISK: Dimensions = Dimensions { cpus: None, memory_gib: None, ..ALL };

    fn written(dimensions: Dimensions, masters: &[Value]) -> Result<String, String> {
        let fields = dimensions.fields(&Vec::from_iter(masters))?;
        Ok(fields.iter().map(|(path, value)| format!("{path}={value}")).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn each_platform_gets_its_own_fields_and_whole_sockets() {
        let vsphere = |cores| json!({"kind": "VSphereMachineProviderSpec", "numCoresPerSocket": cores});
        let rest = "/memoryMiB=32768 /diskGiB=200";
        assert_eq!(written(ALL, &[vsphere(4)]), Ok(format!("/numCPUs=6 /numCoresPerSocket=2 {rest}")));
        assert_eq!(
            written(ALL, &[vsphere(2), vsphere(3)]),
            Ok(format!("/numCPUs=6 /numCoresPerSocket=1 {rest}"))
        );
        assert_eq!(written(ALL, &[vsphere(0)]), Ok(format!("/numCPUs=6 {rest}")));
        assert_eq!(
            written(ALL, &[json!({"kind": "NutanixMachineProviderConfig", "vcpusPerSocket": 2})]).unwrap(),
            r#"/vcpuSockets=3 /vcpusPerSocket=2 /memorySize="32Gi" /systemDiskSize="200Gi""#
        );
        let power = [json!({"kind": "PowerVSMachineProviderConfig"})];
        assert_eq!(
            written(Dimensions { disk_gib: None, ..ALL }, &power).unwrap(),
            "/processors=6 /memoryGiB=32"
        );
        assert!(written(DISK, &power).unwrap_err().contains("no boot disk"));
    }

    #[test]
    fn a_cloud_takes_a_disk_and_only_the_boot_disk_grows() {
        let gcp =
            |disks| json!({"kind": "GCPMachineProviderSpec", "machineType": "n2-standard-4", "disks": disks});
        let masters = [gcp(json!([{}, {"boot": true}])), gcp(json!([{"boot": true}]))];
        assert_eq!(written(DISK, &masters[..1]).unwrap(), "/disks/1/sizeGb=200");
        assert!(written(DISK, &masters).unwrap_err().contains("different places"));
        assert!(written(ALL, &masters).unwrap_err().contains("such as n2-standard-4"));
        assert!(
            written(Dimensions { disk_gib: Some(99), ..DISK }, &masters[..1])
                .unwrap_err()
                .contains("100 GiB")
        );
        assert!(written(DISK, &[json!({"kind": "OpenstackProviderSpec"})]).unwrap_err().contains("flavor"));
    }

    #[test]
    fn a_size_without_a_name_is_labelled_by_its_numbers() {
        let vsphere = json!({"kind": "VSphereMachineProviderSpec", "numCPUs": 4, "memoryMiB": 16384});
        assert_eq!(size_label(&vsphere).as_deref(), Some("4cpu-16Gi"));
        assert_eq!(size_label(&json!({"kind": "VSphereMachineProviderSpec"})), None);
    }
}
