//! The flags that say when and how an app is synced.

use clap::{Args, ValueEnum};
use tiphys_api::cd::{self, ApplicationSpec, RetryStrategy, SyncPolicy, SyncPolicyAutomated};
use tiphys_api::duration;

use super::put;
use crate::commands::flags::Switch;

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Syncing")]
pub(super) struct PolicyFlags {
    /// Whether the controller syncs by itself. This resets --auto-prune, --self-heal and --allow-empty
    #[arg(long, value_name = "POLICY")]
    sync_policy: Option<Mode>,
    /// Let automated syncs delete what has left git
    #[arg(long, switch())]
    auto_prune: Option<bool>,
    /// Let automated syncs undo changes made in the cluster
    #[arg(long, switch())]
    self_heal: Option<bool>,
    /// Let automated syncs delete everything
    #[arg(long, switch())]
    allow_empty: Option<bool>,
    /// Add an option, as in CreateNamespace=true, or with ! before it remove one
    #[arg(long, value_name = "OPTION")]
    sync_option: Vec<String>,
    /// How often a failed sync is retried; -1 has no limit, and 0 removes the setting
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    sync_retry_limit: Option<i64>,
    /// The wait before the first retry [default: 5s]
    #[arg(long, value_name = "DURATION", requires = "sync_retry_limit", value_parser = Backoff::duration)]
    sync_retry_backoff_duration: Option<String>,
    /// What each wait is multiplied by [default: 2]
    #[arg(long, value_name = "N", requires = "sync_retry_limit")]
    sync_retry_backoff_factor: Option<u32>,
    /// The longest wait [default: 3m]
    #[arg(long, value_name = "DURATION", requires = "sync_retry_limit", value_parser = Backoff::duration)]
    sync_retry_backoff_max_duration: Option<String>,
    /// Retry with the newest revision
    #[arg(long, switch())]
    sync_retry_refresh: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Mode {
    #[value(alias = "none")]
    Manual,
    #[value(aliases = ["auto", "automatic"])]
    Automated,
}

impl PolicyFlags {
    pub(super) fn apply(&self, spec: &mut ApplicationSpec) {
        let policy = spec.sync_policy.get_or_insert_default();
        if let Some(mode) = self.sync_policy {
            policy.automated = (mode == Mode::Automated).then(SyncPolicyAutomated::default);
        }
        if self.automation_flags().iter().any(Option::is_some) {
            // Alone, these flags never turn automation on.
            let dormant = SyncPolicyAutomated { enabled: Some(false), ..SyncPolicyAutomated::default() };
            let automated = policy.automated.get_or_insert(dormant);
            automated.prune = self.auto_prune.or(automated.prune);
            automated.self_heal = self.self_heal.or(automated.self_heal);
            automated.allow_empty = self.allow_empty.or(automated.allow_empty);
        }
        for option in &self.sync_option {
            match option.strip_prefix('!') {
                Some(unwanted) => policy.sync_options.retain(|option| option != unwanted),
                None => put(&mut policy.sync_options, option.clone(), |a, b| option_name(a) == option_name(b)),
            }
        }
        if let Some(limit) = self.sync_retry_limit {
            let backoff = Backoff {
                first: self.sync_retry_backoff_duration.as_deref(),
                factor: self.sync_retry_backoff_factor,
                longest: self.sync_retry_backoff_max_duration.as_deref(),
            };
            policy.retry = backoff.retries(limit, false);
        }
        if let Some(refresh) = self.sync_retry_refresh {
            policy.retry.get_or_insert_default().refresh = refresh;
        }
        spec.sync_policy.take_if(|policy| *policy == SyncPolicy::default());
    }

    pub(super) fn warning(&self, edited: &ApplicationSpec) -> Option<&'static str> {
        (self.automation_flags().contains(&Some(true)) && edited.automated().is_none()).then_some(
            "automated sync is off, so --auto-prune, --self-heal and --allow-empty need --sync-policy automated",
        )
    }

    fn automation_flags(&self) -> [Option<bool>; 3] {
        [self.auto_prune, self.self_heal, self.allow_empty]
    }
}

fn option_name(option: &str) -> Option<&str> {
    option.split('=').next()
}

/// The waits between retries, as far as flags give them.
pub(crate) struct Backoff<'a> {
    pub(crate) first: Option<&'a str>,
    pub(crate) factor: Option<u32>,
    pub(crate) longest: Option<&'a str>,
}

impl Backoff<'_> {
    /// In Go's spelling, which is how `argocd` stores it.
    pub(crate) fn duration(text: &str) -> Result<String, &'static str> {
        let parsed = duration::parse_go(text).ok().filter(|duration| !duration.is_negative());
        parsed.map(duration::format).ok_or("expected a duration such as 30s, 2m or 1h")
    }

    pub(crate) fn retries(&self, limit: i64, refresh: bool) -> Option<RetryStrategy> {
        let backoff = cd::Backoff {
            duration: self.first.unwrap_or("5s").to_owned(),
            factor: Some(self.factor.unwrap_or(2).into()),
            max_duration: self.longest.unwrap_or("3m0s").to_owned(),
        };
        (limit != 0).then_some(RetryStrategy { limit, backoff: Some(backoff), refresh })
    }
}
