//! The settings of ApplicationSets' generators.

use std::time::Duration;

use super::reader::Reader;

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(3 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratorSettings {
    /// For git and cluster decision resources.
    pub poll_interval: Duration,
    /// Whether the `*` of a git file pattern stops at a slash.
    pub uses_new_file_globbing: bool,
    /// Covers the pull request generator too.
    pub enables_scm_providers: bool,
    /// The only values that a generator's `api` may have. Empty permits all.
    pub allowed_scm_providers: Vec<String>,
    /// Whether a `tokenRef` may name only a Secret that is labelled for the purpose.
    pub has_strict_token_refs: bool,
}

impl GeneratorSettings {
    pub(super) fn read(parameters: &mut Reader) -> Self {
        let allowed = parameters.text("applicationsetcontroller.allowed.scm.providers").split(',').map(str::trim);
        let poll_interval = parameters.duration("applicationsetcontroller.requeue.after");
        Self {
            allowed_scm_providers: allowed.filter(|url| !url.is_empty()).map(str::to_owned).collect(),
            poll_interval: poll_interval.filter(|it| it.as_secs() > 0).unwrap_or(DEFAULT_POLL_INTERVAL),
            uses_new_file_globbing: parameters.flag("applicationsetcontroller.enable.new.git.file.globbing", false),
            enables_scm_providers: parameters.flag("applicationsetcontroller.enable.scm.providers", true),
            has_strict_token_refs: parameters.flag("applicationsetcontroller.enable.tokenref.strict.mode", false),
        }
    }
}
