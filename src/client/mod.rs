//! Requests to the API server, as JSON. Each is sent at most once. A stale list or a doubtful 404 is an error.

mod connect;
mod contact;
mod discovery;
mod error;
mod freshness;
mod pacing;
mod plugin;
mod proxy;
mod query;
mod stack;
mod token;
mod tolerant;
mod transport;

pub use connect::{Connection, LoginFailed};
pub use error::ApiError;
pub use plugin::Terminal;
pub use query::Query;

pub use crate::model::Resource;

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::Utc;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use kube::{
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchEvent},
    client::Body,
    core::Request,
};
use quorate_api::Time;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{sync::Notify, time::Instant};

use transport::{Built, Transport};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
pub const FIELD_MANAGER: &str = "quorate";
/// A MachineSet takes about 5 kB, and a Node up to 20 kB.
const OBJECTS_PER_PAGE: u32 = 100;
/// The code given to an answer that contradicts earlier ones, so that it counts as a transient failure.
const BAD_GATEWAY: u16 = 502;

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    is_dry_run: bool,
}

struct Shared {
    transport: Transport,
    pacing: pacing::Pacing,
    freshness: freshness::Freshness,
    absences: discovery::Absences,
    contact: contact::Contact,
    end_of_watches: Notify,
}

impl Client {
    /// Sends no request. A login plugin has until the deadline.
    pub async fn connect(connection: &Connection, deadline: Instant) -> anyhow::Result<Self> {
        let transport = connection.open(deadline).await?;
        let (pacing, freshness, absences, contact, end_of_watches) = Default::default();
        let shared = Shared { transport, pacing, freshness, absences, contact, end_of_watches };
        Ok(Self { shared: Arc::new(shared), is_dry_run: false })
    }

    /// Since when the API has answered without a break.
    pub fn in_contact_since(&self) -> Time {
        self.shared.contact.since(Utc::now())
    }

    /// The API's URL, which can hold a password.
    pub fn server(&self) -> String {
        self.shared.transport.anonymous.cluster_url.to_string()
    }

    /// Without its login.
    pub fn proxy(&self) -> Option<String> {
        self.shared.transport.anonymous.proxy_url.as_ref().map(proxy::name_of)
    }

    /// The code and text of a path such as `/readyz`, if it is answered. A login could be what fails, so it sends none.
    pub async fn get_anonymously(&self, path: &str) -> Option<(u16, String)> {
        tokio::time::timeout(REQUEST_TIMEOUT, self.shared.transport.get_anonymously(path)).await.ok()?.ok()
    }

    /// Its writes pass admission, and are not stored.
    pub fn for_dry_runs(&self) -> Self {
        Self { is_dry_run: true, ..self.clone() }
    }

    /// A consistent read. A list rather than a get, because only a list tells a missing kind from a missing object.
    /// It fails with 404 only if the cluster does not have the kind.
    pub async fn list(&self, query: &Query) -> Result<Vec<Value>, ApiError> {
        Ok(self.list_keeping(query, Some).await?.1)
    }

