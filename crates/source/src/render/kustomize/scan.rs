//! Finds the files that a kustomization reads, and refuses any outside the repository.
//!
//! A file that is missed here is absent when Kustomize runs, and the build fails. The only dangers are the few fields
//! for which Kustomize accepts absence, so those are either followed or make the whole checkout count.

use std::collections::BTreeSet;

use serde_json::Value;

use super::FILE_NAMES;
use crate::error::{Result, fault};
use crate::packages::is_exact;
use crate::render::objects;
use crate::tree::{EntryBudget, Id, Inputs, Tree, TreePath};

/// Where a kustomization, or the configuration of a built-in plugin, names files. Lists are passed through.
const FILE_FIELDS: [&str; 21] = [
    "crds",
    "configurations",
    "openapi.path",
    "patches",
    "patches.path",
    "patchesjson6902.path",
    "patchesstrategicmerge",
    "replacements.path",
    "configmapgenerator.files",
    "configmapgenerator.envs",
    "configmapgenerator.env",
    "secretgenerator.files",
    "secretgenerator.envs",
    "secretgenerator.env",
    "helmcharts.valuesfile",
    "helmcharts.additionalvaluesfiles",
    "path",
    "paths",
    "files",
    "envs",
    "targetfilepath",
];

/// What a build uses besides its inputs.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    pub uses_helm: bool,
    pub uses_plugins: bool,
    pub is_remote: bool,
    pub is_unpinned: bool,
    /// It may read any file of the repository.
    pub is_unknown: bool,
}

