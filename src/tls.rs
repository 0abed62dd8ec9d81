//! The cryptography behind every TLS connection.

/// Must come before any client is built. It may be called again.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, and is what builds with a C compiler alone"
)]
pub fn use_ring() {
    drop(rustls::crypto::ring::default_provider().install_default());
}
