use std::time::Duration;

use quorate_e2e::{Config, Kind, Object, Operand, Server, Step::*, Violation};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

use crate::support::machine_sets::give_a_set;

#[tokio::test]
async fn a_master_is_replaced_without_quorate_and_no_write_is_lost() {
    let sandbox = Config::stacked().managed_haproxy().start().await;
    let [a, _, _] = sandbox.first_masters();
    give_a_set(&sandbox, a).await;
    let writer = sandbox.start_writer();

    sandbox.delete(Kind::MACHINE, a).await;
    sandbox.wait_for("the replacement", |cluster| cluster.machine(a).is_none() && cluster.is_steady(3)).await;
    let seen = sandbox.observations();
    let d = seen.machines(Created)[0];
    sandbox
        .eventually("HAProxy to have the three masters", async || {
            let servers = sandbox.haproxy().servers().await;
            servers.iter().all(Server::is_up)
                && servers.iter().map(|server| &server.name).eq(["master1", "master2", d])
        })
        .await;

    let report = writer.finish().await;
    assert!(report.acknowledged_writes > 0 && report.lost.is_empty(), "{report}");
    seen.assert_safe();
    assert!(
        seen.fewest_live_voters == 2 && seen.restarted(Operand::Etcd).contains(&d),
        "{}",
        seen.timeline()
    );
    seen.assert_order(&[(Joined, d), (Promoted, d), (MemberRemoved, a), (Drained, a), (Terminated, a)]);
}

#[tokio::test]
async fn a_revision_restarts_the_real_api_servers_in_turn_and_a_client_notices_nothing() {
    let sandbox = Config::stacked().restarting_api_servers().start().await;
    let writer = sandbox.start_writer();
    sandbox.request_revision(Operand::ApiServer);
    let mut fewest_serving = 3;
    sandbox
        .wait_for("the revision to end", |cluster| {
            fewest_serving = fewest_serving.min(cluster.instances.iter().filter(|it| it.is_serving).count());
            cluster.revisions_are_done()
        })
        .await;

    let report = writer.finish().await;
    assert!(
        report.acknowledged_writes > 0 && report.lost.is_empty() && report.failures.is_empty(),
        "{report}"
    );
    assert_eq!(sandbox.observations().restarted(Operand::ApiServer), sandbox.first_masters::<3>());
    assert_eq!(fewest_serving, 2);
}

#[tokio::test]
async fn silently_losing_two_masters_takes_the_api_down_until_one_returns() {
    let sandbox = Config::stacked().start().await;
    let [a, b, _] = sandbox.first_masters();
    let writer = sandbox.start_writer();
    let writes_go_on = async || {
        let goal = writer.acknowledged_writes() + 5;
        sandbox.eventually("more writes", async || writer.acknowledged_writes() >= goal).await;
    };

    let server = (sandbox.cluster().instance(a).unwrap().address, sandbox.haproxy().server_port);
    let mut connection = TcpStream::connect(server).await.unwrap();
    sandbox.kill(a).await;
    writes_go_on().await;
    let heard = timeout(Duration::from_millis(100), connection.read_u8()).await;
    assert!(heard.is_err(), "the death was not silent: {heard:?}");
    TcpStream::connect(server).await.expect("a dead master refuses no connection");
    sandbox.observations().assert_safe();

    sandbox.power_off(b);
    let attempt =
        sandbox.kubectl(&["create", "--request-timeout=3s", "secret", "generic", "impossible"]).await;
    assert!(!attempt.status.success(), "{attempt:?}");
    assert_eq!(sandbox.observations().violations, [Violation::QuorumLost { live: 1, voters: 3 }]);

    sandbox.power_on(a);
    sandbox.power_on(b);
    writes_go_on().await;
    sandbox.wait_for("the masters to recover", |cluster| cluster.is_steady(3)).await;
    assert_eq!(writer.finish().await.lost, [""; 0]);
}

#[tokio::test]
async fn an_isolated_leader_keeps_a_ready_guard_and_falls_behind_until_the_partition_heals() {
    let sandbox = Config::stacked().partitionable_etcd().start().await;
    let [a, b, _] = sandbox.first_masters();
    let index_of = async |machine| sandbox.raft_position(machine).await.map(|position| position.index);
    sandbox.make_etcd_leader(a).await;

    sandbox.set_etcd_isolated(a, true);
    sandbox
        .eventually("A to have no leader, and the others a new one", async || {
            let (of_a, of_b) = (sandbox.raft_position(a).await, sandbox.raft_position(b).await);
            of_a.is_some_and(|it| it.leader.is_none())
                && of_b.and_then(|it| it.leader).is_some_and(|leader| leader != a)
        })
        .await;
    let (stuck_at, writer) = (index_of(a).await, sandbox.start_writer());
    sandbox.eventually("some writes", async || writer.acknowledged_writes() >= 5).await;
    let is_reported =
        |cluster: &quorate_e2e::Cluster| cluster.operator(Operand::Etcd).is("EtcdMembersDegraded");
    assert!(sandbox.wait_for("the operator to notice", is_reported).await.guard_of(a).unwrap().is("Ready"));
    let goal = index_of(b).await;
    assert!(index_of(a).await == stuck_at && stuck_at < goal, "{stuck_at:?} {goal:?}");

    sandbox.set_etcd_isolated(a, false);
    sandbox.eventually("A to catch up", async || index_of(a).await >= goal).await;
    assert_eq!(writer.finish().await.lost, [""; 0]);
    sandbox.observations().assert_safe();
}
