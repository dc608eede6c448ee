//! `tiphys app create`, `set` and `unset`.

use std::path::PathBuf;

use clap::Args;
use tiphys_api::cd::Application;
use tiphys_api::cd::names::finalizer;
use tiphys_operations::apps::{Checking, Created, Existing, Files};
use tiphys_operations::{Error, apps};

use super::edit::{SpecFlags, UnsetFlags, WhichSource};
use super::{Session, announce, for_each};
use crate::commands::flags::{Switch, name_and_value};
use crate::commands::{note, warn};
use crate::diagnostics;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(super) struct Create {
    #[arg(value_name = "APP", required_unless_present_any = ["file", "name"])]
    app: Option<String>,
    /// A file of Applications, which the other flags change; - reads standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// The app's name, in place of the file's
    #[arg(long)]
    name: Option<String>,
    /// A label of the app
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    label: Vec<(String, String)>,
    /// An annotation of the app
    #[arg(long, value_name = "KEY=VALUE")]
    annotations: Vec<String>,
    /// Have the app's objects deleted with it, however it is deleted
    #[arg(long, switch())]
    set_finalizer: Option<bool>,
    /// If the app exists and differs, update it
    #[arg(long, switch())]
    upsert: Option<bool>,
    /// The source's name; in a file with several sources, the one that the flags change
    #[arg(long, value_name = "NAME")]
    source_name: Option<String>,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    spec: SpecFlags,
}

#[derive(Debug, Args)]
struct Validation {
    /// Render the source first, to see that it works [default: true]
    #[arg(long, switch())]
    validate: Option<bool>,
}

impl Validation {
    fn checking(&self) -> Checking {
        if self.validate == Some(false) { Checking::Spec } else { Checking::SpecAndSource }
    }
}

impl Create {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let mut apps = vec![Application::default()];
        if let Some(path) = &self.file {
            let files = Files::read_applications(path)?;
            diagnostics::report(&files.warnings);
            apps = files.apps;
        }
        if apps.len() > 1 && self.name.is_some() {
            return Err(Failure::Usage("--name cannot name the several apps of that file"));
        }
        apps.iter_mut().try_for_each(|app| self.complete(app, session))?;
        apps.iter().filter(|_| self.file.is_none()).try_for_each(require_essentials)?;
        let existing = if self.upsert == Some(true) { Existing::Update } else { Existing::Keep };
        for_each(apps, async |app| {
            let outcome = match session.apps.create(&app, existing, self.validation.checking()).await? {
                Created::New => "created",
                Created::Updated => "updated",
                Created::Unchanged => "unchanged",
            };
            self.spec.warning(&app).into_iter().for_each(warn);
            announce(format!("application '{}' {outcome}", app.name()))
        })
        .await
    }

    fn complete(&self, app: &mut Application, session: &Session) -> Result<(), Failure> {
        let given = self.app.as_deref().map(|text| session.name(text));
        let name = self.name.as_deref().or(app.metadata.name.as_deref());
        if let Some((given, name)) = given.as_ref().zip(name).filter(|(given, name)| given.name != *name) {
            return Err(Failure::Invalid(format!("the app is named both {} and {name}", given.name)));
        }
        let named = given.unwrap_or_else(|| session.name(name.unwrap_or_default()));
        let metadata = &mut app.metadata;
        metadata.name = Some(named.name);
        metadata.namespace = named.namespace.or(metadata.namespace.take());
        for (key, value) in self.label.iter().cloned() {
            metadata.labels.get_or_insert_default().insert(key, value);
        }
        for annotation in &self.annotations {
            let (key, value) = annotation.split_once('=').unwrap_or((annotation, ""));
            metadata.annotations.get_or_insert_default().insert(key.to_owned(), value.to_owned());
        }
        if self.set_finalizer == Some(true) && app.cascade().is_none() {
            app.metadata.finalizers.get_or_insert_default().push(finalizer::RESOURCES.to_owned());
        }
        if let Some(name) = self.source_name.clone().filter(|_| !app.spec.has_multiple_sources()) {
            app.spec.source.get_or_insert_default().name = name;
        }
        let choice = self.source_name.clone().map_or(apps::SourceChoice::Only, apps::SourceChoice::Named);
        Ok(self.spec.apply(app, &choice).map_err(Error::from)?)
    }
}

/// The checks of a spec name its fields, which is no help to someone who gave flags.
fn require_essentials(app: &Application) -> Result<(), Failure> {
    let (source, destination) = (app.spec.source.clone().unwrap_or_default(), &app.spec.destination);
    if source.repo_url.is_empty() || (source.path.is_empty() && source.chart.is_empty()) {
        return Err(Failure::Usage("give --repo, with --path (. for the whole repository) or --helm-chart"));
    }
    if destination.server.is_empty() == destination.name.is_empty() {
        return Err(Failure::Usage(
            "give either --dest-server or --dest-name; in-cluster names the controller's own cluster",
        ));
    }
    Ok(())
}

#[derive(Debug, Args)]
pub(super) struct Set {
    app: String,
    #[command(flatten)]
    which: WhichSource,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Set {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        if self.spec.is_empty() {
            return Err(Failure::Usage("give a flag that says what to set; --help lists them"));
        }
        let change = |app: &mut Application| self.spec.apply(app, &self.which.choice());
        let changed = session.apps.change_spec(&session.name(&self.app), self.validation.checking(), change).await?;
        changed.and_then(|stored| self.spec.warning(&stored.app)).into_iter().for_each(warn);
        Ok(Verdict::Success)
    }
}

#[derive(Debug, Args)]
pub(super) struct Unset {
    app: String,
    #[command(flatten)]
    which: WhichSource,
    #[command(flatten)]
    settings: UnsetFlags,
}

impl Unset {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        if self.settings == UnsetFlags::default() {
            return Err(Failure::Usage("give a flag that says what to remove; --help lists them"));
        }
        let change = |app: &mut Application| {
            self.settings.apply(self.which.choice().of_mut(&mut app.spec)?.1);
            Ok(())
        };
        if session.apps.change_spec(&session.name(&self.app), Checking::Spec, change).await?.is_none() {
            note("none of that was set, so the app is as it was");
        }
        Ok(Verdict::Success)
    }
}
