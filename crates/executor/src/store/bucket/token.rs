//! Credentials that expire.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use object_store::CredentialProvider;
use serde_json::Value;
use tokio::sync::Mutex;

use super::BucketError;
use crate::store::FieldError;
use crate::store::access::one_line;

/// A credential is renewed this long before it expires, so that it outlasts the request that carries it.
const MARGIN: Duration = Duration::from_secs(180);

pub(super) type Provider<C> = Arc<dyn CredentialProvider<Credential = C>>;

pub(super) struct Lease<C> {
    pub credential: C,
    pub expires: Timestamp,
}

pub(super) trait Issuer: Send + Sync + 'static {
    type Credential: Send + Sync;
    /// Completes "could not get credentials from".
    const NAME: &'static str;

    fn issue(&self) -> impl Future<Output = Result<Lease<Self::Credential>, BucketError>> + Send;

    /// Asks the issuer on first use, and again before each credential expires.
    fn renewing(self) -> Provider<Self::Credential>
    where
        Self: Sized,
    {
        Arc::new(Renewing { issuer: self, held: Mutex::new(None) })
    }
}

struct Renewing<I: Issuer> {
    issuer: I,
    held: Mutex<Option<Lease<Arc<I::Credential>>>>,
}

impl<I: Issuer> fmt::Debug for Renewing<I> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(I::NAME)
    }
}

#[async_trait]
impl<I: Issuer> CredentialProvider for Renewing<I> {
    type Credential = I::Credential;

    async fn get_credential(&self) -> object_store::Result<Arc<I::Credential>> {
        let mut held = self.held.lock().await;
        if let Some(lease) = held.as_ref().filter(|lease| Timestamp::now() + MARGIN < lease.expires) {
            return Ok(lease.credential.clone());
        }
        let failed = |error| {
            let source = Box::new(BucketError::identity::<BucketError>(I::NAME)(error));
            object_store::Error::Generic { store: I::NAME, source }
        };
        let Lease { credential, expires } = self.issuer.issue().await.map_err(failed)?;
        Ok(held.insert(Lease { credential: Arc::new(credential), expires }).credential.clone())
    }
}

/// Reads a token that its owner rotates, so it is read anew for each exchange.
pub(super) async fn read_file(field: &'static str, path: &str) -> Result<Vec<u8>, FieldError> {
    tokio::fs::read(path).await.map_err(|error| FieldError::new(field, format!("{path}: {error}")))
}

/// The parser's own message could quote a credential.
pub(super) fn parse_json(bytes: &[u8]) -> Result<Value, BucketError> {
    serde_json::from_slice(bytes).map_err(|_| BucketError::Malformed("it is not JSON".into()))
}

/// A part of an issuer's answer, checked as fit for a header.
pub(super) fn required(name: &'static str, value: Option<&str>) -> Result<String, BucketError> {
    let value = value.ok_or_else(|| BucketError::Malformed(format!("it has no {name}")))?;
    Ok(one_line(name, value.as_bytes())?)
}

pub(super) fn time(name: &'static str, value: Option<&str>) -> Result<Timestamp, BucketError> {
    required(name, value)?.parse().map_err(|_| BucketError::Malformed(format!("its {name} is not a time")))
}
