//! Google Cloud Storage.

mod identity;

use std::sync::Arc;

use object_store::gcp::GoogleCloudStorageBuilder;
use tiphys_api::workflow::GcsBucket;

use self::identity::Identity;
use super::key::check_name;
use super::transport::{self, Transport, retry_config, without_last_slash};
use super::{BucketError, Client, content_types};
use crate::store::Access;

/// The variable by which Google's own libraries are sent to another server.
const EMULATOR: &str = "STORAGE_EMULATOR_HOST";
const SERVICE: &str = "https://storage.googleapis.com";

pub(super) async fn open(spec: &GcsBucket, access: &Access) -> Result<Arc<dyn Client>, BucketError> {
    check_name("bucket", &spec.bucket)?;
    let url = match access.variable(EMULATOR) {
        Some(url) if url.contains("://") => url,
        Some(host) => format!("http://{host}"),
        None => SERVICE.to_owned(),
    };
    let transport = Transport::new(None).await?;
    let builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(&spec.bucket)
        .with_base_url(without_last_slash(&transport::endpoint(EMULATOR, &url)?))
        .with_client_options(content_types())
        .with_retry(retry_config())
        .with_http_connector(transport.clone());
    let client = match identity::choose(spec, access, transport).await? {
        // Without a token, even an unused one, the library would read the user's own credentials.
        Identity::Anonymous => builder.with_bearer_token("").with_skip_signature(true).build()?,
        Identity::Key(key) => {
            builder.with_service_account_key(key).build().map_err(BucketError::identity("the service account key"))?
        }
        Identity::Tokens(tokens) => builder.with_credentials(tokens).build()?,
    };
    Ok(Arc::new(client))
}
