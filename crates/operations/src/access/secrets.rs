//! The Secrets that all replicas of a server share.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tiphys_api::cd::names::label;
use tiphys_cluster::seam::merge_diff;

use super::random_token;
use crate::cluster::{self, Kind, Part, despite_conflicts};
use crate::{ControlPlane, Error, aside};

pub const ARGOCD_SECRET: &str = "argocd-secret";
/// Ours: what Argo CD keeps in Redis, and what a server with no Argo CD half has no other place for.
pub const STATE_SECRET: &str = "tiphys-server-state";
pub(super) const SIGNING_KEY: &str = "server.secretkey";

/// The data of a Secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretData(BTreeMap<String, Vec<u8>>);

impl SecretData {
    pub(super) fn of(secret: &Value) -> Self {
        let decoded =
            |(key, value): (&String, &Value)| Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?));
        Self(secret["data"].as_object().into_iter().flatten().filter_map(decoded).collect())
    }

    pub fn bytes(&self, key: &str) -> Option<&[u8]> {
        self.0.get(key).map(Vec::as_slice).filter(|bytes| !bytes.is_empty())
    }

    /// Without the line end that `echo` and editors add.
    pub fn text(&self, key: &str) -> Option<&str> {
        Some(str::from_utf8(self.bytes(key)?).ok()?.trim()).filter(|text| !text.is_empty())
    }

    pub fn set(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(key.to_owned(), value.into());
    }

    /// Made if there is none.
    pub(super) fn signing_key(&mut self) -> Vec<u8> {
        if self.bytes(SIGNING_KEY).is_none() {
            self.set(SIGNING_KEY, random_token());
        }
        self.0[SIGNING_KEY].clone()
    }

    fn to_json(&self) -> Value {
        self.0.iter().map(|(key, bytes)| (key.clone(), Value::from(BASE64_STANDARD.encode(bytes)))).collect()
    }
}

impl ControlPlane {
    /// Empty if there is no such Secret.
    pub async fn secret_data(&self, name: &str) -> Result<SecretData, Error> {
        Ok(SecretData::of(&self.whole(Kind::Secret, name).await?))
    }

    /// Null if there is no such object.
    pub(super) async fn whole(&self, kind: Kind, name: &str) -> Result<Value, Error> {
        Ok(self.collection(kind)?.get(name, Part::Everything).await?.unwrap_or_default())
    }

    /// Creates the Secret if need be, and starts over if another writer comes between. Also returns the Secret as it then is.
    pub async fn edit_secret<T: Send + 'static>(
        &self,
        name: &'static str,
        change: impl Fn(&mut SecretData) -> Result<T, Error> + Send + 'static,
    ) -> Result<(T, Value), Error> {
        let plane = self.clone();
        aside(move || async move { despite_conflicts(async || plane.edit_secret_once(name, &change).await).await })
            .await
    }

    async fn edit_secret_once<T>(
        &self,
        name: &str,
        change: &impl Fn(&mut SecretData) -> Result<T, Error>,
    ) -> Result<(T, Value), Error> {
        let (secrets, stored) = (self.collection(Kind::Secret)?, self.whole(Kind::Secret, name).await?);
        let before = SecretData::of(&stored);
        let mut data = before.clone();
        let outcome = change(&mut data)?;
        let Some(patch) = merge_diff(&before.to_json(), data.to_json()) else { return Ok((outcome, stored)) };
        if !stored.is_null() {
            let metadata = json!({"resourceVersion": stored["metadata"]["resourceVersion"]});
            return Ok((outcome, secrets.merge(name, &json!({"metadata": metadata, "data": patch})).await?));
        }
        let owner = if name == STATE_SECRET { "tiphys" } else { "argocd" };
        let metadata = json!({"name": name, "labels": {label::PART_OF: owner}});
        match secrets
            .create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": patch}), false)
            .await
        {
            Err(cluster::Error::Exists(message)) => Err(cluster::Error::Conflict(message).into()),
            created => Ok((outcome, created?)),
        }
    }
}

/// What a setting refers to: `$name:key` is a key of a Secret that is offered to Argo CD, and `$key` one of `argocd-secret`.
pub fn secret_reference(setting: &str) -> Option<(&str, &str)> {
    let reference = setting.strip_prefix('$')?;
    Some(reference.split_once(':').unwrap_or((ARGOCD_SECRET, reference)))
}
