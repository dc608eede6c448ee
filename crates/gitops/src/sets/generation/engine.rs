//! Fills in text, by Go templates or by plain placeholders.
//!
//! It works on one string of a parsed document at a time, so whatever a value holds, it cannot add a field.

use serde_json::Value as Json;
use tiphys_api::cd::ApplicationSetSpec;
use tiphys_api::{FieldPath, Segment};
use tiphys_template::{GoTemplateError, GoTemplates, MissingKey, Value};

use super::Inputs;
use super::error::{Halt, Result, fail};

/// The most that one generation may make, in values and in rendered text together.
const MAX_BYTES: usize = 512 << 20;
/// What a JSON value weighs apart from its text.
const NODE_BYTES: usize = 32;

pub(super) struct Engine {
    pub(super) is_go: bool,
    pub(super) templates: GoTemplates,
    missing_key: MissingKey,
    bytes: usize,
}

impl Engine {
    pub(super) fn new(spec: &ApplicationSetSpec, inputs: Inputs<'_>) -> Self {
        let missing_key = spec.go_template_options.iter().rev().find_map(|option| MissingKey::from_option(option));
        let templates = GoTemplates::new(inputs.now, inputs.seed);
        Self { is_go: spec.go_template, templates, missing_key: missing_key.unwrap_or_default(), bytes: 0 }
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES {
            return Err(fail(format_args!("the set generates more than the limit of {} MiB", MAX_BYTES >> 20)));
        }
        Ok(())
    }

    pub(super) fn text(&mut self, source: &str, data: &Value) -> Result<String> {
        let text = match source.contains("{{") {
            false => source.to_owned(),
            true if self.is_go => self.templates.render(source, data, self.missing_key).map_err(fail)?,
            true => return self.fill_placeholders(source, data),
        };
        self.spend(text.len()).map(|()| text)
    }

    /// Leaves a template that needs other values as it is, for whoever has them.
    pub(super) fn text_if_known(&mut self, source: &str, data: &Value) -> Result<String> {
        if !self.is_go {
            return self.text(source, data);
        }
        match self.templates.render(source, data, MissingKey::Error) {
            Ok(text) => self.spend(text.len()).map(|()| text),
            Err(GoTemplateError::Execute { is_missing_key: true, .. }) => Ok(source.to_owned()),
            Err(error) => Err(fail(error)),
        }
    }

    /// Fills in every string and key. As in Argo CD, a field that is null is dropped.
    pub(super) fn document(&mut self, source: &Json, data: &Value, path: &FieldPath) -> Result<Json> {
        self.walk(source, data).map_err(|(mut segments, halt)| {
            segments.reverse();
            halt.within(path.join(&segments.into_iter().collect()))
        })
    }

    /// An error comes with the way out of the document.
    fn walk(&mut self, source: &Json, data: &Value) -> Result<Json, (Vec<Segment>, Halt)> {
        let here = |halt| (Vec::new(), halt);
        let under = |segment, (mut segments, halt): (Vec<Segment>, Halt)| {
            segments.push(segment);
            (segments, halt)
        };
        self.spend(NODE_BYTES).map_err(here)?;
        match source {
            Json::String(text) => self.text(text, data).map(Json::String).map_err(here),
            Json::Array(items) => {
                let item = |(index, item)| self.walk(item, data).map_err(|error| under(Segment::Index(index), error));
                items.iter().enumerate().map(item).collect()
            }
            Json::Object(fields) => {
                let field = |(key, value): (&String, _)| {
                    let filled = self.text(key, data).map_err(here).and_then(|key| Ok((key, self.walk(value, data)?)));
                    filled.map_err(|error| under(Segment::Key(key.clone()), error))
                };
                fields.iter().filter(|(_, value)| !value.is_null()).map(field).collect()
            }
            scalar => Ok(scalar.clone()),
        }
    }

    /// A placeholder that names no string stays, since it may be meant for Helm or for a later generator.
    fn fill_placeholders(&mut self, source: &str, data: &Value) -> Result<String> {
        let is_templated = source.lines().any(|line| line.split_once("{{").is_some_and(|(_, it)| it.contains("}}")));
        let (mut text, mut rest) = (String::new(), source);
        while is_templated && let Some((before, inside)) = rest.split_once("{{") {
            let (name, after) = inside.split_once("}}").ok_or_else(|| fail("invalid template: a {{ is not closed"))?;
            let value = data.as_map().and_then(|parameters| parameters.get(name.trim())?.as_str());
            let filled = value.unwrap_or(&rest[before.len()..rest.len() - after.len()]);
            self.spend(before.len() + filled.len())?;
            text.extend([before, filled]);
            rest = after;
        }
        self.spend(rest.len()).map(|()| text + rest)
    }
}
