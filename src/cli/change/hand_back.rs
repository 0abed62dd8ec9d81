//! `opt-out --to-cpms`: the one write that gives the masters to an Active ControlPlaneMachineSet.
//!
//! An Active set cannot be made Inactive again, and OpenShift remakes an Inactive one that was edited. So the template
//! and the state are written together, once quorate has let go.

use anyhow::{Context, Result};
use quorate_api::{Duration, names};
use serde_json::{Value, json};

use super::{
    edit::Edit,
    goal::{Aim, Ending, Goal},
    wait,
    wish::Wish,
};
use crate::{
    cli::{
        cluster::{ClusterState, Live},
        terminal::{Exit, Output},
        view::StatusReport,
    },
    client::Resource,
    cpms::{self, KIND, NAME},
    json::{self, merge_patch},
    model::{Machine, Meta},
    plan::preview,
};

pub const TO_FINISH: &str = "No set is Active yet: run the same command again to finish.";

/// A master that the set could not index, and the request that replaces it with one that it can.
pub struct Renaming {
    pub machine: String,
    pub index: u8,
    pub request: Edit,
}

/// Gives the cluster as it is once those masters are asked for, and as it is once they are replaced.
pub fn renamings(state: &ClusterState, live: &Live) -> (Vec<Renaming>, ClusterState, ClusterState) {
    let (mut asked, mut renamed) = (state.clone(), state.clone());
    let indexes = cpms::indexes_to_give(state.snapshot.machines.as_deref().unwrap_or_default());
    let ask = |meta: &mut Meta| {
        let index = *indexes.get(&meta.name).filter(|_| state.is_opted_in)?;
        let value = format!("{}{index}", names::INDEX_PREFIX);
        let request = Edit::annotate(live, Resource::MACHINES, meta, names::REPLACE_ANNOTATION, Some(&value));
        Some(Renaming { machine: meta.name.clone(), index, request })
    };
    let renamings: Vec<_> = asked.machine_metadata().filter_map(ask).collect();
    let turns = preview::overview(&asked.as_controller_sees_it(), &asked.control_plane).forecast.turns;
    for machine in renamed.snapshot.machines.iter_mut().flatten() {
        if let Some(renaming) = renamings.iter().find(|it| it.machine == machine.metadata.name) {
            let changes = turns.iter().filter(|it| it.machine == renaming.machine).flat_map(|it| &it.changes);
            changes.for_each(|it| json::put(&mut machine.spec.provider_spec.value, &it.path, &it.to));
            machine.metadata.name += &format!("-{}", renaming.index);
        }
    }
    (renamings, asked, renamed)
}

/// Gives None once every one is replaced, and otherwise how the command ends.
pub async fn rename_first(
    renamings: &[Renaming],
    timeout: Option<Duration>,
    output: Output,
    live: &Live,
) -> Result<Option<Ending>> {
    let before = live.read_control_plane().await?.unwrap_or_default().status;
    for renaming in renamings {
        renaming.request.send(live).await.context(TO_FINISH)?;
    }
    let machines = renamings.iter().map(|it| it.machine.clone()).collect();
    let goal = Goal::Replaced { machines, past: before.history };
    let aim = Aim { goal, wish: Wish::default(), is_stored: true, earlier: Some(before.change) };
    let (exit, message) = wait::until(&aim, timeout, output, live).await?;
    if exit != Exit::Done {
        return Ok(Some((exit, format!("{message} {TO_FINISH}"))));
    }
    let state = live.read_state().await.context(TO_FINISH)?;
    let why = plan(&state, &state, live).await.context(TO_FINISH)?.err();
    Ok(why.map(|why| (Exit::Refused, format!("{message} The cluster has not opted out. {why} {TO_FINISH}"))))
}

