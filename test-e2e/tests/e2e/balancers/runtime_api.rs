//! quorate's HAProxy client against 2.6 and 3.0, with no cluster.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use quorate::{
    balancer::{Backend, Haproxy},
    model::{Target, TargetChange, TargetKey},
};
use quorate_e2e::{HaProxy, HaProxySetup, LoneHaProxy};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::session::assert_fails;

async fn on_each_version(more: &str, test: impl AsyncFn(&HaProxy, Haproxy)) {
    for is_newer in [false, true] {
        let lone = LoneHaProxy::start(&HaProxySetup { is_newer, more: more.into() }).await;
        test(&lone.0, client(&lone.0, lone.0.runtime_api)).await;
    }
}

fn client(haproxy: &HaProxy, address: SocketAddr) -> Haproxy {
    let mut spec = haproxy.spec();
    spec["runtimeAPI"]["address"] = address.to_string().into();
    Haproxy(serde_json::from_value(spec).unwrap())
}

async fn target(client: &mut Haproxy, name: &str) -> Option<Target> {
    client.read().await.unwrap().pools.remove(0).targets.into_iter().find(|it| it.handle == name)
}

fn add_at(address: IpAddr) -> TargetChange {
    TargetChange::Add { machine: "d".into(), zone: String::new(), key: TargetKey::Address(address) }
}

fn add(haproxy: &HaProxy) -> TargetChange {
    add_at(haproxy.address.ip())
}

#[tokio::test]
async fn a_server_is_added_drained_and_removed_and_each_can_be_done_twice() {
    on_each_version("", async |haproxy, mut client| {
        let first = haproxy.servers().await[0].address.ip();
        for address in [first, first, haproxy.address.ip()] {
            client.change("", &add_at(address)).await.unwrap();
            let added = haproxy.servers().await.pop().unwrap();
            assert_eq!((added.name.as_str(), added.address.ip()), ("quorate-d", address));
            assert!(added.status.starts_with("DOWN"), "{added:?}");
        }
        let added = target(&mut client, "quorate-d").await.unwrap();
        for (change, left) in
            [(TargetChange::Drain(added.clone()), Some("Disabled")), (TargetChange::Remove(added), None)]
        {
            for _ in 0..2 {
                client.change("", &change).await.unwrap();
            }
            assert_eq!(
                target(&mut client, "quorate-d").await.map(|it| it.state.to_string()).as_deref(),
                left
            );
        }
        assert_eq!(haproxy.servers().await.len(), 3);
    })
    .await;
}

#[tokio::test]
async fn the_newer_version_is_3_or_later() {
    let lone = LoneHaProxy::start(&HaProxySetup { is_newer: true, more: String::new() }).await;
    let info = lone.0.command("show info").await;
    let major =
        info.lines().find_map(|line| line.strip_prefix("Version: ")?.split('.').next()?.parse::<u8>().ok());
    assert!(major >= Some(3), "{info}");
}

#[tokio::test]
async fn a_server_that_another_tracks_is_switched_off_and_leaves_its_address_to_the_next_master() {
    on_each_version(
        "backend ignition\n  server first 127.0.0.1:1 track api/master0",
        async |haproxy, mut client| {
            let (old, address) =
                (target(&mut client, "master0").await.unwrap(), haproxy.servers().await[0].address.ip());
            client.change("", &TargetChange::Remove(old.clone())).await.unwrap();
            assert_eq!(haproxy.servers().await[0].status, "MAINT");
            let contents = client.read().await.unwrap();
            assert!(contents.pools[0].targets.iter().all(|it| it.key != old.key && it.handle != old.handle));
            let caveat = contents.caveat.unwrap();
            assert!(caveat.contains("master0") && caveat.contains("`track`"), "{caveat}");
            client.change("", &add_at(address)).await.unwrap();
        },
    )
    .await;
}

#[tokio::test]
async fn a_server_with_no_weight_is_up_and_does_not_count_as_serving() {
    on_each_version("  server idle 127.0.0.1 weight 0\n  server busy 127.0.0.1", async |_, mut client| {
        let (idle, busy) =
            (target(&mut client, "idle").await.unwrap(), target(&mut client, "busy").await.unwrap());
        assert_eq!([idle.state, busy.state].map(|it| it.to_string()), ["Disabled", "Registered"]);
        assert!(idle.cause.unwrap().contains("weight 0") && busy.cause.is_none());
    })
    .await;
}

#[tokio::test]
async fn an_algorithm_that_takes_no_added_server_is_named_with_a_remedy_that_works() {
    on_each_version("  balance source", async |haproxy, mut client| {
        assert_fails(client.change("", &add(haproxy)).await, "Failed", "`hash-type consistent`");
    })
    .await;
    on_each_version("  balance source\n  hash-type consistent", async |haproxy, mut client| {
        client.change("", &add(haproxy)).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_change_that_never_reaches_haproxy_is_not_taken_for_done() {
    on_each_version("", async |haproxy, mut direct| {
        let old = target(&mut direct, "master0").await.unwrap();
        let changes = [add(haproxy), TargetChange::Drain(old.clone()), TargetChange::Remove(old)];
        for (answer, cause) in [("", "with no answer"), ("\n", "it did not")] {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            let mut client = client(haproxy, listener.local_addr().unwrap());
            let pass_on_only_readings = async {
                loop {
                    let (mut stream, mut command) =
                        (BufReader::new(listener.accept().await.unwrap().0), String::new());
                    stream.read_line(&mut command).await.unwrap();
                    let reply = if command.starts_with("show") {
                        haproxy.command(command.trim()).await
                    } else {
                        answer.into()
                    };
                    stream.write_all(reply.as_bytes()).await.unwrap();
                }
            };
            let change = async {
                for change in &changes {
                    assert_fails(client.change("", change).await, "Failed", cause);
                }
            };
            tokio::select! {
                _ = pass_on_only_readings => {}
                () = change => {}
            }
        }
    })
    .await;
}
