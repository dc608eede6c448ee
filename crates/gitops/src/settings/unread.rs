//! Says why a key that nothing reads has no effect.

use tiphys_api::cd::names::config_map;
use tiphys_api::suggest;

use super::reader::{Reader, at, unknown};
use crate::glob;

const READ_BY_THE_SERVER: &str = "{webhook.maxPayloadSizeMB,additionalUrls,passwordPattern,admin.enabled,accounts.*,\
    oidc.{config,tls.insecure.skip.verify},users.{anonymous.enabled,session.duration},\
    server.rbac.disableApplicationFineGrainedRBACInheritance}";
pub(super) const UPDATES_NEED_NO_RULES: &str = "has no effect: only a change that can alter an app's status wakes it";

const TUNES_ARGO: &str = "it tunes Argo CD's own programs";
/// Switches of features that Tiphys lacks, so that `false` is what it does anyway.
const ALWAYS_OFF: &str = "{{exec,statusbadge}.enabled,server.insecure,controller.diff.server.side,\
    reposerver.{allow.oob.symlinks,include.hidden.directories}}";

/// Patterns of Argo CD's keys, each with the reason.
const WITHOUT_EFFECT: [(&str, &str); 17] = [
    ("server.insecure", "the server's flag --plaintext does that"),
    ("server.{rootpath,basehref}", "the server's flag --path-prefix does that"),
    ("server.{dex,log,repo}.*", TUNES_ARGO),
    ("{reposerver,applicationsetcontroller}.enable.git.submodule", "the variable ARGOCD_GIT_MODULES_ENABLED does that"),
    ("reposerver.allow.oob.symlinks", "no link may lead out of a repository"),
    ("reposerver.include.hidden.directories", "a generator always leaves hidden directories out"),
    (
        "{application.allowedNodeLabels,resource.customLabels,{exec,extension,ga,help,server,statusbadge,ui,webhook.refresh}.*}",
        "Tiphys's server has no such feature",
    ),
    ("otlp.*", "traces go where the controller's variable OTEL_EXPORTER_OTLP_ENDPOINT says"),
    ("dex.*", "the server runs no Dex; name one of your own in oidc.config"),
    ("applicationsetcontroller.debug", "the controller's flag --loglevel does that"),
    ("controller.diff.server.side", "there is one diff, and it makes no dry run"),
    ("resource.ignoreResourceUpdatesEnabled", "no rules are needed to ignore updates"),
    ("resource.respectRBAC", "a kind that may not be listed is always read by name instead"),
    ("application.sync.impersonation.enforced", "impersonation is not built yet"),
    ("{sourceHydrator,commit}.*", "the source hydrator is not built yet"),
    ("resource.{include,exclude}EventLabelKeys", "events do not carry an app's labels"),
    (
        "{repositories,repository.credentials,helm.repositories,configManagementPlugins}",
        "Argo CD 3 no longer reads it either; repositories are Secrets, and plugins are sidecars",
    ),
];

pub(super) fn report(reader: &mut Reader) {
    for (key, value) in reader.data {
        let is_moot = value == "false" && glob::matches(ALWAYS_OFF, key);
        if is_moot || reader.asked.contains(key.as_str()) || glob::matches(READ_BY_THE_SERVER, key) {
            continue;
        }
        let suggestion = suggest(key, reader.asked.iter().copied());
        let message = match WITHOUT_EFFECT.iter().find(|(pattern, _)| glob::matches(pattern, key)) {
            Some((_, reason)) => format!("has no effect: {reason}"),
            None if suggestion.is_none() && reader.config_map == config_map::PARAMETERS => {
                format!("has no effect: {TUNES_ARGO}")
            }
            None => unknown("key", suggestion),
        };
        reader.warn(&at(key), message);
    }
}
