//! What a size is chosen from.

use crate::{
    model::{ControlPlane, Observed},
    plan::{
        evidence::{Load, NoLoad, Roster},
        intent::{template::Templates, windows::Windows},
        ledger::Ledger,
        terms::{Clock, SpecFault},
    },
};

pub struct Situation<'a> {
    pub control_plane: &'a ControlPlane,
    pub ledger: &'a Ledger<'a>,
    pub roster: &'a Roster<'a>,
    /// None until they are counted, as after a restart, which must change nothing.
    pub workers: &'a Option<Observed<usize>>,
    pub load: &'a Result<Load<'a>, NoLoad>,
    pub is_at_rest: bool,
    /// With the size that status has.
    pub templates: &'a Templates,
    pub windows: &'a Result<Windows, SpecFault>,
    pub clock: &'a Clock,
    pub is_rolled_back: bool,
}
