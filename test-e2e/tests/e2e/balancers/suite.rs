//! One sequence of checks, run against every back end. Each back end has a single test, since most of it is waiting.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use quorate_e2e::{
    Cluster, Config, HaProxySetup, Kind, Object, Step,
    cloud::{Cloud, OUTBOUND_POOL, Provider, SECRET, SSH_POOLS, nic_name},
};
use serde_json::{Value, json};

use super::{assert_no_secret_leaked, store_secret};
use crate::support::rig::*;

const FOREIGN: &str = "foreign";

#[tokio::test]
async fn moto_passes_the_suite() {
    let rig = Rig::running(Provider::Aws.config()).await;
    let cloud = Cloud::moto(&rig).await;
    Suite { rig: &rig, cloud: Some(&cloud) }.run().await;
}

#[tokio::test]
async fn aws_passes_the_suite_though_it_takes_thirty_seconds_to_stop_sending() {
    run_against_fake(Provider::Aws, Duration::from_secs(30)).await;
}

#[tokio::test]
async fn gcp_passes_the_suite() {
    run_against_fake(Provider::Gcp, Duration::from_secs(4)).await;
}

#[tokio::test]
async fn azure_passes_the_suite_with_old_nic_names_no_named_public_balancer_and_a_pool_for_each_master() {
    run_against_fake(Provider::Azure, A_WHILE).await;
}

#[tokio::test]
async fn haproxy_3_passes_the_suite_and_a_reload() {
    let rig =
        Rig::running(Config::light().haproxy_with(HaProxySetup { is_newer: true, more: String::new() }))
            .await;
    let suite = Suite { rig: &rig, cloud: None };
    suite.run().await;
    // The configuration file names two masters that are gone, and neither successor.
    rig.haproxy().reload().await;
    rig.haproxy().add_foreign_server(FOREIGN).await;
    suite.wait_until_in_step().await;
}

async fn run_against_fake(provider: Provider, drain: Duration) {
    let (rig, cloud) = (Rig::running(provider.config()).await, Cloud::fake(provider).await);
    cloud.state().drain = drain;
    // Only AWS says when a target has passed its checks.
    cloud.state().warm_up = Duration::from_secs(if provider == Provider::Aws { 3 } else { 0 });
    Suite { rig: &rig, cloud: Some(&cloud) }.run().await;

    // The fakes keep a record, which is finer than what the suite sees by polling.
    let (cluster, seen, [a, _, _]) = (rig.cluster(), rig.observations(), rig.first_masters());
    let terminated = seen.events[seen.position(Step::Terminated, a).unwrap()].at;
    let members = cloud.state().members.clone();
    for pool in provider.pools() {
        let record = |machine| {
            let id = provider.member_id(pool, cluster.instance(machine));
            members.iter().find(|member| member.pool == pool && member.id == id).unwrap()
        };
        let (old, new) = (record(a), record(seen.machines(Step::Created)[0]));
        assert!(new.serves_from <= old.taken_out_at.unwrap(), "A left {pool} before its successor served");
        assert!(old.taken_out_at.unwrap() + drain <= terminated, "A did not outlive its drain from {pool}");
        let is_a_target_pool = provider == Provider::Gcp && pool == "api";
        assert!(
            is_a_target_pool || old.taken_out_at.unwrap() + drain <= old.gone_at.unwrap(),
            "{pool} cut A off"
        );
    }
    if provider == Provider::Azure {
        for member in members.iter().filter(|it| SSH_POOLS.contains(&it.pool.as_str())) {
            let slot = member.pool.rsplit('-').next().unwrap();
            assert!(member.id.replace("master-", "master").contains(&format!("master{slot}")), "{member:?}");
        }
        let way_out = members.iter().find(|it| it.pool == OUTBOUND_POOL && it.id == nic_name(a)).unwrap();
        assert!(way_out.gone_at.is_none_or(|gone| terminated <= gone), "A lost its way out");
    }
}

