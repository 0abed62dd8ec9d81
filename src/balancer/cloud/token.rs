//! Short-lived credentials.

use std::time::Duration;

use tokio::{io::AsyncReadExt, time::Instant};

use super::{Result, text, transport::Reply};
use crate::model::BalancerError;

/// What every cloud is asked for, and the longest that quorate keeps a token.
pub const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_TOKEN_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Expiring<T> {
    value: T,
    renew_at: Instant,
}

impl<T: Clone> Expiring<T> {
    pub fn new(value: T, lifetime: Duration) -> Self {
        Self { value, renew_at: Instant::now() + lifetime.min(LIFETIME) / 2 }
    }

    pub fn value(&self) -> T {
        self.value.clone()
    }

    pub fn fresh(&self) -> Option<T> {
        (Instant::now() < self.renew_at).then(|| self.value())
    }
}

/// The ServiceAccount's token, which the kubelet renews in place.
pub async fn projected(path: &str) -> Result<String> {
    let read = async {
        let mut token = String::new();
        tokio::fs::File::open(path).await?.take(MAX_TOKEN_BYTES).read_to_string(&mut token).await?;
        std::io::Result::Ok(token.trim().to_owned())
    };
    read.await.map_err(|error| {
        BalancerError::NoAccess(format!(
            "cannot read the token file that the Secret names ({}); project the ServiceAccount's token there",
            error.kind()
        ))
    })
}

/// The access token in the reply of an OAuth 2 token endpoint.
pub fn from_oauth(reply: &Reply) -> Result<Expiring<String>> {
    let body = reply.json();
    match body["access_token"].as_str().filter(|_| reply.status.is_success()) {
        Some(token) => {
            // Azure's older endpoints give the number as a string.
            let seconds = body["expires_in"].as_u64().or(text(&body["expires_in"]).parse().ok());
            Ok(Expiring::new(token.into(), seconds.map_or(LIFETIME, Duration::from_secs)))
        }
        None => Err(denial(reply, text(&body["error"]))),
    }
}

/// Why a service that hands out tokens gave none.
pub fn denial(reply: &Reply, code: &str) -> BalancerError {
    let cause = reply.cause(code);
    if reply.status.is_client_error() {
        refused(&cause)
    } else {
        BalancerError::Failed(format!("the cloud's token service gave no token ({cause})"))
    }
}

pub fn refused(cause: &str) -> BalancerError {
    BalancerError::NoAccess(format!(
        "the cloud refused the credentials ({cause}); renew them, or give quorate its own in \
         spec.loadBalancers.credentialsSecret"
    ))
}

pub fn forbidden(permission: &str) -> BalancerError {
    BalancerError::NoAccess(format!("the credentials lack the permission {permission}; grant it"))
}
