//! Which stand-ins run, and how many passes each has made.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tokio::sync::Mutex;

use crate::config::Config;
use crate::config::stand_ins::{ALL, StandIn};
use crate::objects::kind::Kind;

#[derive(Default)]
pub struct Switches(pub [Switch; ALL.len()]);

#[derive(Default)]
pub struct Switch {
    /// Held during a pass, so that a stand-in is idle once it is switched off.
    pub turn: Mutex<()>,
    pub is_off: AtomicBool,
    pub passes: AtomicU64,
}

impl Switches {
    /// Returns whether it was on.
    pub async fn set(&self, stand_in: StandIn, on: bool) -> bool {
        let switch = &self.0[stand_in as usize];
        let _turn = switch.turn.lock().await;
        !switch.is_off.swap(!on, Ordering::SeqCst)
    }

    pub fn is_on(&self, stand_in: StandIn) -> bool {
        !self.0[stand_in as usize].is_off.load(Ordering::SeqCst)
    }

    pub fn passes(&self, config: &Config) -> Vec<u64> {
        running(config).map(|stand_in| self.0[stand_in as usize].passes.load(Ordering::SeqCst)).collect()
    }
}

pub fn running(config: &Config) -> impl Iterator<Item = StandIn> {
    ALL.into_iter().filter(|stand_in| match stand_in {
        StandIn::Hosts => config.asks_for(Kind::HOST),
        StandIn::Metal3Remediator => config.asks_for(Kind::METAL3_REMEDIATION),
        StandIn::FenceAgents => config.asks_for(Kind::FENCE_REMEDIATION),
        StandIn::MachineSets | StandIn::HealthChecks | StandIn::EtcdOperator | StandIn::Kubelet => {
            config.openshift.is_none()
        }
        StandIn::CloudController => !config.platform.is_bare_metal(),
        StandIn::Scheduler | StandIn::Containers => config.runs_pods,
        _ => true,
    })
}
