//! The same search for AWS keys, for a caller that has no bucket.

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use super::endpoint::amazon_domain;
use super::identity::assumed;
use crate::Secrets;
use crate::store::Access;
use crate::store::bucket::BucketError;

const DEFAULT_REGION: &str = "us-east-1";

/// Keys, and the token service that knows them.
pub struct AwsIdentity {
    pub key_id: String,
    pub secret_key: String,
    pub token: Option<String>,
    pub region: String,
    pub sts_host: String,
}

struct NoSecrets;

impl Secrets for NoSecrets {
    fn secret(&self, name: &str, _key: &str) -> Result<Vec<u8>, String> {
        Err(format!("the Secret {name} is out of reach"))
    }
}

impl AwsIdentity {
    /// That of this process, with `variables` laid over its own; or that of `role`, unless it is empty.
    pub async fn find(role: &str, variables: BTreeMap<String, String>) -> Result<Self, BucketError> {
        let own =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let mut access = Access::new(Arc::new(NoSecrets));
        access.variables = Some(own.chain(variables).collect());
        let region = access.variable("AWS_REGION").or_else(|| access.variable("AWS_DEFAULT_REGION"));
        let region = region.unwrap_or_else(|| DEFAULT_REGION.to_owned());
        let role = (!role.is_empty()).then(|| role.to_owned());
        let keys = assumed(&access, &region, role).await?.get_credential().await?;
        Ok(Self {
            key_id: keys.key_id.clone(),
            secret_key: keys.secret_key.clone(),
            token: keys.token.clone(),
            sts_host: format!("sts.{region}.{}", amazon_domain(&region)),
            region,
        })
    }
}
