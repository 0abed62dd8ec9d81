//! AWS's query protocol: a signed form goes out, and XML comes back.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningInstructions, SigningSettings, sign},
    sign::v4::SigningParams,
};
use reqwest::{Method, Url, header};
use roxmltree::{Document, Node};

use super::credentials::{Identity, keys};
use crate::{
    balancer::cloud::{
        Access, Result, check_region, form, items, text,
        token::{self, Expiring},
        transport::{self, Transport},
    },
    model::BalancerError,
};

const SERVICE: &str = "elasticloadbalancing";
const FORM: &str = "application/x-www-form-urlencoded";
/// What the regions of a partition start with, and its domain. A test holds this to botocore's list.
const PARTITIONS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
];

pub struct Api {
    transport: Transport,
    identity: Identity,
    assumed: Option<Expiring<Credentials>>,
    region: String,
    version: &'static str,
    endpoint: String,
    sts_endpoint: String,
}

impl Api {
    pub fn new(access: &Access, region: &str, version: &'static str) -> Result<Self> {
        let identity = Identity::of(access)?;
        check_region(region)?;
        Ok(Self {
            transport: Transport::new(access)?,
            identity,
            assumed: None,
            region: region.into(),
            version,
            endpoint: endpoint(access, SERVICE, region),
            sts_endpoint: endpoint(access, "sts", region),
        })
    }

    /// Gives the reply's XML.
    pub async fn call(&mut self, action: &str, parameters: &[(&str, &str)]) -> Result<String> {
        let body = form(&[&[("Action", action), ("Version", self.version)], parameters].concat());
        let url = Url::parse(&self.endpoint).map_err(|_| transport::malformed())?;
        let credentials = self.credentials().await?;
        // The signer traces the request that it signs, session token and all.
        let silence = tracing::subscriber::NoSubscriber::default();
        let signature = tracing::subscriber::with_default(silence, || self.sign(&url, &body, credentials))
            .ok_or_else(|| token::refused("they cannot sign a request"))?;
        let mut request =
            self.transport.request(Method::POST, url.as_str()).header(header::CONTENT_TYPE, FORM);
        for (name, value) in signature.headers() {
            request = request.header(name, value);
        }
        let reply = self.transport.send(request.body(body)).await?;
        if reply.status.is_success() {
            return Ok(reply.body);
        }
        let cause = reply.cause(&first(&reply.body, "Code").unwrap_or_default());
        Err(match (cause.as_str(), reply.status.as_u16()) {
            ("AccessDenied" | "AccessDeniedException", _) => token::forbidden(&format!("{SERVICE}:{action}")),
            ("ExpiredToken" | "InvalidClientTokenId" | "IncompleteSignature", _) | (_, 401 | 403) => {
                self.assumed = None;
                token::refused(&cause)
            }
            ("LoadBalancerNotFound" | "TargetGroupNotFound", _) => {
                BalancerError::NotFound(format!("AWS answered {cause}; check the Machines' loadBalancers"))
            }
            _ => BalancerError::Failed(format!("{action} failed with {cause}")),
        })
    }

    fn sign(&self, url: &Url, body: &str, credentials: Credentials) -> Option<SigningInstructions> {
        // The signer panics on what cannot be a header's value.
        let parts = [credentials.access_key_id(), credentials.session_token().unwrap_or_default()];
        parts.concat().chars().all(|c| c.is_ascii_graphic()).then_some(())?;
        url.host()?;
        let identity = credentials.into();
        let parameters = (SigningParams::builder().identity(&identity).region(&self.region).name(SERVICE))
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .ok()?;
        let headers = [("content-type", FORM)].into_iter();
        let signable =
            SignableRequest::new("POST", url.as_str(), headers, SignableBody::Bytes(body.as_bytes())).ok()?;
        Some(sign(signable, &parameters.into()).ok()?.into_parts().0)
    }

    async fn credentials(&mut self) -> Result<Credentials> {
        let (role, token_file) = match &self.identity {
            Identity::Keys(keys) => return Ok(keys.clone()),
            Identity::WebIdentity { role, token_file } => (role, token_file),
        };
        if let Some(credentials) = self.assumed.as_ref().and_then(Expiring::fresh) {
            return Ok(credentials);
        }
        let fields = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", role),
            ("RoleSessionName", "quorate"),
            ("DurationSeconds", &token::LIFETIME.as_secs().to_string()),
            ("WebIdentityToken", &token::projected(token_file).await?),
        ];
        let reply = self.transport.post_form(&self.sts_endpoint, &fields).await?;
        let field = |name| first(&reply.body, name);
        let (Some(id), Some(key), Some(session)) =
            (field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken"))
        else {
            return Err(token::denial(&reply, &field("Code").unwrap_or_default()));
        };
        Ok(self.assumed.insert(Expiring::new(keys(&id, &key, Some(&session)), token::LIFETIME)).value())
    }
}

fn endpoint(access: &Access, service: &str, region: &str) -> String {
    let custom = items(&access.platform["aws"]["serviceEndpoints"]).iter().find(|it| it["name"] == service);
    if let Some(custom) = custom {
        return text(&custom["url"]).into();
    }
    format!("https://{service}.{region}.{}/", domain(region))
}

pub fn domain(region: &str) -> &'static str {
    let partition = PARTITIONS.into_iter().find(|(prefix, _)| region.starts_with(prefix));
    partition.map_or("amazonaws.com", |(_, domain)| domain)
}

/// Reads each member of the list that has this name. A reply without the list is an error, not an empty one.
pub fn members<T>(xml: &str, list: &str, read: impl Fn(Node) -> Option<T>) -> Result<Vec<T>> {
    let malformed =
        || BalancerError::Failed(format!("AWS's reply has no {list}; check the service endpoint"));
    let document = Document::parse(xml).map_err(|_| malformed())?;
    let list = document.descendants().find(|node| node.tag_name().name() == list).ok_or_else(malformed)?;
    Ok(list.children().filter(Node::is_element).filter_map(read).collect())
}

/// The text at a path such as `Target/Id`. A name alone would not do: a target has several elements `State`.
pub fn field<'a>(node: Node<'a, '_>, path: &str) -> Option<&'a str> {
    let found =
        path.split('/').try_fold(node, |node, name| node.children().find(|it| it.tag_name().name() == name));
    Some(found?.text()?.trim()).filter(|text| !text.is_empty())
}

/// The text of the reply's first element that has the name.
pub fn first(xml: &str, name: &str) -> Option<String> {
    let document = Document::parse(xml).ok()?;
    document.descendants().find_map(|node| field(node, name)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_has_its_own_domain() {
        let endpoints = ["us-gov-west-1", "cn-north-1", "us-isob-east-1"]
            .map(|it| endpoint(&Access::default(), "sts", it));
        assert_eq!(
            endpoints,
            [
                "https://sts.us-gov-west-1.amazonaws.com/",
                "https://sts.cn-north-1.amazonaws.com.cn/",
                "https://sts.us-isob-east-1.sc2s.sgov.gov/"
            ]
        );
    }
}
