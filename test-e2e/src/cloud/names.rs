//! The clouds, and the names that their fakes share.

use crate::platform::machines::CLUSTER_ID;

pub const DOMAIN: &str = "cloud.invalid";
pub const CLUSTER: &str = CLUSTER_ID;
pub const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
/// What the cloud accepts at first.
pub const SECRET: &str = "hush-first";
pub const PROXY_LOGIN: &str = "quorate:hush-proxy";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Aws,
    Gcp,
    Azure,
}
