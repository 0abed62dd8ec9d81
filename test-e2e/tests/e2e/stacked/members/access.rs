use std::{io::ErrorKind, net::TcpListener};

use super::*;

async fn wait_for_warning(rig: &Rig, text: &str) {
    let says_it =
        |warning: &Value| warning["reason"] == "EtcdUnreachable" && warning["message"].text().contains(text);
    let cluster =
        rig.wait_for(text, |cluster| cluster.status()["warnings"].items().iter().any(says_it)).await;
    assert!(cluster.status()["etcd"].is_null() && cluster.reads("Degraded") != "True", "{cluster}");
}

/// Any pass that has a step reads etcd afresh. Otherwise it would take half a minute.
async fn prompt_a_reading(rig: &Rig, seconds: u32) {
    rig.edit(json!({"repair": {"unhealthyAfter": format!("{seconds}s")}})).await;
}

#[tokio::test]
async fn etcd_is_read_only_with_the_switch_the_component_and_a_valid_certificate_and_only_at_members_addresses()
 {
    let sandbox = on(Release::From4_19).quorate_crd().start().await;
    let arguments = &["--log-level", "trace"];
    let rig = Rig::around(sandbox, quorate_e2e::QuorateOptions { arguments, ..Default::default() });
    let [a, _, _] = rig.first_masters();
    // Each Machine lists one more address, as it does the API's floating one.
    let decoys: Vec<_> = rig
        .cluster()
        .instances
        .iter()
        .map(|it| TcpListener::bind((it.second_address, 2379)).unwrap())
        .collect();
    let expired_key = rig.issue_etcd_client_certificate(true).await;
    rig.opt_in(json!({})).await;
    assert!(rig.cluster().status()["etcd"].is_null() && !rig.quorate.log().contains("etcd-client"));

    rig.edit(json!({"etcd": {"manageMembers": true}})).await;
    wait_for_warning(&rig, "Install the etcd-access component").await;
    rig.grant_etcd_access().await;
    prompt_a_reading(&rig, 301).await;
    wait_for_warning(&rig, "client certificate has expired").await;
    let key = rig.issue_etcd_client_certificate(false).await;
    prompt_a_reading(&rig, 302).await;
    let cluster = rig.wait_for("the new certificate to be used", sees_every_member_healthy).await;
    assert!(cluster.status()["warnings"].is_null(), "{cluster}");

    // An ailing master makes the readings frequent, and the alarm stops every write that could prompt one.
    rig.set_guard_ready(a, false);
    rig.wait_for("A to ail", |cluster| cluster.status_of(a)["ready"] == false).await;
    rig.set_no_space_alarm(a, 0xdead, true).await;
    rig.eventually("the alarm", async || rig.quorate.log().contains("NOSPACE alarm from member dead")).await;
    rig.set_no_space_alarm(a, 0xdead, false).await;
    rig.assert_untouched().await;
    assert_eq!(rig.cluster().members.len(), 3);

    for decoy in decoys {
        decoy.set_nonblocking(true).unwrap();
        assert_eq!(decoy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
    let said = format!("{}{}", rig.quorate.log(), rig.cluster());
    for key in [key, expired_key] {
        use base64::Engine;
        let as_stored = base64::prelude::BASE64_STANDARD.encode(&key);
        assert!(!said.contains(key.lines().nth(2).unwrap()) && !said.contains(&as_stored[120..180]));
    }
}
