use quorate_e2e::{Config, Kind, Operand, Step};
use serde_json::json;

use crate::{support::haproxy::wait_for_pool, support::rig::*};

#[tokio::test]
async fn three_masters_become_five_survive_two_deaths_and_become_three_with_no_write_lost() {
    let rig = Rig::balanced(Config::stacked(), json!({"repair": {"unhealthyAfter": "2s"}})).await;
    let [a, b, _] = rig.first_masters();
    let writer = rig.start_writer();
    rig.edit(json!({"replicas": 5})).await;
    let cluster = rig.wait_until_replaced(&[], 5).await;
    wait_for_pool(&rig, &cluster.master_names()).await;
    assert_eq!(rig.observations().degradations, [""; 0]);

    futures::future::join(rig.kill(a), rig.kill(b)).await;
    rig.wait_for_condition("RepairAllowed", "False TooManyUnhealthy").await;
    let before = writer.acknowledged_writes();
    rig.eventually("writes to go on with two masters dead", async || {
        writer.acknowledged_writes() > before + 10
    })
    .await;
    assert_eq!(rig.churn().1, [""; 0]);
    futures::future::join_all([a, b].map(|name| rig.delete(Kind::MACHINE, name))).await;
    rig.wait_until_replaced(&[a, b], 5).await;

    let degraded = rig.observations().degradations.len();
    rig.edit(json!({"replicas": 3})).await;
    let cluster = rig.wait_until_replaced(&[], 3).await;
    wait_for_pool(&rig, &cluster.master_names()).await;

    let (report, seen) = (writer.finish().await, rig.observations());
    println!("{report}\n{} restarts of etcd", seen.restarted(Operand::Etcd).len());
    assert!(report.lost.is_empty() && !seen.restarted(Operand::Etcd).is_empty(), "{report}");
    seen.assert_safe();
    assert_eq!((seen.fewest_voters, seen.degradations.len()), (3, degraded), "{:?}", seen.degradations);
    let released = seen.machines(Step::Released);
    let in_turn = released.iter().flat_map(|name| [(Step::Released, *name), (Step::Terminated, *name)]);
    seen.assert_order(&in_turn.collect::<Vec<_>>());
    assert_eq!((released.len(), seen.machines(Step::Created).len()), (4, 4));
    assert_eq!(cluster.all(Kind::MACHINE_SET).len(), 3);
}
