//! The planner alone, on made-up snapshots and a clock that the test moves.

mod adoption;
mod advice;
mod autoscaling;
mod azure_pools;
mod balancing;
mod cloud_balancing;
mod cluster;
mod domains;
mod gate;
mod in_place;
mod installer;
mod node_checks;
mod oddities;
mod preflight;
mod procedure;
mod repair;
mod revisions;
mod rollout;
mod sizes;
mod stalls;
mod static_pods;
mod undo;
mod unknowns;
mod windows;
