use quorate_e2e::{
    Addressing, Cluster, Config, Kind, Object, Pace, Power, Remediator, Sandbox, Violation, master_machine,
};
use serde_json::{Value, json};

async fn add_master_like(sandbox: &Sandbox, name: &str, model: &str) {
    let provider_spec = sandbox.get(Kind::MACHINE, model).await.provider_spec().clone();
    sandbox.create(&master_machine(name, provider_spec)).await;
}

async fn wait_until_replaced(sandbox: &Sandbox, machine: &str) -> Cluster {
    let is_replaced = |cluster: &Cluster| cluster.machine(machine).is_none() && cluster.is_steady(3);
    sandbox.wait_for(&format!("{machine} to be replaced"), is_replaced).await
}

/// As the health check makes it: from the template, named after the Machine and owned by it.
async fn request_reboot(sandbox: &Sandbox, remediator: Remediator, machine: &str) {
    let template = sandbox.get(remediator.template_kind(), Remediator::TEMPLATE).await;
    let uid = sandbox.get(Kind::MACHINE, machine).await["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": Kind::MACHINE.api_version, "kind": "Machine", "name": machine, "uid": uid});
    let kind = remediator.request_kind();
    sandbox
        .create(&json!({
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": {"name": machine, "ownerReferences": [owner]},
            "spec": template["spec"]["template"]["spec"],
        }))
        .await;
}

fn provider_condition<'a>(cluster: &'a Cluster, machine: &str, kind: &str) -> &'a Value {
    let conditions = cluster.machine(machine).unwrap()["status"]["providerStatus"]["conditions"].items();
    conditions.iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

async fn roll_two_masters_with_one_spare_address(config: Config) {
    let sandbox = config.vsphere(Addressing::Claims).start().await;
    let [a, b, _] = sandbox.first_masters();
    let claim_of_a = format!("{a}-claim-0-0");

    add_master_like(&sandbox, "d", a).await;
    let is_waiting = |cluster: &Cluster| {
        provider_condition(cluster, "d", "IPAddressClaimed")["reason"] == "WaitingForIPAddress"
    };
    let cluster = sandbox.wait_for("D to wait for an address", is_waiting).await;
    assert_eq!(provider_condition(&cluster, "d", "MachineCreation")["reason"], "MachineCreationFailed");
    assert!(cluster.instance("d").is_none());
    let claim = sandbox.get(Kind::ADDRESS_CLAIM, "d-claim-0-0").await;
    assert_eq!(claim.controller().unwrap()["name"], "d");
    assert!(claim.has_finalizer("machine.openshift.io/ip-claim-protection"));

    sandbox.bind_claim("d-claim-0-0", sandbox.spare_address(0)).await;
    sandbox.delete(Kind::MACHINE, a).await;
    let cluster = wait_until_replaced(&sandbox, a).await;
    assert_eq!(cluster.member_of("d").unwrap().address, sandbox.spare_address(0).address);
    let is_collected = |cluster: &Cluster| cluster.find(Kind::ADDRESS_CLAIM, &claim_of_a).is_none();
    let cluster = sandbox.wait_for("A's claim to go", is_collected).await;
    assert!(cluster.find(Kind::ADDRESS, &claim_of_a).is_some(), "the installer's IPAddress has no owner");

    add_master_like(&sandbox, "e", b).await;
    sandbox.bind_claim("e-claim-0-0", sandbox.address_of(a)).await;
    sandbox.delete(Kind::MACHINE, b).await;
    let cluster = wait_until_replaced(&sandbox, b).await;
    assert_eq!(cluster.member_of("e").unwrap().address, sandbox.address_of(a).address);
    sandbox.observations().assert_safe();
}

#[tokio::test]
async fn a_vsphere_master_boots_at_the_address_that_its_claim_is_bound_to() {
    roll_two_masters_with_one_spare_address(Config::light()).await;
}

/// The module's name puts its test among the stacked ones.
mod stacked {
    #[tokio::test]
    async fn a_successor_serves_at_a_former_masters_address() {
        super::roll_two_masters_with_one_spare_address(quorate_e2e::Config::stacked()).await;
    }
}

#[tokio::test]
async fn a_copy_of_a_master_with_ip_addrs_shares_its_address() {
    let sandbox = Config::light().vsphere(Addressing::IpAddrs).start().await;
    let [a, _, _] = sandbox.first_masters();
    assert!(sandbox.find(Kind::CRD, &Kind::HOST.crd_name()).await.is_none());

    add_master_like(&sandbox, "d", a).await;

    sandbox.wait_for("D's instance", |cluster| cluster.instance("d").is_some()).await;
    let (address, machines) = (sandbox.address_of(a).address.into(), vec!["d".into(), a.into()]);
    assert_eq!(sandbox.observations().violations, [Violation::AddressShared { address, machines }]);
}

