//! The apps, sets and configuration that the user's files hold at each commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use serde_json::Value;
use tiphys_api::cd::names::DEFAULT_NAMESPACE;
use tiphys_api::{manifest, names};

use super::checkout::Checkout;
use super::git::Blob;
use super::{Error, Request, Side};
use crate::inputs::files::{File, Reader, has_manifest_extension};
use crate::inputs::resource::Kind;
use crate::inputs::{Diagnostic, Source, refuse_errors};

/// Any file that declares or configures an app holds one of them.
const TELLTALES: [&str; 2] = [names::GROUP, "argocd-"];

pub(super) struct Roots {
    pub(super) control_namespace: String,
    base: Found,
    working_tree: Found,
    /// The objects of `--with`.
    pub(super) given: Vec<Value>,
    pub(super) warnings: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct Found {
    /// Applications and ApplicationSets.
    pub(super) declarations: Vec<Value>,
    pub(super) configuration: Vec<Value>,
    /// Why a file could not be read, by its path.
    pub(super) faults: BTreeMap<String, String>,
}

impl Roots {
    pub(super) fn read(request: &Request, checkout: &Checkout) -> Result<Self, crate::Error> {
        let git = &checkout.git;
        let listings = [git.files(checkout.commit(Side::Base))?, git.files(checkout.commit(Side::WorkingTree))?];
        let (mut inside, mut outside) = (Vec::new(), Vec::new());
        for path in &request.paths {
            let is_in_git = |it: &PathBuf| listings.iter().flatten().any(|blob| blob.path.starts_with(it));
            match relative_to(&git.root, path).filter(is_in_git) {
                Some(relative) => inside.push(relative),
                None if path.as_os_str() == "-" || path.exists() => outside.push(path.clone()),
                None => return Err(Error::NoSuchPath(path.clone()).into()),
            }
        }
        let (mut diagnostics, mut constant, mut given) = (Vec::new(), Found::default(), Found::default());
        for (paths, found) in [(&outside, &mut constant), (&request.with, &mut given)] {
            Reader::default().read_subjects(paths, &mut diagnostics).into_iter().for_each(|file| found.add(file));
        }
        let warnings = refuse_errors(diagnostics)?.iter().map(Diagnostic::to_string).collect();
        let [base, working_tree] = listings.map(|listing| constant.clone().with_files(checkout, &listing, &inside));
        let (base, working_tree) = (base?, working_tree?);
        if [&base, &working_tree].iter().all(|found| found.declarations.is_empty() && found.faults.is_empty()) {
            return Err(Error::NothingToPreview.into());
        }
        let declarations = base.declarations.iter().chain(&working_tree.declarations);
        let namespaces = BTreeSet::from_iter(declarations.filter_map(|it| it["metadata"]["namespace"].as_str()));
        let only = namespaces.first().copied().filter(|_| namespaces.len() == 1);
        let control_namespace = request.control_namespace.as_deref().or(only).unwrap_or(DEFAULT_NAMESPACE).to_owned();
        Ok(Self { control_namespace, base, working_tree, given: given.configuration, warnings })
    }

    pub(super) fn at(&self, side: Side) -> &Found {
        match side {
            Side::Base => &self.base,
            Side::WorkingTree => &self.working_tree,
        }
    }
}

impl Found {
    fn with_files(mut self, checkout: &Checkout, listing: &[Blob], paths: &[PathBuf]) -> Result<Self, Error> {
        let charts = listing.iter().filter(|blob| blob.path.ends_with("Chart.yaml"));
        let templates = BTreeSet::from_iter(charts.map(|chart| chart.path.with_file_name("templates")));
        let is_wanted = |blob: &&Blob| {
            let is_template = || blob.path.ancestors().any(|folder| templates.contains(folder));
            let is_below = |path: &PathBuf| blob.path.strip_prefix(path).is_ok_and(|rest| !is_hidden(rest));
            paths.contains(&blob.path)
                || (has_manifest_extension(&blob.path) && paths.iter().any(is_below) && !is_template())
        };
        let (wanted, huge): (Vec<_>, _) =
            listing.iter().filter(is_wanted).partition(|blob| blob.size <= manifest::MAX_BYTES);
        for blob in huge {
            self.faults.insert(blob.path.display().to_string(), manifest::ErrorKind::TooLarge.to_string());
        }
        for (blob, bytes) in wanted.iter().zip(checkout.git.read(&wanted)?) {
            let (name, mut diagnostics) = (blob.path.display().to_string(), Vec::new());
            match manifest::decode_text(&bytes) {
                Ok(text) if paths.contains(&blob.path) || TELLTALES.iter().any(|word| text.contains(word)) => {
                    self.add(File::parse(None, Source::new(&name, text), &mut diagnostics));
                }
                Ok(_) => {}
                Err(error) => diagnostics.push(Diagnostic::error(error.to_string())),
            }
            self.faults.extend(diagnostics.first().map(|fault| (name, fault.to_string())));
        }
        Ok(self)
    }

    fn add(&mut self, file: File) {
        for resource in file.resources {
            let list = match resource.kind {
                Kind::Application | Kind::ApplicationSet if resource.name().is_empty() => {
                    let cause = format!("an {} has no metadata.name", resource.kind.as_str());
                    self.faults.insert(file.source.name.clone(), cause);
                    continue;
                }
                Kind::Application | Kind::ApplicationSet => &mut self.declarations,
                Kind::AppProject | Kind::ConfigMap | Kind::Secret => &mut self.configuration,
                _ => continue,
            };
            list.push(resource.document.to_value());
        }
    }
}

fn is_hidden(path: &Path) -> bool {
    path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The path need not exist, since the change may have removed it.
fn relative_to(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut whole = PathBuf::new();
    for component in env::current_dir().ok()?.join(path).components() {
        match component {
            Component::ParentDir => _ = whole.pop(),
            other => whole.push(other),
        }
        whole = fs::canonicalize(&whole).unwrap_or(whole);
    }
    whole.strip_prefix(root).ok().map(Path::to_owned)
}
