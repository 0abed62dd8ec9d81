//! `plan --from` on objects from real clusters. These tests need `QUORATE_SAMPLES` and `--include-ignored`.

use super::{dump::plan, *};

fn sample(file: &str) -> String {
    format!(
        "{}/{file}",
        std::env::var("QUORATE_SAMPLES").expect("QUORATE_SAMPLES names the folder of samples")
    )
}

#[tokio::test]
#[ignore = "needs QUORATE_SAMPLES"]
async fn each_sample_gets_its_sets_and_every_reason_for_a_refusal() {
    const TOO_FEW: &str = "WrongMasterCount BudgetMissing VoterListMissing";
    let cases = [
        ("aws-4.8-cluster.yaml", 3, "BudgetMissing"),
        ("aws-4.8-etcd-cr.yaml", 0, TOO_FEW),
        ("aws-4.8-worker-machineset.yaml", 0, TOO_FEW),
        (
            "aws-2023-masters-cpms-owned.yaml",
            3,
            "ForeignController ForeignController ForeignController BudgetMissing VoterListMissing",
        ),
        ("gcp-cpms.yaml", 0, "ForeignController WrongMasterCount BudgetMissing VoterListMissing"),
        ("nutanix-master-constructed.yaml", 1, TOO_FEW),
        ("openstack-master.yaml", 1, TOO_FEW),
        ("vsphere-static-ip-master.yaml", 1, TOO_FEW),
    ];
    for (file, masters, reasons) in cases {
        let plan = plan(&["--from", &sample(file)]).await;
        assert_eq!(column(&plan["status"]["refusals"], "reason"), words(reasons), "{file}");
        let mut machines = quorate_e2e::parse_yaml(&std::fs::read_to_string(sample(file)).unwrap());
        machines.truncate(masters);
        // A preview shows no user data.
        let free_text =
            machines.iter_mut().filter_map(|it| it.pointer_mut("/spec/providerSpec/value/serverMetadata"));
        for value in free_text.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut()) {
            *value = "(hidden)".into();
        }
        let made: Vec<_> = plan["machineSets"].items().iter().map(Object::provider_spec).collect();
        assert_eq!(made, machines.iter().map(Object::provider_spec).collect::<Vec<_>>(), "{file}");
        assert_eq!((plan["steps"].items(), plan["toReplace"].items()), (&[][..], &[][..]), "{file}");
    }
}

#[tokio::test]
#[ignore = "needs QUORATE_SAMPLES"]
async fn the_cluster_from_4_8_can_be_adopted_once_its_budget_is_named() {
    let files =
        ["aws-4.8-cluster.yaml", "aws-4.8-etcd-cr.yaml", "aws-4.8-worker-machineset.yaml"].map(sample);
    let from = files.iter().flat_map(|file| ["--from", file]);
    let plan =
        plan(&from.chain(["--guard-pdb", "openshift-etcd/etcd-quorum-guard"]).collect::<Vec<_>>()).await;
    assert_eq!((plan["status"]["refusals"].items().len(), plan["status"]["voters"].as_u64()), (0, Some(3)));
    assert!(plan["judgedAt"].text().starts_with("2021-08-03"));
    let sets = plan["steps"].items().iter().filter(|step| step["reason"] == "MachineSetCreated");
    let expected = [0, 1, 2].map(|slot| format!("demo-aws-x7k2p-master-{slot}-controlplane"));
    assert_eq!(sets.map(|step| step["name"].text()).collect::<Vec<_>>(), expected);
}
