use futures::future::join_all;
use kube::core::Expression;
use quorate_api::names;

use super::{Listing, Listings, Source};
use crate::{
    client::{Client, Query},
    model::Scope,
};

/// Beyond this, listing the health checks takes longer than all the rest.
const MOST_CHECKS: usize = 100;

/// Reads from the API server itself. `known` helps to guess the queries that depend on other objects, and gives the
/// workers if it has them.
pub async fn read_live(client: &Client, scope: &Scope, known: &Listings) -> Listings {
    let read = |source: Source, known: &Listings| {
        let query = source.query(scope, known)?;
        let watched = known.get(&source).filter(|it| it.resource_version().is_some()).cloned();
        Some(async move {
            let listing = match watched {
                Some(watched) if source.is_only_watched() => watched,
                Some(watched) if let Some(own) = narrowed(source, &query, &watched) => {
                    read_own_first(client, own, &query, watched).await
                }
                _ => Listing::read(client, &query).await,
            };
            (source, listing)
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

/// The query for quorate's own objects, among the thousands that the workers can have.
fn narrowed(source: Source, all: &Query, watched: &Listing) -> Option<Query> {
    match source {
        Source::MachineSets => Some(all.clone().labelled(Expression::Exists(names::SLOT_LABEL.into()))),
        Source::HealthChecks if watched.objects().count() > MOST_CHECKS => {
            Some(all.clone().named(names::HEALTH_CHECK))
        }
        _ => None,
    }
}

/// If quorate's own objects are just as the watch has them, it takes the watch's word for the rest: no write is fenced
/// by those. Otherwise it lists them all, since a set that has lost its label must not pass for deleted, and only a
/// whole list may move the cache on.
async fn read_own_first(client: &Client, own: Query, all: &Query, watched: Listing) -> Listing {
    let listing = Listing::read(client, &own).await;
    // Other people's checks are kept as text, and their sets not at all.
    let watched_own = watched.objects().filter(|it| it.is_object());
    match listing.resource_version() {
        None => listing,
        Some(_) if listing.objects().eq(watched_own) => watched,
        Some(_) => Listing::read(client, all).await,
    }
}
