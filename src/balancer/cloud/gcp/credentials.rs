//! Turns a GCP credentials file into an access token.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::Method;
use ring::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};

use crate::balancer::cloud::{
    Access, Result,
    http::{Http, with_token},
    text,
    token::{self, Expiring},
};

const KEY: &str = "service_account.json";
const GOOGLES_UNIVERSE: &str = "googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub struct Credentials {
    file: Value,
    /// A service account has a key. A workload identity has none.
    key: Option<Box<RsaKeyPair>>,
}

impl Credentials {
    pub fn of(access: &Access) -> Result<Self> {
        let unusable = |why: &str| access.unusable(&format!("has a {KEY} that {why}"));
        let file: Value = serde_json::from_str(access.required(KEY)?).map_err(|_| unusable("is not JSON"))?;
        let (key, needed): (_, &[&str]) = match text(&file["type"]) {
            "service_account" => {
                let key = rsa_key(text(&file["private_key"]))
                    .ok_or_else(|| unusable("holds no RSA private_key"))?;
                (Some(Box::new(key)), &["/client_email", "/token_uri"])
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

    pub async fn token(&self, http: &Http) -> Result<Expiring<String>> {
        let Some(key) = &self.key else { return self.federated_token(http).await };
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
        token::from_oauth(&http.post_form(text(&self.file["token_uri"]), &fields).await?)
    }

    fn sign(&self, key: &RsaKeyPair, claims: &Value) -> Result<String> {
        let header = json!({"alg": "RS256", "typ": "JWT", "kid": text(&self.file["private_key_id"])});
        let message = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
            .map_err(|_| token::refused("the key cannot sign"))?;
        Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    async fn federated_token(&self, http: &Http) -> Result<Expiring<String>> {
        let fields = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("scope", SCOPE),
            ("audience", text(&self.file["audience"])),
            ("subject_token_type", text(&self.file["subject_token_type"])),
            ("subject_token", &token::projected(text(&self.file["credential_source"]["file"])).await?),
        ];
        let federated = token::from_oauth(&http.post_form(text(&self.file["token_url"]), &fields).await?)?;
        let Some(url) = self.file["service_account_impersonation_url"].as_str() else { return Ok(federated) };
        let request = json!({"scope": [SCOPE], "lifetime": format!("{}s", token::LIFETIME.as_secs())});
        let reply = http.send(with_token(Method::POST, url, &federated.value(), &request)?).await?;
        let body = reply.json();
        match body["accessToken"].as_str() {
            Some(token) => Ok(Expiring::new(token.into(), token::LIFETIME)),
            None => Err(token::denial(&reply, text(&body["error"]["status"]))),
        }
    }
}

fn rsa_key(pem: &str) -> Option<RsaKeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs8(key) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        _ => None,
    }
}
