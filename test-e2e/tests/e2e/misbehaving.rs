//! An API server under stress, the proxies before it, and other writers behind it.

use std::time::{Duration, Instant};

use quorate_e2e::{Cluster, Config, Kind, Object, Request, RequestFault, Step};
use serde_json::{Value, json};

use crate::support::rig::*;

/// What quorate allows itself in trouble: 20 reads a second, and its few writes.
const REQUESTS_PER_SECOND: f64 = 25.0;
/// Its rate limit's burst, and a reading that was under way.
const BURST: f64 = 60.0;

#[track_caller]
fn assert_rate_is_bounded(rig: &Rig, since: Instant) {
    let (sent, seconds) =
        (rig.proxy().requests().iter().filter(|it| it.at >= since).count(), since.elapsed().as_secs_f64());
    println!("{sent} requests in {seconds:.1} s");
    assert!(sent as f64 <= BURST + REQUESTS_PER_SECOND * seconds, "{sent} requests in {seconds} s");
}

/// `QUORATE_SEED` tries another. The seed fixes the sequence of faults, and timing decides which request meets which.
fn dice() -> fastrand::Rng {
    fastrand::Rng::with_seed(std::env::var("QUORATE_SEED").map_or(1, |seed| seed.parse().expect("a number")))
}

#[tokio::test]
async fn with_any_fault_in_any_request_an_adoption_a_resize_and_an_opt_out_end_with_the_right_masters() {
    let rig = Rig::running(Config::light().deadline(Duration::from_secs(450))).await;
    let (mut dice, started) = (dice(), Instant::now());
    rig.proxy().disturb(move |request| match dice.u32(..1000) {
        0..30 => Some(RequestFault::Refuse(404)),
        30..60 => Some(RequestFault::Refuse(409)),
        60..70 => Some(RequestFault::Refuse(429)),
        70..100 => Some(RequestFault::Refuse(500)),
        100..130 => Some(RequestFault::Stale(dice.usize(..))),
        130..132 => Some(RequestFault::Silence),
        132..200 if request.is_write() => Some(RequestFault::Misreport(500)),
        _ => None,
    });
    let first = rig.first_masters::<3>();
    rig.opt_in(json!({})).await;
    rig.edit(json!({"template": {"instanceType": "m6i.2xlarge"}, "rollout": {"strategy": "RollingUpdate"}}))
        .await;
    let resized = rig.wait_until_replaced(&first, 3).await;
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    let end = rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;

    assert_handed_back(&end, &resized.master_names().iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!((end.sizes(), rig.churn()), (vec!["m6i.2xlarge"; 3], (3, first.map(String::from).into())));
    assert_rate_is_bounded(&rig, started);
}

#[tokio::test]
async fn when_four_requests_in_ten_are_turned_away_it_backs_off_as_told_and_goes_on() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let (mut dice, started) = (dice(), Instant::now());
    rig.proxy().disturb(move |_| [429, 500].get(dice.usize(..5)).copied().map(RequestFault::Refuse));
    rig.edit(json!({"paused": true})).await;
    rig.wait_for_condition("RepairAllowed", "False Paused").await;
    rig.edit(json!({"template": {"instanceType": "m6i.2xlarge"}})).await;
    let has_the_size = |set: &Value| set["spec"]["template"].provider_spec()["instanceType"] == "m6i.2xlarge";
    rig.wait_for("the templates", |cluster| (0..3).all(|slot| has_the_size(cluster.set_of(slot)))).await;

    assert_rate_is_bounded(&rig, started);
    assert!(rig.quorate.log().contains("backing off"));
    // Writes of one kind are sent one after another, so none was already on its way.
    let writes = rig.proxy().writes();
    let kind_of = |request: &Request| (request.method.clone(), request.resource.clone());
    for refused in writes.iter().filter(|request| request.status == Some(429)) {
        let next = writes.iter().find(|it| it.at > refused.at && kind_of(it) == kind_of(refused));
        assert!(
            next.is_none_or(|next| next.at >= refused.at + Duration::from_secs(1)),
            "{refused} came again early"
        );
    }
}

#[tokio::test]
async fn a_retry_after_is_honoured() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    rig.wait_until_idle().await;
    rig.proxy().forget_requests();
    rig.proxy().refuse(429, |request| request.subresource == "status");
    rig.edit(json!({"paused": true})).await;

    let tries = || {
        rig.proxy()
            .writes()
            .into_iter()
            .filter(|it| it.subresource == "status")
            .map(|it| it.at)
            .collect::<Vec<_>>()
    };
    rig.eventually("three tries", async || tries().len() >= 3).await;
    assert!(tries().windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)), "{:?}", tries());
}

#[tokio::test]
async fn a_404_for_machine_sets_in_an_opt_out_is_waited_out() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    rig.proxy().refuse(404, |request| request.resource == Kind::MACHINE_SET.plural);
    rig.proxy().cut_connections();
    rig.delete(Kind::CONTROL_PLANE, "cluster").await;
    assert!(rig.wait_for_condition("Degraded", "True Unreadable").await.contains("discovery"));
    rig.quorate.restart();
    let is_held = |cluster: &Cluster| cluster.masters().iter().all(|it| it.label(SLOT).is_some());
    rig.stays_past("the masters stay in their sets", A_WHILE * 5, is_held).await;

    rig.proxy().clear_faults();
    let end = rig.wait_for("the opt-out", |cluster| cluster.control_plane().is_null()).await;
    assert_handed_back(&end, &rig.first_masters::<3>());
    assert_eq!(rig.observations().machines(Step::Created).len(), 0);
}

