//! Kubernetes objects as JSON: their fields, their kinds and their CRDs.

pub mod crds;
pub mod kind;
pub mod object;
