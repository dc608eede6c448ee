//! The Secrets that entries are kept in.

use std::collections::BTreeMap;

use serde_json::json;
use tiphys_api::cd::names::{annotation, label};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ByteString, Secret};

use super::{Error, Existing, Registry};
use crate::cluster::{self, Kind};

/// An entry as it is to be stored.
pub(super) struct Draft {
    /// For messages.
    pub(super) what: &'static str,
    pub(super) secret_type: &'static str,
    /// Unless the entry has a Secret already.
    pub(super) secret_name: String,
    /// Every key of such an entry. An empty one is left out, and a key that is not here is left alone.
    pub(super) data: Vec<(&'static str, String)>,
    /// In place of the user's own, for an entry that has such.
    pub(super) metadata: Option<Metadata>,
}

pub(super) struct Metadata {
    pub(super) labels: BTreeMap<String, String>,
    pub(super) annotations: BTreeMap<String, String>,
}

/// The hash in the names that Argo CD gives its Secrets.
pub(super) fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

pub(super) fn flag(is_set: bool) -> String {
    if is_set { "true" } else { "" }.to_owned()
}

pub(super) fn text<'a>(secret: &'a Secret, key: &str) -> &'a str {
    let bytes = secret.data.as_ref().and_then(|data| data.get(key));
    bytes.and_then(|bytes| str::from_utf8(&bytes.0).ok()).unwrap_or_default()
}

pub(super) fn has_type(secret: &Secret, secret_type: &str) -> bool {
    secret.metadata.labels.iter().flatten().any(|(key, value)| key == label::SECRET_TYPE && value == secret_type)
}

fn name(secret: &Secret) -> &str {
    secret.metadata.name.as_deref().unwrap_or_default()
}

impl Draft {
    /// The keys that storing it would change. Argo CD spells an unset key in several ways.
    pub(super) fn differences(&self, stored: &Secret) -> Vec<&'static str> {
        let plain = |key, value| match (key, value) {
            ("shard", _) => value,
            (_, "false" | "0") | ("type", "git") => "",
            _ => value,
        };
        let differing =
            self.data.iter().filter(|(key, value)| plain(*key, value.as_str()) != plain(*key, text(stored, key)));
        differing.map(|(key, _)| *key).collect()
    }

    fn write_into(&self, secret: &mut Secret) {
        let data = secret.data.get_or_insert_default();
        for (key, value) in &self.data {
            match value.as_str() {
                "" => data.remove(*key),
                _ => data.insert((*key).to_owned(), ByteString(value.clone().into_bytes())),
            };
        }
        if let Some(Metadata { labels, annotations }) = &self.metadata {
            secret.metadata.labels = Some(labels.clone());
            let stored = secret.metadata.annotations.get_or_insert_default();
            stored.retain(|key, _| key == annotation::MANAGED_BY || key == annotation::LAST_APPLIED);
            stored.extend(annotations.clone());
        }
        let labels = secret.metadata.labels.get_or_insert_default();
        labels.insert(label::SECRET_TYPE.to_owned(), self.secret_type.to_owned());
    }
}

impl Existing {
    pub(super) fn permit(self, what: &'static str, keys: Vec<&'static str>) -> Result<(), Error> {
        if self == Self::Replace || keys.is_empty() { Ok(()) } else { Err(Error::Differs { what, keys }) }
    }
}

impl Registry {
    pub(super) async fn store(&self, draft: &Draft, stored: Option<&Secret>) -> Result<(), crate::Error> {
        let secrets = self.plane.collection(Kind::Secret)?;
        if let Some(stored) = stored {
            let change = async |secret: &mut Secret| {
                draft.write_into(secret);
                Ok(())
            };
            return secrets.edit(name(stored), change).await.map(drop);
        }
        let mut secret = Secret::default();
        secret.metadata.name = Some(draft.secret_name.clone());
        draft.write_into(&mut secret);
        let annotations = secret.metadata.annotations.get_or_insert_default();
        annotations.insert(annotation::MANAGED_BY.to_owned(), annotation::MANAGED_BY_ARGO_CD.to_owned());
        match secrets.create(&secret.to_json(), false).await {
            Err(cluster::Error::Exists(_)) => Err(Error::Occupied(draft.secret_name.clone()).into()),
            created => Ok(created.map(drop)?),
        }
    }

    /// A Secret that no command made may be the only copy of a key, so it only loses its label. Returns its name then.
    pub(super) async fn discard(&self, secret: &Secret) -> Result<Option<String>, crate::Error> {
        let secrets = self.plane.collection(Kind::Secret)?;
        let maker = secret.metadata.annotations.as_ref().and_then(|all| all.get(annotation::MANAGED_BY));
        if maker.is_some_and(|maker| maker == annotation::MANAGED_BY_ARGO_CD) {
            secrets.delete(name(secret), secret.metadata.uid.as_deref().unwrap_or_default()).await?;
            return Ok(None);
        }
        secrets.merge(name(secret), &json!({"metadata": {"labels": {label::SECRET_TYPE: null}}})).await?;
        Ok(Some(name(secret).to_owned()))
    }
}
