use futures::future::join_all;

use super::{Listing, Listings, Source};
use crate::{client::Client, model::Scope};

/// Reads from the API server itself. `known` helps to guess the queries that depend on other objects, and gives the
/// workers if it has them.
pub async fn read_live(client: &Client, scope: &Scope, known: &Listings) -> Listings {
    let read = |source: Source, known: &Listings| {
        let query = source.query(scope, known)?;
        let watched =
            known.get(&source).filter(|it| source.is_only_watched() && it.resource_version().is_some());
        let watched = watched.cloned();
        Some(async move {
            match watched {
                Some(listing) => (source, listing),
                None => (source, Listing::read(client, &query).await),
            }
        })
    };
    // The ControlPlane goes first, so that the Machines are at least as new as any claim in its status.
    let mut listings = Listings::from_iter(join_all(read(Source::ControlPlane, known)).await);
    let others = Source::ALL.iter().filter(|source| **source != Source::ControlPlane);
    listings.extend(join_all(others.filter_map(|source| read(*source, known))).await);
    for source in Source::ALL {
        if source.query(scope, &listings) != source.query(scope, known) {
            listings.remove(source);
            let reading = join_all(read(*source, &listings));
            listings.extend(reading.await);
        }
    }
    listings
}
