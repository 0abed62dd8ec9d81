//! A container's startup, readiness and liveness probes, as real HTTPS requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use serde_json::Value;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_rustls::TlsConnector;

use super::master::Master;
use crate::host::http::Endpoint;
use crate::host::pki::crypto;
use crate::objects::object::Object;

/// Keeps `is_ready` true to the probes, and returns when they say that the container must be restarted.
pub async fn follow(master: &Master, container: &Value, is_ready: &AtomicBool) {
    let [startup, readiness, liveness] = ["startupProbe", "readinessProbe", "livenessProbe"]
        .map(|name| Probe { master, spec: &container[name] });
    if !startup.spec.is_null() {
        startup.delay().await;
        if !startup.passes_in_time().await {
            return;
        }
    }
    let keep_readiness = async {
        if readiness.spec.is_null() {
            is_ready.store(true, Ordering::SeqCst);
            std::future::pending::<()>().await;
        }
        // Each delay counts from the container's start.
        if startup.spec.is_null() {
            readiness.delay().await;
        }
        loop {
            let passes = readiness.passes_in_time().await;
            is_ready.store(passes, Ordering::SeqCst);
            sleep(readiness.period()).await;
        }
    };
    let await_death = async {
        if liveness.spec.is_null() {
            std::future::pending::<()>().await;
        }
        liveness.delay().await;
        loop {
            sleep(liveness.period()).await;
            if !liveness.passes_in_time().await {
                return;
            }
        }
    };
    tokio::select! { () = keep_readiness => {}, () = await_death => {} }
}

struct Probe<'a> {
    master: &'a Master,
    spec: &'a Value,
}

impl Probe<'_> {
    /// A static pod's manifest has not been through the API server's defaulting.
    fn number(&self, field: &str, default: u64) -> u64 {
        self.spec[field].as_u64().filter(|&number| number > 0).unwrap_or(default)
    }

    fn period(&self) -> Duration {
        Duration::from_secs(self.number("periodSeconds", 10))
    }

    async fn delay(&self) {
        let asked = Duration::from_secs(self.number("initialDelaySeconds", 0));
        sleep(asked.min(self.master.setup().tempo.longest_probe_delay())).await;
    }

    /// Whether a request passes before `failureThreshold` of them have failed.
    async fn passes_in_time(&self) -> bool {
        let get = &self.spec["httpGet"];
        let port = get["port"].as_u64().and_then(|port| port.try_into().ok()).unwrap_or_default();
        let path = format!("/{}", get["path"].text().trim_start_matches('/'));
        let timeout = Duration::from_secs(self.number("timeoutSeconds", 1));
        let mut ticks = interval(self.period());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for _ in 0..self.number("failureThreshold", 3) {
            ticks.tick().await;
            // Every probe here, a guard's too, is of a port on the pod's own master.
            let reply =
                Endpoint::secure((self.master.instance.address, port), &TLS).get(&path, timeout).await;
            if reply.is_ok_and(|reply| reply.status().is_success()) {
                return true;
            }
        }
        false
    }
}

/// A kubelet checks no certificate.
static TLS: LazyLock<TlsConnector> = LazyLock::new(|| {
    let builder = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
    let builder = builder.expect("ring has the default versions").dangerous();
    Arc::new(builder.with_custom_certificate_verifier(Arc::new(AnyServer)).with_no_client_auth()).into()
});

#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        crypto().signature_verification_algorithms.supported_schemes()
    }
}
