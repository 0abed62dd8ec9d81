use std::sync::Arc;

use futures::future::join_all;
use kube::core::Expression;
use quorate_api::names;

use super::{Listing, Listings, Source, listing::name_of};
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
                Some(watched) if source == Source::MachineSets => read_sets(client, query, &watched).await,
                Some(watched)
                    if source == Source::HealthChecks && watched.objects().count() > MOST_CHECKS =>
                {
                    read_own_check(client, query, watched).await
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

/// There can be thousands of workers' sets, so it asks for quorate's by their label. Their names are what makes them
/// quorate's, though. One that has lost the label must not pass for deleted, so on any surprise it lists them all.
async fn read_sets(client: &Client, all: Query, watched: &Listing) -> Listing {
    let labelled = all.clone().labelled(Expression::Exists(names::SLOT_LABEL.into()));
    let listing = Listing::read(client, &labelled).await;
    let is_as_watched = listing.objects().map(name_of).eq(watched.objects().map(name_of));
    if is_as_watched || listing.resource_version().is_none() {
        listing
    } else {
        Listing::read(client, &all).await
    }
}

/// The others are as the watch has them, since no write is fenced by a rival. So is the version, which keeps the cache
/// from skipping their changes.
async fn read_own_check(client: &Client, all: Query, mut watched: Listing) -> Listing {
    match (Listing::read(client, &all.named(names::HEALTH_CHECK)).await, &mut watched) {
        (Listing::Objects { by_name: own, .. }, Listing::Objects { by_name, .. }) => {
            let checks = Arc::make_mut(by_name);
            checks.remove(names::HEALTH_CHECK);
            checks.extend(Arc::unwrap_or_clone(own));
            watched
        }
        (unread, _) => unread,
    }
}
