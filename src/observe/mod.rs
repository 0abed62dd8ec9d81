//! Turns a cluster into a `Snapshot`: from a cache that watches keep, or from live reads.

mod cache;
mod decode;
mod events;
mod listing;
mod live;
mod load;
mod poll;
mod source;
mod trim;
mod watch;
mod workers;

pub use cache::Cache;
pub use decode::{Listings, snapshot};
pub use events::{OverdueEvents, all_events, decode_event};
pub use listing::{Listing, list_with_patience};
pub use live::read_live;
pub use load::{Load, read_load};
pub use poll::{Poll, Question};
pub use source::Source;
pub use trim::{drop_bulk, unpack};
pub use watch::{Update, follow};
pub use workers::{Readiness, WorkerCount, count_workers, worker_selector};
