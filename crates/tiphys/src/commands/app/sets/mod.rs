//! `tiphys appset`.

mod generate;
mod show;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use tiphys_operations::apps::{AppName, Created, Existing, Files, Query};
use tiphys_operations::sets::{Creation, Generator, Sets};
use tiphys_operations::{Error, Selector};

use self::generate::Generate;
use super::show::plain;
use super::{announce, ask, for_each, has_keyboard};
use crate::commands::flags::{Format, Switch};
use crate::commands::plane::Plane;
use crate::commands::{note, target, warn};
use crate::diagnostics;
use crate::exit::{Failure, Verdict};
use crate::print::{Stream, Syntax};

#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub(crate) struct AppSet {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    place: Place,
}

#[derive(Debug, Args)]
struct Place {
    /// The namespace of a set that names none [default: that of argocd-cm]
    #[arg(short = 'N', long, global = true, value_name = "NAME", value_parser = target::namespace, help_heading = "Where")]
    appset_namespace: Option<String>,
    #[command(flatten)]
    plane: Plane,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Store the ApplicationSets of a file
    Create(Create),
    /// List ApplicationSets
    List(List),
    /// Show an ApplicationSet and its conditions
    Get(Get),
    /// Delete ApplicationSets, and with them their apps
    Delete(Delete),
    /// Print the Applications that the ApplicationSets of a file would make
    Generate(Generate),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Output {
    Wide,
    Json,
    Yaml,
}

impl Output {
    fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Wide => None,
            Self::Json => Some(Syntax::Json),
            Self::Yaml => Some(Syntax::Yaml),
        }
    }
}

impl AppSet {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        match self.verb {
            Verb::Create(create) => create.execute(&self.place).await,
            Verb::List(list) => list.execute(&self.place).await,
            Verb::Get(get) => get.execute(&self.place).await,
            Verb::Delete(delete) => delete.execute(&self.place).await,
            Verb::Generate(generate) => generate.execute(&self.place).await,
        }
    }
}

impl Place {
    async fn sets(&self) -> Result<Sets, Failure> {
        self.plane.open().await.map(Sets::new)
    }

    fn name(&self, text: &str) -> AppName {
        AppName::parse(text, self.appset_namespace.as_deref())
    }

    fn read(&self, file: &Path, with: Option<&[PathBuf]>) -> Result<Files, Failure> {
        let mut files = Files::read_sets(file, with)?;
        diagnostics::report(&files.warnings);
        for metadata in files.sets.iter_mut().map(|set| &mut set.metadata) {
            metadata.namespace = metadata.namespace.take().or(self.appset_namespace.clone());
        }
        Ok(files)
    }
}

#[derive(Debug, Args)]
struct Create {
    /// - reads standard input
    file: PathBuf,
    /// If a set exists and differs, update it
    #[arg(long, switch())]
    upsert: Option<bool>,
    /// Store nothing, and show the apps that would be made as the set's status
    #[arg(long, switch())]
    dry_run: Option<bool>,
    /// Wait until the set's apps are up to date
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    timeout: Timeout,
    /// Print a summary, or the whole set
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Output,
}