    /// The one object that the query names, with its managedFields. None also if the cluster does not have the kind.
    pub async fn find(&self, query: &Query) -> Result<Option<Value>, ApiError> {
        match self.list(query).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => Ok(found?.pop()),
        }
    }

    /// A list, as its version and what `keep` leaves of each object. Only one page is whole in memory at a time.
    pub async fn list_keeping<Kept>(
        &self,
        query: &Query,
        keep: impl Fn(Value) -> Option<Kept>,
    ) -> Result<(String, Vec<Kept>), ApiError> {
        let (Shared { transport, pacing, freshness, absences, .. }, resource) =
            (&*self.shared, query.resource);
        pacing.admit("list", resource).await?;
        let expected = freshness.newest(resource);
        let reply = self.read_pages(query, keep).await;
        let untrue = |cause| Err(ApiError::new("list", resource, Some(BAD_GATEWAY), cause));
        let result = match reply {
            Ok(list) if freshness.accepts_list(resource, &list.0, expected, Instant::now()) => {
                absences.forget(resource);
                Ok(list)
            }
            Ok(_) => untrue(
                "the answer is older than an earlier one, as from a proxy that caches, or after a restore",
            ),
            Err(error) if error.is_not_found() && !absences.confirms(transport, resource).await => {
                untrue("the answer is 404, and discovery does not agree that the kind is gone")
            }
            error => error,
        };
        self.note("list", resource, result)
    }

    /// The API server answers every page from the moment of the first.
    async fn read_pages<Kept>(
        &self,
        query: &Query,
        keep: impl Fn(Value) -> Option<Kept>,
    ) -> Result<(String, Vec<Kept>), ApiError> {
        let (mut kept, mut after) = (Vec::new(), None);
        loop {
            let built = request(query).list(&page(query, OBJECTS_PER_PAGE, after.as_deref()));
            let page: tolerant::Page = self.shared.transport.json("list", query.resource, built).await?;
            kept.extend(page.objects().filter_map(&keep));
            let next = page.metadata["continue"].as_str().filter(|token| !token.is_empty());
            match next {
                None => {
                    return Ok((page.metadata["resourceVersion"].as_str().unwrap_or_default().into(), kept));
                }
                Some(_) if next == after.as_deref() => {
                    let cause = "the same page came twice, as from a proxy that ignores the query";
                    return Err(ApiError::new("list", query.resource, Some(BAD_GATEWAY), cause));
                }
                Some(token) => after = Some(token.to_owned()),
            }
        }
    }

    /// One page of whole objects, or of their metadata alone.
    pub async fn list_page<Page: DeserializeOwned>(
        &self,
        query: &Query,
        limit: u32,
        after: Option<&str>,
        is_whole: bool,
    ) -> Result<Page, ApiError> {
        let list = if is_whole { Request::list } else { Request::list_metadata };
        self.send("list", query, list(&request(query), &page(query, limit, after))).await
    }

    /// It lasts until the server ends it, which that does within two hours, or stops answering pings.
    pub async fn watch(
        &self,
        query: &Query,
        from: &str,
    ) -> Result<BoxStream<'static, io::Result<WatchEvent<tolerant::Object>>>, ApiError> {
        // kube's own request asks the server to end the watch within five minutes.
        let selectors =
            [("labelSelector", query.label_selector()), ("fieldSelector", query.field_selector())];
        let parameters = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("watch", "true"), ("allowWatchBookmarks", "true"), ("resourceVersion", from)])
            .extend_pairs(selectors.into_iter().filter_map(|(name, selector)| Some((name, selector?))))
            .finish();
        let built = http::Request::get(format!("{}?{parameters}", request(query).url_path)).body(Vec::new());
        let (Shared { transport, pacing, .. }, resource) = (&*self.shared, query.resource);
        let events = async |body: Body| {
            let lines = body.into_data_stream().map_err(io::Error::other).into_async_read().lines();
            Ok(lines.map(|line| Ok(serde_json::from_str(&line?)?)).boxed())
        };
        pacing.admit("watch", resource).await?;
        let built = built.map_err(kube::core::request::Error::BuildRequest);
        self.note("watch", resource, transport.exchange("watch", resource, built, events).await)
    }

    /// Runs beside a watch, until `end_watches`. While a watch stands its server answers, though no request is sent.
    pub async fn keep_contact(&self, resource: Resource) {
        let mut end = std::pin::pin!(self.shared.end_of_watches.notified());
        while tokio::time::timeout(contact::PULSE, &mut end).await.is_err() {
            self.shared.contact.note("watch", resource, None, Utc::now());
        }
    }

    /// Has every kind listed and watched afresh.
    pub fn end_watches(&self) {
        self.shared.end_of_watches.notify_waiters();
    }

    /// No list of that kind may be older than this from now on.
    pub fn note_version(&self, resource: Resource, object: &Value) {
        self.shared.freshness.note(resource, version_of(object));
    }

    pub async fn create(&self, query: &Query, object: &Value) -> Result<Value, ApiError> {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: self.is_dry_run };
        self.write("create", query, request(query).create(&params, object.to_string().into_bytes())).await
    }

    /// A merge patch of the named object.
    pub async fn patch(&self, query: &Query, patch: &Value) -> Result<Value, ApiError> {
        self.write(
            "patch",
            query,
            request(query).patch(name(query), &self.patch_params(), &Patch::Merge(patch)),
        )
        .await
    }

    /// A server-side apply that fails on a field which the cluster does not know. Unless it is forced, it also fails
    /// on one that someone else has set otherwise.
    pub async fn apply(&self, query: &Query, object: &Value, force: bool) -> Result<Value, ApiError> {
        let params = PatchParams { force, ..self.patch_params().validation_strict() };
        self.write("patch", query, request(query).patch(name(query), &params, &Patch::Apply(object))).await
    }

    pub async fn patch_status(&self, query: &Query, patch: &Value) -> Result<Value, ApiError> {
        let built = request(query).patch_subresource(
            "status",
            name(query),
            &self.patch_params(),
            &Patch::Merge(patch),
        );
        self.write("patch", query, built).await
    }

    /// Deletes the named object if it is still exactly the one that was read.
    pub async fn delete(
        &self,
        query: &Query,
        uid: &str,
        resource_version: &str,
        dependents: Dependents,
    ) -> Result<Value, ApiError> {
        let preconditions =
            Preconditions { uid: Some(uid.into()), resource_version: Some(resource_version.into()) };
        let params = match dependents {
            Dependents::Keep => DeleteParams::orphan(),
            Dependents::Collect => DeleteParams::background(),
        };
        let params = DeleteParams { dry_run: self.is_dry_run, ..params.preconditions(preconditions) };
        self.write("delete", query, request(query).delete(name(query), &params)).await
    }

    /// Deletes the object with this UID, and what it owns, however it has changed.
    pub async fn delete_any_version(&self, query: &Query, uid: &str) -> Result<Value, ApiError> {
        let preconditions = Preconditions { uid: Some(uid.into()), resource_version: None };
        let params = DeleteParams {
            dry_run: self.is_dry_run,
            ..DeleteParams::background().preconditions(preconditions)
        };
        self.write("delete", query, request(query).delete(name(query), &params)).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        verb: &'static str,
        query: &Query,
        built: Built,
    ) -> Result<T, ApiError> {
        let Shared { transport, pacing, .. } = &*self.shared;
        pacing.admit(verb, query.resource).await?;
        self.note(verb, query.resource, transport.json(verb, query.resource, built).await)
    }

    fn note<T>(
        &self,
        verb: &'static str,
        resource: Resource,
        result: Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        self.shared.contact.note(verb, resource, result.as_ref().err(), Utc::now());
        self.shared.pacing.note(verb, resource, result)
    }

    async fn write(&self, verb: &'static str, query: &Query, built: Built) -> Result<Value, ApiError> {
        let tolerant::Object(object) = self.send(verb, query, built).await?;
        self.note_version(query.resource, &object);
        Ok(object)
    }

    fn patch_params(&self) -> PatchParams {
        PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            dry_run: self.is_dry_run,
            ..Default::default()
        }
    }
}

/// What becomes of the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependents {
    Keep,
    Collect,
}

fn request(query: &Query) -> Request {
    Request::new(query.resource.path(query.namespace.as_deref()))
}

fn page(query: &Query, limit: u32, after: Option<&str>) -> ListParams {
    ListParams {
        label_selector: query.label_selector(),
        field_selector: query.field_selector(),
        limit: Some(limit),
        continue_token: after.map(str::to_owned),
        ..Default::default()
    }
}

fn name(query: &Query) -> &str {
    query.name.as_deref().unwrap_or_default()
}

pub fn version_of(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
