//! Reads the Secrets and ConfigMaps that generators refer to.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::error::{Result, fail};
use super::run::{Run, mismatch};
use super::{Answer, ObjectQuery};
use crate::repository::Sensitive;

/// A ConfigMap or a Secret.
pub(super) struct Stored<'a> {
    /// `Secret argocd/token`
    pub(super) title: String,
    pub(super) object: &'a Json,
}

impl<'a> Run<'a> {
    pub(super) fn objects(&mut self, query: ObjectQuery) -> Result<&'a [Json]> {
        if let Answer::Objects(objects) = self.ask(query)? { Ok(objects) } else { Err(mismatch()) }
    }

    pub(super) fn config_map(&mut self, namespace: &str, name: &str) -> Result<Stored<'a>> {
        self.stored("ConfigMap", namespace, name)
    }

    pub(super) fn secret(&mut self, namespace: &str, name: &str) -> Result<Stored<'a>> {
        self.stored("Secret", namespace, name)
    }

    fn stored(&mut self, kind: &str, namespace: &str, name: &str) -> Result<Stored<'a>> {
        if name.is_empty() {
            return Err(fail(format_args!("the name of the {kind} is missing")));
        }
        let title = format!("{kind} {namespace}/{name}");
        let query = ObjectQuery {
            api_version: "v1".to_owned(),
            plural: kind.to_lowercase() + "s",
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            label_selector: String::new(),
        };
        let found = self.objects(query).map_err(|halt| halt.within(format_args!("cannot read {title}")))?;
        let object = found.first().ok_or_else(|| fail(format_args!("{title} not found")))?;
        Ok(Stored { title, object })
    }
}

impl<'a> Stored<'a> {
    pub(super) fn get(&self, key: &str) -> Option<&'a str> {
        self.object["data"][key].as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn require(&self, key: &str) -> Result<&'a str> {
        self.get(key).ok_or_else(|| fail(format_args!("{} has no key {key:?}", self.title)))
    }

    /// A Secret that comes from a file may have `stringData`.
    pub(super) fn token(&self, key: &str) -> Result<Sensitive> {
        if let Some(token) = self.object["stringData"][key].as_str() {
            return Ok(token.trim().into());
        }
        let token = BASE64_STANDARD.decode(self.require(key)?).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(token.ok_or_else(|| fail(format_args!("the key {key:?} of {} is not text", self.title)))?.trim().into())
    }
}
