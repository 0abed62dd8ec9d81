//! etcd's own certificate authority, which is not the API's.

use std::net::Ipv4Addr;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};

pub struct EtcdPki {
    pub authority: String,
    issuer: Issuer<'static, KeyPair>,
}

/// In PEM.
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl EtcdPki {
    pub fn create() -> Result<Self> {
        let (mut authority, key) = (CertificateParams::default(), KeyPair::generate()?);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "etcd-signer");
        Ok(Self { authority: authority.self_signed(&key)?.pem(), issuer: Issuer::new(authority, key) })
    }

    pub fn serving(&self, address: Ipv4Addr) -> Result<Pair> {
        self.sign(CertificateParams::new([address.to_string()])?)
    }

    pub fn client(&self, has_expired: bool) -> Result<Pair> {
        let mut client = CertificateParams::default();
        client.distinguished_name.push(DnType::CommonName, "etcd-client");
        if has_expired {
            client.not_after = date_time_ymd(2020, 1, 1);
        }
        self.sign(client)
    }

    fn sign(&self, params: CertificateParams) -> Result<Pair> {
        let key = KeyPair::generate()?;
        Ok(Pair { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }
}
