//! Chooses the masters' size from the number of workers and from the masters' load. The choice is only another
//! overlay: the rollout that follows is the ordinary one.

mod by_load;
mod by_workers;
mod choice;
mod fit;
mod situation;
mod table;
mod timing;

pub use choice::choose;
pub use fit::overload_limit;
pub use situation::Situation;
