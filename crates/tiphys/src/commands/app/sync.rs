//! `tiphys app sync`.

use clap::{Args, ValueEnum};
use tiphys_api::cd::Info;
use tiphys_api::json::Json;
use tiphys_operations::Selector;
use tiphys_operations::apps::{AppName, Depth, ObjectFilter, ObjectPattern, Once, Progress, Subject, SyncRequest};
use tiphys_operations::local::Command;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::edit::Backoff;
use super::outcome::{advise, require_complete, see_through};
use super::show::progress::Reporter;
use super::show::reasons::Advisor;
use super::show::{self, Output, Page, plain};
use super::subject::{FileFlags, VersionFlags};
use super::wait::{Timeout, choose};
use super::{Session, ask, for_each};
use crate::commands::flags::{Switch, name_and_value};
use crate::commands::note;
use crate::exit::{Failure, Verdict};
use crate::print::Stream;
use crate::signals;

#[derive(Debug, Args)]
pub(super) struct Sync {
    #[arg(value_name = "APP", required_unless_present_any = ["selector", "project", "file"])]
    apps: Vec<String>,
    /// The apps with these labels, as in team=data,env!=test
    #[arg(short = 'l', long, conflicts_with_all = ["apps", "file"])]
    selector: Option<Selector>,
    /// The apps of this project
    #[arg(long, value_name = "NAME", conflicts_with_all = ["apps", "file"])]
    project: Vec<String>,
    /// Show the diff, and ask before syncing
    #[arg(long)]
    preview_changes: bool,
    /// Do not ask. With -f, this also confirms the prunes that need it
    #[arg(long = "assumeYes")]
    assume_yes: bool,
    /// Do not wait for the sync to end
    #[arg(long = "async", conflicts_with = "file")]
    is_async: bool,
    /// Print the whole Application, or its objects as a table or a tree
    #[arg(short, long, value_name = "FORMAT", default_value = "wide")]
    output: Output,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    how: How,
    #[command(flatten)]
    version: VersionFlags,
    #[command(flatten)]
    files: FileFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "How to sync")]
struct How {
    /// Delete what has left git
    #[arg(long, switch())]
    prune: Option<bool>,
    /// Only have the API server check each change
    #[arg(long, switch())]
    dry_run: Option<bool>,
    /// Only these objects; * is any, and ! leaves out
    #[arg(long, value_name = "GROUP:KIND:NAME")]
    resource: Vec<ObjectPattern>,
    /// Only the objects with one of these labels
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    label: Vec<(String, String)>,
    /// Whether hooks run
    #[arg(long, default_value = "hook")]
    strategy: Strategy,
    /// Delete and make anew an object that cannot be changed
    #[arg(long)]
    force: bool,
    /// Replace objects instead of patching them
    #[arg(long)]
    replace: bool,
    /// Use server-side apply
    #[arg(long)]
    server_side: bool,
    /// Pass over the objects that are Synced
    #[arg(long)]
    apply_out_of_sync_only: bool,
    /// A remark to keep with the operation
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    info: Vec<(String, String)>,
    /// How often to retry; -1 has no limit [default: as the app says]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    retry_limit: Option<i64>,
    /// The wait before the first retry [default: 5s]
    #[arg(long, value_name = "DURATION", requires = "retry_limit", value_parser = Backoff::duration)]
    retry_backoff_duration: Option<String>,
    /// What each wait is multiplied by [default: 2]
    #[arg(long, value_name = "N", requires = "retry_limit")]
    retry_backoff_factor: Option<u32>,
    /// The longest wait [default: 3m]
    #[arg(long, value_name = "DURATION", requires = "retry_limit", value_parser = Backoff::duration)]
    retry_backoff_max_duration: Option<String>,
    /// Retry with the newest revision
    #[arg(long, requires = "retry_limit")]
    retry_refresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Strategy {
    /// They do
    Hook,
    /// They do not
    Apply,
}

impl Sync {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let request = self.request()?;
        let Some(subjects) = self.files.read(session, &self.apps).await? else {
            let names = choose(session, &self.apps, self.selector.as_ref(), &self.project).await?;
            return for_each(names, async |name| self.sync_stored(session, &name, request.clone()).await).await;
        };
        let mut approved = Vec::new();
        for subject in subjects {
            approved.extend(self.approve(session, &subject, request.clone()).await?.map(|request| (subject, request)));
        }
        // Only now, so that Ctrl-C at a question simply ends the program.
        let (sender, mut interrupts) = mpsc::unbounded_channel();
        signals::forward(sender).map_err(Failure::trying_to("listen for signals"))?;
        // The apps of one file often build on each other, so a failure ends it.
        for (subject, request) in approved {
            match self.sync_once(session, subject, &request, &mut interrupts).await? {
                Verdict::Success => {}
                verdict => return Ok(verdict),
            }
        }
        Ok(Verdict::Success)
    }

