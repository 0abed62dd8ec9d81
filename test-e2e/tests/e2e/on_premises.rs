//! Fixed addresses, hosts and remediators, against their real kinds and the shipped roles.

use quorate_e2e::Release;
use quorate_e2e::{Addressing, Cluster, Config, Kind, Object, Remediator};
use serde_json::json;

use crate::{
    support::on_premises::{backdate_death, first_try, spare},
    support::rig::*,
};

#[tokio::test]
async fn pinned_masters_are_adopted_one_waits_for_a_spare_and_all_keep_their_addresses_after_opting_out() {
    let rig = Rig::adopted(Config::light().vsphere(Addressing::IpAddrs), json!({})).await;
    let [a, b, c] = rig.first_masters();
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    assert_eq!((rig.cluster().reads("UpToDate").as_str(), rig.churn()), ("True UpToDate", (0, vec![])));

    rig.delete(Kind::MACHINE, a).await;
    let new = rig.wait_for_new_master(1).await;
    rig.wait_for_condition("Degraded", "True WaitingForAddress").await;
    let in_use = rig.address_of(b);
    rig.edit(json!({"spareAddresses": [{"address": in_use.to_string(), "gateway": in_use.gateway}]})).await;
    let message = rig.wait_for_condition("Degraded", "True InvalidSpec").await;
    assert!(
        message.contains(&format!("{in_use} in spec.spareAddresses is in use by Machine {b}")),
        "{message}"
    );
    rig.proxy().forget_requests();
    rig.edit(json!({"spareAddresses": [spare(&rig)]})).await;
    let cluster = rig.wait_until_replaced(&[a], 3).await;
    let lists_workers =
        |it: &quorate_e2e::Request| it.is("GET", Kind::NODE) && it.is_list() && it.query.contains("%21");
    assert!(!rig.proxy().requests().iter().any(lists_workers), "the workers are only watched");
    let past = &cluster.status()["history"][0];
    assert!(past["attempts"] == 1 && past["lastError"].is_null(), "{past}");

    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
    let keeps_it = |cluster: &Cluster| {
        cluster.address_bound_to(&format!("{new}-claim-0-0")).is_some()
            && cluster.member_of(&new).unwrap().address == rig.spare_address(0).address
    };
    stays_past_collection(&rig, "the new master keeps its address", keeps_it).await;
    assert_handed_back(&rig.cluster(), &[&new, b, c]);
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_bare_metal_master_that_a_reboot_cures_stays_and_one_that_it_does_not_is_wiped_only_if_that_is_allowed()
 {
    let config = Config::light().bare_metal(0).remediator(Remediator::Metal3);
    let rig = Rig::adopted(config, json!({"repair": {"unhealthyAfter": "1s"}})).await;
    let [a, b, _] = rig.first_masters();
    assert!(rig.wait_for_condition("RepairAllowed", "True Armed").await.contains("first try"));

    rig.kill(a).await;
    backdate_death(&rig, a).await;
    rig.wait_for("A's cure", |cluster| {
        cluster.status()["firstTries"][0]["state"] == "Cured" && cluster.is_whole(3)
    })
    .await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    assert_eq!((rig.times_powered_off(a), rig.churn()), (1, (0, vec![])));
    assert!(rig.cluster().all(Kind::METAL3_REMEDIATION).is_empty());

    rig.settle().await;
    rig.kill_for_good(b).await;
    backdate_death(&rig, b).await;
    rig.wait_for("the remediator to delete B's Node", |cluster| cluster.node_of(b).is_none()).await;
    rig.assert_untouched().await;
    rig.edit(json!({"repair": first_try(Remediator::Metal3, "1s")})).await;
    rig.wait_for_condition("Degraded", "True HostKept").await;
    rig.assert_untouched().await;
    rig.edit(json!({"repair": {"wipeHosts": true}})).await;
    let cluster = rig.wait_until_replaced(&[b], 3).await;
    assert_eq!(cluster.host_of(&rig.wait_for_new_master(1).await).unwrap().name(), "master-1");
    assert_eq!(rig.churn(), (1, vec![b.to_owned()]));
    rig.observations().assert_safe();
}

#[tokio::test]
async fn fence_agents_reboot_a_cloud_master_and_no_kind_of_another_platform_is_asked_for() {
    let config = Config::light().remediator(Remediator::FenceAgents);
    let rig = Rig::adopted(config, json!({"repair": first_try(Remediator::FenceAgents, "10m")})).await;
    let [a, _, _] = rig.first_masters();
    rig.kill(a).await;
    backdate_death(&rig, a).await;
    rig.wait_for_event("RemediationWithdrawn").await;
    rig.wait_for_condition("RepairAllowed", "True Armed").await;
    assert_eq!((rig.times_powered_off(a), rig.churn()), (1, (0, vec![])));

    let unused =
        [Kind::HOST, Kind::ADDRESS_CLAIM, Kind::ADDRESS, Kind::METAL3_REMEDIATION].map(|kind| kind.plural);
    assert!(rig.proxy().requests().iter().all(|request| !unused.contains(&request.resource.as_str())));
    assert!(!rig.quorate.log().contains("ERROR"), "{}", rig.quorate.log());
}

#[tokio::test]
async fn a_spare_host_is_named_beforehand_and_so_is_the_host_that_a_person_must_power_off() {
    let rig = Rig::adopted(
        Config::light().bare_metal(1).externally_provisioned(),
        json!({"repair": {"wipeHosts": true}}),
    )
    .await;
    let [a, _, _] = rig.first_masters();
    assert!(rig.wait_for_condition("RepairAllowed", "True Armed").await.contains("BareMetalHost spare-0"));

    rig.ask_to_replace(a).await;
    assert!(rig.wait_until_held(a, "PowerOffNeeded").await.contains("BareMetalHost master-0"));
    let command = shlex::split(rig.cluster().status_of(a)["waitingFor"]["command"].text()).unwrap();
    rig.kubectl(&command[1..].iter().map(String::as_str).collect::<Vec<_>>()).await.success();
    rig.wait_until_replaced(&[a], 3).await;
    rig.wait_for_condition("RepairAllowed", "False NoSpareCapacity").await;
    rig.observations().assert_safe();
}

#[tokio::test]
async fn a_surge_uses_the_two_spare_addresses_that_there_are() {
    let config = Config::light().release(Release::Only4_18).vsphere(Addressing::IpAddrs);
    let rig = Rig::adopted(config, json!({})).await;
    let spares = [0, 1]
        .map(|index| rig.spare_address(index))
        .map(|it| json!({"address": it.to_string(), "gateway": it.gateway}));
    rig.edit(json!({"spareAddresses": spares})).await;
    let preview = rig.run_quorate(&["resize", "--cpu=8", "--dry-run"]).await.stdout;
    let words = preview.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("That needs 1 spare address.") && words.contains("With --surge, 2 successors"),
        "{preview}"
    );

    rig.run_quorate(&["resize", "--cpu=8", "--surge", "--yes"]).await;
    rig.wait_until_replaced(&rig.first_masters::<3>(), 3).await;
    let seen = rig.observations();
    seen.assert_safe();
    assert_eq!((seen.most_masters, seen.degradations), (5, vec![]));
}
