//! Turns a cluster into a `Snapshot`: from a cache that watches keep, or from live reads.

mod cache;
mod changes;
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

pub(crate) use cache::Cache;
pub(crate) use changes::Changes;
pub use decode::{Listings, snapshot};
pub(crate) use events::{OverdueEvents, all_events, decode_event};
pub(crate) use listing::{Listing, list_with_patience};
pub(crate) use live::read_live;
pub(crate) use load::{Load, read_load};
pub(crate) use poll::{Poll, Question};
pub(crate) use source::Source;
pub(crate) use source::{cron_job, master_nodes};
pub(crate) use trim::{drop_bulk, trimmed, unpack};
pub(crate) use watch::{Update, follow};
pub(crate) use workers::{Readiness, WorkerCount, count_workers, worker_selector};
