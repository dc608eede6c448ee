//! Against a TLS server on loopback, with a certificate that `openssl` makes for the test.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::{fs, thread};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;
use tiphys_api::workflow::{ClientCertAuth, HttpAuth};

use super::*;

/// A self-signed `cert` and its `key`, which server and client both use.
struct Pair(TempDir);

impl Secrets for Pair {
    fn secret(&self, _: &str, key: &str) -> Result<Vec<u8>, String> {
        Ok(fs::read(self.0.path().join(key)).unwrap())
    }
}

fn self_signed() -> Option<Pair> {
    let folder = TempDir::new().unwrap();
    let arguments = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test \
                     -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(arguments.split(' ')).current_dir(&folder).output().ok()?;
    assert!(made.status.success(), "{made:?}");
    Some(Pair(folder))
}

/// Answers three connections, each with whether its client showed a certificate.
fn serve(pair: &Pair) -> String {
    install_crypto();
    let crypto = rustls::crypto::CryptoProvider::get_default().unwrap();
    let certificate = CertificateDer::from_pem_file(pair.0.path().join("cert")).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone())
        .allow_unauthenticated()
        .build()
        .unwrap();
    let key = PrivateKeyDer::from_pem_file(pair.0.path().join("key")).unwrap();
    let config = ServerConfig::builder_with_provider(crypto.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![certificate], key);
    let config = Arc::new(config.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().take(3) {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket.unwrap());
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty()) {
                let status = if stream.conn.peer_certificates().is_some() { 200 } else { 401 };
                write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
            }
        }
    });
    url
}

#[tokio::test]
async fn an_unknown_server_is_trusted_only_on_request_and_sees_the_client_certificate() {
    let Some(pair) = self_signed() else { return eprintln!("skipped: openssl is not installed") };
    let mut request = Request::new(reqwest::Method::GET, &serve(&pair)).unwrap();
    let client = Client::new(Arc::new(pair));

    let error = client.send(request.clone()).await.unwrap_err();
    assert!(error.to_string().contains("certificate") && !error.is_transient(), "{error}");

    request.insecure = true;
    assert_eq!(client.send(request.clone()).await.unwrap().status(), 401);

    let selector = |key: &str| Some(SecretKeySelector { key: key.into(), ..SecretKeySelector::default() });
    let client_cert = ClientCertAuth { client_cert_secret: selector("cert"), client_key_secret: selector("key") };
    client.authenticate(&mut request, &HttpAuth { client_cert, ..HttpAuth::default() }).await.unwrap();
    assert_eq!(client.send(request).await.unwrap().status(), 200);
}