struct Suite<'a> {
    rig: &'a Rig,
    /// Without one, the balancer is the sandbox's HAProxy.
    cloud: Option<&'a Cloud>,
}

impl Suite<'_> {
    async fn run(&self) {
        let [a, b, c] = self.rig.first_masters();
        self.masters_are_put_in_beside_a_foreign_target().await;
        self.a_restart_writes_nothing().await;
        self.drift_is_corrected_with_one_read_a_minute(c).await;
        self.the_successor_is_in_before_a_master_leaves_and_its_instance_outlives_that(a).await;
        self.a_target_that_leaked_while_quorate_was_down_is_removed(b).await;
        self.rig.observations().assert_safe();
        assert_no_secret_leaked(self.rig);
    }

    async fn masters_are_put_in_beside_a_foreign_target(&self) {
        let rig = self.rig;
        let mut spec = json!({});
        if let Some(cloud @ Cloud { provider, .. }) = self.cloud {
            cloud.connect(rig).await;
            store_secret(rig, &provider.secret_name(), provider.credentials(SECRET)).await;
            for pool in provider.pools() {
                cloud.set_member(pool, &provider.member_id(pool, None), true).await;
            }
            if *provider == Provider::Azure {
                // The third master is to follow its peers.
                let nics = rig.first_masters::<3>().map(nic_name);
                let shared = provider.pools().into_iter().chain([OUTBOUND_POOL]);
                let seats = shared.flat_map(|pool| [(pool, &nics[0]), (pool, &nics[1])]);
                for (pool, nic) in seats.chain(SSH_POOLS.into_iter().zip(&nics)) {
                    cloud.set_member(pool, nic, true).await;
                }
            }
        } else {
            rig.haproxy().add_foreign_server(FOREIGN).await;
            spec["loadBalancers"]["haproxy"] = json!([rig.haproxy().spec()]);
        }
        rig.opt_in(spec).await;
        self.wait_until_in_step().await;
    }

    async fn a_restart_writes_nothing(&self) {
        let rig = self.rig;
        rig.wait_until_idle().await;
        rig.quorate.kill();
        rig.proxy().forget_requests();
        self.cloud.inspect(|cloud| cloud.state().calls.clear());
        rig.quorate.restart();
        rig.eventually("quorate to be back", async || rig.quorate.probe("/readyz").await == Some(200)).await;
        rig.eventually("a first plan", async || rig.quorate.metric("quorate_healthy_voters").await.is_some())
            .await;
        if let Some(cloud) = self.cloud {
            let is_over = || cloud.state().calls.last().is_some_and(|call| call.at.elapsed() > 3 * A_WHILE);
            rig.eventually("the first reading to be over", async || is_over()).await;
        }
        rig.wait_until_idle().await;
        let writes =
            rig.proxy().writes().into_iter().filter(|write| write.resource != "selfsubjectaccessreviews");
        assert_eq!(writes.map(|write| write.to_string()).collect::<Vec<_>>(), [""; 0]);
    }

    async fn drift_is_corrected_with_one_read_a_minute(&self, master: &str) {
        let Some(cloud @ Cloud { provider, .. }) = self.cloud else {
            let name = self.haproxy_servers().await.remove(master).unwrap();
            let command = format!("disable server api/{name}; del server api/{name}");
            assert!(self.rig.haproxy().command(&command).await.contains("Server deleted"));
            return self.wait_until_in_step().await;
        };
        for pool in provider.pools() {
            cloud
                .set_member(pool, &provider.member_id(pool, self.rig.cluster().instance(master)), false)
                .await;
        }
        self.wait_until_in_step().await;
        let calls = cloud.state().calls.clone();
        let is_change = |text: &str| {
            ["=Register", "/addInstance", "/networkInterfaces/"].iter().any(|it| text.contains(it))
        };
        // Each balancer has a client of its own, which does these when it starts.
        let is_set_up =
            |text: &str| ["/token", "/endpoints", "/networkInterfaces?"].iter().any(|it| text.contains(it));
        let mut last = BTreeMap::new();
        for call in
            calls.iter().take_while(|call| !is_change(&call.text)).filter(|call| !is_set_up(&call.text))
        {
            let since = last.insert(&call.text, call.at).map(|before| call.at - before);
            assert!(
                since.is_none_or(|since| since.as_secs() >= 60),
                "asked again after {since:?}: {}",
                call.text
            );
        }
    }

    async fn the_successor_is_in_before_a_master_leaves_and_its_instance_outlives_that(&self, old: &str) {
        let rig = self.rig;
        let new = self.a_released_master_serves_until_its_node_is_drained(old).await;
        let provider = self.cloud.map(|cloud| cloud.provider);
        if let Some(cloud) = self.cloud.filter(|cloud| cloud.provider != Provider::Aws) {
            self.only_the_drain_timeout_ends_the_drain(cloud, old).await;
        }
        rig.eventually("the old master's instance to be terminated", async || {
            let is_terminated = rig.observations().position(Step::Terminated, old).is_some();
            for pool in self.pools().await {
                assert!(pool.contains(old) || pool.contains(&new), "{pool:?} has neither {old} nor {new}");
                // On Azure it is switched off by now, and leaves the pool as its instance goes.
                let is_out = provider == Some(Provider::Azure) || !pool.contains(old);
                assert!(!is_terminated || is_out, "{old} was terminated while it got traffic");
            }
            is_terminated
        })
        .await;
        rig.wait_until_replaced(&[old], 3).await;
        self.wait_until_in_step().await;
    }

    /// Deletes the master, and gives its successor.
    async fn a_released_master_serves_until_its_node_is_drained(&self, old: &str) -> String {
        let rig = self.rig;
        let pod = rig.block_drain(old).await;
        rig.delete(Kind::MACHINE, old).await;
        let new = rig.wait_for_new_master(1).await;
        rig.wait_until_held(old, "Draining").await;
        let serves = |cluster: &Cluster, name: &str| {
            let targets = cluster.status_of(name)["loadBalancers"].items();
            !targets.is_empty()
                && targets.iter().all(|it| matches!(it["state"].text(), "Healthy" | "Registered"))
        };
        rig.wait_for("the successor to serve", |cluster| serves(cluster, &new)).await;
        rig.stays("nothing is taken out", |cluster| {
            cluster.events().iter().all(|event| event["reason"] != "TargetDraining")
        })
        .await;
        assert!(self.pools().await.iter().all(|pool| pool.contains(old)));
        rig.delete(Kind::POD.within("default"), &pod).await;
        new
    }

    /// GCP and Azure do not say when the connections have ended.
    async fn only_the_drain_timeout_ends_the_drain(&self, cloud: &Cloud, old: &str) {
        let rig = self.rig;
        rig.eventually("the cloud's own time to drain to pass", async || {
            let (cluster, state) = (rig.cluster(), cloud.state());
            cloud.provider.pools().into_iter().all(|pool| {
                let id = cloud.provider.member_id(pool, cluster.instance(old));
                let record = state.members.iter().find(|it| it.pool == pool && it.id == id).unwrap();
                record.taken_out_at.is_some_and(|at| at.elapsed() >= state.drain)
            })
        })
        .await;
        rig.quorate.restart();
        rig.eventually("quorate to be back", async || rig.quorate.probe("/readyz").await == Some(200)).await;
        rig.stays("the last hook stays", |it| !it.machine(old).unwrap().hooks("preTerminate").is_empty())
            .await;
        rig.wait_for("status to show the drain", |cluster| {
            cluster.status_of(old)["loadBalancers"].items().iter().any(|it| it["state"] == "Draining")
        })
        .await;
        rig.edit(json!({"loadBalancers": {"drainTimeout": "1s"}})).await;
    }

    /// The instance is terminated outside the API, and a person lets its Machine go.
    async fn a_target_that_leaked_while_quorate_was_down_is_removed(&self, master: &str) {
        let rig = self.rig;
        self.cloud.inspect(|cloud| cloud.state().drain = Duration::ZERO);
        rig.quorate.kill();
        let machine = rig.get(Kind::MACHINE, master).await;
        let hooks = machine["spec"]["lifecycleHooks"]["preDrain"].items().iter();
        let of_etcd = Value::from_iter(hooks.filter(|hook| hook["name"] == "EtcdQuorumOperator").cloned());
        let hooks = json!({"preDrain": of_etcd, "preTerminate": null});
        rig.patch(Kind::MACHINE, master, json!({"spec": {"lifecycleHooks": hooks}})).await;
        // With quorate down, nothing else keeps the successor's Node from coming before the member's removal.
        rig.break_provisioning(quorate_e2e::Provisioning::Held);
        rig.terminate_instance(master);
        rig.try_delete(Kind::MACHINE, master, "Background").await;
        rig.wait_for("its Machine to go", |cluster| cluster.machine(master).is_none()).await;
        assert!(self.pools().await.iter().all(|pool| pool.contains(master)));

        rig.fix_provisioning();
        rig.quorate.restart();
        rig.wait_until_replaced(&[master], 3).await;
        self.wait_until_in_step().await;
    }

    /// Until every pool holds exactly the masters and the foreign target, and status says so.
    async fn wait_until_in_step(&self) {
        let rig = self.rig;
        let wanted: BTreeSet<_> = rig.cluster().master_names().into_iter().chain([FOREIGN.into()]).collect();
        rig.eventually(&format!("every pool to hold {wanted:?}"), async || {
            self.pools().await.iter().all(|pool| *pool == wanted)
        })
        .await;
        if let Some(cloud) = self.cloud.filter(|cloud| cloud.provider == Provider::Azure) {
            let mut nics: Vec<_> =
                rig.cluster().master_names().iter().map(|name| vec![nic_name(name)]).collect();
            nics.sort_by_key(|nic| nic[0].replace("master-", "master"));
            rig.eventually("each master to be alone in its own pool", async || {
                futures::future::join_all(SSH_POOLS.map(|pool| cloud.members(pool))).await == nics
            })
            .await;
        }
        let (balancers, state) = match self.cloud.map(|cloud| cloud.provider) {
            None => (1, "Healthy"),
            Some(Provider::Aws) => (2, "Healthy"),
            Some(_) => (2, "Registered"),
        };
        rig.wait_for(&format!("every master to be {state} in every balancer"), |cluster| {
            let serves = |name: &String| {
                let targets = cluster.status_of(name)["loadBalancers"].items();
                targets.len() == balancers && targets.iter().all(|target| target["state"] == state)
            };
            cluster.reads("LoadBalancersSynced") == "True InStep" && cluster.master_names().iter().all(serves)
        })
        .await;
    }

    /// The targets of each pool, by Machine name where they have one.
    async fn pools(&self) -> Vec<BTreeSet<String>> {
        let Some(cloud @ Cloud { provider, .. }) = self.cloud else {
            return vec![self.haproxy_servers().await.into_keys().collect()];
        };
        let mut pools = Vec::new();
        for pool in provider.pools() {
            let (members, cluster) = (cloud.members(pool).await, self.rig.cluster());
            let mut candidates: Vec<_> = cluster.instances.iter().map(Some).collect();
            candidates.push(None);
            let name = |id: String| match candidates.iter().find(|it| provider.member_id(pool, **it) == id) {
                Some(instance) => instance.map_or(FOREIGN, |it| &it.machine).into(),
                None => id,
            };
            pools.push(members.into_iter().map(name).collect());
        }
        pools
    }

    /// The servers' names, by Machine name where they have one.
    async fn haproxy_servers(&self) -> BTreeMap<String, String> {
        let (servers, cluster) = (self.rig.haproxy().servers().await, self.rig.cluster());
        let machine = |ip: std::net::IpAddr| {
            cluster.instances.iter().find(|it| ip == it.address).map(|it| it.machine.clone())
        };
        servers.into_iter().map(|it| (machine(it.address.ip()).unwrap_or(it.name.clone()), it.name)).collect()
    }
}
