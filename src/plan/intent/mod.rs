//! What the spec asks for: the slots, and each one's template, failure domain and size.

pub mod adoption;
pub mod autoscaling;
mod domains;
mod in_place;
mod overlay;
mod patch;
pub mod rollback;
pub mod scaling;
mod size;
mod template;
mod windows;

pub use adoption::Adoption;
pub use domains::{Imbalance, imbalance};
pub use scaling::Scaling;
pub use size::Size;
pub use template::{NewSlot, SlotTemplate, Templates};
pub use windows::Windows;
