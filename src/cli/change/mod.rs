//! What every command that changes the cluster does: show the plan, ask, write, and wait.

mod backup;
mod dialogue;
mod edit;
mod forced_opt_out;
mod goal;
pub mod hand_back;
mod progress;
pub mod wait;
mod wish;

pub use backup::Backup;
pub use dialogue::{DRY_RUN, Dialogue, can_ask, refused};
pub use edit::Edit;
pub use goal::{Aim, Goal};
pub use progress::News;
pub use wish::{MASTERS, Wish};

use anyhow::{Context, Result};
use clap::{ArgAction, Args};
use quorate_api::ChangeStatus;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    cluster::{ClusterState, Identity, Live},
    terminal::{Exit, Output, Tone, print},
    view::{PlanReport, advice, draw, user_data},
};
use crate::gitops;

#[derive(Args, Clone, Copy)]
pub struct ChangeArgs {
    /// Show the plan, and change nothing
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "client", default_value = "none", hide_default_value = true, value_name = "client", action = ArgAction::Set, value_parser = dry_run)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Wait until the controller has carried the change out
    #[arg(long)]
    pub wait: bool,
    /// Wait for this long at most, such as 90m
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<quorate_api::Duration>,
    #[command(flatten)]
    pub output: Output,
}

/// kubectl's spelling works too.
fn dry_run(text: &str) -> Result<bool, &'static str> {
    ["client", "none"].contains(&text).then_some(text == "client").ok_or("write --dry-run, with no value")
}

pub struct Change {
    pub plan: PlanReport,
    /// Empty when the cluster is already as asked.
    pub edits: Vec<Edit>,
    pub warnings: Vec<String>,
    /// Another way to make the change, which a person may prefer.
    pub suggestion: Option<String>,
    pub refusal: Option<String>,
    pub goal: Goal,
    /// The wait ends if the spec loses this.
    pub wish: Wish,
    /// The stored verdict that the plan was made beside.
    earlier: ChangeStatus,
    /// What `-o` prints in place of the report, unless the change is refused.
    pub document: Option<Value>,
    /// Saved before the first edit.
    pub backup: Option<Backup>,
    /// The write that activates a ControlPlaneMachineSet. It is planned again, and sent, once the goal is reached.
    pub hand_back: Option<Edit>,
    /// The replacements that come before that, and before the edits.
    pub renamings: Vec<hand_back::Renaming>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangeReport<'a> {
    cluster: &'a Identity,
    result: Exit,
    message: &'a str,
    changed: bool,
    edits: Vec<Value>,
    warnings: &'a [String],
    plan: &'a PlanReport,
}

impl Change {
    pub fn new(current: &ClusterState, proposed: &ClusterState, goal: Goal) -> Self {
        let plan = PlanReport::of(current, proposed);
        let warnings = match current.has_crd {
            true => Vec::from_iter(draw::controller_warning(&plan.status).map(Into::into)),
            false => vec![advice::lacks_crd()],
        };
        Self {
            plan,
            edits: Vec::new(),
            warnings,
            refusal: None,
            suggestion: None,
            goal,
            wish: Wish::default(),
            earlier: current.control_plane.status.change.clone(),
            document: None,
            backup: None,
            hand_back: None,
            renamings: Vec::new(),
        }
    }

    /// For a command that needs a ControlPlane. If `proposed` has another spec, that is the first edit. The request is
    /// about `fields` of that spec, whether or not it changes them.
    pub fn of_opted_in(
        live: &Live,
        current: &ClusterState,
        proposed: &ClusterState,
        goal: Goal,
        fields: &[&str],
    ) -> Self {
        let (mut change, stored) = (Self::new(current, proposed, goal), &current.control_plane);
        change.wish = Wish::of(&proposed.control_plane.spec, fields);
        change.refuse_if(!current.is_opted_in, "This cluster has not opted in. Run `quorate opt-in` first.");
        change.refuse_if(stored.metadata.is_deleting(), "This cluster is opting out, so nothing starts.");
        change.refuse_if(
            stored.spec_error.is_some(),
            "The stored spec cannot be read. Correct it with kubectl.",
        );
        change.edits.extend(Edit::of_spec(live, current, proposed));
        change
    }

    /// Only the first refusal is kept.
    pub fn refuse(&mut self, why: Option<String>) {
        self.refusal = self.refusal.take().or(why);
    }

    pub fn refuse_if(&mut self, holds: bool, why: impl Into<String>) {
        self.refuse(holds.then(|| why.into()));
    }

    pub fn refuse_invalid_spec(&mut self) {
        self.refuse_if(
            self.plan.invalid_spec.is_some(),
            "The spec cannot be rolled out, for the reason above.",
        );
    }

    pub async fn carry_out(mut self, args: ChangeArgs, live: &Live) -> Result<Exit> {
        let output = args.output;
        if self.refusal.is_some() {
            (self.edits, self.backup, self.hand_back, self.renamings) = (Vec::new(), None, None, Vec::new());
        }
        self.show(output, live).await?;
        let has_edits = self.all_edits().next().is_some();
        let dialogue = Dialogue { output, cluster: &self.plan.cluster };
        let early_ending = match &self.refusal {
            Some(why) => Some(refused(why)),
            None => dialogue.confirm("Go ahead?", args.dry_run, args.yes || !has_edits)?,
        };
        let changed = early_ending.is_none() && has_edits;
        let (result, message) = match early_ending {
            Some(ending) => ending,
            None => self.send_and_wait(args, live).await?,
        };
        dialogue.end(result, &message)?;
        if output.format.is_some() {
            let edits = self.all_edits().map(Edit::describe).collect();
            let report = ChangeReport {
                cluster: &self.plan.cluster,
                result,
                message: &self.plan.cluster.with_flags_within(&message),
                changed,
                edits,
                warnings: &self.warnings,
                plan: &self.plan,
            };
            match &self.document {
                Some(_) if result == Exit::Refused => {}
                Some(document) => print(&output.render(document, |_| ())?)?,
                None => print(&output.render(&report, |_| ())?)?,
            }
        }
        Ok(result)
    }