/// The write, or the reason to refuse. The API server and the set's webhook have seen it in a dry run. `renamed` has the
/// masters that the set is to get.
pub async fn plan(state: &ClusterState, renamed: &ClusterState, live: &Live) -> Result<Result<Edit, String>> {
    let (edit, spec) = match edit_and_spec(state, renamed, live) {
        Ok(judged) => judged,
        Err(why) => return Ok(Err(why)),
    };
    let (client, query) = (live.client.for_dry_runs(), edit.target().1);
    let reply = match &edit {
        Edit::Patch { patch, .. } => client.patch(query, patch).await,
        _ => client.create(query, &query.object_with(&spec)).await,
    };
    let domains = |spec: &Value| spec["template"][cpms::TEMPLATE]["failureDomains"].clone();
    Ok(match reply {
        Ok(stored) if merge_patch(&domains(&stored["spec"]), &domains(&spec)).is_none() => Ok(edit),
        Ok(_) => Err(format!(
            "This release's {KIND} cannot hold the masters' failure domains. Leave out --to-cpms."
        )),
        Err(error) if error.is_not_found() => {
            Err(format!("The cluster has no {KIND} API. Leave out --to-cpms."))
        }
        Err(error) if error.is_transient() => {
            return Err(error).context("cannot try the set out; run the command again");
        }
        Err(error) => Err(format!("The API server would not take the set. {error}")),
    })
}

/// Judges the masters again, since opting out takes time.
pub async fn finish(live: &Live) -> Result<Ending> {
    let state = live.read_state().await.context(TO_FINISH)?;
    let owned = state.snapshot.machines.iter().flatten().find(|it| it.metadata.controller().is_some());
    let judged = match owned {
        _ if state.is_opted_in => Err("The cluster has opted in again.".into()),
        Some(master) => Err(format!("{} still has an owner.", master.metadata.name)),
        None => plan(&state, &state, live).await.context(TO_FINISH)?,
    };
    match judged {
        Ok(edit) => edit.send(live).await.context(TO_FINISH)?,
        Err(why) => {
            return Ok((
                Exit::Refused,
                format!("Opted out, and every master keeps running. {why} {TO_FINISH}"),
            ));
        }
    }
    let message = format!(
        "Opted out, and {KIND} {NAME} is Active. Its strategy is OnDelete, so it replaces a master only when you delete \
         one. Set RollingUpdate once its status.updatedReplicas counts every master."
    );
    Ok((Exit::Done, message))
}

fn edit_and_spec(state: &ClusterState, renamed: &ClusterState, live: &Live) -> Result<(Edit, Value), String> {
    let masters = state.snapshot.machines.as_ref().map_err(|unreadable| unreadable.0.clone())?;
    let stored =
        state.snapshot.control_plane_machine_set.as_ref().map_err(|unreadable| unreadable.0.clone())?;
    check_at_rest(&StatusReport::of(state), masters)?;
    let masters = renamed.snapshot.machines.as_deref().unwrap_or_default();
    let (spec, query) = (cpms::spec_for(masters)?, live.query(Resource::CONTROL_PLANE_MACHINE_SETS, NAME));
    let Some(stored) = stored else {
        return Ok((Edit::Create { object: query.object_with(&spec), query }, spec));
    };
    cpms::check_can_be_reused(stored, masters)?;
    let part = |spec: &Value| json!({"spec": {"state": spec["state"], "strategy": spec["strategy"], "template": spec["template"]}});
    let patch = merge_patch(&part(&stored.spec), &part(&spec)).unwrap_or_default();
    Ok((Edit::Patch { query, seen: stored.metadata.clone(), patch }, spec))
}

/// The set would make a successor for a master that is going, and knows nothing of one that is coming.
fn check_at_rest(status: &StatusReport, masters: &[Machine]) -> Result<(), String> {
    let is_settled = |master: &&Machine| {
        let is_ready = status.machines.iter().any(|it| it.name == master.metadata.name && it.ready);
        is_ready && !master.metadata.is_deleting() && master.status.phase == "Running"
    };
    match masters.iter().find(|master| !is_settled(master)) {
        _ if !status.replacements.is_empty() => {
            Err("A replacement is under way. Let it end first: `quorate wait`.".into())
        }
        Some(master) => Err(format!(
            "{} is not a Running, healthy voter that stays. See `quorate status`.",
            master.metadata.name
        )),
        None if usize::try_from(status.voters) != Ok(masters.len()) => {
            Err("A voter of etcd has no Machine, so the set would be Degraded. See `quorate status`.".into())
        }
        None => Ok(()),
    }
}