impl Create {
    async fn execute(self, place: &Place) -> Result<Verdict, Failure> {
        let (files, plane) = (place.read(&self.file, None)?, place.plane.open().await?);
        let rehearser = if self.dry_run == Some(true) { Some(Generator::new(&plane, &files).await?) } else { None };
        let existing = if self.upsert == Some(true) { Existing::Update } else { Existing::Keep };
        let (sets, mut separator) = (Sets::new(plane), "");
        for_each(files.sets, async |set| {
            let Creation { outcome, mut stored } = match &rehearser {
                Some(generator) => {
                    let generated = generator.generate(&set).await.map_err(Error::from)?;
                    generated.warnings.iter().for_each(warn);
                    sets.rehearse(&set, existing, &generated).await?
                }
                None => sets.create(&set, existing).await?,
            };
            let action = match outcome {
                Created::New => "created",
                Created::Updated => "updated",
                Created::Unchanged => "unchanged",
            };
            let suffix = if rehearser.is_some() { " (dry-run)" } else { "" };
            Stream::stderr().line(&plain(format!("ApplicationSet '{}' {action}{suffix}", set.name())));
            if self.wait && rehearser.is_none() {
                stored = self.timeout.bound(sets.wait_until_up_to_date(&stored, |error| warn(error))).await?;
                Stream::stderr().line(&plain(format!("ApplicationSet '{}' resources are up to date", set.name())));
            }
            let mut stdout = Stream::stdout();
            stdout.write(separator);
            separator = if self.output == Output::Yaml { "---\n" } else { "\n" };
            show::one(stdout, &stored, self.output, false)
        })
        .await
    }
}

#[derive(Debug, Args)]
struct Timeout {
    /// Stop waiting after this many seconds [default: never]
    #[arg(long, value_name = "SECONDS", requires = "wait")]
    timeout: Option<u32>,
}

impl Timeout {
    async fn bound<T>(&self, wait: impl Future<Output = Result<T, Error>>) -> Result<T, Failure> {
        let Some(seconds) = self.timeout.filter(|seconds| *seconds > 0) else { return Ok(wait.await?) };
        let waited = tokio::time::timeout(Duration::from_secs(seconds.into()), wait).await;
        Ok(waited
            .map_err(|_| Failure::Unsuccessful(format!("timed out ({seconds}s) waiting for the ApplicationSet")))??)
    }
}

#[derive(Debug, Args)]
struct List {
    /// Print names, whole ApplicationSets, or a table with or without the source
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Format,
    /// Only these labels, as in team=data,env!=test
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Only those whose template has this project
    #[arg(short, long, value_name = "NAME")]
    project: Vec<String>,
}

impl List {
    async fn execute(self, place: &Place) -> Result<Verdict, Failure> {
        let (namespace, labels) = (place.appset_namespace.clone(), self.selector.unwrap_or_default());
        let query = Query { namespace, labels, projects: self.project, ..Query::default() };
        show::list(place.sets().await?.list(&query).await?, self.output)
    }
}

#[derive(Debug, Args)]
struct Get {
    /// NAME or NAMESPACE/NAME
    set: String,
    /// Print a summary, or the whole set
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Output,
    /// Show the Helm parameters of the template too
    #[arg(long)]
    show_params: bool,
}

impl Get {
    async fn execute(self, place: &Place) -> Result<Verdict, Failure> {
        let stored = place.sets().await?.get(&place.name(&self.set)).await?;
        show::one(Stream::stdout(), &stored, self.output, self.show_params)
    }
}

#[derive(Debug, Args)]
struct Delete {
    #[arg(value_name = "SET", required = true)]
    sets: Vec<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Wait until the set has gone
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    timeout: Timeout,
}

impl Delete {
    async fn execute(self, place: &Place) -> Result<Verdict, Failure> {
        let sets = place.sets().await?;
        let choices = if self.sets.len() > 1 { "[y/n, or a for all]" } else { "[y/n]" };
        let mut must_ask = !self.yes && has_keyboard();
        for_each(self.sets.iter().map(|text| place.name(text)).collect(), async |name| {
            if must_ask {
                sets.get(&name).await?;
                match ask(&format!("Delete '{name}' and all its Applications? {choices}")) {
                    Some('a') => must_ask = false,
                    Some('y') => {}
                    _ => {
                        note(&format!("'{name}' is left as it is"));
                        return Ok(Verdict::Success);
                    }
                }
            }
            let stored = sets.delete(&name).await?;
            if self.wait {
                self.timeout.bound(sets.wait_until_gone(&stored)).await?;
            }
            announce(format!("applicationset '{name}' deleted"))
        })
        .await
    }
}
