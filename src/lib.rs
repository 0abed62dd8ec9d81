//! quorate replaces, repairs and resizes OpenShift masters without losing etcd quorum.
//!
//! The modules are listed so that each depends only on those above it.

pub mod json;

pub mod model;

pub mod platform;

pub mod plan;

mod back_off;

mod task;

mod tls;

pub mod metrics;

pub mod client;

pub mod observe;

pub mod execute;

pub mod balancer;

mod etcd;

pub mod controller;

mod gitops;

mod cpms;

mod install;

pub mod cli;
