//! Holds each call and each reply to the cloud's own description of its API. Every description is read into the
//! form of schema that Google's has.
//!
//! No package describes OAuth's token endpoints, Azure's endpoints for metadata and operations, or Google's errors.

mod aws;
mod azure;
mod gcp;
mod schema;

pub use aws::regions as aws_regions;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

use super::message::{Reply, Request};
use super::names::Provider;

/// Remembers the page tokens of one cloud.
#[derive(Default)]
pub struct SpecCheck {
    given: BTreeSet<String>,
    /// Given, and not asked for since.
    pub unread_pages: BTreeSet<String>,
}

impl SpecCheck {
    /// With no reply, only the request is checked.
    pub fn check(&mut self, provider: Provider, request: &Request, reply: Option<&Reply>) -> Result<()> {
        let paging = match provider {
            Provider::Aws => aws::check(request, reply),
            Provider::Gcp => gcp::check(request, reply),
            Provider::Azure => azure::check(request, reply),
        }?;
        if let Some(token) = paging.asked {
            ensure!(self.given.contains(&token), "no reply gave the page {token}");
            self.unread_pages.remove(&token);
        }
        self.given.extend(paging.given.clone());
        self.unread_pages.extend(paging.given);
        Ok(())
    }
}

/// Reading a description takes seconds on a busy machine, which a call does not have.
pub fn load(provider: Provider) {
    match provider {
        Provider::Aws => _ = LazyLock::force(&aws::SERVICES),
        Provider::Gcp => _ = LazyLock::force(&gcp::DOCUMENTS),
        Provider::Azure => _ = (LazyLock::force(&azure::OPERATIONS), LazyLock::force(&azure::SCHEMAS)),
    }
}
