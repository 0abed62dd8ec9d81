//! The words in which hosts and addresses are alike.

/// Who has a host or an address.
#[derive(Clone, Debug, PartialEq)]
pub enum Occupant<'a> {
    Nobody,
    /// Nobody will, once what this sentence tells of has passed.
    Passing(String),
    /// The master with this name.
    Master(&'a str),
    Stranger,
}

/// Says which occupants do not stand in the way.
pub type Accepts<'a> = &'a dyn Fn(&Occupant) -> bool;

/// What a Machine cannot boot without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Host,
    Address,
}

/// A host or an address that a Machine could be given.
pub struct Place<'a> {
    pub name: String,
    pub occupant: Occupant<'a>,
}

pub enum Room<'a> {
    /// Empty where nothing is scarce. Of the hosts, it gets one.
    Found(Vec<Place<'a>>),
    /// With what is missing, such as "a free BareMetalHost".
    Lacking(Need, String),
}
