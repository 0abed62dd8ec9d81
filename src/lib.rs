//! quorate replaces, repairs and resizes OpenShift masters without losing etcd quorum.
//!
//! The modules are listed so that each depends only on those above it.

mod json;

pub mod model;

pub mod platform;

mod cpms;

pub mod plan;

mod back_off;

mod task;

mod tls;

mod metrics;

mod client;

pub mod observe;

mod execute;

pub mod balancer;

mod etcd;

mod controller;

mod gitops;

mod install;

pub mod cli;
