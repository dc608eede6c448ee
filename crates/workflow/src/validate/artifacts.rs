//! Artifacts' paths and locations.

use tiphys_api::FieldPath;
use tiphys_api::workflow::{Artifact, ArtifactLocation, HdfsArtifact, Store, Template};

use super::problem::{Report, Severity};
use super::text::is_templated;

/// Checks the `path` of one of `template`'s input or output artifacts.
pub(super) fn check_path(report: &mut Report, artifact: &Artifact, at: &FieldPath, template: &Template) {
    let Artifact { name, path, .. } = artifact;
    let message = match (template.is_leaf(), path.is_empty()) {
        (true, true) => format!("artifact '{name}' needs a path"),
        (true, false) if escapes(path) => format!("the path of artifact '{name}' uses '..' to leave its folder"),
        (false, false) => format!("artifact '{name}' has a path, which only a template that runs a container can use"),
        _ => return,
    };
    report.error(at.key("path"), message);
}

/// Whether the path ends up outside the folder that comes before its first `..`.
fn escapes(path: &str) -> bool {
    let folder = path.split_once("/../").map(|(folder, _)| folder).or(path.strip_suffix("/..")).unwrap_or_default();
    let (folder, resolved) = (components(folder), components(path));
    !folder.is_empty() && (resolved.len() <= folder.len() || !resolved.starts_with(&folder))
}

fn components(path: &str) -> Vec<&str> {
    let mut components = Vec::new();
    for component in path.split('/').filter(|component| !matches!(*component, "" | ".")) {
        if component != ".." || components.pop().is_none() {
            components.push(component);
        }
    }
    components
}

pub(super) fn check_single_source(report: &mut Report, artifact: &Artifact, path: &FieldPath, severity: Severity) {
    if !artifact.from.is_empty() && !artifact.from_expression.is_empty() {
        let message = format!("artifact '{}' cannot have both from and fromExpression", artifact.name);
        report.add(severity, path.key("fromExpression"), message);
    }
}

pub(super) fn check_location(report: &mut Report, location: &ArtifactLocation, path: &FieldPath) {
    if location.git.as_ref().is_some_and(|git| git.repo.is_empty()) {
        report.error(path.key("git").key("repo"), "git.repo is required");
    }
    if let Some(hdfs) = &location.hdfs {
        check_hdfs(report, hdfs, &path.key("hdfs"));
    }
    if let Some(store @ (Store::Hdfs(_) | Store::Oss(_) | Store::Plugin(_))) = location.store() {
        let store = store.field();
        report.warning(path.key(store), format!("{store} artifact stores are not built yet, so using this one fails"));
    }
    if location.http.as_ref().is_some_and(|http| http.save_stream_via_file) {
        let message = "saveStreamViaFile has no effect: a step always uploads from a file";
        report.warning(path.key("http").key("saveStreamViaFile"), message);
    }
    let ArtifactLocation { archive_logs: _, s3, git, http, artifactory, hdfs, raw, oss, gcs, azure, plugin } = location;
    #[rustfmt::skip]
    let stores = [
        s3.is_some(), git.is_some(), http.is_some(), artifactory.is_some(), hdfs.is_some(),
        raw.is_some(), oss.is_some(), gcs.is_some(), azure.is_some(), plugin.is_some(),
    ];
    if let Some(used) = location.store().filter(|_| stores.iter().filter(|is_set| **is_set).count() > 1) {
        report.warning(path.clone(), format!("there are several locations, and only {} is used", used.field()));
    }
}

fn check_hdfs(report: &mut Report, hdfs: &HdfsArtifact, path: &FieldPath) {
    let config = &hdfs.config;
    let (has_keytab, has_cache) = (config.krb_keytab_secret.is_some(), config.krb_ccache_secret.is_some());
    let uses_kerberos = has_keytab || has_cache;
    let missing = [
        ("addresses", config.addresses.is_empty()),
        ("path", hdfs.path.is_empty()),
        ("hdfsUser", !uses_kerberos && config.hdfs_user.is_empty()),
        ("krbServicePrincipalName", uses_kerberos && config.krb_service_principal_name.is_empty()),
        ("krbConfigConfigMap", uses_kerberos && config.krb_config_config_map.is_none()),
        ("krbUsername", has_keytab && config.krb_username.is_empty()),
        ("krbRealm", has_keytab && config.krb_realm.is_empty()),
    ];
    for (field, _) in missing.into_iter().filter(|(_, is_missing)| *is_missing) {
        report.error(path.key(field), format!("hdfs.{field} is required"));
    }
    if !hdfs.path.is_empty() && !hdfs.path.starts_with('/') && !is_templated(&hdfs.path) {
        report.error(path.key("path"), "hdfs.path must be absolute");
    }
}

#[cfg(test)]
mod tests {
    use super::escapes;

    #[test]
    fn dots_may_not_lead_out_of_the_folder_before_them() {
        for path in ["/tmp/safe/../etc", "/tmp/safe/..", "/tmp/safe/../safe", "a/../../b"] {
            assert!(escapes(path), "{path}");
        }
        for path in ["/tmp/a..b", "/tmp/safe/../safe/file", "../file", "/tmp/./file"] {
            assert!(!escapes(path), "{path}");
        }
    }
}
