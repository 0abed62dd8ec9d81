//! Azure's balancers. One lists its members, but it is a member's NIC that says which pools it is in.
//!
//! Leaving a pool cuts a member's connections. The admin state `Down` only stops new ones, so that is the drain.

mod api;
mod nics;

use quorate_api::TargetState;
use serde_json::Value;

use super::{Access, NO_DRAIN, OPERATION_POLL, Result, items, text};
use crate::model::{BalancerError, Contents, Drains, Pool, Purpose, Takes, Target, TargetChange, TargetKey};
use api::{Api, is_same};

/// The workers of a master's two balancers update the same NIC, often at the same moment.
const UPDATE_TRIES: u32 = 6;
/// Those of the API server and of the machine config server.
const API_PORTS: [u64; 2] = [6443, 22623];
const ADDRESSES: &str = "loadBalancerBackendAddresses";
const WRITE_POOL: &str = "Microsoft.Network/loadBalancers/backendAddressPools/write";

pub struct Balancer {
    api: Api,
    id: String,
    /// What the IDs of the resource group's NICs start with.
    nics: String,
    register: nics::Register,
}

impl Balancer {
    pub fn new(access: &Access, resource_group: &str, name: &str) -> Result<Self> {
        let subscription = access.required("azure_subscription_id")?;
        let group =
            if resource_group.is_empty() { access.required("azure_resourcegroup")? } else { resource_group };
        let root =
            format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Network");
        Ok(Self {
            api: Api::new(access)?,
            id: format!("{root}/loadBalancers/{name}"),
            nics: format!("{root}/networkInterfaces"),
            register: nics::Register::default(),
        })
    }

    async fn get(&mut self) -> Result<Value> {
        self.api.get(&self.id, "Microsoft.Network/loadBalancers/read").await
    }

    pub async fn read(&mut self) -> Result<Contents> {
        let balancer = self.get().await?;
        let pools: Vec<_> = pools(&balancer).iter().filter(|pool| takes_nics(pool)).collect();
        let nics: Vec<_> =
            pools.iter().flat_map(|pool| members(pool)).filter_map(|id| nic_in(id, &self.nics)).collect();
        let knows_all = |owners: &nics::Owners| nics.iter().all(|nic| owners.knows(nic));
        let owners = self.register.owners(&mut self.api, &self.nics, knows_all).await?;
        let read = |pool: &Value| {
            let target = |id: &str| {
                let nic = nic_in(id, &self.nics);
                // A member that is no VM's NIC in this resource group keeps its whole ID, which no master has.
                let vm = nic.as_deref().and_then(|nic| owners.vm_of(nic)).unwrap_or_else(|| id.into());
                let mut own = items(&pool["properties"][ADDRESSES]).iter().filter(|it| is_of(it, id));
                let is_down = own.any(|address| address["properties"]["adminState"] == "Down");
                let state = if is_down { TargetState::Draining } else { TargetState::Registered };
                Target::new(id, TargetKey::Instance(vm), state)
            };
            Pool {
                id: text(&pool["name"]).into(),
                takes: Takes::Instances,
                drains: if rules(pool).is_empty() { Drains::Needlessly } else { Drains::UntilRemoved },
                purpose: Some(purpose(&balancer, pool)),
                targets: members(pool).map(target).collect(),
            }
        };
        let obstacle = pools.iter().find_map(|pool| self.check_can_drain(&balancer, pool).err());
        let caveat = obstacle.map(|obstacle| format!("{NO_DRAIN}, since {obstacle}"));
        Ok(Contents { pools: pools.into_iter().map(read).collect(), caveat })
    }

    fn check_can_drain(&self, balancer: &Value, pool: &Value) -> std::result::Result<(), String> {
        if rules(pool).is_empty() {
            Ok(())
        } else if self.api.is_stack() || balancer["sku"]["name"] != "Standard" {
            Err("only a Standard balancer outside Azure Stack has admin states".into())
        } else if rules_for(balancer, pool).any(|rule| rule["probe"].is_null()) {
            Err(format!("a rule of pool {} has no health probe", text(&pool["name"])))
        } else {
            Ok(())
        }
    }

    pub async fn change(&mut self, pool: &str, change: &TargetChange) -> Result<()> {
        let pool_id = format!("{}/backendAddressPools/{pool}", self.id);
        for tries in 0..UPDATE_TRIES {
            tokio::time::sleep(OPERATION_POLL * tries).await;
            let is_done = match change {
                TargetChange::Add { key, .. } => self.join(&key.to_string(), &pool_id).await?,
                TargetChange::Drain(target) => self.drain(&target.handle, &pool_id).await?,
                TargetChange::Remove(target) => self.leave(&target.handle, &pool_id).await?,
            };
            if is_done {
                return Ok(());
            }
        }
        Err(BalancerError::Failed(format!("someone else keeps changing pool {pool} or a master's NIC")))
    }

