//! The `Name=value` options of an app, of one sync, or of one object.

use crate::suggest;
use crate::wire::choice;

choice! {
    pub enum PropagationPolicy { Foreground as "foreground", Background as "background", Orphan as "orphan" }

    /// The value of `Prune` or `Delete`.
    pub enum Removal { Allow as "true", Keep as "false", Confirm as "confirm" }
}

/// `None` is an option that was not given, which matters where an object's options override its app's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyncOptions {
    pub apply_out_of_sync_only: Option<bool>,
    /// On unless it is turned off.
    pub client_side_apply_migration: Option<bool>,
    pub create_namespace: Option<bool>,
    pub delete: Option<Removal>,
    pub fail_on_shared_resource: Option<bool>,
    pub force: Option<bool>,
    pub prune: Option<Removal>,
    pub prune_last: Option<bool>,
    pub prune_propagation_policy: Option<PropagationPolicy>,
    pub replace: Option<bool>,
    pub respect_ignore_differences: Option<bool>,
    pub server_side_apply: Option<bool>,
    pub skip_dry_run_on_missing_resource: Option<bool>,
    /// On unless it is turned off.
    pub validate: Option<bool>,
}

/// Why an option has no effect. Argo CD passes over such options, so none of these stops a sync.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyncOptionProblem {
    #[error("unknown sync option {name:?}")]
    UnknownName { name: String, suggestion: Option<&'static str> },
    #[error("sync option {name} takes {}, not {found:?}", allowed.join(" or "))]
    UnknownValue { name: String, found: String, allowed: Vec<&'static str> },
    #[error("sync option {0} is given twice, with different values")]
    Contradiction(String),
}

const NAMES: [&str; 14] = [
    "ApplyOutOfSyncOnly",
    "ClientSideApplyMigration",
    "CreateNamespace",
    "Delete",
    "FailOnSharedResource",
    "Force",
    "Prune",
    "PruneLast",
    "PrunePropagationPolicy",
    "Replace",
    "RespectIgnoreDifferences",
    "ServerSideApply",
    "SkipDryRunOnMissingResource",
    "Validate",
];

impl SyncOptions {
    /// Passes over what it does not know.
    pub fn parse(options: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::parse_with_problems(options).0
    }

    /// Reads the value of an object's `sync-options` annotation.
    pub fn from_annotation(value: &str) -> Self {
        Self::parse(value.split(',').map(str::trim))
    }

    /// Each problem comes with the position of its option.
    pub fn parse_with_problems(
        options: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> (Self, Vec<(usize, SyncOptionProblem)>) {
        let mut parsed = Self::default();
        let results = options.into_iter().map(|option| parsed.add(option.as_ref())).enumerate();
        let problems = results.filter_map(|(position, result)| Some((position, result.err()?))).collect();
        (parsed, problems)
    }

    fn add(&mut self, option: &str) -> Result<(), SyncOptionProblem> {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let option = Given { name, value };
        match name {
            "ApplyOutOfSyncOnly" => option.switch(&mut self.apply_out_of_sync_only, false),
            "ClientSideApplyMigration" => option.switch(&mut self.client_side_apply_migration, true),
            "CreateNamespace" => option.switch(&mut self.create_namespace, false),
            "Delete" => option.choose(&mut self.delete, Removal::ALL, Removal::as_str),
            "FailOnSharedResource" => option.switch(&mut self.fail_on_shared_resource, false),
            "Force" => option.switch(&mut self.force, false),
            "Prune" => option.choose(&mut self.prune, Removal::ALL, Removal::as_str),
            "PruneLast" => option.switch(&mut self.prune_last, false),
            "PrunePropagationPolicy" => {
                option.choose(&mut self.prune_propagation_policy, PropagationPolicy::ALL, PropagationPolicy::as_str)
            }
            "Replace" => option.switch(&mut self.replace, false),
            "RespectIgnoreDifferences" => option.switch(&mut self.respect_ignore_differences, false),
            "ServerSideApply" => option.switch(&mut self.server_side_apply, false),
            "SkipDryRunOnMissingResource" => option.switch(&mut self.skip_dry_run_on_missing_resource, false),
            "Validate" => option.switch(&mut self.validate, true),
            _ => Err(SyncOptionProblem::UnknownName { name: name.to_owned(), suggestion: suggest(name, NAMES) }),
        }
    }
}

#[derive(Clone, Copy)]
struct Given<'a> {
    name: &'a str,
    value: &'a str,
}

impl Given<'_> {
    /// Argo CD looks only for the value that departs from the default, so that one wins a contradiction.
    fn switch(self, slot: &mut Option<bool>, default: bool) -> Result<(), SyncOptionProblem> {
        let result = self.choose(slot, &[true, false], |on| if on { "true" } else { "false" });
        if matches!(result, Err(SyncOptionProblem::Contradiction(_))) {
            *slot = Some(!default);
        }
        result
    }

    fn choose<T: Copy + PartialEq>(
        self,
        slot: &mut Option<T>,
        choices: &[T],
        word: fn(T) -> &'static str,
    ) -> Result<(), SyncOptionProblem> {
        let name = self.name.to_owned();
        let Some(chosen) = choices.iter().copied().find(|choice| word(*choice) == self.value) else {
            let allowed = choices.iter().copied().map(word).collect();
            return Err(SyncOptionProblem::UnknownValue { name, found: self.value.to_owned(), allowed });
        };
        if *slot.get_or_insert(chosen) == chosen { Ok(()) } else { Err(SyncOptionProblem::Contradiction(name)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(options: &[&str]) -> Vec<String> {
        let (_, problems) = SyncOptions::parse_with_problems(options);
        problems.iter().map(|(position, problem)| format!("{position}: {problem}")).collect()
    }

    #[test]
    fn an_annotation_is_a_list_with_commas() {
        let expected =
            SyncOptions { prune: Some(Removal::Confirm), server_side_apply: Some(false), ..Default::default() };
        assert_eq!(SyncOptions::from_annotation("Prune=confirm, ServerSideApply=false,"), expected);
    }

    #[test]
    fn every_name_that_is_suggested_is_known() {
        for name in NAMES {
            assert!(matches!(SyncOptions::default().add(name), Err(SyncOptionProblem::UnknownValue { .. })), "{name}");
        }
    }

    #[test]
    fn what_has_no_effect_is_named() {
        assert_eq!(
            problems(&["CreateNamespace=True", "Replace=true", "Selfheal=true", "Replace=false", "Replace=true"]),
            [
                r#"0: sync option CreateNamespace takes true or false, not "True""#,
                r#"2: unknown sync option "Selfheal""#,
                "3: sync option Replace is given twice, with different values",
            ]
        );
    }

    #[test]
    fn the_departure_from_the_default_wins_a_contradiction() {
        let options = SyncOptions::parse(["Validate=true", "Validate=false", "Replace=false", "Replace=true"]);
        assert_eq!((options.validate, options.replace), (Some(false), Some(true)));
    }
}
