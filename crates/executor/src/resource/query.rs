//! A resource template's output parameters, read from what it acted on.

use serde_json::Value;
use tiphys_api::workflow::{Parameter, ValueFrom};

use super::{ResourceError, jq, jsonpath};

/// Finds a fault in a parameter's query, which is best done before the cluster changes.
pub(super) fn check(parameter: &Parameter) -> Result<(), ResourceError> {
    match parameter.value_from.as_deref() {
        Some(ValueFrom { json_path, .. }) if !json_path.is_empty() => {
            jsonpath::Template::parse(json_path).map(drop).map_err(fault(parameter, "jsonPath"))
        }
        Some(ValueFrom { jq_filter, .. }) if !jq_filter.is_empty() => {
            jq::check(jq_filter).map_err(fault(parameter, "jqFilter"))
        }
        _ => Ok(()),
    }
}

/// `found` is `None` if `--ignore-not-found` let an absent object pass.
pub(super) fn fill(parameter: &Parameter, found: Option<&Value>) -> Result<Parameter, ResourceError> {
    let value = match (parameter.value_from.as_deref(), found) {
        (Some(from), None) => from.default.clone().unwrap_or_default(),
        (Some(ValueFrom { json_path, .. }), Some(found)) if !json_path.is_empty() => {
            let rendered = jsonpath::Template::parse(json_path).and_then(|template| template.render(found));
            rendered.map_err(fault(parameter, "jsonPath"))?
        }
        (Some(ValueFrom { jq_filter, .. }), Some(found)) if !jq_filter.is_empty() => {
            jq::evaluate(jq_filter, found).map_err(fault(parameter, "jqFilter"))?
        }
        _ => return Ok(parameter.clone()),
    };
    Ok(Parameter { value: Some(value), ..parameter.clone() })
}

fn fault(parameter: &Parameter, language: &'static str) -> impl FnOnce(String) -> ResourceError {
    move |cause| ResourceError::Query { name: parameter.name.clone(), language, cause }
}
