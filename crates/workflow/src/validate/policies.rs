//! The settings around a template or a workflow: time limits, retries, locks, metrics and pod options.

use jiff::SignedDuration;
use tiphys_api::duration::{self, DurationError};
use tiphys_api::k8s::{IntOrString, LabelSelector, ResourceRequirements};
use tiphys_api::workflow::{
    ExecutorPlugin, Metrics, Prometheus, RetryStrategy, Synchronization, Template, TemplateKind, WorkflowSpec,
};
use tiphys_api::{FieldPath, Segment};

use super::artifacts;
use super::body::check_word;
use super::names::listed;
use super::problem::{Report, Severity};
use super::text::{fill_tags, is_templated};
use crate::names::is_metric_name;
use crate::pod;

pub(super) fn check_spec(report: &mut Report, spec: &WorkflowSpec, path: &FieldPath) {
    if let Some(resources) = &spec.pod_resources {
        check_pod_resources(report, resources, &path.key("podResources"));
    }
    if let Some(selector) = spec.pod_gc.as_ref().and_then(|gc| gc.label_selector.as_ref()) {
        check_selector(report, selector, &path.key("podGC").key("labelSelector"));
    }
    for (path, plugin) in listed(path.key("executorPlugins"), &spec.executor_plugins) {
        check_executor_plugin(report, plugin, &path);
    }
    for (path, claim) in listed(path.key("volumeClaimTemplates"), &spec.volume_claim_templates) {
        if claim.metadata.name.as_ref().is_none_or(String::is_empty) {
            report.blocker(path.key("metadata").key("name"), "every volume claim template needs a name");
        }
    }
    report.at_most(Severity::Warning, |report| {
        check_retries(report, spec.retry_strategy.as_deref(), path);
        check_locks(report, spec.synchronization.as_deref(), path);
        check_metrics(report, spec.metrics.as_ref(), path);
        check_pod_spec_patch(report, &spec.pod_spec_patch, path);
        if let Some(defaults) = &spec.template_defaults {
            check_values(report, defaults, &path.key("templateDefaults"));
        }
    });
}

pub(super) fn check_template(report: &mut Report, template: &Template, path: &FieldPath) {
    if let Some(kind) = template.kind() {
        check_applicable(report, template, kind, path);
    }
    check_values(report, template, path);
    check_idle(report, template, path);
}

/// Fields that a template shares with a status or a Kubernetes type, and that mean nothing in it.
fn check_idle(report: &mut Report, template: &Template, path: &FieldPath) {
    let cache = template.memoize.as_ref().and_then(|memoize| memoize.cache.as_ref()?.config_map.as_ref());
    let idle: [(&[&str], &str, bool); 4] = [
        (&["outputs"], "result", template.outputs.result.as_ref().is_some_and(|text| !text.is_empty())),
        (&["outputs"], "exitCode", template.outputs.exit_code.as_ref().is_some_and(|text| !text.is_empty())),
        (&["memoize", "cache", "configMap"], "key", cache.is_some_and(|cache| !cache.key.is_empty())),
        (&["memoize", "cache", "configMap"], "optional", cache.is_some_and(|cache| cache.optional.is_some())),
    ];
    for (owner, field, _) in idle.into_iter().filter(|(.., is_given)| *is_given) {
        let at = owner.iter().fold(path.clone(), |at, key| at.key(*key)).key(field);
        report.warning(at, format!("{}.{field} has no effect in a template", owner.join(".")));
    }
}

/// Checks that each setting means something for this type of template.
fn check_applicable(report: &mut Report, template: &Template, kind: TemplateKind, path: &FieldPath) {
    let is_flow = matches!(kind, TemplateKind::Steps | TemplateKind::Dag);
    let misplaced = [
        ("timeout", !template.timeout.is_empty() && !template.is_leaf()),
        ("pendingTimeout", !template.pending_timeout.is_empty() && !template.is_leaf()),
        ("activeDeadlineSeconds", template.active_deadline_seconds.is_some() && is_flow),
        ("parallelism", template.parallelism.is_some() && !is_flow),
        ("resourceClaims", !template.resource_claims.is_empty() && !template.is_pod()),
        ("podResources", template.pod_resources.is_some() && template.is_leaf() && !template.is_pod()),
    ];
    for (field, _) in misplaced.into_iter().filter(|(_, is_misplaced)| *is_misplaced) {
        report.error(path.key(field), format!("a {} template does not support {field}", kind.field()));
    }
}

