use std::{fmt, time::Duration};

use super::Resource;

#[derive(Clone, Debug)]
pub struct ApiError {
    pub verb: &'static str,
    pub resource: Resource,
    /// None when no answer came, so that a write may or may not have happened.
    pub code: Option<u16>,
    pub cause: Box<str>,
    /// How long this kind of request has to wait.
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn new(
        verb: &'static str,
        resource: Resource,
        code: Option<u16>,
        cause: impl Into<Box<str>>,
    ) -> Self {
        Self { verb, resource, code, cause: cause.into(), retry_after: None }
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    /// Whether the fault is the server's or the network's, so that the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, None | Some(429 | 500..))
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verb, resource, code, cause, .. } = self;
        write!(f, "Cannot {verb} {resource}: {}.", cause.trim_end().trim_end_matches('.'))?;
        match code {
            Some(401) => f.write_str(" Log in again, or renew the credentials."),
            Some(403) if cause.contains(" cannot ") => write!(f, " Grant the verb {verb} on {resource}."),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for ApiError {}
