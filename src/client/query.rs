use serde::Serialize;
use serde_json::{Value, json};

use crate::model::Resource;

/// The objects of one kind that the server is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: kube::core::Selector,
    /// For Events: the kind and name of what they are about.
    about: Option<(String, String)>,
}

impl Query {
    pub fn all(resource: Resource) -> Self {
        Self { resource, namespace: None, name: None, labels: Default::default(), about: None }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn labelled(self, labels: impl Into<kube::core::Selector>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    /// The object to create under this name.
    pub fn object_with(&self, spec: impl Serialize) -> Value {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        json!({"apiVersion": self.resource.api_version(), "kind": self.resource.kind, "metadata": metadata, "spec": spec})
    }

    pub fn about(self, kind: &str, name: &str) -> Self {
        Self { about: Some((kind.into(), name.into())), ..self }
    }

    pub(super) fn field_selector(&self) -> Option<String> {
        let about = self
            .about
            .as_ref()
            .map(|(kind, name)| format!("involvedObject.kind={kind},involvedObject.name={name}"));
        self.name.as_ref().map(|name| format!("metadata.name={name}")).or(about)
    }

    pub(super) fn label_selector(&self) -> Option<String> {
        (!self.labels.selects_all()).then(|| self.labels.to_string())
    }
}
