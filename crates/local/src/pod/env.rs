//! A container's environment.

use std::collections::BTreeMap;

use tiphys_api::k8s::{Container, EnvFromSource, EnvVarSource};

use super::downward::Downward;
use super::error::{SetupError, Within};
use super::expand::Expander;
use crate::config::{Config, Entries, Kind, unless_optional};

/// `envFrom` and then `env`, in order: a later variable replaces an earlier one, and may refer to it.
pub(super) fn resolve(
    container: &Container,
    config: &Config,
    downward: Downward<'_>,
    expander: &mut Expander,
) -> Result<BTreeMap<String, String>, SetupError> {
    let mut variables = BTreeMap::new();
    for source in container.env_from.iter().flatten() {
        for (key, value) in entries(source, config)?.into_iter().flatten() {
            let name = format!("{}{key}", source.prefix.as_deref().unwrap_or_default());
            expander.spend(name.len() + value.len())?;
            let value = text(value).within("variable", &name)?;
            variables.insert(name, value);
        }
    }
    for variable in container.env.iter().flatten() {
        let value = match (variable.value.as_deref().unwrap_or_default(), &variable.value_from) {
            ("", Some(source)) => {
                referenced(source, config, downward, &container.name).within("variable", &variable.name)?
            }
            (value, _) => Some(expander.expand(value, &variables)?),
        };
        if let Some(value) = value {
            expander.spend(value.len())?;
            variables.insert(variable.name.clone(), value);
        }
    }
    Ok(variables)
}

fn entries<'c>(source: &EnvFromSource, config: &'c Config) -> Result<Option<&'c Entries>, SetupError> {
    let (kind, name, optional) = match (&source.config_map_ref, &source.secret_ref) {
        (Some(reference), _) => (Kind::ConfigMap, &reference.name, reference.optional),
        (None, Some(reference)) => (Kind::Secret, &reference.name, reference.optional),
        (None, None) => return Err(SetupError::Unsupported("envFrom with no configMapRef or secretRef".into())),
    };
    Ok(unless_optional(config.object(kind, name), optional)?)
}

fn referenced(
    source: &EnvVarSource,
    config: &Config,
    downward: Downward<'_>,
    container: &str,
) -> Result<Option<String>, SetupError> {
    let (kind, name, key, optional) = match source {
        EnvVarSource { field_ref: Some(field), .. } => return downward.field(&field.field_path).map(Some),
        EnvVarSource { resource_field_ref: Some(field), .. } => return downward.resource(field, container).map(Some),
        EnvVarSource { config_map_key_ref: Some(from), .. } => (Kind::ConfigMap, &from.name, &from.key, from.optional),
        EnvVarSource { secret_key_ref: Some(from), .. } => (Kind::Secret, &from.name, &from.key, from.optional),
        EnvVarSource { file_key_ref: Some(_), .. } => return Err(SetupError::Unsupported("fileKeyRef".into())),
        _ => return Err(SetupError::Unsupported("an empty valueFrom".into())),
    };
    unless_optional(config.value(kind, name, key), optional)?.map(text).transpose()
}

fn text(bytes: &[u8]) -> Result<String, SetupError> {
    String::from_utf8(bytes.to_vec()).map_err(|_| SetupError::NotText)
}
