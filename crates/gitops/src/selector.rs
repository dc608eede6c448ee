//! Kubernetes' label selectors.

use std::collections::BTreeMap;

use tiphys_api::k8s::{LabelSelector, LabelSelectorRequirement};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not In, NotIn, Exists or DoesNotExist")]
pub(crate) struct UnknownOperator(String);

/// An empty selector matches everything, and a requirement with an unknown operator nothing.
pub fn matches(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    selector.match_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().flatten().all(|requirement| holds(requirement, labels) == Ok(true))
}

pub(crate) fn check(selector: &LabelSelector) -> Result<(), UnknownOperator> {
    let mut requirements = selector.match_expressions.iter().flatten();
    requirements.try_for_each(|requirement| holds(requirement, &BTreeMap::new()).map(drop))
}

fn holds(requirement: &LabelSelectorRequirement, labels: &BTreeMap<String, String>) -> Result<bool, UnknownOperator> {
    let value = labels.get(&requirement.key);
    let is_listed = requirement.values.iter().flatten().any(|listed| Some(listed) == value);
    match requirement.operator.as_str() {
        "In" => Ok(is_listed),
        "NotIn" => Ok(!is_listed),
        "Exists" => Ok(value.is_some()),
        "DoesNotExist" => Ok(value.is_none()),
        other => Err(UnknownOperator(other.to_owned())),
    }
}
