//! Between what a run is given, what is stored of that, and what the engine and the machine take.

use std::path::{Path, PathBuf};

use tiphys_api::k8s::Secret;
use tiphys_local::{Options, RuntimeChoice, SharedPath};
use tiphys_store::{Runtime, Setup};
use tiphys_workflow::{Library, Reach};

use crate::Error;

/// Adds the library's resources to a setup, in place of any with the same name.
pub(super) fn keep_library(setup: &mut Setup, library: &Library) {
    let kinds =
        [(Reach::Namespace, &mut setup.workflow_templates), (Reach::Cluster, &mut setup.cluster_workflow_templates)];
    for (reach, kept) in kinds {
        for name in library.template_names(reach) {
            kept.extend(library.template(reach, name).map(|spec| (name.to_owned(), spec.as_ref().clone())));
        }
    }
    for config_map in library.config_maps() {
        setup.config_maps.insert(config_map.metadata.name.clone().unwrap_or_default(), config_map.clone());
    }
}

pub(super) fn into_library(setup: Setup) -> Library {
    let mut library = Library::default();
    for (reach, kept) in
        [(Reach::Namespace, setup.workflow_templates), (Reach::Cluster, setup.cluster_workflow_templates)]
    {
        kept.into_iter().for_each(|(name, spec)| library.add_template(reach, name, spec));
    }
    setup.config_maps.into_values().for_each(|config_map| library.add_config_map(config_map));
    library
}

/// Makes the paths of a setup mean the same from any folder.
pub(super) fn anchor_paths(setup: &mut Setup) -> Result<(), Error> {
    let settings = &mut setup.settings;
    let paths = settings.readable_paths.iter_mut().chain(&mut settings.writable_paths);
    for path in paths.chain(&mut setup.secret_sources) {
        *path = std::path::absolute(&path).map_err(Error::file(path))?;
    }
    Ok(())
}

pub(super) fn machine_options(setup: &Setup, secrets: Vec<Secret>, run_dir: &Path) -> Result<Options, Error> {
    let settings = &setup.settings;
    let share = |paths: &[PathBuf], writable| -> Vec<_> {
        paths.iter().map(|path| SharedPath { path: path.clone(), writable }).collect()
    };
    let variable = |name: &String| match std::env::var(name) {
        Ok(value) => Ok((name.clone(), value)),
        Err(_) => Err(Error::UnsetVariable(name.clone())),
    };
    Ok(Options {
        runtime: match settings.runtime {
            Runtime::Auto => RuntimeChoice::Auto,
            Runtime::Docker => RuntimeChoice::Docker,
            Runtime::Sandbox => RuntimeChoice::Sandbox,
            Runtime::Process => RuntimeChoice::Process,
        },
        allow_process_fallback: settings.allow_process,
        run_dir: run_dir.to_owned(),
        config_maps: setup.config_maps.values().cloned().collect(),
        secrets,
        shared_paths: [share(&settings.readable_paths, false), share(&settings.writable_paths, true)].concat(),
        shared_env: settings.shared_env.iter().map(variable).collect::<Result<_, _>>()?,
        kube_context: settings.kube_context.clone(),
        ..Options::default()
    })
}
