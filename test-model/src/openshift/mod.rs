//! quorate's surroundings: the API server, etcd, OpenShift's controllers and the cloud.

mod api;
mod demand;
mod etcd;
mod etcd_operator;
mod installer;
mod machine_api;
pub mod node;
mod ordinary_days;
mod react;
pub mod reaction;
mod remediator;
mod site;
