//! Amazon S3 and the stores that speak its protocol.

mod create;
mod encryption;
mod endpoint;
mod identity;
mod standalone;

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AwsCredential, Checksum};
use reqwest::Certificate;
use tiphys_api::workflow::S3Bucket;
use tokio::sync::OnceCell;

use self::encryption::Encryption;
use self::endpoint::Endpoint;
pub use self::standalone::AwsIdentity;
use super::key::Key;
use super::token::Provider;
use super::transport::{Transport, retry_config};
use super::{BucketError, Client, content_types};
use crate::store::{Access, FieldError};

pub(super) struct Bucket {
    spec: S3Bucket,
    url: String,
    region: String,
    transport: Transport,
    /// `None` for unsigned requests.
    credentials: Option<Provider<AwsCredential>>,
    encryption: Encryption,
    builder: AmazonS3Builder,
    client: Arc<dyn Client>,
    created: OnceCell<()>,
}

impl Bucket {
    pub(super) async fn open(spec: &S3Bucket, access: &Access) -> Result<Self, BucketError> {
        let endpoint = Endpoint::of(spec)?;
        let encryption = Encryption::of(spec, access)?;
        let identity = identity::choose(spec, access)?;
        let transport = Transport::new(roots(spec, access)?).await?;
        let region = endpoint.region(&transport).await?;
        let url = endpoint.bucket_url(&region);
        let credentials = identity.provider(access, &region).await?;

        let mut builder = AmazonS3Builder::new()
            // Not every store that speaks S3 has the request that deletes many objects.
            .with_disable_bulk_delete(true)
            .with_bucket_name(&spec.bucket)
            .with_region(&region)
            // This takes the endpoint as the whole address of the bucket, in whichever style that is.
            .with_virtual_hosted_style_request(true)
            .with_endpoint(&url)
            .with_client_options(content_types())
            .with_retry(retry_config())
            .with_http_connector(transport.clone());
        builder = match &credentials {
            Some(credentials) => builder.with_credentials(credentials.clone()),
            None => builder.with_skip_signature(true),
        };
        // A bucket with object locks demands a checksum, which not every imitation of S3 understands.
        if endpoint.is_amazon() || spec.create_bucket_if_not_present.as_ref().is_some_and(|new| new.object_locking) {
            builder = builder.with_checksum_algorithm(Checksum::SHA256);
        }
        let builder = encryption.for_bucket(builder)?;
        let client = Arc::new(builder.clone().build()?);
        let (spec, created) = (spec.clone(), OnceCell::new());
        Ok(Self { spec, url, region, transport, credentials, encryption, builder, client, created })
    }

    pub(super) fn client(&self) -> &dyn Client {
        &*self.client
    }

    pub(super) async fn client_for(&self, key: &Key) -> Result<Arc<dyn Client>, BucketError> {
        Ok(match self.encryption.customer_key(&self.spec.bucket, key).await? {
            Some(secret) => Arc::new(self.builder.clone().with_ssec_encryption(secret).build()?),
            None => self.client.clone(),
        })
    }

    pub(super) async fn prepare_for_writing(&self) -> Result<(), BucketError> {
        self.encryption.check_writable()?;
        if let Some(options) = &self.spec.create_bucket_if_not_present {
            let created = self.created.get_or_try_init(|| self.create(options)).await;
            created.map_err(|cause| BucketError::Create(Box::new(cause)))?;
        }
        Ok(())
    }
}

fn roots(spec: &S3Bucket, access: &Access) -> Result<Option<Vec<Certificate>>, FieldError> {
    let Some(pem) = access.secret("caSecret", spec.ca_secret.as_ref())? else { return Ok(None) };
    match Certificate::from_pem_bundle(&pem) {
        Ok(roots) if !roots.is_empty() => Ok(Some(roots)),
        _ => Err(FieldError::new("caSecret", "it holds no certificate in PEM form")),
    }
}
