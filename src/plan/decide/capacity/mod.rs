//! Whether a successor can get a host or its addresses, and what one waits for until it has.

mod hosts;
mod room;
mod successor;

pub use hosts::{check_host_is_given_back, next_host};
pub use room::{check_has_room_to_grow, check_repair_has_room, leaves_addresses_to_others};
pub use successor::{check_has_a_spare, check_has_its_place, holds_up, lack_of};
