//! Where the masters run. On premises the hosts and addresses are few, and are used again.

use quorate::model::*;

use super::stored::Stored;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Platform {
    Cloud,
    /// With fixed addresses, which the first masters pin.
    #[value(name = "vsphere")]
    VSphere,
    #[value(name = "baremetal")]
    BareMetal,
}

#[derive(Clone, Debug, Hash)]
pub struct Site {
    pub platform: Platform,
    /// The masters' first, and then the spares.
    pub places: u8,
    pub being_wiped: Vec<u8>,
    pub claims: Vec<Stored<AddressClaim>>,
    pub addresses: Vec<Stored<ClaimedAddress>>,
}
