//! The planner alone, on made-up snapshots and a clock that the test moves.

mod adoption;
mod autoscaling;
mod balancing;
mod cloud_balancing;
mod cluster;
mod domains;
mod gate;
mod installer;
mod preflight;
mod procedure;
mod repair;
mod revisions;
mod rollout;
mod stalls;
mod static_pods;
mod undo;
mod windows;
