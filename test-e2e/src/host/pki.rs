//! One certificate authority, one serving certificate and one admin token for a whole sandbox.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde_json::json;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::network::Network;
use super::random::random;
use crate::objects::kind::NAMESPACE;

pub const SERVER_NAME: &str = "localhost";

#[allow(deprecated, reason = "ring lacks post-quantum algorithms, which a sandbox does not need")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub struct Pki {
    pub admin_token: String,
    pub ca_bundle: String,
    pub connector: TlsConnector,
    pub acceptor: TlsAcceptor,
}

impl Pki {
    /// The keys are ECDSA, which costs far less than RSA in every handshake.
    pub fn create(folder: &Path, network: &Network) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "quorate sandbox");
        let authority_key = KeyPair::generate()?;
        let authority_certificate = authority.self_signed(&authority_key)?;

        let key = KeyPair::generate()?;
        let certificate =
            CertificateParams::new([SERVER_NAME.to_owned(), network.service_address().to_string()])?
                .signed_by(&key, &Issuer::new(authority, authority_key))?;
        let token_key = KeyPair::generate()?;
        let admin_token = format!("{:016x}{:016x}", random(), random());

        fs::write(folder.join("ca.crt"), authority_certificate.pem())?;
        fs::write(folder.join("serving.crt"), certificate.pem())?;
        fs::write(folder.join("serving.key"), key.serialize_pem())?;
        fs::write(folder.join("tokens.key"), token_key.serialize_pem())?;
        fs::write(folder.join("tokens.pub"), token_key.public_key_pem())?;
        fs::write(folder.join("tokens.csv"), format!("{admin_token},admin,admin,system:masters\n"))?;

        let provider = crypto();
        let mut roots = RootCertStore::empty();
        roots.add(authority_certificate.der().clone())?;
        let client = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let server = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        Ok(Self {
            admin_token,
            ca_bundle: BASE64_STANDARD.encode(authority_certificate.pem()),
            connector: Arc::new(client).into(),
            acceptor: Arc::new(server).into(),
        })
    }

    pub fn kubeconfig(&self, server: SocketAddr, token: &str) -> String {
        let cluster =
            json!({"server": format!("https://{server}"), "certificate-authority-data": self.ca_bundle});
        let context = json!({"cluster": "sandbox", "user": "sandbox", "namespace": NAMESPACE});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": context}],
            "current-context": "sandbox",
        });
        format!("{config:#}\n")
    }
}
