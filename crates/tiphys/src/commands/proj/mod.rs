//! `tiphys proj`.

mod flags;
mod lists;
mod roles;
mod show;
mod windows;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use tiphys_api::cd::{AppProject, AppProjectSpec};
use tiphys_operations::Caller;
use tiphys_operations::projects::{self, Error, Projects};

use self::flags::SpecFlags;
use self::show::Format;
use super::dialog::{for_each, print_lines};
use super::plane::Plane;
use super::warn;
use crate::diagnostics;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(crate) struct Proj {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    plane: Plane,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Create a project
    Create {
        #[arg(required_unless_present = "file")]
        project: Option<String>,
        /// A manifest of the project, which the other flags then change; - reads standard input
        #[arg(short, long)]
        file: Option<PathBuf>,
        /// Replace the spec of a project that has the name already
        #[arg(long)]
        upsert: bool,
        #[command(flatten)]
        flags: SpecFlags,
    },
    /// Replace some of a project's lists and settings
    Set {
        project: String,
        #[command(flatten)]
        flags: SpecFlags,
    },
    /// List the projects
    List {
        #[arg(short, long, default_value = "wide")]
        output: Format,
    },
    /// Show a project
    Get {
        project: String,
        #[arg(short, long, default_value = "wide")]
        output: Format,
    },
    /// Delete projects that no app uses
    Delete {
        #[arg(required = true, value_name = "PROJECT")]
        projects: Vec<String>,
    },
    #[command(flatten)]
    Lists(lists::Verb),
    /// Manage the times at which a project's apps may be synced
    #[command(subcommand)]
    Windows(windows::Verb),
    /// Manage a project's roles, which give rights on a server
    #[command(subcommand)]
    Role(roles::Verb),
    #[command(hide = true)]
    Edit(Unread),
    #[command(hide = true)]
    SourceIntegrity(Unread),
}

/// The arguments of a verb that is refused by name.
#[derive(Debug, Args)]
struct Unread {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _words: Vec<String>,
}

impl Proj {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let projects = async || self.plane.open().await.map(|plane| Projects::new(plane, Caller::unbound(None)));
        match self.verb {
            Verb::Create { project, file, upsert, flags } => {
                let mut project = described(project, file)?;
                flags.apply(&mut project.spec);
                projects().await?.create(project, upsert).await?.iter().for_each(warn);
                Ok(Verdict::Success)
            }
            Verb::Set { flags, .. } if flags == SpecFlags::default() => {
                Err(Failure::Usage("give at least one flag that says what to set"))
            }
            Verb::Set { project, flags } => {
                update(&projects().await?, &project, |spec| {
                    flags.apply(spec);
                    Ok(None)
                })
                .await
            }
            Verb::List { output } => show::list(projects().await?.list().await?, output),
            Verb::Get { project, output } => show::one(&projects().await?, &project, output).await,
            Verb::Delete { projects: names } => {
                let projects = projects().await?;
                for_each(names, async |name| Ok(projects.delete(&name).await.map(|()| Verdict::Success)?)).await
            }
            Verb::Lists(verb) => update(&projects().await?, verb.project(), |spec| verb.apply(spec)).await,
            Verb::Windows(verb) => verb.execute(&projects().await?).await,
            Verb::Role(verb) => verb.execute(&projects().await?, &self.plane).await,
            Verb::Edit(_) => Err(Failure::Usage("`proj edit` is not built; `kubectl edit appproject` does the same")),
            Verb::SourceIntegrity(_) => {
                Err(Failure::Usage("`proj source-integrity` is not built, since verifying signatures is not"))
            }
        }
    }
}

fn described(name: Option<String>, file: Option<PathBuf>) -> Result<AppProject, Failure> {
    let Some(file) = file else {
        let mut project = AppProject::default();
        project.metadata.name = name;
        return Ok(project);
    };
    if file.starts_with("http:") || file.starts_with("https:") {
        return Err(Failure::Usage("--file takes no URL; pipe the manifest to `--file -`"));
    }
    let (project, warnings) = projects::read_file(&file, name.as_deref()).map_err(tiphys_operations::Error::from)?;
    diagnostics::report(&warnings);
    Ok(project)
}

/// What a change has to tell the user, if anything.
type Said = Result<Option<String>, Error>;

async fn update(
    projects: &Projects,
    name: &str,
    change: impl Fn(&mut AppProjectSpec) -> Said,
) -> Result<Verdict, Failure> {
    let updated = projects.update(name, change).await?;
    updated.warnings.iter().for_each(warn);
    print_lines(updated.outcome)
}

/// Leaves the field alone if its flag is not given.
fn set<T: Clone>(field: &mut T, given: &Option<T>) {
    given.iter().for_each(|given| field.clone_from(given));
}

/// Returns whether the item was new.
fn insert<T: PartialEq>(list: &mut Vec<T>, item: T) -> bool {
    let is_new = !list.contains(&item);
    list.extend(is_new.then_some(item));
    is_new
}

/// Returns whether any item went.
fn remove<T>(list: &mut Vec<T>, goes: impl Fn(&T) -> bool) -> bool {
    list.extract_if(.., |item| goes(item)).count() > 0
}
