//! What the fleet's table shows of a cluster. A whole status takes some 25 requests, and this often takes three.

use anyhow::Result;
use chrono::Utc;
use quorate_api::{ChangeState, ChangeStatus, Phase, Truth, condition};

use crate::{
    cli::{
        cluster::{Live, lease_is_fresh},
        view::{
            Safety, StatusReport,
            check::{self, Checked},
        },
    },
    observe::{self, Listing, Listings, Source},
};

pub struct Glance {
    pub safety: Safety,
    /// The healthy ones, and all.
    pub voters: (i32, i32),
    /// Each size once.
    pub sizes: Vec<String>,
    pub change: Option<ChangeStatus>,
    /// The reasons for which `--check` fails.
    pub problems: Vec<String>,
}

impl Glance {
    pub fn of(Checked { report, problems }: &Checked<StatusReport>) -> Self {
        let mut sizes: Vec<_> = report.machines.iter().map(|it| it.size.clone()).collect();
        sizes.dedup();
        Self {
            safety: report.safety,
            voters: (report.healthy_voters, report.voters),
            sizes,
            change: report.change.clone(),
            problems: problems.iter().map(|it| it.reason.clone()).collect(),
        }
    }

    pub async fn read(live: &Live) -> Result<Self> {
        match Self::if_all_is_well(live).await {
            Some(glance) => Ok(glance),
            None => Ok(Self::of(&check::status(&Box::pin(live.read_state()).await?))),
        }
    }

    /// The stored status is believed only if it says that all is well, a controller runs, and etcd's budget agrees. A
    /// Lease looks fresh for minutes after its holder has died with its master.
    async fn if_all_is_well(live: &Live) -> Option<Self> {
        let stored = live.control_plane_at_first().await.ok()??;
        let (status, change) = (&stored.status, &stored.status.change);
        let reads = |type_| status.condition(type_).map(|it| it.status);
        let is_well = change.generation == stored.metadata.generation
            && change.state == ChangeState::Done
            && status.phase == Phase::Available
            && status.ready_replicas == status.voters
            && status.tolerable_failures() > 0
            && [condition::AVAILABLE, condition::REPAIR_ALLOWED].map(reads) == [Some(Truth::True); 2]
            && reads(condition::LOAD_BALANCERS_SYNCED) != Some(Truth::False);
        if !is_well || !Listing::read(&live.client, &live.lease()).await.objects().any(lease_is_fresh) {
            return None;
        }
        let budget = Listing::read(&live.client, &Source::Budget.query(&live.scope, &Listings::new())?).await;
        let budget = observe::snapshot(&Listings::from([(Source::Budget, budget)]), &live.scope, Utc::now())
            .budget
            .ok()??;
        (i32::try_from(budget.status.current_healthy) == Ok(status.voters)).then(|| Self {
            safety: Safety::Safe,
            voters: (status.voters, status.voters),
            sizes: status.size.split(',').map(Into::into).collect(),
            change: Some(change.clone()),
            problems: Vec::new(),
        })
    }
}
