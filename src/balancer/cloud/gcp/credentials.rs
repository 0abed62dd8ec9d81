//! Turns a GCP credentials file into an access token.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::Method;
use serde_json::{Value, json};

use crate::balancer::cloud::{
    Access, Result, text,
    token::{self, Expiring},
    transport::Transport,
};

const KEY: &str = "service_account.json";
const GOOGLES_UNIVERSE: &str = "googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub struct Credentials {
    file: Value,
    /// A service account has a key. A workload identity has none.
    key: Option<EncodingKey>,
}

impl Credentials {
    pub fn of(access: &Access) -> Result<Self> {
        let unusable = |why: &str| access.unusable(&format!("has a {KEY} that {why}"));
        let file: Value = serde_json::from_str(access.required(KEY)?).map_err(|_| unusable("is not JSON"))?;
        let (key, needed): (_, &[&str]) = match text(&file["type"]) {
            "service_account" => {
                let key = EncodingKey::from_rsa_pem(text(&file["private_key"]).as_bytes())
                    .map_err(|_| unusable("holds no RSA private_key"))?;
                (Some(key), &["/client_email", "/token_uri"])
            }
            // The other sources of a token are metadata addresses and programs.
            "external_account" => {
                (None, &["/credential_source/file", "/token_url", "/audience", "/subject_token_type"])
            }
            _ => return Err(unusable("is neither a service_account nor an external_account")),
        };
        match needed.iter().find(|field| file.pointer(field).is_none_or(|value| text(value).is_empty())) {
            Some(field) => Err(unusable(&format!("lacks {}", field[1..].replace('/', ".")))),
            None => Ok(Self { file, key }),
        }
    }

    pub fn universe(&self) -> &str {
        self.file["universe_domain"].as_str().filter(|domain| !domain.is_empty()).unwrap_or(GOOGLES_UNIVERSE)
    }

    pub fn project(&self) -> &str {
        text(&self.file["project_id"])
    }

    pub async fn token(&self, transport: &Transport) -> Result<Expiring<String>> {
        let Some(key) = &self.key else { return self.federated_token(transport).await };
        let (email, now) = (&self.file["client_email"], chrono::Utc::now().timestamp());
        let expiry = now.saturating_add_unsigned(token::LIFETIME.as_secs());
        let mut claims = json!({"iss": email, "scope": SCOPE, "iat": now, "exp": expiry});
        // Other universes have no token exchange for keys, and take the signed claims themselves.
        if self.universe() != GOOGLES_UNIVERSE {
            claims["sub"] = email.clone();
            return Ok(Expiring::new(self.sign(key, &claims)?, token::LIFETIME));
        }
        claims["aud"] = self.file["token_uri"].clone();
        let fields = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion", &self.sign(key, &claims)?),
        ];
        token::from_oauth(&transport.post_form(text(&self.file["token_uri"]), &fields).await?)
    }

    fn sign(&self, key: &EncodingKey, claims: &Value) -> Result<String> {
        let header =
            Header { kid: Some(text(&self.file["private_key_id"]).into()), ..Header::new(Algorithm::RS256) };
        jsonwebtoken::encode(&header, claims, key).map_err(|_| token::refused("the key cannot sign"))
    }

    async fn federated_token(&self, transport: &Transport) -> Result<Expiring<String>> {
        let fields = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("scope", SCOPE),
            ("audience", text(&self.file["audience"])),
            ("subject_token_type", text(&self.file["subject_token_type"])),
            ("subject_token", &token::projected(text(&self.file["credential_source"]["file"])).await?),
        ];
        let federated =
            token::from_oauth(&transport.post_form(text(&self.file["token_url"]), &fields).await?)?;
        let Some(url) = self.file["service_account_impersonation_url"].as_str() else { return Ok(federated) };
        let request = json!({"scope": [SCOPE], "lifetime": format!("{}s", token::LIFETIME.as_secs())});
        let request = transport.request(Method::POST, url).bearer_auth(federated.value()).json(&request);
        let reply = transport.send(request).await?;
        let body = reply.json();
        match body["accessToken"].as_str() {
            Some(token) => Ok(Expiring::new(token.into(), token::LIFETIME)),
            None => Err(token::denial(&reply, text(&body["error"]["status"]))),
        }
    }
}
