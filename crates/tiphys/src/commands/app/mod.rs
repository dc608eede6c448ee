//! `tiphys app`.

mod actions;
mod control;
mod create;
mod delete;
mod diff;
mod edit;
mod get;
mod list;
mod objects;
mod outcome;
pub(crate) mod preview;
pub(crate) mod sets;
mod show;
mod subject;
mod sync;
mod wait;
mod why;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use tiphys_cluster::driver::read_health_scripts;
use tiphys_operations::apps::{AppName, Apps};

use super::dialog::{announce, ask, for_each, has_keyboard};
use super::plane::Plane;
use super::unbuilt::{Flags, Unbuilt};
use super::{target, warn};
use crate::display::Hints;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub(crate) struct App {
    #[command(subcommand)]
    verb: Verb,
    /// The namespace of the Application itself [default: that of argocd-cm]
    #[arg(short = 'N', long, global = true, value_name = "NAME", value_parser = target::namespace, help_heading = "Where")]
    app_namespace: Option<String>,
    /// The kubeconfig's context for the app's destination [default: the credentials in its Secret]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Where")]
    dest_context: Option<String>,
    /// The controller's folder of health scripts, for the verbs that judge health themselves
    #[arg(
        long,
        global = true,
        env = "TIPHYS_HEALTH_SCRIPTS",
        value_name = "FOLDER",
        hide_env_values = true,
        help_heading = "Where"
    )]
    health_scripts: Option<PathBuf>,
    #[command(flatten)]
    plane: Plane,
    #[command(flatten)]
    _unbuilt: Unbuilt<Self>,
}

impl Flags for App {
    const REFUSED: &[(&str, &str)] = &[
        ("ignore-normalizer-jq-execution-timeout", "jq expressions have a fixed budget of steps"),
        (
            "server-side-diff server-side-diff-concurrency server-side-diff-max-batch-kb",
            "server-side diff is not built; the diff knows Kubernetes' defaults without it",
        ),
        ("server-side-generate local-include", "--local always renders on this machine"),
        ("hydrated", "the source hydrator is not built"),
    ];
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Store an app, from flags or a file
    Create(Box<create::Create>),
    /// Change an app's settings
    Set(Box<create::Set>),
    /// Take settings out of an app's source
    Unset(create::Unset),
    /// List apps
    List(list::List),
    /// Show an app and its objects
    Get(get::Get),
    /// Say what keeps an app from being Synced and Healthy
    Why(why::Why),
    /// Show what a sync would change
    Diff(diff::Diff),
    /// Print an app's manifests
    Manifests(diff::Manifests),
    /// List an app's live objects
    Resources(get::Resources),
    /// Print the logs of an app's pods
    Logs(objects::Logs),
    /// Print some of an app's live objects
    GetResource(objects::GetResource),
    /// Patch a live object of an app
    PatchResource(objects::PatchResource),
    /// Delete a live object of an app
    DeleteResource(objects::DeleteResource),
    /// Restart, scale, suspend or otherwise act on an app's objects
    #[command(subcommand)]
    Actions(actions::Verb),
    /// Make the cluster what git says; with -f, once and with nothing installed
    Sync(Box<sync::Sync>),
    /// Wait until apps are Synced and Healthy
    Wait(wait::Wait),
    /// List the syncs that an app can be rolled back to
    History(list::History),
    /// Sync an app to an entry of its history
    Rollback(control::Rollback),
    /// End an app's running sync
    TerminateOp(control::Named),
    /// Let the prunes and deletions that need confirmation go ahead
    ConfirmDeletion(control::Named),
    /// Delete apps, and their objects
    Delete(delete::Delete),
    #[command(external_subcommand)]
    Other(Vec<String>),
}

/// The verbs of `argocd app` that are not built.
const UNBUILT: [&str; 4] = ["add-source", "edit", "patch", "remove-source"];

/// What every verb works with.
struct Session {
    apps: Apps,
    app_namespace: Option<String>,
    hints: Hints,
}

impl Session {
    fn name(&self, text: &str) -> AppName {
        AppName::parse(text, self.app_namespace.as_deref())
    }
}

impl App {
    pub(crate) async fn execute(self) -> Result<Verdict, Failure> {
        let session = match &self.verb {
            Verb::Other(words) => return Err(unknown_verb(words.first().map_or("", String::as_str))),
            _ => &self.open().await?,
        };
        match self.verb {
            Verb::Create(create) => create.execute(session).await,
            Verb::Set(set) => set.execute(session).await,
            Verb::Unset(unset) => unset.execute(session).await,
            Verb::List(list) => list.execute(session).await,
            Verb::Get(get) => get.execute(session).await,
            Verb::Why(why) => why.execute(session).await,
            Verb::Diff(diff) => diff.execute(session).await,
            Verb::Manifests(manifests) => manifests.execute(session).await,
            Verb::Resources(resources) => resources.execute(session).await,
            Verb::Logs(logs) => logs.execute(session).await,
            Verb::GetResource(get) => get.execute(session).await,
            Verb::PatchResource(patch) => patch.execute(session).await,
            Verb::DeleteResource(delete) => delete.execute(session).await,
            Verb::Actions(verb) => verb.execute(session).await,
            Verb::Sync(sync) => sync.execute(session).await,
            Verb::Wait(wait) => wait.execute(session).await,
            Verb::History(history) => history.execute(session).await,
            Verb::Rollback(rollback) => rollback.execute(session).await,
            Verb::TerminateOp(named) => named.terminate(session).await,
            Verb::ConfirmDeletion(named) => named.confirm_deletion(session).await,
            Verb::Delete(delete) => delete.execute(session).await,
            Verb::Other(_) => Ok(Verdict::Refused),
        }
    }

    async fn open(&self) -> Result<Session, Failure> {
        let mut apps = Apps::new(self.plane.open().await?, |message| warn(message));
        if self.dest_context.is_some() {
            if self.plane.entrance()?.is_some() {
                return Err(Failure::Usage("--dest-context cannot go through a server"));
            }
            apps = apps.with_destination(self.plane.cluster(self.dest_context.clone()).await?);
        }
        if let Some(folder) = &self.health_scripts {
            let scripts = read_health_scripts(folder).map_err(Failure::trying_to("read the health scripts"))?;
            apps = apps.with_health_scripts(scripts);
        }
        let hints = self.plane.hints().with("--dest-context", self.dest_context.as_deref());
        Ok(Session { apps, app_namespace: self.app_namespace.clone(), hints })
    }
}

fn unknown_verb(word: &str) -> Failure {
    if UNBUILT.contains(&word) {
        return Failure::Invalid(format!("`app {word}` is not built; kubectl can do its work"));
    }
    let verbs = Verb::augment_subcommands(clap::Command::new("app"));
    let meant = tiphys_api::suggest(word, verbs.get_subcommands().map(clap::Command::get_name));
    let advice =
        meant.map_or("`tiphys app --help` lists the verbs".to_owned(), |meant| format!("did you mean {meant}?"));
    Failure::Invalid(format!("there is no verb `app {word}`; {advice}"))
}
