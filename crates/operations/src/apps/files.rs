//! Applications in files, and what configures them there.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tiphys_api::cd::{Application, ApplicationSet, ApplicationStatus};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_api::{FieldPath, k8s, manifest};

use crate::inputs::files::{Reader, read_source};
use crate::inputs::resource::{Kind, Resource};
use crate::inputs::{Diagnostic, Refused, refuse_errors};
use crate::rules::Configuration;

const NO_URLS: &str = "reading a URL is not built; download the file, or pipe it in and give -";

#[derive(Debug, Default)]
pub struct Files {
    /// Without any status or operation that the file has.
    pub apps: Vec<Application>,
    pub sets: Vec<ApplicationSet>,
    pub warnings: Vec<Diagnostic>,
    pub(crate) configuration: Configuration,
}

impl Files {
    /// The apps of a file. Its projects, ConfigMaps and Secrets, and those of `with`, configure them.
    pub fn read(path: &Path, with: &[PathBuf]) -> Result<Self, crate::Error> {
        Ok(Self::read_with(path, Kind::Application, Some(with))?)
    }

    /// The apps alone.
    pub fn read_applications(path: &Path) -> Result<Self, crate::Error> {
        Ok(Self::read_with(path, Kind::Application, None)?)
    }

    /// The ApplicationSets of a file. What configures them is read only if `with` is given.
    pub fn read_sets(path: &Path, with: Option<&[PathBuf]>) -> Result<Self, crate::Error> {
        Ok(Self::read_with(path, Kind::ApplicationSet, with)?)
    }

    /// Whether they hold Secrets or ConfigMaps.
    pub fn configures(&self) -> bool {
        !self.configuration.secrets.is_empty() || !self.configuration.config_maps.is_empty()
    }

    fn read_with(path: &Path, wanted: Kind, support: Option<&[PathBuf]>) -> Result<Self, Refused> {
        if is_url(path) {
            return Err(Refused { diagnostics: vec![Diagnostic::error(NO_URLS)] });
        }
        let (mut files, mut reader) = (Self::default(), Reader::default());
        if let Some(file) = reader.read_file(path, &mut files.warnings) {
            let mut unused = file.other_kinds;
            for resource in &file.resources {
                if resource.kind == wanted && wanted == Kind::Application {
                    files.add_app(resource);
                } else if resource.kind == wanted {
                    let set = files.decode(resource);
                    files.sets.push(set);
                } else if support.is_none() || !files.configure(resource) {
                    unused.push(resource.kind.as_str().to_owned());
                }
            }
            unused.dedup();
            let name = &file.source.name;
            if files.apps.is_empty() && files.sets.is_empty() && !files.warnings.iter().any(Diagnostic::is_error) {
                files.warnings.push(Diagnostic::error(format!("{name} holds no {}", wanted.as_str())));
            } else if !unused.is_empty() {
                files
                    .warnings
                    .push(Diagnostic::warning(format!("{name} also holds what is not used: {}", unused.join(", "))));
            }
        }
        for file in reader.read_support(support.unwrap_or_default(), &mut files.warnings) {
            file.resources.iter().for_each(|resource| _ = files.configure(resource));
        }
        Ok(Self { warnings: refuse_errors(files.warnings)?, ..files })
    }

    fn add_app(&mut self, resource: &Resource) {
        let mut app: Application = self.decode(resource);
        if app.operation.take().is_some() {
            let warning = Diagnostic::warning("the operation is ignored; `tiphys app sync` starts one");
            self.warnings.push(resource.point(warning, FieldPath::root().key("operation"), None));
        }
        let k8s::ObjectMeta { name, namespace, labels, annotations, finalizers, .. } = app.metadata;
        let metadata =
            k8s::ObjectMeta { name, namespace, labels, annotations, finalizers, ..k8s::ObjectMeta::default() };
        self.apps.push(Application { metadata, status: ApplicationStatus::default(), ..app });
    }

    /// Returns whether it is of a kind that configures apps.
    fn configure(&mut self, resource: &Resource) -> bool {
        match resource.kind {
            Kind::AppProject => {
                let project = self.decode(resource);
                self.configuration.projects.push(project);
            }
            Kind::ConfigMap => {
                let config_map = self.decode(resource);
                self.configuration.config_maps.push(config_map);
            }
            Kind::Secret => {
                let secret: Secret = self.decode(resource);
                self.configuration.secrets.push(crate::inputs::catalog::as_stored(secret));
            }
            _ => return false,
        }
        true
    }

    fn decode<T: Json>(&mut self, resource: &Resource) -> T {
        let (value, faults) = resource.decode();
        self.warnings.extend(resource.describe(&faults));
        value
    }
}

/// Helm values from a file of this machine. Null if it is empty.
pub fn read_values(path: &Path) -> Result<Value, String> {
    if is_url(path) {
        return Err(NO_URLS.to_owned());
    }
    let source = read_source(path).map_err(|diagnostic| diagnostic.message)?;
    match manifest::parse_value(&source.text).map_err(|error| error.to_string())? {
        values @ (Value::Object(_) | Value::Null) => Ok(values),
        _ => Err("expected a map of values".to_owned()),
    }
}

fn is_url(path: &Path) -> bool {
    path.starts_with("http:") || path.starts_with("https:")
}
