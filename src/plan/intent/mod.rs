//! What the spec asks for: the slots, and each one's template, failure domain and size.

pub mod adoption;
mod ages;
pub mod autoscaling;
mod boot_image;
mod candidates;
mod domains;
mod drift;
mod in_place;
mod overlay;
mod patch;
pub mod rollback;
pub mod scaling;
mod size;
mod slot_template;
mod template;
mod windows;

pub use adoption::Adoption;
pub use domains::{Imbalance, imbalance};
pub use drift::Drift;
pub use scaling::Scaling;
pub use size::Size;
pub use slot_template::SlotTemplate;
pub use template::{NewSlot, Sources, Templates};
pub use windows::Windows;