#[tokio::test]
async fn a_writer_that_keeps_changing_the_health_check_is_named_and_fought_slowly() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let (patch, mut undone) = (r#"{"spec": {"maxUnhealthy": "100%"}}"#, Vec::new());
    let namespace = ["-n", "openshift-machine-api"];
    for _ in 0..6 {
        let arguments = [
            "patch",
            "machinehealthcheck",
            "control-plane",
            "--type=merge",
            "--field-manager=rival",
            "-p",
            patch,
        ];
        rig.kubectl(&[&namespace[..], &arguments].concat()).await.success();
        let writes = || {
            rig.proxy()
                .writes()
                .into_iter()
                .filter(|it| it.is("PATCH", Kind::HEALTH_CHECK) && it.status == Some(200))
        };
        rig.eventually("quorate's answer", async || writes().count() > undone.len()).await;
        undone = writes().map(|write| write.at).collect();
    }
    assert!(undone[5] - undone[4] >= Duration::from_secs(2), "{undone:?}");
    assert!(rig.wait_for_condition("Degraded", "True Contested").await.contains("Field manager rival"));
    let counts = |cluster: &Cluster| -> Vec<Value> {
        cluster
            .events()
            .into_iter()
            .filter(|it| it["reason"] == "HealthCheckUpdated")
            .map(|it| it["count"].clone())
            .collect()
    };
    rig.wait_for("one Event that counts them", |cluster| counts(cluster) == [6]).await;
    rig.wait_for_condition("Degraded", "False AsExpected").await;
}

#[tokio::test]
async fn a_patch_with_a_null_inside_a_list_is_rolled_out_and_a_huge_one_is_refused() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let doubling = (0..13).map(|n| json!({"op": "copy", "from": "/a", "path": format!("/a/{n}")}));
    let operations: Value = [add("/a", json!({}))].into_iter().chain(doubling).collect();
    let domain = |n| json!({"name": format!("d{n}"), "providerSpecPatch": vec![add("/b", json!(n)); 64]});
    let domains: Value = (0..16).map(domain).collect();
    rig.edit(json!({"template": {"providerSpecPatch": operations}, "failureDomains": domains})).await;
    assert!(rig.wait_for_condition("Degraded", "True InvalidSpec").await.contains("Make the patch smaller"));
    assert_eq!(rig.quorate.probe("/healthz").await, Some(200));

    let disks = add("/blockDevices", json!([{"ebs": {"volumeSize": 200, "iops": null}}]));
    let rollout = json!({"strategy": "RollingUpdate"});
    rig.edit(json!({"template": {"providerSpecPatch": [disks]}, "failureDomains": null, "rollout": rollout}))
        .await;
    let new = rig.wait_for_new_master(1).await;
    assert_eq!(
        rig.get(Kind::MACHINE, &new).await.provider_spec()["blockDevices"][0]["ebs"]["volumeSize"],
        200
    );
}

#[tokio::test]
async fn a_token_file_may_end_in_a_newline_and_is_followed_whatever_the_clock_says() {
    let sandbox = Config::light().quorate_crd().start().await;
    let kubeconfig = sandbox.proxy().kubeconfig(Some("TOKEN"));
    let token_file = kubeconfig.with_extension("token");
    let mut config = quorate_e2e::parse_yaml(&std::fs::read_to_string(&kubeconfig).unwrap()).remove(0);
    config["users"][0]["user"] = json!({"tokenFile": token_file});
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    std::fs::write(&token_file, format!("{}\n", sandbox.quorate_token())).unwrap();
    let quorate = sandbox
        .spawn_quorate(quorate_e2e::QuorateOptions { kubeconfig: Some(&kubeconfig), ..Default::default() });
    sandbox.apply_control_plane(json!({})).await;
    sandbox.wait_for("the adoption", |cluster| cluster.reads("RepairAllowed") == "True Armed").await;

    // A time-out that the wall clock could hold up would leave the old token in use here.
    std::fs::write(&token_file, "revoked\n").unwrap();
    sandbox.proxy().forget_requests();
    sandbox.patch(Kind::CONTROL_PLANE, "cluster", json!({"spec": {"paused": true}})).await;
    let first_answer = || sandbox.proxy().writes().first().and_then(|write| write.status);
    sandbox.eventually("the next write", async || first_answer().is_some()).await;
    assert_eq!(first_answer(), Some(401));
    std::fs::write(&token_file, sandbox.quorate_token()).unwrap();
    sandbox.wait_for("the pause", |cluster| cluster.reads("RepairAllowed") == "False Paused").await;
    assert_eq!(quorate.exit_status(), None);
}

#[tokio::test]
async fn an_adoption_that_admission_would_stop_halfway_does_not_begin() {
    let rig = Rig::running(Config::light()).await;
    let last = rig.first_masters::<3>()[2].to_owned();
    rig.proxy().refuse(422, move |request| request.is("PATCH", Kind::MACHINE) && request.name == last);
    rig.apply_control_plane(json!({})).await;
    assert!(rig.wait_for_condition("Degraded", "True WriteFailed").await.contains("dry run"));
    assert_eq!(rig.writes_to_others(), [""; 0]);
    rig.proxy().clear_faults();
    rig.wait_for_condition("Adopted", "True Adopted").await;
}
