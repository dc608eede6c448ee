//! Guards that are not built. To sync without them would be worse than not to sync.

use tiphys_api::cd::{AppProject, ApplicationSource, SourceIntegrityGitPolicy};

use super::Refusal;
use crate::glob;
use crate::repository::without_password;
use crate::settings::Settings;

/// Refuses a sync for which Argo CD would verify signatures or impersonate an account.
pub fn check_security(project: &AppProject, settings: &Settings, sources: &[ApplicationSource]) -> Result<(), Refusal> {
    if settings.impersonates {
        return Err(Refusal::Impersonation);
    }
    // Only git commits are signed.
    for source in sources.iter().filter(|source| !source.is_helm_chart() && !source.is_oci()) {
        if let Some(field) = field_requiring_signatures(project, &source.repo_url) {
            let url = without_password(&source.repo_url);
            return Err(Refusal::Signatures { project: project.name().to_owned(), url, field });
        }
    }
    Ok(())
}

pub(crate) fn field_requiring_signatures(project: &AppProject, url: &str) -> Option<&'static str> {
    let mut policies = project.spec.source_integrity.iter().flat_map(|integrity| &integrity.git.policies);
    if policies.any(|policy| policy.gpg.mode != "none" && covers(policy, url)) {
        return Some("spec.sourceIntegrity");
    }
    (!project.spec.signature_keys.is_empty()).then_some("spec.signatureKeys")
}

fn covers(policy: &SourceIntegrityGitPolicy, url: &str) -> bool {
    let patterns = || policy.repos.iter().map(|repo| repo.url.as_str());
    patterns().any(|pattern| glob::matches(pattern, url))
        && !patterns().filter_map(|pattern| pattern.strip_prefix('!')).any(|pattern| glob::matches(pattern, url))
}