fn check_values(report: &mut Report, template: &Template, path: &FieldPath) {
    if template.timeout.parse::<i64>().is_ok() {
        report
            .error(path.key("timeout"), "timeout needs a unit")
            .suggest_with(|| Some(format!("{}s", template.timeout)));
    } else {
        check_duration(report, path, "timeout", &template.timeout, duration::parse_go);
    }
    check_duration(report, path, "pendingTimeout", &template.pending_timeout, duration::parse_go);
    if template.active_deadline_seconds.as_ref().is_some_and(|seconds| !is_count(seconds)) {
        report.error(path.key("activeDeadlineSeconds"), "activeDeadlineSeconds must be a positive integer or a tag");
    }
    if let Some(suspend) = &template.suspend {
        check_duration(report, &path.key("suspend"), "duration", &suspend.duration, duration::parse);
    }
    if let Some(memoize) = &template.memoize {
        check_duration(report, &path.key("memoize"), "maxAge", &memoize.max_age, duration::parse_go);
    }
    if let Some(retry) = template.container_set.as_ref().and_then(|set| set.retry_strategy.as_ref()) {
        let path = path.key("containerSet").key("retryStrategy");
        check_duration(report, &path, "duration", &retry.duration, duration::parse_go);
        check_count(report, &path, "retries", retry.retries.as_ref());
    }
    if let Some(resources) = &template.pod_resources {
        check_pod_resources(report, resources, &path.key("podResources"));
    }
    if let Some(location) = &template.archive_location {
        artifacts::check_location(report, location, &path.key("archiveLocation"));
    }
    check_retries(report, template.retry_strategy.as_deref(), path);
    check_locks(report, template.synchronization.as_deref(), path);
    check_metrics(report, template.metrics.as_ref(), path);
    check_pod_spec_patch(report, &template.pod_spec_patch, path);
}

fn check_duration(
    report: &mut Report,
    owner: &FieldPath,
    field: &str,
    text: &str,
    parse: fn(&str) -> Result<SignedDuration, DurationError>,
) {
    if !text.is_empty()
        && !is_templated(text)
        && let Err(error) = parse(text)
    {
        report.warning(owner.key(field), format!("{field} cannot be read: {error}"));
    }
}

fn is_count(value: &IntOrString) -> bool {
    match value {
        IntOrString::Int(count) => *count >= 0,
        IntOrString::String(text) => is_templated(text) || text.parse::<i64>().is_ok_and(|count| count >= 0),
    }
}

pub(super) fn check_count(report: &mut Report, owner: &FieldPath, field: &str, value: Option<&IntOrString>) {
    if value.is_some_and(|value| !is_count(value)) {
        report.warning(owner.key(field), format!("{field} should be a whole number that is not negative"));
    }
}

fn check_retries(report: &mut Report, strategy: Option<&RetryStrategy>, owner: &FieldPath) {
    let Some(strategy) = strategy else { return };
    let path = owner.key("retryStrategy");
    check_count(report, &path, "limit", strategy.limit.as_ref());
    if let Some(backoff) = &strategy.backoff {
        let path = path.key("backoff");
        check_count(report, &path, "factor", backoff.factor.as_ref());
        for (field, text) in
            [("duration", &backoff.duration), ("maxDuration", &backoff.max_duration), ("cap", &backoff.cap)]
        {
            check_duration(report, &path, field, text, duration::parse);
        }
    }
}

fn check_locks(report: &mut Report, locks: Option<&Synchronization>, owner: &FieldPath) {
    let Some(locks) = locks else { return };
    let path = owner.key("synchronization");
    if locks.all_mutexes().any(|mutex| mutex.name.is_empty()) {
        report.warning(path.key("mutexes"), "every mutex needs a name");
    }
    if locks.all_semaphores().any(|semaphore| semaphore.config_map_key_ref.is_none() && semaphore.database.is_none()) {
        report.warning(path.key("semaphores"), "every semaphore needs configMapKeyRef or database");
    }
}

fn check_metrics(report: &mut Report, metrics: Option<&Metrics>, owner: &FieldPath) {
    let Some(metrics) = metrics else { return };
    for (path, metric) in listed(owner.key("metrics").key("prometheus"), &metrics.prometheus) {
        let labels = listed(path.key("labels"), &metric.labels).map(|(at, label)| (at.key("key"), "label", &label.key));
        for (path, noun, name) in [(path.key("name"), "name", &metric.name)].into_iter().chain(labels) {
            if !is_metric_name(&fill_tags(name, "x")) {
                report.error(
                    path,
                    format!("metric {noun} '{name}' is invalid: use letters, '_' and, after the first, digits"),
                );
            }
        }
        if metric.help.is_empty() {
            report.error(path.key("help"), format!("metric '{}' needs a help text", metric.name));
        }
        check_metric_value(report, metric, &path);
    }
}

