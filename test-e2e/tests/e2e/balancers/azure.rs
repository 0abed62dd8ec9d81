//! What is particular to Azure.

use quorate::{
    balancer::cloud::Session,
    model::{Drains, Pool, TargetChange},
};
use quorate_e2e::cloud::{CLUSTER, Cloud, Provider, nic_name};

use super::session::*;

const POOL: &str = "internal/main";

/// With these VMs in one pool of the internal balancer.
async fn azure_with(vms: &[&str]) -> Cloud {
    let cloud = Cloud::fake(Provider::Azure).await;
    for vm in vms {
        cloud.state().other_vms.push(vm.to_string());
        cloud.set_member(POOL, &nic_name(vm), true).await;
    }
    cloud
}

fn internal(cloud: &Cloud) -> Session {
    open("azure/group/internal", &access(cloud)).unwrap()
}

async fn main_pool(session: &mut Session) -> Pool {
    session.read().await.unwrap().pools.into_iter().find(|pool| pool.id == "main").unwrap()
}

async fn states(session: &mut Session) -> Vec<String> {
    main_pool(session).await.targets.iter().map(|it| format!("{} {}", it.key, it.state)).collect()
}

async fn drain_the_first(session: &mut Session) {
    let target = main_pool(session).await.targets.remove(0);
    session.change("main", &TargetChange::Drain(target)).await.unwrap();
}

#[tokio::test]
async fn a_nic_is_found_from_its_vm_whatever_its_name_and_the_list_is_read_once() {
    let cloud = azure_with(&["c-master-0", "any"]).await;
    cloud.state().other_vms.push("c-master-1".into());
    let mut session = internal(&cloud);
    for _ in 0..2 {
        assert_eq!(states(&mut session).await, ["c-master-0 Registered", "any Registered"]);
    }
    assert_eq!((cloud.calls("/networkInterfaces?"), cloud.unread_pages()), (2, 0));
    session.change("main", &add("c-master-1")).await.unwrap();
    assert_eq!(cloud.members(POOL).await, ["c-master0-nic", "nic-of-any", "c-master1-nic"]);
    assert_fails(session.change("main", &add("unknown")).await, "Failed", "belongs to VM unknown");
}

#[tokio::test]
async fn a_nic_with_no_vm_passes_for_a_masters_only_while_that_has_no_other() {
    let cloud = azure_with(&[]).await;
    cloud.set_member(POOL, "c-master-0-nic", true).await;
    assert_eq!(states(&mut internal(&cloud)).await, ["c-master-0 Registered"]);
    cloud.state().other_vms.push("c-master-0".into());
    assert!(states(&mut internal(&cloud)).await[0].starts_with("/subscriptions/"));
}

#[tokio::test]
async fn a_drain_sets_the_admin_state_and_keeps_the_member_until_it_is_removed() {
    let cloud = azure_with(&["a", "b"]).await;
    cloud.state().rival_updates = 1;
    let mut session = internal(&cloud);
    drain_the_first(&mut session).await;
    assert_eq!(states(&mut session).await, ["a Draining", "b Registered"]);
    assert_eq!(session.read().await.unwrap().caveat, None);
    let mut pool = main_pool(&mut session).await;
    assert_eq!(pool.drains, Drains::UntilRemoved);
    session.change("main", &TargetChange::Remove(pool.targets.remove(0))).await.unwrap();
    assert_eq!(cloud.members(POOL).await, ["nic-of-b"]);

    let public = open(&format!("azure/group/{CLUSTER}"), &access(&cloud)).unwrap().read().await.unwrap();
    let needless = public.pools.iter().filter(|pool| pool.drains == Drains::Needlessly);
    assert_eq!(needless.map(|pool| &pool.id).collect::<Vec<_>>(), ["outbound"]);
}

#[tokio::test]
async fn where_it_cannot_drain_a_member_leaves_at_once_and_the_reading_says_why() {
    for cause in ["Azure Stack", "no health probe"] {
        let cloud = azure_with(&["a", "b"]).await;
        let mut access = access(&cloud);
        match cause {
            "Azure Stack" => access.platform["azure"]["cloudName"] = "AzureStackCloud".into(),
            _ => cloud.state().lacks_probes = true,
        }
        let mut session = open("azure/group/internal", &access).unwrap();
        drain_the_first(&mut session).await;
        assert_eq!(states(&mut session).await, ["b Registered"]);
        let caveat = session.read().await.unwrap().caveat.unwrap();
        assert!(caveat.contains("without a drain") && caveat.contains(cause), "{caveat}");
    }
}

#[tokio::test]
async fn without_the_permission_to_drain_a_member_leaves_at_once_and_the_change_says_why() {
    let cloud = azure_with(&["a", "b"]).await;
    cloud.state().denied = vec!["/backendAddressPools/main?"];
    let mut session = internal(&cloud);
    let drain = TargetChange::Drain(main_pool(&mut session).await.targets.remove(0));
    assert_fails(session.change("main", &drain).await, "NoAccess", "backendAddressPools/write");
    assert_eq!(states(&mut session).await, ["b Registered"]);
}

#[tokio::test]
async fn a_role_that_stops_short_of_the_networks_resource_group_is_named() {
    let cloud = Cloud::fake(Provider::Azure).await;
    cloud.state().lacks_the_networks_role = true;
    assert_fails(internal(&cloud).change("main", &add("foreign")).await, "NoAccess", "networkResourceGroup");
}

#[tokio::test]
async fn a_nic_that_someone_else_changes_is_read_again_and_keeps_their_change() {
    let cloud = Cloud::fake(Provider::Azure).await;
    cloud.state().rival_updates = 1;
    internal(&cloud).change("main", &add("foreign")).await.unwrap();
    assert_eq!((cloud.calls("PUT "), cloud.calls(r#""version":"1""#)), (2, 1));
    assert_eq!(cloud.members(POOL).await, ["nic-of-foreign"]);
}
