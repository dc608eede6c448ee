//! Where a set's values come from.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{ApplicationSetTemplate, PullRequestGenerator, ScmProviderGenerator};
use crate::k8s;
use crate::wire::record;

record! {
    /// Also stands for Argo CD's nested and terminal generators, which have the same fields.
    pub struct ApplicationSetGenerator {
        list: Option<Box<ListGenerator>>,
        clusters: Option<Box<ClusterGenerator>>,
        git: Option<Box<GitGenerator>>,
        scm_provider: Option<Box<ScmProviderGenerator>>,
        cluster_decision_resource: Option<Box<DuckTypeGenerator>>,
        pull_request: Option<Box<PullRequestGenerator>>,
        matrix: Option<Box<MatrixGenerator>>,
        merge: Option<Box<MergeGenerator>>,
        plugin: Option<Box<PluginGenerator>>,
        /// Picks among the generated values, as if they were labels.
        selector: Option<k8s::LabelSelector>,
    }

    pub struct ListGenerator {
        elements: Vec<Value> = always,
        elements_yaml: String,
        template: ApplicationSetTemplate,
    }

    pub struct ClusterGenerator {
        selector: k8s::LabelSelector,
        values: BTreeMap<String, String>,
        /// Gives one result, with the list `clusters`, in place of one for each cluster.
        flat_list: bool,
        template: ApplicationSetTemplate,
    }

    pub struct GitGenerator {
        repo_url as "repoURL": String = always,
        revision: String = always,
        directories: Vec<GitGeneratorItem>,
        /// Of no effect beside `directories`.
        files: Vec<GitGeneratorItem>,
        path_param_prefix: String,
        values: BTreeMap<String, String>,
        requeue_after_seconds: Option<i64>,
        template: ApplicationSetTemplate,
    }

    /// A pattern of directories or of files.
    pub struct GitGeneratorItem {
        path: String = always,
        exclude: bool,
    }

    /// The cluster decision resource generator.
    pub struct DuckTypeGenerator {
        config_map_ref: String = always,
        name: String,
        label_selector: k8s::LabelSelector,
        values: BTreeMap<String, String>,
        requeue_after_seconds: Option<i64>,
        template: ApplicationSetTemplate,
    }

    pub struct MatrixGenerator {
        generators: Vec<ApplicationSetGenerator> = always,
        template: ApplicationSetTemplate,
    }

    pub struct MergeGenerator {
        generators: Vec<ApplicationSetGenerator> = always,
        merge_keys: Vec<String> = always,
        template: ApplicationSetTemplate,
    }

    pub struct PluginGenerator {
        config_map_ref: PluginConfigMapRef = always,
        input: PluginInput,
        values: BTreeMap<String, String>,
        requeue_after_seconds: Option<i64>,
        template: ApplicationSetTemplate,
    }

    pub struct PluginConfigMapRef {
        name: String = always,
    }

    pub struct PluginInput {
        parameters: BTreeMap<String, Value>,
    }
}
