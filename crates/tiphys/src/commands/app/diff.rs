//! `tiphys app diff` and `manifests`.

use clap::{Args, ValueEnum};
use tiphys_api::cd::RefreshType;
use tiphys_api::manifest::to_yaml;
use tiphys_operations::apps::AppName;

use super::subject::{Subjects, VersionFlags};
use super::{Session, for_each, show};
use crate::commands::flags::Switch;
use crate::commands::note;
use crate::exit::{Failure, Verdict};
use crate::print::Stream;

#[derive(Debug, Args)]
pub(super) struct Diff {
    /// Also ask the controller to refresh the app. The diff is always fresh
    #[arg(long, conflicts_with = "file")]
    refresh: bool,
    /// The same, without the controller's cache of renders
    #[arg(long, conflicts_with = "file")]
    hard_refresh: bool,
    /// Fail if there is a difference [default: true]
    #[arg(long, switch())]
    exit_code: Option<bool>,
    /// The exit status for that
    #[arg(long, value_name = "N", default_value_t = 1)]
    diff_exit_code: u8,
    #[command(flatten)]
    subjects: Subjects,
    #[command(flatten)]
    version: VersionFlags,
}

impl Diff {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let version = self.version.version()?;
        let verdict = for_each(self.subjects.load(session).await?, async |subject| {
            if self.refresh || self.hard_refresh {
                let kind = if self.hard_refresh { RefreshType::Hard } else { RefreshType::Normal };
                session.apps.request_refresh(&AppName::of(subject.app()), kind).await?;
            }
            let differences = subject.differences(&version).await?;
            show::diff::print(&differences)?;
            Ok(if differences.is_empty() { Verdict::Success } else { Verdict::Failed })
        });
        Ok(match verdict.await? {
            Verdict::Failed if self.exit_code == Some(false) => Verdict::Success,
            Verdict::Failed => Verdict::Chosen(self.diff_exit_code),
            verdict => verdict,
        })
    }
}

#[derive(Debug, Args)]
pub(super) struct Manifests {
    /// What git says, or what the cluster holds
    #[arg(long, default_value = "git")]
    source: Side,
    #[command(flatten)]
    subjects: Subjects,
    #[command(flatten)]
    version: VersionFlags,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Side {
    Git,
    Live,
}

impl Manifests {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let version = self.version.version()?;
        // Scripts that read `argocd`'s output expect hooks only when they name what to render.
        let with_hooks = self.subjects.files.is_given() || version.local.is_some() || !version.revisions.is_empty();
        for_each(self.subjects.load(session).await?, async |subject| {
            let objects = match self.source {
                Side::Live => subject.live_objects(&version).await?,
                Side::Git => {
                    let mut manifests = subject.manifests(&version).await?;
                    if with_hooks {
                        manifests.objects.append(&mut manifests.hooks);
                    } else if !manifests.hooks.is_empty() {
                        note("hooks are left out; with --revision they are printed too");
                    }
                    manifests.objects
                }
            };
            let mut stdout = Stream::stdout();
            objects.iter().for_each(|object| stdout.write(format!("---\n{}\n", to_yaml(object))));
            stdout.finish().map(|()| Verdict::Success)
        })
        .await
    }
}
