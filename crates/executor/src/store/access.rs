//! What a store may use to prove who is asking.

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use tiphys_api::k8s::SecretKeySelector;

use crate::Secrets;

/// Where the executor runs, which decides whose identity its surroundings hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setting {
    /// The identity is the user's own, which a workflow gets only by asking for it.
    Local,
    /// The identity was given to this workflow.
    Pod,
}

pub(crate) struct Access {
    pub setting: Setting,
    /// Stands in for the environment of the process.
    pub variables: Option<BTreeMap<String, String>>,
    secrets: Arc<dyn Secrets>,
}

/// A field of an artifact, or a variable, that cannot be used as it is. `problem` never quotes a credential.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct FieldError {
    field: &'static str,
    problem: String,
}

impl FieldError {
    pub(super) fn new(field: &'static str, problem: impl ToString) -> Self {
        Self { field, problem: problem.to_string() }
    }
}

impl Access {
    pub(crate) fn new(secrets: Arc<dyn Secrets>) -> Self {
        Self { setting: Setting::Local, variables: None, secrets }
    }

    /// An empty variable counts as unset.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let value = match &self.variables {
            Some(variables) => variables.get(name).cloned(),
            None => env::var(name).ok(),
        };
        value.filter(|value| !value.is_empty())
    }

    /// As in Argo, a selector without a name selects nothing.
    pub(super) fn secret(
        &self,
        field: &'static str,
        selector: Option<&SecretKeySelector>,
    ) -> Result<Option<Vec<u8>>, FieldError> {
        let selector = selector.filter(|selector| !selector.name.is_empty());
        let secret = selector.map(|selector| self.secrets.secret(&selector.name, &selector.key));
        secret.transpose().map_err(|problem| FieldError::new(field, problem))
    }

    /// A secret that is one line of text.
    pub(super) fn secret_line(
        &self,
        field: &'static str,
        selector: Option<&SecretKeySelector>,
    ) -> Result<Option<String>, FieldError> {
        self.secret(field, selector)?.map(|secret| one_line(field, &secret)).transpose()
    }
}

/// Drops the white space that `echo` and editors leave around a credential, and refuses what a header cannot hold.
pub(super) fn one_line(field: &'static str, bytes: &[u8]) -> Result<String, FieldError> {
    match str::from_utf8(bytes.trim_ascii()) {
        Ok(line) if !line.contains(char::is_control) => Ok(line.to_owned()),
        _ => Err(FieldError::new(field, "the value is not one line of text")),
    }
}
