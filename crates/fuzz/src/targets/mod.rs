//! The targets. Those of parsers that are private to a crate lie beside them, in its `fuzz` modules.

mod expressions;
mod manifests;
mod policies;
mod scalars;

use std::borrow::Cow;

use jiff::Timestamp;

pub(crate) struct Target {
    /// Also that of its rule in the grammar.
    pub(crate) name: &'static str,
    /// Whether the parser accepted the input.
    pub(crate) check: fn(&[u8]) -> bool,
    #[cfg_attr(not(test), expect(dead_code, reason = "libFuzzer runs for a time"))]
    pub(crate) quick_inputs: u64,
}

const fn target(name: &'static str, check: fn(&[u8]) -> bool, quick_inputs: u64) -> Target {
    Target { name, check, quick_inputs }
}

pub(crate) static TARGETS: &[Target] = &[
    target("manifest", manifests::manifest, 1000),
    target("resource", manifests::resource, 200),
    target("workflow", manifests::workflow, 200),
    target("application-set", manifests::application_set, 200),
    target("patch", manifests::patch, 1000),
    target("stored-nodes", manifests::stored_nodes, 100),
    target("tags", expressions::tags, 500),
    target("expr", expressions::expr, 1000),
    target("when", expressions::when, 500),
    target("depends", expressions::depends, 1000),
    target("jsonpath", expressions::jsonpath, 1000),
    target("go-template", expressions::go_template, 1000),
    target("jq", expressions::jq, 30),
    target("pattern", expressions::pattern, 100),
    target("lua-pattern", expressions::lua_pattern, 200),
    target("cron", scalars::cron, 200),
    target("quantity", scalars::quantity, 1000),
    target("duration", scalars::duration, 1000),
    target("go-time", scalars::go_time, 1000),
    target("semver", scalars::semver, 1000),
    target("selector", scalars::selector, 1000),
    target("glob", scalars::glob, 1000),
    target("trust", scalars::trust, 200),
    target("rbac", policies::rbac, 200),
    target("settings", policies::settings, 200),
    target("controller-config", policies::controller_config, 200),
    target("image", tiphys_cluster::fuzz::image, 1000),
    target("kubectl-jsonpath", tiphys_executor::fuzz::kubectl_jsonpath, 1000),
    target("resource-template", tiphys_executor::fuzz::resource_template, 1000),
    target("artifact-entries", tiphys_executor::fuzz::artifact_entries, 200),
    target("artifact-repository", tiphys_executor::fuzz::artifact_repository, 500),
    target("tracking-id", tiphys_gitops::fuzz::tracking_id, 1000),
    target("pod-variables", tiphys_local::fuzz::pod_variables, 1000),
    target("jwt", tiphys_operations::fuzz::jwt, 200),
    target("webhook", tiphys_server::fuzz::webhook, 500),
    target("api-message", tiphys_server::fuzz::api_message, 500),
    target("api-query", tiphys_server::fuzz::api_query, 500),
    target("git-address", tiphys_source::fuzz::git_address, 500),
    target("git-data", tiphys_source::fuzz::git_data, 500),
    target("chart-index", tiphys_source::fuzz::chart_index, 500),
    target("plugin-message", tiphys_source::fuzz::plugin_message, 500),
];

/// Two days before the clocks change in Europe.
const NOW: Timestamp = Timestamp::constant(1_774_569_600, 0);

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// The first line, and the rest.
fn halves(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
