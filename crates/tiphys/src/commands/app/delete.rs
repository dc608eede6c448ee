//! `tiphys app delete`.

use clap::{Args, ValueEnum};
use tiphys_operations::Selector;
use tiphys_operations::apps::{Cascade, Goal};

use super::wait::{Timeout, choose, require_reached};
use super::{Session, announce, ask, for_each, has_keyboard};
use crate::commands::flags::Switch;
use crate::commands::note;
use crate::exit::{Failure, Verdict};

#[derive(Debug, Args)]
pub(super) struct Delete {
    #[arg(value_name = "APP", required_unless_present = "selector")]
    apps: Vec<String>,
    /// The apps with these labels, as in team=data,env!=test
    #[arg(short = 'l', long, conflicts_with = "apps")]
    selector: Option<Selector>,
    /// Delete the app's objects too [default: true]
    #[arg(long, switch())]
    cascade: Option<bool>,
    /// Whether an object goes only after what it owns [default: foreground]
    #[arg(short, long, value_name = "POLICY", ignore_case = true)]
    propagation_policy: Option<Propagation>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Wait until the app has gone
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    timeout: Timeout,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Propagation {
    Foreground,
    Background,
}

impl Delete {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let cascade = match (self.cascade, self.propagation_policy) {
            (Some(false), Some(_)) => {
                return Err(Failure::Usage("--propagation-policy has no use with --cascade=false"));
            }
            (Some(false), None) => Cascade::Off,
            (_, None) => Cascade::On,
            (_, Some(Propagation::Foreground)) => Cascade::Foreground,
            (_, Some(Propagation::Background)) => Cascade::Background,
        };
        let names = choose(session, &self.apps, self.selector.as_ref(), &[]).await?;
        let choices = if names.len() > 1 { "[y/n, or a for all]" } else { "[y/n]" };
        let mut must_ask = cascade != Cascade::Off && !self.yes && has_keyboard();
        for_each(names, async |name| {
            if must_ask {
                session.apps.get(&name).await?;
                let answer = ask(&format!("Delete '{name}' and all its objects? {choices}"));
                must_ask = answer != Some('a');
                if !matches!(answer, Some('y' | 'a')) {
                    note(&format!("'{name}' is left as it is"));
                    return Ok(Verdict::Success);
                }
            }
            let stored = session.apps.delete(&name, cascade).await?;
            if self.wait {
                let gone = Goal { deleted: true, ..Goal::default() };
                require_reached(&self.timeout.follow(session, stored, &gone).await?)?;
            } else if stored.app.cascade().is_some() {
                note("the app stays until a controller has deleted its objects; --wait waits for that");
            }
            announce(format!("application '{name}' deleted"))
        })
        .await
    }
}
