//! What ends with no person by default must do so with `manageMembers` too. The model has each of these in CI.

use quorate_e2e::{Kind, Provisioning};

use super::*;

fn repairing() -> Value {
    json!({"repair": {"unhealthyAfter": "2s", "stuckAfter": "20s"}})
}

fn first(rig: &Rig) -> String {
    rig.cluster().master_names().remove(0)
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_deletions_and_a_resize() {
    let rig = managing(on(Release::From4_19), json!({"rollout": {"strategy": "RollingUpdate"}})).await;
    for count in [1, 3] {
        let names = rig.cluster().master_names();
        let old: Vec<_> = names.iter().take(count).map(String::as_str).collect();
        futures::future::join_all(old.iter().map(|name| rig.delete(Kind::MACHINE, name))).await;
        rig.wait_until_replaced(&old, 3).await;
    }
    rig.edit(json!({"template": {"instanceType": LARGE}})).await;
    rig.wait_for("the resize", |cluster| cluster.sizes() == [LARGE; 3] && cluster.is_whole(3)).await;
    rig.observations().assert_safe();
    assert_eq!(steps_taken(&rig, "MemberRemoved"), [""; 0]);
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_deaths_among_three_and_five() {
    for masters in [3, 5] {
        let rig = managing(on(Release::From4_19).masters(masters), repairing()).await;
        for die in [quorate_e2e::Sandbox::power_off, quorate_e2e::Sandbox::terminate_instance] {
            let old = first(&rig);
            die(&rig, &old);
            rig.wait_until_replaced(&[&old], masters).await;
        }
        rig.observations().assert_safe();
    }
}

#[tokio::test]
#[ignore = "`make soak-crashes` runs it"]
async fn soak_successors_that_fail_and_an_opt_out_halfway() {
    let mut spec = repairing();
    spec["rollout"] = json!({"strategy": "RollingUpdate", "maxAttempts": 1});
    spec["repair"]["startupTimeout"] = "5s".into();
    let rig = managing(on(Release::From4_19), spec).await;
    for (nth, size, fault) in
        [(1, LARGE, Provisioning::Fails("sold out")), (2, "m6i.4xlarge", Provisioning::NodeNotReady)]
    {
        rig.break_provisioning(fault);
        rig.edit(json!({"template": {"instanceType": size}})).await;
        let new = rig.wait_for_new_master(nth).await;
        assert_eq!(rig.wait_until_replaced(&[&new], 3).await.master_names(), rig.first_masters::<3>());
    }

    rig.edit(json!({"template": null})).await;
    let a = first(&rig);
    rig.kill_until_closed(&a).await;
    let d = rig.wait_for_new_master(3).await;
    rig.wait_for("D's Node", |cluster| cluster.node_of(&d).is_some()).await;
    rig.fix_provisioning();
    rig.wait_for_new_master(4).await;
    rig.edit(json!({"repair": {"startupTimeout": null}})).await;
    let masters = rig.wait_until_replaced(&[&a, &d], 3).await.master_names();

    rig.ask_to_replace(&masters[0]).await;
    let new = rig.wait_for_new_master(5).await;
    rig.wait_for("a learner", |cluster| cluster.member_of(&new).is_some()).await;
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null() && cluster.is_steady(3)).await;
    rig.observations().assert_safe();
}