    fn request(&self) -> Result<SyncRequest, Failure> {
        let how = &self.how;
        let options = [
            (how.replace, "Replace=true"),
            (how.server_side, "ServerSideApply=true"),
            (how.apply_out_of_sync_only, "ApplyOutOfSyncOnly=true"),
        ];
        let backoff = Backoff {
            first: how.retry_backoff_duration.as_deref(),
            factor: how.retry_backoff_factor,
            longest: how.retry_backoff_max_duration.as_deref(),
        };
        Ok(SyncRequest {
            version: self.version.version()?,
            objects: ObjectFilter(how.resource.clone()),
            labels: how.label.clone(),
            prune: how.prune == Some(true),
            dry_run: how.dry_run == Some(true),
            force: how.force,
            skip_hooks: how.strategy == Strategy::Apply,
            options: options
                .into_iter()
                .filter(|(is_given, _)| *is_given)
                .map(|(_, option)| option.to_owned())
                .collect(),
            retry: how.retry_limit.map(|limit| backoff.retries(limit, how.retry_refresh).unwrap_or_default()),
            info: how.info.iter().cloned().map(|(name, value)| Info { name, value }).collect(),
            ..SyncRequest::default()
        })
    }

    async fn sync_stored(
        &self,
        session: &Session,
        name: &AppName,
        mut request: SyncRequest,
    ) -> Result<Verdict, Failure> {
        if self.preview_changes {
            let subject = session.apps.subject(session.apps.get(name).await?.app).await?;
            let Some(approved) = self.approve(session, &subject, request).await? else { return Ok(Verdict::Success) };
            request = approved;
        }
        let started = session.apps.sync(name, &request).await?;
        if self.is_async {
            let command = session.hints.command("app wait", &name.to_string());
            note(&format!("to wait for it: {command} --operation"));
            return Ok(Verdict::Success);
        }
        see_through(session, started, self.timeout, self.output, require_complete).await
    }

    /// With `--preview-changes`, shows the diff and asks. What is approved names the very revisions that were shown.
    async fn approve(
        &self,
        session: &Session,
        subject: &Subject,
        mut request: SyncRequest,
    ) -> Result<Option<SyncRequest>, Failure> {
        if !self.preview_changes {
            return Ok(Some(request));
        }
        let inspection = session.apps.inspect(subject, &request.version, Depth::Objects).await?;
        let differences = inspection.differences_within(&request)?;
        let name = subject.app().qualified_name();
        let mut stdout = Stream::stdout();
        stdout.line(&plain(format!(
            "====== Previewing differences between live and desired state of application {name} ======"
        )));
        stdout.lines(differences.is_empty().then(|| plain("====== No Differences found ======")));
        stdout.finish()?;
        show::diff::print(&differences)?;
        if differences.is_empty() {
            return Ok(None);
        }
        if !self.assume_yes {
            match ask(&format!("Sync {name} as shown? [y/n]")) {
                Some('y') => {}
                Some(_) => return Ok(None),
                None => {
                    return Err(Failure::Usage("there was no answer, so nothing was synced; --assumeYes gives one"));
                }
            }
        }
        request.pinned = inspection.revisions();
        Ok(Some(request))
    }

    async fn sync_once(
        &self,
        session: &Session,
        subject: Subject,
        request: &SyncRequest,
        interrupts: &mut UnboundedReceiver<Command>,
    ) -> Result<Verdict, Failure> {
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let once = Once { timeout: self.timeout.limit(), confirms_prunes: self.assume_yes, stop: stopped };
        let mut reporter = Reporter::new(session, subject.app()).unstored();
        let abandoned = async {
            interrupts.recv().await;
            note("ending the sync; Ctrl-C again leaves it as it is");
            stop.send(()).ok();
            interrupts.recv().await
        };
        let observe = &mut |progress: Progress<'_>| reporter.take_in(progress);
        let depth = if self.output.is_tree() { Depth::Tree } else { Depth::Objects };
        let synced = tokio::select! {
            synced = session.apps.sync_once(&subject, request, once, depth, observe) => synced?,
            _ = abandoned => return Err(Failure::Unsuccessful("the sync was abandoned; its hooks may still run".to_owned())),
        };
        reporter.tell_changes(&synced.app);
        let page = Page { output: self.output, with_operation: true, extra: Vec::new() };
        page.print(&synced.app, &synced.app.to_json(), Some(&synced.inspection.outline()), subject.windows().as_ref())?;
        let outcome =
            synced.interruption.map_or_else(|| require_complete(&synced.app), |it| Err(Failure::Unsuccessful(it)));
        let verdict = outcome.map_or_else(|failure| failure.report(), |()| Verdict::Success);
        advise(
            &Advisor { hints: &session.hints, name: subject.app().name(), file: self.files.path() },
            synced.failure.as_ref(),
        );
        Ok(verdict)
    }
}
