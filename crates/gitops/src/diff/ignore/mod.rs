//! `ignoreDifferences`: the manifest takes the live value of each ignored field, and nothing else of it changes.

mod mask;
mod overlay;
mod owned;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use serde_json::Value;
use tiphys_api::cd::ApplicationSpec;
use tiphys_template::jq::{self, Filter};

use self::mask::Mask;
use super::Error;
use crate::glob;
use crate::resource::ResourceKey;
use crate::settings::Settings;
use crate::shape::Shape;

const MAX_JQ_OUTPUT_BYTES: usize = 8 << 20;
const MAX_COMPILED_FILTERS: usize = 128;

/// What is ignored in one object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Ignored {
    pointers: Vec<String>,
    jq_paths: Vec<String>,
    managers: Vec<String>,
}

/// The two sides, with the form in which they are compared.
pub(super) struct Sides<'a> {
    pub(super) desired: &'a Value,
    pub(super) live: &'a Value,
    /// With its records of who set what.
    pub(super) whole_live: &'a Value,
    pub(super) shape: &'a Shape,
    pub(super) is_custom: bool,
}

impl Ignored {
    pub(super) fn of(key: &ResourceKey, spec: &ApplicationSpec, settings: &Settings) -> Self {
        let mut ignored = Self::default();
        for rule in &spec.ignore_differences {
            let is_kind = glob::matches(&rule.group, &key.group) && glob::matches(&rule.kind, &key.kind);
            let fits = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
            if is_kind && fits(&rule.name, &key.name) && fits(&rule.namespace, &key.namespace) {
                ignored.add(&rule.json_pointers, &rule.jq_path_expressions, &rule.managed_fields_managers);
            }
        }
        for rule in settings.overrides_of(&key.group, &key.kind).map(|found| &found.ignore_differences) {
            ignored.add(&rule.json_pointers, &rule.jq_path_expressions, &rule.managed_fields_managers);
        }
        if key.is_secret() {
            // A Secret is compared as the server stores it.
            for pointer in ignored.pointers.iter_mut().filter(|pointer| pointer.starts_with("/stringData")) {
                *pointer = pointer.replacen("/stringData", "/data", 1);
            }
        }
        ignored
    }

    fn add(&mut self, pointers: &[String], jq_paths: &[String], managers: &[String]) {
        self.pointers.extend_from_slice(pointers);
        self.jq_paths.extend_from_slice(jq_paths);
        self.managers.extend_from_slice(managers);
    }

    /// The manifest with the live values of the ignored fields, if there are any rules.
    pub(super) fn overlay(&self, sides: &Sides) -> Result<Option<Value>, Error> {
        if *self == Self::default() {
            return Ok(None);
        }
        let (in_desired, mut in_live) = (self.mask(sides.desired)?, self.mask(sides.live)?);
        owned::add_to(&mut in_live, &self.managers, sides);
        Ok(overlay::of(sides, &in_desired, &in_live))
    }

    fn mask(&self, object: &Value) -> Result<Mask, Error> {
        let mut mask = Mask::default();
        self.pointers.iter().for_each(|pointer| mask.add_pointer(pointer, object));
        for expression in &self.jq_paths {
            let paths = compiled(expression).and_then(|filter| filter.run(object, MAX_JQ_OUTPUT_BYTES));
            match paths {
                Ok(paths) => paths.iter().for_each(|path| mask.add_jq_path(path, object)),
                // As in Argo CD, an expression that does not fit an object ignores nothing in it.
                Err(jq::Error::Raised(_)) => {}
                Err(jq::Error::Syntax(_)) => return Err(Error::InvalidJq(expression.clone())),
                Err(cause) => return Err(Error::Jq { expression: expression.clone(), cause }),
            }
        }
        Ok(mask)
    }
}

/// `desired` with the live values at these places, for an object of which no schema is known.
pub(crate) fn with_ignored(
    desired: &Value,
    live: &Value,
    pointers: Vec<String>,
    jq_paths: Vec<String>,
) -> Result<Value, Error> {
    let sides = Sides { desired, live, whole_live: live, shape: Shape::unknown(), is_custom: true };
    Ok(Ignored { pointers, jq_paths, managers: Vec::new() }.overlay(&sides)?.unwrap_or_else(|| desired.clone()))
}

/// Compiling takes far longer than running, and one expression in `argocd-cm` may apply to every object.
fn compiled(expression: &str) -> Result<Arc<Filter>, jq::Error> {
    static FILTERS: LazyLock<Mutex<HashMap<String, Arc<Filter>>>> = LazyLock::new(Mutex::default);
    let mut filters = FILTERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(filter) = filters.get(expression) {
        return Ok(Arc::clone(filter));
    }
    let filter = Arc::new(Filter::compile(&format!("path({expression}\n)?"))?);
    if filters.len() >= MAX_COMPILED_FILTERS {
        filters.clear();
    }
    filters.insert(expression.to_owned(), Arc::clone(&filter));
    Ok(filter)
}
