use std::time::Duration;

use quorate_e2e::{Config, Kind, NAMESPACE, Object, Operand, Server, default_provider_spec, master_machine};
use serde_json::json;

#[tokio::test]
async fn the_proxy_records_drops_holds_and_refuses_requests() {
    let sandbox = Config::light().start().await;
    let proxy = sandbox.proxy();
    let kubeconfig = format!("--kubeconfig={}", proxy.kubeconfig(None).display());
    let create = async |name| sandbox.kubectl(&[&kubeconfig, "create", "secret", "generic", name]).await;
    let exists = async |name| sandbox.find(Kind::SECRET, name).await.is_some();

    proxy.drop_next_reply(|request| request.is("POST", Kind::SECRET));
    assert!(!create("unanswered").await.status.success());
    assert!(exists("unanswered").await);

    let mut held = proxy.hold_next(|request| request.is_write());
    let (late, ()) = tokio::join!(create("late"), async {
        held.arrived().await;
        assert!(!exists("late").await);
        assert_eq!(held.release().await, 201);
    });
    late.success();

    let outage = proxy.clone();
    proxy.on_write(2, move |_| outage.go_down_for(Duration::MAX));
    create("first").await.success();
    assert!(!create("second").await.status.success());
    assert!(exists("second").await);
    proxy.clear_faults();

    proxy.refuse(403, |request| request.is_write());
    assert!(create("refused").await.stderr.contains("proxy refused"));
    let writes: Vec<_> = proxy.writes().iter().map(|write| (write.to_string(), write.status)).collect();
    assert_eq!(writes, [201, 201, 201, 201, 403].map(|status| ("POST secrets".to_owned(), Some(status))));
}

#[tokio::test]
async fn the_proxy_keeps_a_delayed_watch_behind() {
    let sandbox = Config::light().start().await;
    let [a, _, _] = sandbox.first_masters();
    let proxy = sandbox.proxy();
    let kubeconfig = format!("--kubeconfig={}", proxy.kubeconfig(None).display());
    proxy.delay_watch(Kind::MACHINE, Duration::MAX);

    let arguments =
        [&kubeconfig, "wait", "machine", a, "--for=jsonpath={.metadata.labels.seen}=yes", "--timeout=90s"];
    let mut watcher = std::pin::pin!(sandbox.kubectl(&arguments));
    let change = async {
        sandbox
            .eventually("a watch", async || proxy.requests().iter().any(|request| request.is_watch()))
            .await;
        sandbox.patch(Kind::MACHINE, a, json!({"metadata": {"labels": {"seen": "yes"}}})).await;
        proxy.wait_until_quiet(Duration::from_millis(500)).await;
    };
    tokio::select! {
        output = &mut watcher => panic!("the watch was not delayed: {output:?}"),
        () = change => proxy.clear_faults(),
    }
    watcher.await.success();
}

#[tokio::test]
async fn haproxy_checks_added_servers_and_forgets_them_on_reload() {
    let sandbox = Config::light().haproxy().start().await;
    let [a, _, _] = sandbox.first_masters();
    let haproxy = sandbox.haproxy();
    let up = async || -> Vec<String> {
        haproxy.servers().await.into_iter().filter(Server::is_up).map(|server| server.name).collect()
    };
    sandbox.create(&master_machine("d", default_provider_spec("us-east-1a"))).await;
    let cluster = sandbox.wait_for("D to serve", |now| now.instance("d").is_some_and(|d| d.is_serving)).await;
    assert_eq!(haproxy.servers().await.len(), 3);

    let address = cluster.instance("d").unwrap().address;
    haproxy.command(&format!("add server api/d {address}:{} check", haproxy.server_port)).await;
    haproxy.command("enable health api/d; enable server api/d").await;
    haproxy.add_foreign_server("foreign").await;
    sandbox.power_off(a);
    let passed = async || {
        haproxy
            .command("show stat")
            .await
            .lines()
            .any(|row| row.starts_with("api,d,") && row.contains("L7OK"))
    };
    sandbox.eventually("D to pass a check", passed).await;
    sandbox
        .eventually("the dead servers to be down", async || up().await == ["master1", "master2", "d"])
        .await;

    haproxy.reload().await;
    let names: Vec<_> = haproxy.servers().await.into_iter().map(|server| server.name).collect();
    assert_eq!(names, ["master0", "master1", "master2"]);
}

#[tokio::test]
async fn authorization_and_admission_are_real() {
    let sandbox = Config::light().masters(0).start().await;
    let token = sandbox.service_account_token(NAMESPACE, "nobody").await;
    let kubeconfig = format!("--kubeconfig={}", sandbox.kubeconfig_for(&token).display());
    let refusal = sandbox.kubectl(&[&kubeconfig, "get", "machines"]).await.stderr;
    assert!(refusal.contains("nobody\" cannot list resource \"machines\""), "{refusal}");

    sandbox
        .mutate_new_machines(|_| json!([{"op": "add", "path": "/metadata/labels/admitted", "value": "yes"}]))
        .await;
    sandbox.add_installed_master(&master_machine("a", default_provider_spec("us-east-1a"))).await;
    assert_eq!(sandbox.get(Kind::MACHINE, "a").await.label("admitted"), Some("yes"));
}

#[tokio::test]
async fn a_cluster_can_lack_the_machine_api_and_get_it_later() {
    let sandbox = Config::light().without_machine_api().without_crd(Kind::ETCD).start().await;
    assert!(!sandbox.kubectl(&["get", "machines"]).await.status.success());
    assert_eq!(sandbox.cluster().master_nodes().len(), 3);

    sandbox.install_openshift_crd(Kind::MACHINE).await;
    sandbox.create(&master_machine("d", default_provider_spec("us-east-1a"))).await;
    sandbox.wait_for("D to vote", |cluster| cluster.is_voter("d")).await;
}

#[tokio::test]
async fn upgrades_and_restores_show_in_the_objects() {
    let sandbox = Config::light().start().await;
    let [a, b, c] = sandbox.first_masters();

    sandbox.set_upgrading(true).await;
    assert!(sandbox.get(Kind::CLUSTER_VERSION, "version").await.is("Progressing"));
    sandbox.suppress_budget(true).await;
    sandbox.hold_etcd_for(quorate_e2e::EtcdStep::Revision, c);
    sandbox.request_revision(Operand::Etcd);
    sandbox
        .wait_for("the installer to reach C", |cluster| cluster.installing_on(Operand::Etcd) == Some(c))
        .await;
    sandbox.forget_machine(a).await;
    sandbox.terminate_instance(b);
    sandbox.settle().await;

    let cluster = sandbox.cluster();
    assert_eq!(cluster.revisions_of(Operand::Etcd, c).map(|(current, _)| current), Some(7));
    assert!(cluster.budget().is_null());
    assert!(cluster.is_voter(a) && cluster.node_of(a).is_some() && cluster.machine(a).is_none(), "{cluster}");
    assert_eq!(cluster.machine(b).unwrap().phase(), "Failed");

    sandbox.remove_member(b).await;
    assert_eq!(sandbox.cluster().voters(), [a, c]);
}
