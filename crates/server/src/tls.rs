//! The server's certificate.

use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use tokio_rustls::TlsAcceptor;

pub(crate) fn from_pem(chain: &[u8], key: &[u8]) -> Result<TlsAcceptor, String> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>();
    // The parser's own errors may quote the text.
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "tls.key is no private key in PEM")?;
    acceptor(chain.map_err(|_| "tls.crt is not PEM")?, key)
}

/// For the names that Argo CD's own certificate has.
pub(crate) fn self_signed(namespace: &str) -> Result<TlsAcceptor, String> {
    let qualified = ["", ".svc", ".svc.cluster.local"].map(|suffix| format!("argocd-server.{namespace}{suffix}"));
    let names: Vec<_> =
        ["localhost", "127.0.0.1", "argocd-server"].map(str::to_owned).into_iter().chain(qualified).collect();
    let made = rcgen::generate_simple_self_signed(names).map_err(|error| error.to_string())?;
    acceptor(vec![made.cert.der().clone()], PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into())
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative is a large C build")]
fn acceptor(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<TlsAcceptor, String> {
    let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = builder
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    let mut config = config.map_err(|error| error.to_string())?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
