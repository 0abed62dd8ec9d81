//! Compute Engine's REST API, within one project.

use reqwest::Method;
use serde_json::Value;

use super::credentials::Credentials;
use crate::{
    balancer::cloud::{
        Access, OPERATION_POLL, Result, items, text,
        token::{self, Expiring},
        transport::Transport,
    },
    model::BalancerError,
};

pub struct Api {
    transport: Transport,
    credentials: Credentials,
    token: Option<Expiring<String>>,
    pub project: String,
}

impl Api {
    pub fn new(access: &Access, project: &str) -> Result<Self> {
        let credentials = Credentials::of(access)?;
        let candidates = [project, credentials.project(), text(&access.platform["gcp"]["projectID"])];
        let Some(project) = candidates.into_iter().find(|project| !project.is_empty()).map(str::to_owned)
        else {
            return Err(access.unusable("names no project, and nor do the Machines"));
        };
        Ok(Self { transport: Transport::new(access)?, credentials, token: None, project })
    }

    /// A GET when `body` is null, and otherwise a POST. `permission` is what to name if it is refused.
    pub async fn call(&mut self, path: &str, body: &Value, permission: &str) -> Result<Value> {
        let token = match self.token.as_ref().and_then(Expiring::fresh) {
            Some(token) => token,
            None => self.token.insert(self.credentials.token(&self.transport).await?).value(),
        };
        let url = format!(
            "https://compute.{}/compute/v1/projects/{}/{path}",
            self.credentials.universe(),
            self.project
        );
        let request = match body {
            Value::Null => self.transport.request(Method::GET, &url),
            body => self.transport.request(Method::POST, &url).json(body),
        };
        let reply = self.transport.send(request.bearer_auth(token)).await?;
        let answer = reply.json();
        let cause = reply.cause(text(&answer["error"]["errors"][0]["reason"]));
        match reply.status.as_u16() {
            200 if answer.is_object() => Ok(answer),
            401 => {
                self.token = None;
                Err(token::refused(&cause))
            }
            403 => Err(token::forbidden(permission)),
            404 => {
                Err(BalancerError::NotFound(format!("GCP has no {path}; check the Machines' providerSpec")))
            }
            _ => Err(BalancerError::Failed(format!("GCP answered {cause} to {path}"))),
        }
    }

    /// Starts an operation on a resource in a zone or a region, and waits for its end.
    pub async fn operate(&mut self, place: &str, path: &str, body: &Value, permission: &str) -> Result<()> {
        let mut operation = self.call(&format!("{place}/{path}"), body, permission).await?;
        let status_path = format!("{place}/operations/{}", text(&operation["name"]));
        while operation["status"] != "DONE" {
            tokio::time::sleep(OPERATION_POLL).await;
            operation = match self.call(&status_path, &Value::Null, "to read operations").await {
                // The stock credentials cannot read a region's operations. The readings show the outcome.
                Err(BalancerError::NoAccess(_)) => return Ok(()),
                // The cause would name the operation, which differs each time.
                Err(_) => return Err(BalancerError::Failed(format!("cannot tell how {path} ended"))),
                Ok(operation) => operation,
            };
        }
        match items(&operation["error"]["errors"]).first().map(|error| text(&error["code"])) {
            Some(code) => Err(BalancerError::Failed(format!("{path} ended in {:.80}", code))),
            None => Ok(()),
        }
    }
}
