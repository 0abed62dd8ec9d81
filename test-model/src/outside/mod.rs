//! What comes from outside the cluster: faults, requests and the person on call.

pub mod faults;
mod person;
