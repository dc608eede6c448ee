//! What is wrong with a set whatever its generators give.

use std::fmt;

use serde_json::Value as Json;
use tiphys_api::FieldPath;
use tiphys_api::cd::{ApplicationSet, ApplicationSetGenerator, ApplicationSetTemplate};
use tiphys_api::json::Json as _;
use tiphys_template::{GoTemplates, MissingKey};

use super::kind::Kind;
use crate::selector;
use crate::value::{items, members};

/// A matrix or a merge may hold another, which may hold neither.
const MAX_COMBINING_DEPTH: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub path: FieldPath,
    pub message: String,
    /// Otherwise it is a warning.
    pub is_error: bool,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}

pub fn check(set: &ApplicationSet) -> Vec<Finding> {
    let mut findings = Findings(structure(set));
    let (spec, path) = (set.spec.to_json(), FieldPath::root().key("spec"));
    for field in ["template", "templatePatch"] {
        findings.texts(&spec[field], &path.key(field), set.spec.go_template);
    }
    for (index, entry) in set.spec.generators.iter().enumerate() {
        for kind in Kind::all_of(entry) {
            let path = path.key("generators").index(index).key(kind.field()).key("template");
            findings.texts(&kind.template().to_json(), &path, set.spec.go_template);
        }
    }
    findings.0
}

/// Leaves out the templates' texts, which generation judges as it renders them.
pub(super) fn structure(set: &ApplicationSet) -> Vec<Finding> {
    let (mut findings, path) = (Findings(Vec::new()), FieldPath::root().key("spec"));
    for (index, option) in set.spec.go_template_options.iter().enumerate() {
        let path = path.key("goTemplateOptions").index(index);
        if !set.spec.go_template {
            findings.warn(path, "has no effect unless goTemplate is true");
        } else if MissingKey::from_option(option).is_none() {
            findings.fail(path, format!("{option:?} is not missingkey=default, invalid, zero or error"));
        }
    }
    findings.generators(&set.spec.generators, &path, 0);
    findings.0
}

struct Findings(Vec<Finding>);

impl Findings {
    fn fail(&mut self, path: FieldPath, message: impl ToString) {
        self.0.push(Finding { path, message: message.to_string(), is_error: true });
    }

    fn warn(&mut self, path: FieldPath, message: impl ToString) {
        self.0.push(Finding { path, message: message.to_string(), is_error: false });
    }

    fn generators(&mut self, entries: &[ApplicationSetGenerator], parent: &FieldPath, depth: usize) {
        for (index, entry) in entries.iter().enumerate() {
            let path = parent.key("generators").index(index);
            match Kind::all_of(entry).count() {
                0 => self.fail(path.clone(), "holds no known generator"),
                2.. if depth > 0 => self.fail(path.clone(), "found more than one generator in one entry"),
                _ => {}
            }
            // Below the top, an operator may be templated.
            if let Some(Err(cause)) = entry.selector.as_ref().filter(|_| depth == 0).map(selector::check) {
                self.fail(path.key("selector"), cause);
            }
            for kind in Kind::all_of(entry) {
                let path = path.key(kind.field());
                if depth > 0 && *kind.template() != ApplicationSetTemplate::default() {
                    self.warn(path.key("template"), "has no effect inside a matrix or a merge");
                }
                self.generator(kind, path, depth);
            }
        }
    }

    fn generator(&mut self, kind: Kind<'_>, path: FieldPath, depth: usize) {
        match kind {
            Kind::Matrix(_) | Kind::Merge(_) if depth >= MAX_COMBINING_DEPTH => {
                self.fail(path, "a matrix or a merge may be nested only once");
            }
            Kind::Matrix(matrix) if matrix.generators.len() != 2 => {
                self.fail(path, format!("a matrix takes two generators, not {}", matrix.generators.len()));
            }
            Kind::Matrix(matrix) => self.generators(&matrix.generators, &path, depth + 1),
            Kind::Merge(merge) if merge.generators.len() < 2 => self.fail(path, "a merge takes two generators or more"),
            Kind::Merge(merge) if merge.merge_keys.is_empty() => self.fail(path, "no merge keys were specified"),
            Kind::Merge(merge) => self.generators(&merge.generators, &path, depth + 1),
            Kind::Git(git) => match (git.directories.is_empty(), git.files.is_empty()) {
                _ if git.repo_url.is_empty() => self.fail(path, "repoURL is missing"),
                (true, true) => self.fail(path, "give either directories or files"),
                (false, false) => self.warn(path.key("files"), "has no effect beside directories"),
                _ => {}
            },
            Kind::ScmProvider(it) if it.github.is_none() && it.gitlab.is_none() && it.gitea.is_none() => {
                let others = [
                    it.bitbucket.as_ref().map(|_| "bitbucket"),
                    it.bitbucket_server.as_ref().map(|_| "bitbucketServer"),
                    it.azure_dev_ops.as_ref().map(|_| "azureDevOps"),
                    it.aws_code_commit.as_ref().map(|_| "awsCodeCommit"),
                ];
                self.unsupported_provider(path, &others);
            }
            Kind::PullRequest(it) if it.github.is_none() && it.gitlab.is_none() && it.gitea.is_none() => {
                let others = [
                    it.bitbucket.as_ref().map(|_| "bitbucket"),
                    it.bitbucket_server.as_ref().map(|_| "bitbucketServer"),
                    it.azure_dev_ops.as_ref().map(|_| "azuredevops"),
                ];
                self.unsupported_provider(path, &others);
            }
            Kind::List(_)
            | Kind::Clusters(_)
            | Kind::ScmProvider(_)
            | Kind::Decisions(_)
            | Kind::PullRequest(_)
            | Kind::Plugin(_) => {}
        }
    }

    fn unsupported_provider(&mut self, path: FieldPath, given: &[Option<&str>]) {
        match given.iter().flatten().next() {
            Some(name) => self
                .fail(path.key(*name), format!("the provider {name} is not supported; github, gitlab and gitea are")),
            None => self.fail(path, "give one of github, gitlab and gitea"),
        }
    }

    fn texts(&mut self, value: &Json, path: &FieldPath, is_go: bool) {
        if let Json::String(text) = value {
            self.text(text, path, is_go);
        }
        for (index, item) in items(value).iter().enumerate() {
            self.texts(item, &path.index(index), is_go);
        }
        for (key, field) in members(value) {
            self.text(key, &path.key(key), is_go);
            self.texts(field, &path.key(key), is_go);
            if field.is_null() {
                self.warn(path.key(key), "a null is left out of the generated apps; Helm's `values` text keeps one");
            }
        }
    }

    fn text(&mut self, text: &str, path: &FieldPath, is_go: bool) {
        if is_go && let Err(cause) = GoTemplates::check(text) {
            self.fail(path.clone(), cause);
        }
        // Helm's values may hold Helm's own templates.
        let is_helm = path.to_string().contains(".helm.");
        if !is_go && !is_helm && text.split("{{").skip(1).any(|tag| tag.trim_start().starts_with('.')) {
            self.warn(path.clone(), "this looks like a Go template, but goTemplate is not true");
        }
    }
}
