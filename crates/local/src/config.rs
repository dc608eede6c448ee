//! The ConfigMaps and Secrets that a run was given.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use tiphys_api::k8s::{ByteString, ConfigMap, Secret};

pub(crate) type Entries = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    ConfigMap,
    Secret,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Missing {
    #[error("{kind} \"{name}\" not found: give the file that holds it with --with")]
    Object { kind: Kind, name: String },
    #[error("{kind} \"{name}\" has no key \"{key}\"")]
    Key { kind: Kind, name: String, key: String },
}

#[derive(Default)]
pub(crate) struct Config(HashMap<(Kind, String), Entries>);

impl Config {
    pub(crate) fn new(config_maps: Vec<ConfigMap>, secrets: Vec<Secret>) -> Self {
        let config_maps = config_maps.into_iter().map(|map| (Kind::ConfigMap, map.metadata, map.binary_data, map.data));
        let secrets =
            secrets.into_iter().map(|secret| (Kind::Secret, secret.metadata, secret.data, secret.string_data));
        let objects = config_maps.chain(secrets).map(|(kind, metadata, binary, text)| {
            let binary = binary.into_iter().flatten().map(|(key, ByteString(bytes))| (key, bytes));
            let text = text.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
            ((kind, metadata.name.unwrap_or_default()), binary.chain(text).collect())
        });
        Self(objects.collect())
    }

    pub(crate) fn object(&self, kind: Kind, name: &str) -> Result<&Entries, Missing> {
        self.0.get(&(kind, name.to_owned())).ok_or_else(|| Missing::Object { kind, name: name.into() })
    }

    pub(crate) fn value(&self, kind: Kind, name: &str, key: &str) -> Result<&[u8], Missing> {
        let value = self.object(kind, name)?.get(key).map(Vec::as_slice);
        value.ok_or_else(|| Missing::Key { kind, name: name.into(), key: key.into() })
    }
}

/// Turns what is missing into `None` where the reference is `optional`.
pub(crate) fn unless_optional<T>(found: Result<T, Missing>, optional: Option<bool>) -> Result<Option<T>, Missing> {
    if optional == Some(true) { Ok(found.ok()) } else { found.map(Some) }
}

impl tiphys_executor::Secrets for Config {
    fn secret(&self, name: &str, key: &str) -> Result<Vec<u8>, String> {
        self.value(Kind::Secret, name, key).map(<[u8]>::to_vec).map_err(|missing| missing.to_string())
    }
}
