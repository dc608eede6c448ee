//! The `kubectl` arguments of a resource template.
//!
//! In Argo, kubectl runs in a pod, where a flag can reach nothing but the pod. Here it runs as the user, so the flags
//! that would reach another cluster or the user's files are refused.

use std::ffi::OsString;
use std::path::Path;

use tiphys_api::workflow::ResourceTemplate;

use super::ResourceError;

const ACTIONS: &[&str] = &["get", "create", "apply", "delete", "replace", "patch"];

const CONNECTION_FLAGS: &[&str] = &[
    "s",
    "server",
    "context",
    "cluster",
    "kubeconfig",
    "kuberc",
    "user",
    "as",
    "as-group",
    "as-uid",
    "username",
    "password",
    "token",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority",
    "client-certificate",
    "client-key",
];

const FILE_FLAGS: &[&str] = &[
    "f",
    "filename",
    "k",
    "kustomize",
    "patch-file",
    "from-file",
    "from-env-file",
    "cert",
    "key",
    "template",
    "edit",
    "cache-dir",
    "profile",
    "profile-output",
];

/// Values of `--output` that name a file.
const FILE_FORMATS: &[&str] = &["go-template-file=", "templatefile=", "jsonpath-file=", "custom-columns-file="];

/// Short flags after which the rest of the argument is a value, as in `-nfleet`.
const SHORT_FLAGS_WITH_VALUE: &str = "cfklLnopsv";

/// `path` is the file that holds `manifest`.
pub(super) fn for_action(
    resource: &ResourceTemplate,
    manifest: &str,
    path: &Path,
) -> Result<Vec<OsString>, ResourceError> {
    let ResourceTemplate { action, flags, .. } = resource;
    if !ACTIONS.contains(&action.as_str()) {
        return Err(ResourceError::Action(action.clone()));
    }
    let mut manifest_names_object = !manifest.trim().is_empty();
    if !manifest_names_object && flags.is_empty() {
        return Err(ResourceError::NothingToActOn);
    }
    flags.iter().try_for_each(|flag| check(flag))?;

    let file_flag = |flag: &str| [flag.as_ref(), path.as_os_str()].into_iter().collect::<OsString>();
    let mut arguments = vec![OsString::from(action)];
    if action == "delete" {
        arguments.push("--ignore-not-found".into());
    } else if action == "patch" {
        let strategy = if resource.merge_strategy.is_empty() { "strategic" } else { &resource.merge_strategy };
        arguments.extend([format!("--type={strategy}").into(), file_flag("--patch-file=")]);
        // A JSON patch, or a fragment without a kind, leaves it to the flags to say what is patched.
        manifest_names_object &= strategy != "json" && (flags.is_empty() || has_kind(manifest));
    }
    arguments.extend(flags.iter().map(OsString::from));
    if manifest_names_object {
        arguments.push(file_flag("--filename="));
    }
    arguments.push(if action == "delete" { "--output=name" } else { "--output=json" }.into());
    Ok(arguments)
}

fn has_kind(manifest: &str) -> bool {
    tiphys_api::manifest::parse_value(manifest).is_ok_and(|value| !value["kind"].is_null())
}

fn check(argument: &str) -> Result<(), ResourceError> {
    if FILE_FORMATS.iter().any(|format| argument.contains(format)) {
        return Err(ResourceError::FileFlag("--output".into()));
    }
    let name = match (argument.strip_prefix("--"), argument.strip_prefix('-')) {
        // kubectl reads an underscore as a hyphen.
        (Some(long), _) => long.split('=').next().unwrap_or_default().replace('_', "-"),
        (None, Some(short)) => short.matches(|c| SHORT_FLAGS_WITH_VALUE.contains(c)).take(1).collect(),
        (None, None) => return Ok(()),
    };
    // Without the value, which may be a credential.
    let shown = || format!("{}{name}", if name.len() == 1 { "-" } else { "--" });
    if CONNECTION_FLAGS.contains(&name.as_str()) {
        Err(ResourceError::ConnectionFlag(shown()))
    } else if FILE_FLAGS.contains(&name.as_str()) {
        Err(ResourceError::FileFlag(shown()))
    } else {
        Ok(())
    }
}
