//! A project from a file.

use std::path::Path;

use tiphys_api::cd::AppProject;
use tiphys_api::k8s::ObjectMeta;

use crate::inputs::files::Reader;
use crate::inputs::resource::Kind;
use crate::inputs::{Diagnostic, Refused, refuse_errors};

/// The file's one project, or the one with that name, without what a server wrote on it.
pub fn read_file(path: &Path, name: Option<&str>) -> Result<(AppProject, Vec<Diagnostic>), Refused> {
    let mut diagnostics = Vec::new();
    let Some(file) = Reader::default().read_file(path, &mut diagnostics) else { return Err(Refused { diagnostics }) };
    let projects = file.resources.iter().filter(|resource| resource.kind == Kind::AppProject);
    let chosen: Vec<_> = projects.filter(|resource| name.is_none_or(|name| resource.name() == name)).collect();
    let [resource] = chosen[..] else {
        let message = match (name, chosen.len()) {
            (None, 0) => "there is no AppProject".to_owned(),
            (None, count) => format!("there are {count} AppProjects: name the one to create"),
            (Some(name), count) => format!("there are {count} AppProjects named '{name}'"),
        };
        diagnostics.push(Diagnostic::error(message).in_file(&file.source));
        return Err(Refused { diagnostics });
    };
    let (AppProject { metadata, spec, .. }, faults) = resource.decode();
    diagnostics.extend(resource.describe(&faults));
    let ObjectMeta { name, namespace, labels, annotations, finalizers, .. } = metadata;
    let metadata = ObjectMeta { name, namespace, labels, annotations, finalizers, ..ObjectMeta::default() };
    Ok((AppProject { metadata, spec, ..AppProject::default() }, refuse_errors(diagnostics)?))
}
