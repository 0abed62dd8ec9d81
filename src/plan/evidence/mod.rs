//! How things stand. It decides nothing, and has no words for what it finds.

pub mod balancers;
pub mod boot_images;
mod etcd;
mod first_tries;
mod health;
mod load;
mod master;
mod members;

pub mod obstacles;
pub mod outages;
pub mod ownership;
pub mod places;
mod predecessors;
mod rest;
mod revisions;
mod roster;
mod slots;
mod ties;
mod times;
mod upgrade;

pub use etcd::{Gap, Voter, majority, quorum_check_is_off};
pub use first_tries::FirstTries;
pub use health::MemberHealth;
pub use load::{Dimension, Load, LoadGap, NoLoad};
pub use master::{Maintenance, Master};
pub use members::Members;
pub use obstacles::Refusal;
pub use rest::is_at_rest;
pub use revisions::{Installer, Installers};
pub use roster::{Roster, Stray};
pub use slots::FEWEST_SLOTS;
pub use ties::MAX_SLOTS;
pub use upgrade::Upgrade;
