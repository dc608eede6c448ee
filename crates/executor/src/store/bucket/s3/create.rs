//! `createBucketIfNotPresent`, for which the library has no call.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};
use object_store::aws::AwsAuthorizer;
use reqwest::{Method, StatusCode};
use tiphys_api::workflow::CreateS3BucketOptions;

use super::Bucket;
use super::encryption::Encryption;
use super::endpoint::DEFAULT_REGION;
use crate::store::bucket::{BucketError, transport};

const NAMESPACE: &str = "http://s3.amazonaws.com/doc/2006-03-01/";

impl Bucket {
    pub(super) async fn create(&self, options: &CreateS3BucketOptions) -> Result<(), BucketError> {
        // Asked first, because in Amazon's first region, creating one's own bucket again resets who may use it.
        match self.call(Method::HEAD, "", &[], String::new()).await {
            Err(error) if error.has_status(StatusCode::NOT_FOUND) => {}
            // The right to write to a bucket does not include the right to look at it.
            Err(error) if error.has_status(StatusCode::FORBIDDEN) => return Ok(()),
            outcome => return outcome,
        }
        let locking = options.object_locking.then_some(("x-amz-bucket-object-lock-enabled", "true"));
        let placement = match self.region.as_str() {
            DEFAULT_REGION => String::new(),
            region => document("CreateBucketConfiguration", &tag("LocationConstraint", region)),
        };
        match self.call(Method::PUT, "", locking.as_slice(), placement).await {
            Ok(()) => self.encrypt_by_default().await,
            // Another step was quicker.
            Err(error) if error.has_status(StatusCode::CONFLICT) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn encrypt_by_default(&self) -> Result<(), BucketError> {
        let method = match &self.encryption {
            Encryption::Unasked => return Ok(()),
            Encryption::S3Managed | Encryption::Customer(_) => tag("SSEAlgorithm", "AES256"),
            Encryption::Kms { key_id, .. } => {
                let key_id = key_id.replace('&', "&amp;").replace('<', "&lt;");
                tag("SSEAlgorithm", "aws:kms") + &tag("KMSMasterKeyID", &key_id)
            }
        };
        let rule = tag("Rule", &tag("ApplyServerSideEncryptionByDefault", &method));
        let body = document("ServerSideEncryptionConfiguration", &rule);
        let digest = BASE64_STANDARD.encode(Md5::digest(&body));
        self.call(Method::PUT, "?encryption", &[("content-md5", &digest)], body).await
    }

    async fn call(
        &self,
        method: Method,
        query: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<(), BucketError> {
        let mut request = transport::request(method, &format!("{}{query}", self.url), headers, body)?;
        if let Some(credentials) = &self.credentials {
            let credential = credentials.get_credential().await?;
            AwsAuthorizer::new(&credential, "s3", &self.region).try_authorize(&mut request, None)?;
        }
        self.transport.exchange(&request).await.map(drop)
    }
}

fn document(name: &str, content: &str) -> String {
    format!(r#"<{name} xmlns="{NAMESPACE}">{content}</{name}>"#)
}

fn tag(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}
