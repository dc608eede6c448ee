//! Azure Blob Storage.

use std::sync::Arc;

use object_store::azure::{MicrosoftAzure, MicrosoftAzureBuilder, split_sas};
use reqwest::Url;
use tiphys_api::workflow::AzureBlobContainer;

use super::key::check_name;
use super::transport::{self, Transport, retry_config, without_last_slash};
use super::{BucketError, Client, content_types};
use crate::store::{Access, FieldError};

const KEY: &str = "accountKeySecret";

pub(super) async fn open(spec: &AzureBlobContainer, access: &Access) -> Result<Arc<dyn Client>, BucketError> {
    check_name("container", &spec.container)?;
    let url = transport::endpoint("endpoint", &spec.endpoint)?;
    let builder = MicrosoftAzureBuilder::new()
        .with_endpoint(without_last_slash(&url).to_owned())
        .with_account(account(&url)?)
        .with_container_name(&spec.container)
        .with_client_options(content_types())
        .with_retry(retry_config())
        .with_http_connector(Transport::new(None).await?);
    if spec.use_sdk_creds {
        return Ok(Arc::new(with_ambient_identity(builder, access).await?));
    }
    let key = access.secret_line(KEY, spec.account_key_secret.as_ref())?.filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| FieldError::new(KEY, "it is required unless useSDKCreds is true"))?;
    let is_signature = key.trim_start_matches('?').split('&').any(|pair| pair.starts_with("sig="));
    let client = if is_signature {
        split_sas(&key).and_then(|pairs| builder.with_sas_authorization(pairs).build())
    } else {
        builder.with_access_key(key).build()
    };
    // The library's message would quote a part of the key.
    Ok(Arc::new(
        client.map_err(|_| FieldError::new(KEY, "it is neither an account key nor a shared access signature"))?,
    ))
}

/// The first label of the host, or for an emulator, the first name of the path.
fn account(url: &Url) -> Result<&str, FieldError> {
    let in_path = url.path_segments().and_then(|mut names| names.next()).filter(|name| !name.is_empty());
    let in_host = || url.domain()?.split('.').next();
    in_path.or_else(in_host).ok_or_else(|| FieldError::new("endpoint", "it names no storage account"))
}

/// The first source that is configured, in the order of Microsoft's SDKs.
async fn with_ambient_identity(
    mut builder: MicrosoftAzureBuilder,
    access: &Access,
) -> Result<MicrosoftAzure, BucketError> {
    let url = |name| access.variable(name).map(|text| transport::endpoint(name, &text)).transpose();
    if let Some(client) = access.variable("AZURE_CLIENT_ID") {
        builder = builder.with_client_id(client);
    }
    if let Some(tenant) = access.variable("AZURE_TENANT_ID") {
        check_name("AZURE_TENANT_ID", &tenant)?;
        builder = builder.with_tenant_id(tenant);
    }
    if let Some(host) = url("AZURE_AUTHORITY_HOST")? {
        builder = builder.with_authority_host(without_last_slash(&host));
    }
    if let Some(endpoint) = url("IDENTITY_ENDPOINT")? {
        builder = builder.with_msi_endpoint(endpoint);
    }
    let (from, builder) = match (access.variable("AZURE_CLIENT_SECRET"), access.variable("AZURE_FEDERATED_TOKEN_FILE"))
    {
        (Some(secret), _) => {
            ("AZURE_CLIENT_SECRET", builder.with_credential_type("client_secret").with_client_secret(secret))
        }
        (None, Some(file)) => {
            ("the federated token", builder.with_credential_type("workload_identity").with_federated_token_file(file))
        }
        (None, None) => {
            ("the managed identity service, the last resort", builder.with_credential_type("managed_identity"))
        }
    };
    let client = builder.build().map_err(BucketError::identity(from))?;
    client.credentials().get_credential().await.map_err(BucketError::identity(from))?;
    Ok(client)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_account_is_in_the_host_or_for_an_emulator_in_the_path() {
        let account = |url: &str| account(&url.parse().unwrap()).ok().map(str::to_owned);
        assert_eq!(account("https://mine.blob.core.windows.net/").unwrap(), "mine");
        assert_eq!(account("http://azurite:10000/devstoreaccount1").unwrap(), "devstoreaccount1");
        assert_eq!(account("http://127.0.0.1:10000"), None);
    }
}
