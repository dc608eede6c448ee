//! Whom a connection trusts, and who it says it is.

use std::sync::Arc;

use reqwest::{Client, ClientBuilder, Identity};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tiphys_gitops::repository::Sensitive;

use super::Access;
use crate::error::{Result, SourceError, fault};

#[derive(Hash)]
pub(super) struct Trust {
    servers: Servers,
    /// A certificate and its key, in PEM.
    identity: Option<Sensitive>,
}

#[derive(Hash)]
enum Servers {
    Any,
    SystemRoots,
    /// In PEM.
    Listed(String),
}

impl Trust {
    pub(super) fn new(host: &str, access: Access<'_>) -> Self {
        let servers = match access.repositories.certificates(host) {
            _ if access.repository.insecure => Servers::Any,
            Some(pem) => Servers::Listed(pem.to_owned()),
            None => Servers::SystemRoots,
        };
        let credentials = &access.repository.credentials;
        let (certificate, key) = (credentials.tls_client_certificate.expose(), credentials.tls_client_key.expose());
        Self { servers, identity: (!certificate.is_empty()).then(|| format!("{certificate}\n{key}").into()) }
    }

    pub(super) fn client(&self) -> Result<ClientBuilder> {
        let _may_be_installed = provider().install_default();
        let identity = self.identity.as_ref().map(|pem| pem.expose().as_bytes());
        if let Servers::Listed(pem) = &self.servers {
            return Ok(Client::builder().tls_backend_preconfigured(trusting(pem, identity)?));
        }
        let builder = Client::builder().tls_danger_accept_invalid_certs(matches!(self.servers, Servers::Any));
        match identity {
            Some(pem) => Ok(builder.identity(Identity::from_pem(pem).map_err(bad_identity)?)),
            None => Ok(builder),
        }
    }
}

/// For a host that is no repository. It trusts the system's authorities, or those of `roots`, which is PEM, or anyone.
pub fn web_client(roots: Option<&str>, trusts_anyone: bool) -> Result<ClientBuilder> {
    let listed = roots.map_or(Servers::SystemRoots, |pem| Servers::Listed(pem.to_owned()));
    Trust { servers: if trusts_anyone { Servers::Any } else { listed }, identity: None }.client()
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative is a large C build")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn trusting(pem: &str, identity: Option<&[u8]>) -> Result<ClientConfig> {
    let listed: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(listed.iter().cloned());
    let provider = Arc::new(provider());
    let chains = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&provider)).build();
    let chains = chains.map_err(|_| fault!(Invalid, "argocd-tls-certs-cm has no usable certificate for the host"))?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| fault!(Internal, "cannot set up TLS: {error}"))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(Listed { listed, chains }));
    let Some(pem) = identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(pem).map_err(bad_identity)?;
    builder.with_client_auth_cert(CertificateDer::pem_slice_iter(pem).flatten().collect(), key).map_err(bad_identity)
}

fn bad_identity<E>(_may_quote_the_key: E) -> SourceError {
    fault!(Invalid, "tlsClientCertData and tlsClientCertKey are not a certificate and its key in PEM")
}

/// Trusts what the listed certificates sign, and those certificates themselves. Go and curl do too, but webpki
/// refuses a server whose certificate is marked as an authority's, as most self-signed ones are.
#[derive(Debug)]
struct Listed {
    listed: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Listed {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.listed.contains(certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
