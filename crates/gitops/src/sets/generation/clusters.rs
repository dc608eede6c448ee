//! The generators of registered clusters: by their labels, or by the decisions in another resource's status.

use serde_json::Value as Json;
use tiphys_api::cd::names::{label, secret_type};
use tiphys_api::cd::{ClusterGenerator, DuckTypeGenerator};
use tiphys_api::k8s::LabelSelector;
use tiphys_template::{Value, go, normalize_name};

use super::ObjectQuery;
use super::error::{Result, fail};
use super::row::Row;
use super::run::Run;
use crate::destination::Cluster;
use crate::selector;
use crate::value::{members, text};

impl Run<'_> {
    pub(super) fn clusters(&mut self, generator: &ClusterGenerator) -> Result<Vec<Row>> {
        selector::check(&generator.selector).map_err(|cause| fail(format_args!("selector: {cause}")))?;
        let selects_all = requirements(&generator.selector).is_empty();
        let mut rows = Vec::new();
        for cluster in self.inputs.clusters.registered() {
            let mut row = identity(cluster);
            // The controller's own cluster has no labels until it has a Secret, and then no selector picks it.
            if !cluster.secret_name.is_empty() {
                let mut labels = cluster.labels.clone();
                labels.insert(label::SECRET_TYPE.to_owned(), secret_type::CLUSTER.to_owned());
                if !selector::matches(&generator.selector, &labels) {
                    continue;
                }
                let parts = [("labels", labels), ("annotations", cluster.annotations.clone())].into_iter();
                let parts = parts.filter(|(_, part)| !part.is_empty());
                row.set("metadata", Value::map(parts.map(|(name, part)| (name, Value::string_map(part)))));
            } else if !selects_all {
                continue;
            }
            row.set("nameNormalized", normalize_name(&cluster.name));
            row.set("project", &cluster.project);
            let row = self.row(row.origin, row.parameters)?;
            rows.push(self.with_values(row, &generator.values)?);
        }
        if generator.flat_list {
            let clusters = Value::list(rows.into_iter().map(|row| row.parameters));
            return Ok(vec![Row::new("all clusters".to_owned(), [("clusters", clusters)])]);
        }
        Ok(rows)
    }

    pub(super) fn decisions(&mut self, generator: &DuckTypeGenerator) -> Result<Vec<Row>> {
        selector::check(&generator.label_selector).map_err(|cause| fail(format_args!("labelSelector: {cause}")))?;
        if generator.name.is_empty() == (generator.label_selector == LabelSelector::default()) {
            return Err(fail("give either name or labelSelector"));
        }
        let namespace = self.inputs.control_namespace;
        let config = self.config_map(namespace, &generator.config_map_ref)?;
        let query = ObjectQuery {
            api_version: config.require("apiVersion")?.to_owned(),
            plural: config.require("kind")?.to_owned(),
            namespace: namespace.to_owned(),
            name: generator.name.clone(),
            label_selector: requirements(&generator.label_selector).join(","),
        };
        if !query.api_version.contains('/') {
            return Err(fail(format_args!("the apiVersion in ConfigMap {} has no group", generator.config_map_ref)));
        }
        let (list_key, match_key) = (config.get("statusListKey").unwrap_or("clusters"), config.require("matchKey")?);
        let resources = self.objects(query)?;
        if resources.is_empty() {
            return Err(fail("no clusterDecisionResources found"));
        }
        let mut rows = Vec::new();
        for resource in resources {
            for decision in decisions_of(resource, list_key)? {
                let name = go::decoded(&decision[match_key]).to_go_string();
                let Some(cluster) = self.inputs.clusters.registered().find(|cluster| cluster.name == name) else {
                    self.warnings.insert(format!("the decision for {match_key} {name:?} names no registered cluster"));
                    continue;
                };
                let mut row = identity(cluster);
                members(decision).for_each(|(key, value)| row.set(key, Value::from(value).to_go_string()));
                rows.push(self.with_literal_values(row, generator.values.clone()));
            }
        }
        Ok(rows)
    }
}

fn identity(cluster: &Cluster) -> Row {
    Row::new(format!("cluster {}", cluster.name), [("name", &cluster.name), ("server", &cluster.server)])
}

/// A status that has other fields but not the list is more likely a wrong key than a decision for no cluster.
fn decisions_of<'a>(resource: &'a Json, list_key: &str) -> Result<&'a [Json]> {
    let status = &resource["status"];
    match &status[list_key] {
        Json::Array(decisions) => Ok(decisions),
        _ if members(status).next().is_none() => Ok(&[]),
        _ => Err(fail(format_args!("status.{list_key} of {} is not a list", text(&resource["metadata"]["name"])))),
    }
}

/// In the syntax of a request's `labelSelector`.
fn requirements(selector: &LabelSelector) -> Vec<String> {
    let equalities = selector.match_labels.iter().flatten().map(|(key, value)| format!("{key}={value}"));
    let expressions = selector.match_expressions.iter().flatten().map(|requirement| {
        let (key, values) = (&requirement.key, requirement.values.as_deref().unwrap_or_default().join(","));
        match requirement.operator.as_str() {
            "Exists" => key.clone(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    });
    equalities.chain(expressions).collect()
}
