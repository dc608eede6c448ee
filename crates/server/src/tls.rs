//! The server's certificate.

use std::sync::Arc;

use data_encoding::BASE64;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tiphys_operations::access::SecretData;
use tokio_rustls::TlsAcceptor;

const PEM_LINE_BYTES: usize = 48;

#[derive(PartialEq, Eq)]
pub(crate) struct Pem {
    chain: String,
    key: String,
}

/// For the names of our Service and of Argo CD's.
pub(crate) fn self_signed(namespace: Option<&str>) -> Result<Pem, String> {
    let mut names = ["localhost", "127.0.0.1", "::1"].map(str::to_owned).to_vec();
    for (service, namespace) in
        ["tiphys-server", "argocd-server"].into_iter().filter_map(|name| Some((name, namespace?)))
    {
        names.push(service.to_owned());
        names.extend(["", ".svc", ".svc.cluster.local"].map(|suffix| format!("{service}.{namespace}{suffix}")));
    }
    let made = rcgen::generate_simple_self_signed(names).map_err(|error| error.to_string())?;
    Ok(Pem {
        chain: block("CERTIFICATE", made.cert.der()),
        key: block("PRIVATE KEY", &made.signing_key.serialize_der()),
    })
}

fn block(label: &str, der: &[u8]) -> String {
    let lines: Vec<_> = der.chunks(PEM_LINE_BYTES).map(|line| BASE64.encode(line)).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

impl Pem {
    pub(crate) fn of(secret: &SecretData) -> Option<Self> {
        Some(Self { chain: secret.text("tls.crt")?.to_owned(), key: secret.text("tls.key")?.to_owned() })
    }

    pub(crate) fn store(&self, secret: &mut SecretData) {
        secret.set("tls.crt", self.chain.as_str());
        secret.set("tls.key", self.key.as_str());
    }

    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the alternative is a large C build")]
    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, String> {
        // The parser's own errors may quote the text.
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(|_| "tls.key is no private key in PEM")?;
        let chain = CertificateDer::pem_slice_iter(self.chain.as_bytes()).collect::<Result<_, _>>();
        let chain = chain.map_err(|_| "tls.crt is not PEM")?;
        let builder = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = builder
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| error.to_string())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}