pub(super) struct Scanner<'a> {
    tree: &'a Tree,
    allows_helm: bool,
    allows_plugins: bool,
    allows_file_urls: bool,
    inputs: Inputs,
    reach: Reach,
    pending: Vec<TreePath>,
    budget: EntryBudget,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(tree: &'a Tree, build_options: &[String], allows_file_urls: bool) -> Self {
        let has = |start: &str| build_options.iter().any(|option| option.replace('_', "-").starts_with(start));
        let (allows_helm, allows_plugins) = (has("--enable-helm"), has("--enable-alpha-plugins"));
        let (inputs, reach, pending, budget) = Default::default();
        Self { tree, allows_helm, allows_plugins, allows_file_urls, inputs, reach, pending, budget }
    }

    /// `additions` is a kustomization that is merged into the one in `folder`.
    pub(super) async fn scan(mut self, folder: &TreePath, additions: &Value) -> Result<(Inputs, Reach)> {
        self.pending.push(folder.clone());
        self.kustomization(folder, additions).await?;
        let mut seen = BTreeSet::new();
        while let Some(folder) = self.pending.pop() {
            if !seen.insert(folder.clone()) {
                continue;
            }
            // Kustomize refuses a folder with two of these, so each counts.
            for path in FILE_NAMES.map(|name| folder.child(name)) {
                self.inputs.add(self.tree, &path).await?;
                if let Some(kustomization) = objects::read_settings(self.tree, &path).await? {
                    self.kustomization(&folder, &kustomization).await.map_err(|error| error.within(&path))?;
                }
            }
        }
        Ok((self.inputs, self.reach))
    }

    async fn kustomization(&mut self, folder: &TreePath, kustomization: &Value) -> Result<()> {
        for entry in ["resources", "bases", "components"].iter().flat_map(|field| texts(kustomization, field)) {
            self.follow(folder, entry).await?;
        }
        self.files(folder, kustomization).await?;
        for entry in ["generators", "transformers", "validators"].iter().flat_map(|field| texts(kustomization, field)) {
            self.plugin(folder, entry).await?;
        }
        if self.allows_helm {
            self.charts(folder, kustomization).await?;
        }
        Ok(())
    }

    async fn files(&mut self, folder: &TreePath, settings: &Value) -> Result<()> {
        for field in FILE_FIELDS {
            for entry in texts(settings, field) {
                // A generator's file may be given as `key=path`.
                let keyed = entry.split_once('=').filter(|_| field.ends_with("files"));
                let entry = keyed.map_or(entry, |(_, path)| path);
                if !is_inline(entry) {
                    self.follow(folder, entry).await?;
                }
            }
        }
        Ok(())
    }

    /// Takes in a file, a folder with a kustomization, or a URL. Returns the path of a file.
    async fn follow(&mut self, folder: &TreePath, entry: &str) -> Result<Option<TreePath>> {
        self.budget.spend(1)?;
        let found = self.inputs.add(self.tree, &folder.join(entry)?).await?;
        if is_url(entry) {
            if entry.to_lowercase().contains("file://") && !self.allows_file_urls {
                return Err(fault!(Denied, "{entry} is a folder of this machine, which is not allowed in a pod"));
            }
            let revision =
                entry.split(['?', '&']).find_map(|it| it.strip_prefix("ref=").or(it.strip_prefix("version=")));
            self.reach.is_remote = true;
            self.reach.is_unpinned |= revision.and_then(Id::from_hex).is_none();
            self.reach.uses_helm |= self.allows_helm;
        }
        match found.node {
            Some(node) if node.is_folder() => self.pending.push(found.path),
            Some(_) => return Ok(Some(found.path)),
            None => {}
        }
        Ok(None)
    }

    /// `entry` is the configuration of some plugins, or a file of such, or a kustomization that builds them.
    async fn plugin(&mut self, folder: &TreePath, entry: &str) -> Result<()> {
        let text = if is_inline(entry) {
            // Kustomize takes it for a path after all if it does not like it.
            let found = self.inputs.add(self.tree, &folder.join(entry)?).await?;
            self.pending.extend(found.node.map(|_| found.path));
            Some(entry.as_bytes().to_vec())
        } else if let Some(path) = self.follow(folder, entry).await?
            && let Some(file) = self.tree.file(&path).await?
        {
            Some(file.read().await?)
        } else {
            None
        };
        let configurations = text.map(|text| objects::documents(&text)).transpose()?;
        let is_plain = |it: &Value| it["apiVersion"] == "builtin" && it["kind"] != "HelmChartInflationGenerator";
        for configuration in configurations.iter().flatten() {
            if is_plain(configuration) {
                self.files(folder, configuration).await?;
            } else {
                for path in ["charthome", "confighome", "valuesfile", "additionalvaluesfiles"]
                    .iter()
                    .flat_map(|it| texts(configuration, it))
                {
                    folder.join(path)?;
                }
            }
        }
        if !configurations.is_some_and(|all| all.iter().all(is_plain)) && (self.allows_helm || self.allows_plugins) {
            self.reach.uses_plugins |= self.allows_plugins;
            self.use_anything();
        }
        Ok(())
    }

    /// A chart that is absent from the chart home is pulled, with no error.
    async fn charts(&mut self, folder: &TreePath, kustomization: &Value) -> Result<()> {
        for legacy in values(kustomization, "helmchartinflationgenerator") {
            for path in ["charthome", "helmhome", "values"].iter().flat_map(|field| texts(legacy, field)) {
                folder.join(path)?;
            }
            self.use_anything();
        }
        for path in texts(kustomization, "helmglobals.confighome") {
            self.inputs.add_all(self.tree, &folder.join(path)?).await?;
        }
        let mut homes = texts(kustomization, "helmglobals.charthome");
        homes.push("charts");
        for chart in values(kustomization, "helmcharts") {
            let [name, version] = ["name", "version"].map(|field| texts(chart, field).pop().unwrap_or_default());
            for home in &homes {
                for place in [format!("{home}/{name}"), format!("{home}/{name}-{version}/{name}")] {
                    self.inputs.add_all(self.tree, &folder.join(&place)?).await?;
                }
            }
            self.reach.uses_helm = true;
            if !texts(chart, "repo").is_empty() {
                self.reach.is_remote = true;
                self.reach.is_unpinned |= !is_exact(version);
            }
        }
        Ok(())
    }

    fn use_anything(&mut self) {
        let uses_helm = self.allows_helm;
        self.reach = Reach { uses_helm, is_remote: true, is_unpinned: true, is_unknown: true, ..self.reach };
    }
}

fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.trim_start().starts_with('{')
}

fn is_url(entry: &str) -> bool {
    let start = entry.split('/').next().unwrap_or_default().to_lowercase();
    entry.contains("://") || start.contains('@') || start.starts_with("github.com") || start.starts_with("git::")
}

fn texts<'v>(root: &'v Value, fields: &str) -> Vec<&'v str> {
    values(root, fields).into_iter().filter_map(Value::as_str).filter(|text| !text.is_empty()).collect()
}

/// What is at some fields, joined by dots and in lower case. Like Go, it takes a key in any case, by Unicode's rules.
fn values<'v>(root: &'v Value, fields: &str) -> Vec<&'v Value> {
    fields.split('.').fold(vec![root], |parents, field| {
        let entries = parents.into_iter().filter_map(Value::as_object).flatten();
        let matching = entries.filter(|(key, _)| key.to_uppercase().to_lowercase() == field);
        matching.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)).collect()
    })
}
