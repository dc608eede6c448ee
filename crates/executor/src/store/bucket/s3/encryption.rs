//! `encryptionOptions`: how the server is asked to encrypt what it stores.

use std::sync::Arc;

use argon2::{Algorithm, Argon2, Params, Version};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use object_store::aws::AmazonS3Builder;
use tiphys_api::workflow::S3Bucket;
use tokio::sync::Mutex;

use crate::files::blocking;
use crate::store::access::one_line;
use crate::store::bucket::BucketError;
use crate::store::bucket::key::Key;
use crate::store::{Access, FieldError};

const CUSTOMER_KEY: &str = "encryptionOptions.serverSideCustomerKeySecret";

pub(super) enum Encryption {
    /// Whatever the bucket does by itself.
    Unasked,
    S3Managed,
    Kms {
        key_id: String,
        has_context: bool,
    },
    /// The lock lets one key be derived at a time, since each takes 64 MiB.
    Customer(Mutex<Arc<[u8]>>),
}

impl Encryption {
    pub(super) fn of(spec: &S3Bucket, access: &Access) -> Result<Self, FieldError> {
        let Some(options) = spec.encryption_options.as_ref().filter(|options| options.enable_encryption) else {
            return Ok(Self::Unasked);
        };
        let key_id = one_line("encryptionOptions.kmsKeyId", options.kms_key_id.as_bytes())?;
        match access.secret(CUSTOMER_KEY, options.server_side_customer_key_secret.as_ref())? {
            Some(_) if !key_id.is_empty() => {
                Err(FieldError::new(CUSTOMER_KEY, "it cannot be set together with kmsKeyId"))
            }
            Some(_) if spec.insecure == Some(true) => Err(FieldError::new(CUSTOMER_KEY, "it is sent only over HTTPS")),
            Some(password) => Ok(Self::Customer(Mutex::new(password.into()))),
            None if key_id.is_empty() => Ok(Self::S3Managed),
            None => Ok(Self::Kms { key_id, has_context: !options.kms_encryption_context.is_empty() }),
        }
    }

    pub(super) fn for_bucket(&self, builder: AmazonS3Builder) -> Result<AmazonS3Builder, BucketError> {
        Ok(match self {
            Self::Unasked | Self::Customer(_) => builder,
            Self::S3Managed => builder.with_config("aws_server_side_encryption".parse()?, "AES256"),
            Self::Kms { key_id, .. } => builder.with_sse_kms_encryption(key_id),
        })
    }

    /// The server keeps the context of an object, so reading needs none.
    pub(super) fn check_writable(&self) -> Result<(), FieldError> {
        match self {
            Self::Kms { has_context: true, .. } => {
                Err(FieldError::new("encryptionOptions.kmsEncryptionContext", "it is not supported for outputs"))
            }
            _ => Ok(()),
        }
    }

    /// The key of one object in Base64, if its owner holds the keys.
    pub(super) async fn customer_key(&self, bucket: &str, key: &Key) -> Result<Option<String>, BucketError> {
        let Self::Customer(password) = self else { return Ok(None) };
        let turn = password.lock().await;
        let (password, salt) = (turn.clone(), format!("{bucket}{key}"));
        if salt.len() < argon2::MIN_SALT_LEN {
            return Err(FieldError::new(CUSTOMER_KEY, "it needs a bucket and key of 8 bytes or more together").into());
        }
        let derived = blocking(move || {
            derive(&password, salt.as_bytes()).map_err(|error| BucketError::from(FieldError::new(CUSTOMER_KEY, error)))
        });
        Ok(Some(BASE64_STANDARD.encode(derived.await?)))
    }
}

/// The derivation is that of Argo's S3 client, so each reads what the other wrote.
fn derive(password: &[u8], salt: &[u8]) -> Result<[u8; 32], argon2::Error> {
    let mut key = [0; 32];
    let parameters = Params::new(64 << 10, 1, 4, Some(key.len()))?;
    Argon2::new(Algorithm::Argon2id, Version::V0x13, parameters).hash_password_into(password, salt, &mut key)?;
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_customer_key_is_the_one_that_go_derives() {
        let key = derive(b"password", b"bucketsome/key").unwrap();
        assert_eq!(BASE64_STANDARD.encode(key), "G3DLU/zFq1SoTsr2G40U2tSxWNFqtyMSr046vtI7A8o=");
    }
}
