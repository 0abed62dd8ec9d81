//! The words in which hosts and addresses are alike.

/// Who has a host or an address.
#[derive(Clone, Debug, PartialEq)]
pub enum Occupant<'a> {
    Nobody,
    /// Nobody will, once this has passed.
    Passing(Passing),
    /// The master with this name.
    Master(&'a str),
    Stranger,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Passing {
    /// An object or a member that is left over, by its kind and name.
    Holder(String),
    /// This former master may have left a member that is not listed yet.
    UnlistedMemberOf(String),
    HostState(String),
}

/// Says which occupants do not stand in the way.
pub type Accepts<'a> = &'a dyn Fn(&Occupant) -> bool;

/// What a Machine cannot boot without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Host,
    Address,
}

#[derive(Clone)]
pub enum Lack {
    Host {
        has_a_selector: bool,
    },
    /// The cluster does not serve IPAddressClaims.
    Claims,
    Address {
        network: String,
        is_ipv4: Option<bool>,
    },
}

impl Lack {
    pub fn need(&self) -> Need {
        if matches!(self, Self::Host { .. }) { Need::Host } else { Need::Address }
    }
}

/// A host or an address that a Machine could be given.
#[derive(Clone)]
pub struct Place<'a> {
    pub name: String,
    pub occupant: Occupant<'a>,
}

pub enum Room<'a> {
    /// Empty where nothing is scarce. Of the hosts, it gets one.
    Found(Vec<Place<'a>>),
    Lacking(Lack),
}
