//! Azure Resource Manager, and the sign-in that it takes.

use reqwest::{Method, Url, header};
use serde_json::Value;

use crate::{
    balancer::cloud::{
        Access, OPERATION_POLL, Result, items, text,
        token::{self, Expiring},
        transport::{Reply, Transport},
    },
    model::BalancerError,
};

/// An update sends back all that was read, so an older version would drop the fields that it does not know.
const API_VERSION: &str = "2024-05-01";
const STACK_API_VERSION: &str = "2018-11-01";

pub struct Api {
    transport: Transport,
    version: &'static str,
    tenant: String,
    client: String,
    proof: Proof,
    endpoints: Endpoints,
    token: Option<Expiring<String>>,
}

enum Proof {
    Secret(String),
    TokenFile(String),
}

#[derive(Debug, PartialEq)]
struct Endpoints {
    manager: String,
    /// Any other cloud, such as Azure Stack, has to be asked for it.
    login: Option<&'static str>,
}

impl Endpoints {
    fn of(platform: &Value) -> Result<Self> {
        let (manager, login) = match (text(&platform["cloudName"]), text(&platform["armEndpoint"])) {
            ("" | "AzurePublicCloud", _) => {
                ("https://management.azure.com", Some("https://login.microsoftonline.com"))
            }
            ("AzureUSGovernmentCloud", _) => {
                ("https://management.usgovcloudapi.net", Some("https://login.microsoftonline.us"))
            }
            ("AzureChinaCloud", _) => {
                ("https://management.chinacloudapi.cn", Some("https://login.chinacloudapi.cn"))
            }
            (_, "") => {
                let cause =
                    "quorate does not know this Azure cloud, and Infrastructure cluster has no armEndpoint";
                return Err(BalancerError::NoAccess(cause.into()));
            }
            (_, manager) => (manager.trim_end_matches('/'), None),
        };
        Ok(Self { manager: manager.into(), login })
    }
}

impl Api {
    pub fn new(access: &Access) -> Result<Self> {
        let proof = match (access.value("azure_client_secret"), access.value("azure_federated_token_file")) {
            (Some(secret), _) => Proof::Secret(secret.into()),
            (None, Some(file)) => Proof::TokenFile(file.into()),
            (None, None) => {
                return Err(access.unusable("has neither azure_client_secret nor azure_federated_token_file"));
            }
        };
        let is_stack = access.platform["azure"]["cloudName"] == "AzureStackCloud";
        Ok(Self {
            tenant: access.required("azure_tenant_id")?.into(),
            client: access.required("azure_client_id")?.into(),
            proof,
            endpoints: Endpoints::of(&access.platform["azure"])?,
            transport: Transport::new(access)?,
            version: if is_stack { STACK_API_VERSION } else { API_VERSION },
            token: None,
        })
    }

    pub fn is_stack(&self) -> bool {
        self.version == STACK_API_VERSION
    }

    pub async fn get(&mut self, id: &str, permission: &str) -> Result<Value> {
        let reply = self.send(Method::GET, &self.url(id), &Value::Null).await?;
        let resource = self.check(&reply, id, permission)?;
        if resource["properties"].is_object() { Ok(resource) } else { Err(not_azures(id)) }
    }

    /// Reads each resource of a collection, page by page.
    pub async fn list<T>(
        &mut self,
        id: &str,
        permission: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let (mut url, mut all) = (self.url(id), Vec::new());
        loop {
            let reply = self.send(Method::GET, &url, &Value::Null).await?;
            let page = self.check(&reply, id, permission)?;
            if !page["value"].is_array() {
                return Err(not_azures(id));
            }
            all.extend(items(&page["value"]).iter().filter_map(&read));
            match text(&page["nextLink"]) {
                "" => return Ok(all),
                next => url = next.into(),
            }
        }
    }

    /// Stores a resource under the ETag that it was read with, and waits for the outcome. Says false if
    /// someone else was first.
    pub async fn put(&mut self, id: &str, resource: &Value, permission: &str) -> Result<bool> {
        let reply = self.send(Method::PUT, &self.url(id), resource).await?;
        if matches!(reply.status.as_u16(), 409 | 412) {
            return Ok(false);
        }
        self.check(&reply, id, permission)?;
        let Some(url) = reply.header("azure-asyncoperation") else { return Ok(true) };
        loop {
            let reply = self.send(Method::GET, url, &Value::Null).await?;
            let operation = match self.check(&reply, id, "to read operations") {
                // A role on the resource group may not reach that far. The readings show the outcome.
                Err(BalancerError::NoAccess(_)) => return Ok(true),
                operation => operation?,
            };
            match text(&operation["status"]) {
                "Succeeded" => return Ok(true),
                // A later update has taken its place.
                "Canceled" => return Ok(false),
                "Failed" => {
                    let cause = reply.cause(text(&operation["error"]["code"]));
                    return Err(BalancerError::Failed(format!(
                        "the update of {} ended in {cause}",
                        short(id)
                    )));
                }
                _ => tokio::time::sleep(reply.retry_after().unwrap_or_default().max(OPERATION_POLL)).await,
            }
        }
    }

