//! Tests in which every master is a real etcd member and API server.

mod chaos;
mod deletion;
mod fixed_addresses;
mod following;
mod hibernation;
mod members;
mod recovery;
mod resizing;
mod sandbox;
mod scaling;
