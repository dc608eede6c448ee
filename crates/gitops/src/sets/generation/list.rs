//! The list generator.

use serde_json::Value as Json;
use tiphys_api::cd::ListGenerator;
use tiphys_api::manifest;
use tiphys_template::Value;

use super::error::{Result, fail};
use super::row::{self, Parameters, Row};
use super::run::{Run, parameters};

impl Run<'_> {
    pub(super) fn list(&mut self, list: &ListGenerator) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for (index, element) in list.elements.iter().enumerate() {
            let origin = format!("elements[{index}]");
            let read = parameters(element).and_then(|read| if self.engine.is_go { Ok(read) } else { strings(read) });
            rows.push(self.row(origin.clone(), read.map_err(|halt| halt.within(origin))?)?);
        }
        let listed = match manifest::parse_value(&list.elements_yaml) {
            Ok(Json::Array(items)) => items,
            Ok(Json::Null) => Vec::new(),
            Ok(_) => return Err(fail("elementsYaml: expected a list of objects")),
            Err(cause) => return Err(fail(format_args!("elementsYaml: {cause}"))),
        };
        // These are not flattened, whichever the engine.
        for (index, element) in listed.iter().enumerate() {
            let origin = format!("elementsYaml[{index}]");
            let parameters = parameters(element).map_err(|halt| halt.within(&origin))?;
            self.engine.spend(row::flat_bytes(&parameters))?;
            rows.push(Row { origin, parameters });
        }
        Ok(rows)
    }
}

/// Without Go templates, an element holds only strings, and under `values` a map of them.
fn strings(element: Parameters) -> Result<Parameters> {
    let is_string = |value: &Value| value.as_str().is_some();
    let wrong = element.iter().find(|(key, value)| match key.as_str() {
        "values" => !value.as_map().is_some_and(|values| values.values().all(is_string)),
        _ => !is_string(value),
    });
    match wrong.map(|(key, _)| key.as_str()) {
        None => Ok(element),
        Some("values") => Err(fail("values must be a map of strings, unless goTemplate is true")),
        Some(key) => Err(fail(format_args!("{key} must be a string, unless goTemplate is true"))),
    }
}
