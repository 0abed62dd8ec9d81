//! The platform that the masters run on, and the kinds that it brings.

use crate::objects::kind::Kind;

/// How the first masters have their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// `addressesFromPools` in the installer's group, with claims that are bound.
    Claims,
    /// `ipAddrs` and `gateway`, as early installers wrote them.
    IpAddrs,
}

/// A sandbox installs and watches only those of its platform and its remediators.
pub const OPTIONAL_KINDS: [Kind; 7] = [
    Kind::ADDRESS_CLAIM,
    Kind::ADDRESS,
    Kind::HOST,
    Kind::METAL3_REMEDIATION,
    Kind::METAL3_TEMPLATE,
    Kind::FENCE_REMEDIATION,
    Kind::FENCE_TEMPLATE,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Cloud,
    VSphere(Addressing),
    BareMetal { spare_hosts: usize, is_externally_provisioned: bool },
}

impl Platform {
    pub fn is_bare_metal(self) -> bool {
        matches!(self, Self::BareMetal { .. })
    }

    pub fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Cloud => &[],
            Self::VSphere(_) => &[Kind::ADDRESS_CLAIM, Kind::ADDRESS],
            Self::BareMetal { .. } => &[Kind::HOST],
        }
    }
}