    /// Like `drain` and `leave`, it says false if someone else's update was first.
    async fn join(&mut self, vm: &str, pool_id: &str) -> Result<bool> {
        // A Machine that was made again under its old name has another NIC, so the list must be new.
        let owners = self.register.owners(&mut self.api, &self.nics, |_| false).await?;
        let Some(nic) = owners.nic_of(vm) else {
            return Err(BalancerError::Failed(format!("no NIC in its resource group belongs to VM {vm}")));
        };
        self.update_nic(nic, |nic| nics::join(nic, pool_id)).await
    }

    async fn drain(&mut self, member: &str, pool_id: &str) -> Result<bool> {
        let balancer = self.get().await?;
        let Some(pool) = pools(&balancer).iter().find(|pool| is_same(pool, pool_id)) else { return Ok(true) };
        let position = items(&pool["properties"][ADDRESSES]).iter().position(|it| is_of(it, member));
        let Some(position) = position.filter(|_| self.check_can_drain(&balancer, pool).is_ok()) else {
            return self.leave(member, pool_id).await;
        };
        let mut pool = pool.clone();
        pool["properties"][ADDRESSES][position]["properties"]["adminState"] = "Down".into();
        match self.api.put(pool_id, &pool, WRITE_POOL).await {
            // Left in the pool, it would get new connections until its instance died.
            Err(BalancerError::NoAccess(denial)) => match self.leave(member, pool_id).await? {
                true => Err(BalancerError::NoAccess(format!("{NO_DRAIN}, since {denial}"))),
                false => Ok(false),
            },
            outcome => outcome,
        }
    }

    async fn leave(&mut self, member: &str, pool_id: &str) -> Result<bool> {
        let Some(nic) = nic_in(member, &self.nics) else { return Ok(true) };
        let leave = |nic: &mut Value| {
            nics::leave(nic, pool_id);
            Ok(())
        };
        match self.update_nic(&nic, leave).await {
            Err(BalancerError::NotFound(_)) => Ok(true),
            outcome => outcome,
        }
    }

    async fn update_nic(&mut self, name: &str, edit: impl FnOnce(&mut Value) -> Result<()>) -> Result<bool> {
        let id = format!("{}/{name}", self.nics);
        let read = self.api.get(&id, nics::READ).await?;
        let mut nic = read.clone();
        edit(&mut nic)?;
        Ok(nic == read || self.api.put(&id, &nic, nics::WRITE).await?)
    }
}

fn pools(balancer: &Value) -> &[Value] {
    items(&balancer["properties"]["backendAddressPools"])
}

fn rules(balancer_or_pool: &Value) -> &[Value] {
    items(&balancer_or_pool["properties"]["loadBalancingRules"])
}

/// The properties of each rule that leads to the pool.
fn rules_for<'a>(balancer: &'a Value, pool: &Value) -> impl Iterator<Item = &'a Value> {
    let is_its = |rule: &&Value| rules(pool).iter().any(|it| is_same(it, text(&rule["id"])));
    rules(balancer).iter().filter(is_its).map(|rule| &rule["properties"])
}

fn purpose(balancer: &Value, pool: &Value) -> Purpose {
    let ports: Vec<_> = rules_for(balancer, pool).filter_map(|rule| rule["backendPort"].as_u64()).collect();
    match ports[..] {
        _ if ports.iter().any(|port| API_PORTS.contains(port)) => Purpose::Api,
        [22] => Purpose::Ssh,
        _ => Purpose::Other,
    }
}

/// Each is the ID of a NIC's IP configuration.
fn members(pool: &Value) -> impl Iterator<Item = &str> {
    items(&pool["properties"]["backendIPConfigurations"]).iter().map(|member| text(&member["id"]))
}

/// The name of the member's NIC, if that is among these.
fn nic_in(member: &str, nics: &str) -> Option<String> {
    Some(member.to_lowercase().strip_prefix(&format!("{nics}/").to_lowercase())?.split('/').next()?.into())
}

fn is_of(address: &Value, member: &str) -> bool {
    is_same(&address["properties"]["networkInterfaceIPConfiguration"], member)
}

/// A pool holds either NICs or bare addresses.
fn takes_nics(pool: &Value) -> bool {
    let addresses = items(&pool["properties"][ADDRESSES]);
    members(pool).next().is_some()
        || addresses.iter().all(|address| address["properties"]["ipAddress"].is_null())
}