#[tokio::test]
async fn metal3_reboots_a_master_and_a_successor_gets_the_host_that_no_reboot_cures() {
    // With a stale cache, the Node's deletion would start a revision on the two survivors.
    let pace = Pace { health_cache: std::time::Duration::ZERO, ..Pace::default() };
    let sandbox = Config::light().pace(pace).bare_metal(0).remediator(Remediator::Metal3).start().await;
    let [a, b, _] = sandbox.first_masters();
    let requests = Kind::METAL3_REMEDIATION;
    let first_node = sandbox.cluster().node_of(a).unwrap().clone();

    sandbox.kill(a).await;
    request_reboot(&sandbox, Remediator::Metal3, a).await;
    let cluster = sandbox.wait_for("A to return", |cluster| cluster.is_steady(3)).await;
    assert_ne!(cluster.node_of(a).unwrap().uid(), first_node.uid());
    sandbox.delete(requests, a).await;
    sandbox.wait_for("the request to go", |cluster| cluster.all(requests).is_empty()).await;
    assert_eq!(sandbox.times_powered_off(a), 1);

    let impatient = json!({"spec": {"template": {"spec": {"strategy": {"timeout": "1s"}}}}});
    sandbox.patch(Kind::METAL3_TEMPLATE, Remediator::TEMPLATE, impatient).await;
    sandbox.kill_for_good(b).await;
    request_reboot(&sandbox, Remediator::Metal3, b).await;
    let has_given_up = |cluster: &Cluster| cluster.find(requests, b).unwrap().phase() == "Deleting machine";
    let cluster = sandbox.wait_for("the remediator to give up", has_given_up).await;
    assert_eq!(sandbox.times_powered_off(b), 2);
    assert!(cluster.node_of(b).is_none() && !cluster.machine(b).unwrap().is_deleting());

    add_master_like(&sandbox, "d", b).await;
    let lacks_a_host =
        |cluster: &Cluster| cluster.machine("d").unwrap()["status"]["errorReason"] == "InsufficientResources";
    assert_eq!(
        sandbox.wait_for("D to wait", lacks_a_host).await.machine("d").unwrap().phase(),
        "Provisioning"
    );
    sandbox.delete(Kind::MACHINE, b).await;
    sandbox.wait_for("the wipe", |cluster| cluster.host_state("master-1") == "deprovisioning").await;
    let cluster = wait_until_replaced(&sandbox, b).await;
    assert_eq!(cluster.host_of("d").unwrap().name(), "master-1");
    assert_eq!(cluster.node_of("d").unwrap().name(), cluster.instance(b).unwrap().node);
    assert!(cluster.machine("d").unwrap()["status"]["errorReason"].is_null());
    assert!(cluster.find(requests, b).is_some(), "the finalizer stays when the Node never returned");
    sandbox.observations().assert_safe();
}

#[tokio::test]
async fn an_externally_provisioned_master_goes_only_once_its_host_is_off() {
    let sandbox = Config::light().bare_metal(2).externally_provisioned().start().await;
    let [a, _, _] = sandbox.first_masters();
    let role = json!({"role": "master"});
    sandbox.patch(Kind::HOST, "spare-0", json!({"metadata": {"labels": role}})).await;
    sandbox.set_host_error("spare-0", Some("the BMC does not answer")).await;
    let mut provider_spec = sandbox.get(Kind::MACHINE, a).await.provider_spec().clone();
    provider_spec["hostSelector"] = json!({"matchLabels": role});

    sandbox.create(&master_machine("d", provider_spec)).await;
    sandbox.settle().await;
    assert!(sandbox.cluster().host_of("d").is_none());
    sandbox.add_host("new", role).await;
    sandbox.delete(Kind::MACHINE, a).await;
    sandbox.wait_for("A's drain", |cluster| cluster.machine(a).unwrap().is("Drained")).await;
    sandbox.settle().await;
    assert_eq!(sandbox.cluster().instance(a).unwrap().power, Power::On);
    assert!(sandbox.cluster().machine(a).is_some());

    sandbox.power_off_host("master-0").await;

    let cluster = wait_until_replaced(&sandbox, a).await;
    assert_eq!(cluster.host_of("d").unwrap().name(), "new");
    assert_eq!(cluster.host_state("master-0"), "externally provisioned");
    sandbox.observations().assert_safe();
}

#[tokio::test]
async fn fence_agents_reboot_the_node_that_the_annotation_names() {
    let sandbox = Config::light().remediator(Remediator::FenceAgents).start().await;
    let [a, _, _] = sandbox.first_masters();
    let requests = Kind::FENCE_REMEDIATION;
    let node = sandbox.cluster().instance(a).unwrap().node.clone();
    let selector = json!({"matchLabels": {"rbac.ext-remediation/aggregate-to-ext-remediation": "true"}});
    sandbox
        .create(&json!({
            "apiVersion": Kind::CLUSTER_ROLE.api_version,
            "kind": Kind::CLUSTER_ROLE.name,
            "metadata": {"name": "all-remediators"},
            "aggregationRule": {"clusterRoleSelectors": [selector]},
        }))
        .await;

    sandbox.kill(a).await;
    request_reboot(&sandbox, Remediator::FenceAgents, a).await;
    sandbox
        .wait_for("the request to miss its Node", |cluster| {
            cluster.find(requests, a).unwrap().condition("Succeeded")["reason"]
                == "RemediationFinishedNodeNotFound"
        })
        .await;
    assert_eq!(sandbox.times_powered_off(a), 0);
    let annotations = json!({"remediation.medik8s.io/node-name": node});
    sandbox.patch(requests, a, json!({"metadata": {"annotations": annotations}})).await;

    let cluster = sandbox.wait_for("A to return", |cluster| cluster.is_steady(3)).await;
    assert_eq!(cluster.node_of(a).unwrap()["spec"]["taints"].items().len(), 1);
    sandbox.delete(requests, a).await;
    let cluster = sandbox.wait_for("the request to go", |cluster| cluster.all(requests).is_empty()).await;
    assert!(cluster.node_of(a).unwrap()["spec"]["taints"].items().is_empty());
    assert_eq!(sandbox.times_powered_off(a), 1);
    let is_aggregated =
        async || sandbox.get(Kind::CLUSTER_ROLE, "all-remediators").await["rules"].items().len() == 2;
    sandbox.eventually("the remediator's rules to be aggregated", is_aggregated).await;
}