fn check_metric_value(report: &mut Report, metric: &Prometheus, path: &FieldPath) {
    let values = [
        ("gauge", metric.gauge.as_ref().map(|gauge| &gauge.value)),
        ("counter", metric.counter.as_ref().map(|counter| &counter.value)),
        ("histogram", metric.histogram.as_ref().map(|histogram| &histogram.value)),
    ];
    for (kind, _) in values.into_iter().filter(|(_, value)| value.is_some_and(String::is_empty)) {
        report.error(path.key(kind).key("value"), format!("metric '{}' needs {kind}.value", metric.name));
    }
    let Some(gauge) = &metric.gauge else { return };
    if gauge.realtime == Some(true) && gauge.value.contains("resourcesDuration.") {
        report.error(path.key("gauge").key("value"), "resourcesDuration cannot be used in a real-time gauge");
    }
    if !gauge.operation.is_empty() {
        check_word(
            report,
            Severity::Warning,
            &path.key("gauge"),
            "operation",
            &gauge.operation,
            &["Set", "Add", "Sub"],
        );
    }
}

fn check_pod_spec_patch(report: &mut Report, patch: &str, owner: &FieldPath) {
    if patch.is_empty() {
        return;
    }
    let path = owner.key("podSpecPatch");
    match pod::check_patch(patch) {
        Ok(warnings) => {
            for warning in warnings {
                let details = report.warning(path.clone(), format!("podSpecPatch: {warning}"));
                if let Some(Segment::Key(key)) = warning.path.segments().last() {
                    details.excerpt(key);
                }
            }
        }
        Err(error) => {
            report.warning(path, format!("podSpecPatch cannot be applied: {error}"));
        }
    }
}

fn check_pod_resources(report: &mut Report, resources: &ResourceRequirements, path: &FieldPath) {
    if resources.claims.as_ref().is_some_and(|claims| !claims.is_empty()) {
        report.error(path.key("claims"), "podResources does not support claims");
    }
    for (field, amounts) in [("limits", &resources.limits), ("requests", &resources.requests)] {
        for (name, _) in amounts.iter().flatten() {
            if name != "cpu" && name != "memory" && !name.starts_with("hugepages-") {
                let message = format!("podResources takes cpu, memory and hugepages-*, not '{name}'");
                report.error(path.key(field).key(name), message).suggest(name, ["cpu", "memory"]);
            }
        }
    }
}

fn check_selector(report: &mut Report, selector: &LabelSelector, path: &FieldPath) {
    for (key, value) in selector.match_labels.iter().flatten() {
        check_label(report, key, std::slice::from_ref(value), path.key("matchLabels").key(key));
    }
    for (path, term) in listed(path.key("matchExpressions"), selector.match_expressions.as_deref().unwrap_or_default())
    {
        let (operator, values) = (term.operator.as_str(), term.values.as_deref().unwrap_or_default());
        check_word(report, Severity::Error, &path, "operator", operator, &["In", "NotIn", "Exists", "DoesNotExist"]);
        if matches!(operator, "In" | "NotIn") && values.is_empty() {
            report.error(path.key("values"), format!("operator {operator} needs values"));
        } else if matches!(operator, "Exists" | "DoesNotExist") && !values.is_empty() {
            report.error(path.key("values"), format!("operator {operator} takes no values"));
        }
        check_label(report, &term.key, values, path);
    }
}

fn check_label(report: &mut Report, key: &str, values: &[String], path: FieldPath) {
    let is_word = |word: &str| {
        word.len() <= 63
            && word.trim_matches(['-', '_', '.']) == word
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    if name.is_empty() || !is_word(name) {
        report.error(path, format!("'{key}' is not a valid label key"));
    } else if let Some(value) = values.iter().find(|value| !is_word(value)) {
        report.error(path, format!("'{value}' is not a valid label value"));
    }
}

fn check_executor_plugin(report: &mut Report, plugin: &ExecutorPlugin, path: &FieldPath) {
    if plugin.metadata.name.as_ref().is_none_or(String::is_empty) {
        report.error(path.key("metadata").key("name"), "every executor plugin needs a name");
    }
    for field in lacking_in_plugin(&plugin.spec.sidecar.container) {
        let path = path.key("spec").key("sidecar").key("container");
        report.error(path, format!("an executor plugin's container needs {field}"));
    }
}

pub(crate) fn lacking_in_plugin(container: &tiphys_api::k8s::Container) -> impl Iterator<Item = &'static str> {
    let missing = [
        ("ports", container.ports.as_ref().is_none_or(Vec::is_empty)),
        ("resources.requests", container.resources.as_ref().is_none_or(|resources| resources.requests.is_none())),
        ("resources.limits", container.resources.as_ref().is_none_or(|resources| resources.limits.is_none())),
        ("securityContext", container.security_context.is_none()),
    ];
    missing.into_iter().filter_map(|(field, is_missing)| is_missing.then_some(field))
}