    fn all_edits(&self) -> impl Iterator<Item = &Edit> {
        self.renamings.iter().map(|it| &it.request).chain(&self.edits).chain(&self.hand_back)
    }

    async fn show(&mut self, output: Output, live: &Live) -> Result<()> {
        let mut screen = output.screen();
        let plan_matters = self.refusal.is_none() || self.plan.invalid_spec.is_some();
        if matches!(self.goal, Goal::Adopted) || (self.plan.status.opted_in && plan_matters) {
            draw::plan(&mut screen, &self.plan);
        } else {
            screen.line(Tone::Strong, &self.plan.cluster.to_string());
        }
        if let Some(backup) = &self.backup {
            screen.heading("This will save a copy of what it deletes, in:");
            screen.line(Tone::Plain, &format!("  {}", backup.path.display()));
        }
        if !self.renamings.is_empty() {
            screen.heading(
                "A ControlPlaneMachineSet reads a master's index from the end of its name. So this first:",
            );
        }
        for hand_back::Renaming { machine, index, .. } in &self.renamings {
            let text = format!(
                "replaces {machine} with a Machine whose name ends in -{index}, which is made first."
            );
            screen.hang(Tone::Caution, "  - ", &text);
        }
        for edit in self.renamings.iter().map(|it| &it.request).chain(&self.edits).chain(&self.hand_back) {
            let (verb, query) = edit.target();
            let name = format!("{} {}", query.resource.kind, query.name.as_deref().unwrap_or_default());
            let stored = live.client.find(query).await?.unwrap_or_default();
            let changes = match edit {
                Edit::Patch { patch, .. } => {
                    let mut patched = stored.clone();
                    json_patch::merge(&mut patched, patch);
                    crate::json::changes(
                        &user_data::hidden_in(stored.clone()),
                        &user_data::hidden_in(patched),
                    )
                }
                Edit::Create { .. } | Edit::Delete { .. } => Vec::new(),
            };
            screen.heading(&format!("This will {verb} {name}{}", if changes.is_empty() { "." } else { ":" }));
            draw::changes(&mut screen, "  ~ ", &changes);
            if let Edit::Create { object, .. } = edit {
                let spec = serde_saphyr::to_string(&user_data::hidden_in(json!({"spec": object["spec"]})))?;
                spec.lines().for_each(|line| screen.line(Tone::Plain, &format!("  {line}")));
            }
            let pointers = match edit {
                Edit::Patch { .. } => changes.into_iter().map(|change| change.path).collect(),
                _ => vec![String::new()],
            };
            for pointer in pointers {
                let what = if pointer.is_empty() { name.clone() } else { format!("{pointer} of {name}") };
                self.warnings.extend(match (gitops::tracker(&stored, &pointer), gitops::tracker(&stored, "")) {
                    (Some(tool), _) => Some(format!("{tool} tracks {what}, and may undo this. Make the change in Git as well.")),
                    (None, Some(tool)) if pointer.starts_with("/spec/") => Some(format!(
                        "Git leaves out {what}, so {tool} will neither see this nor undo it. Make the change in Git as well."
                    )),
                    _ => None,
                });
            }
        }
        screen.gap();
        for warning in self.warnings.iter().filter(|_| self.refusal.is_none()) {
            screen.hang(Tone::Caution, "Warning: ", warning);
        }
        if let Some(suggestion) = self.suggestion.as_ref().filter(|_| self.refusal.is_none()) {
            screen.say(Tone::Plain, suggestion);
        }
        output.show(screen.text())
    }

    async fn send_and_wait(&self, args: ChangeArgs, live: &Live) -> Result<(Exit, String)> {
        self.backup.iter().try_for_each(Backup::save)?;
        if !self.renamings.is_empty()
            && let Some(ending) =
                hand_back::rename_first(&self.renamings, args.timeout, args.output, live).await?
        {
            return Ok(ending);
        }
        for (index, edit) in self.edits.iter().enumerate() {
            edit.send(live).await.with_context(|| match index {
                0 => "the change failed",
                _ => "the change is half made, which harms no master; run the command again once this is put right",
            })?;
        }
        if self.hand_back.is_some() && !self.plan.status.opted_in {
            return hand_back::finish(live).await;
        }
        let earlier = Some(self.earlier.clone()).filter(|_| !self.edits.is_empty());
        let aim = Aim { goal: self.goal.clone(), wish: self.wish.clone(), is_stored: true, earlier };
        if self.hand_back.is_some() {
            return match wait::until(&aim, args.timeout, args.output, live).await? {
                (Exit::Done, _) => hand_back::finish(live).await,
                (exit, message) => Ok((exit, format!("{message} {}", hand_back::TO_FINISH))),
            };
        }
        if args.wait || args.timeout.is_some() {
            return wait::until(&aim, args.timeout, args.output, live).await;
        }
        let message = match self.edits.is_empty() {
            true => "The cluster is already as asked. Nothing was changed.",
            false if draw::controller_warning(&self.plan.status).is_some() => {
                "Done. Nothing comes of it until a controller runs."
            }
            false => "Done. The controller takes it from here: see `quorate status --watch`.",
        };
        Ok((Exit::Done, message.into()))
    }
}