    fn url(&self, id: &str) -> String {
        format!("{}{id}?api-version={}", self.endpoints.manager, self.version)
    }

    async fn send(&mut self, method: Method, url: &str, body: &Value) -> Result<Reply> {
        // Replies name the next page and the operation, and the token goes to no other host than the one that it is for.
        let host = |url: &str| Some(Url::parse(url).ok()?.host_str()?.to_owned());
        if host(url) != host(&self.endpoints.manager) {
            return Err(BalancerError::Failed(
                "a reply refers to another host than Azure's; check armEndpoint".into(),
            ));
        }
        let token = match self.token.as_ref().and_then(Expiring::fresh) {
            Some(token) => token,
            None => self.token.insert(self.sign_in().await?).value(),
        };
        let mut request = self.transport.request(method, url).bearer_auth(token);
        if !body.is_null() {
            let etag = body["etag"].as_str();
            let etag =
                etag.ok_or(BalancerError::Failed("Azure gave no ETag to make the update under".into()))?;
            request = request.header(header::IF_MATCH, etag).json(body);
        }
        self.transport.send(request).await
    }

    fn check(&mut self, reply: &Reply, id: &str, permission: &str) -> Result<Value> {
        let body = reply.json();
        let cause = reply.cause(text(&body["error"]["code"]));
        match reply.status.as_u16() {
            200..300 => Ok(body),
            401 => {
                self.token = None;
                Err(token::refused(&cause))
            }
            403 if cause == "LinkedAuthorizationFailed" => Err(token::forbidden(
                "join/action on what a master's NIC refers to, such as a subnet in the networkResourceGroup",
            )),
            403 => Err(token::forbidden(permission)),
            404 => Err(BalancerError::NotFound(format!(
                "Azure has no {}; check the Machines' providerSpec",
                short(id)
            ))),
            _ => Err(BalancerError::Failed(format!("Azure answered {cause} about {}", short(id)))),
        }
    }

    async fn sign_in(&self) -> Result<Expiring<String>> {
        let proof = match &self.proof {
            Proof::Secret(secret) => vec![("client_secret", secret.clone())],
            Proof::TokenFile(file) => vec![
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into()),
                ("client_assertion", token::projected(file).await?),
            ],
        };
        let (login, audience) = match self.endpoints.login {
            Some(login) => (login.into(), self.endpoints.manager.clone()),
            None => self.discover().await?,
        };
        let url = match login.ends_with("/adfs") {
            true => format!("{login}/oauth2/token"),
            false => format!("{login}/{}/oauth2/v2.0/token", self.tenant),
        };
        let scope = format!("{audience}/.default");
        let mut fields =
            vec![("grant_type", "client_credentials"), ("client_id", &self.client), ("scope", &scope)];
        fields.extend(proof.iter().map(|(name, value)| (*name, value.as_str())));
        token::from_oauth(&self.transport.post_form(&url, &fields).await?)
    }

    /// Where an Azure Stack has its users sign in, and the audience of its tokens.
    async fn discover(&self) -> Result<(String, String)> {
        let url = format!("{}/metadata/endpoints?api-version=2015-01-01", self.endpoints.manager);
        let reply = self.transport.send(self.transport.request(Method::GET, &url)).await?.json();
        match (
            reply["authentication"]["loginEndpoint"].as_str(),
            reply["authentication"]["audiences"][0].as_str(),
        ) {
            (Some(login), Some(audience)) => Ok((login.trim_end_matches('/').into(), audience.into())),
            _ => Err(BalancerError::Failed("armEndpoint does not say where to sign in; check it".into())),
        }
    }
}

/// Whether a resource, or a reference to one, has this ID. Azure does not keep the case of IDs.
pub fn is_same(resource: &Value, id: &str) -> bool {
    text(&resource["id"]).eq_ignore_ascii_case(id)
}

fn not_azures(id: &str) -> BalancerError {
    BalancerError::Failed(format!("the reply about {} is not Azure's; check armEndpoint", short(id)))
}

/// Without the subscription, which comes from the Secret.
fn short(id: &str) -> &str {
    id.rsplit("/Microsoft.Network/").next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sovereign_cloud_has_its_own_endpoints_and_an_unknown_one_gets_none() {
        let of =
            |name| Endpoints::of(&json!({"cloudName": name})).ok().map(|it| (it.manager, it.login.unwrap()));
        assert_eq!(
            of("AzureUSGovernmentCloud"),
            Some(("https://management.usgovcloudapi.net".into(), "https://login.microsoftonline.us"))
        );
        assert_eq!(
            of("AzureChinaCloud"),
            Some(("https://management.chinacloudapi.cn".into(), "https://login.chinacloudapi.cn"))
        );
        assert_eq!(of("AzureStackCloud"), None);
    }
}
