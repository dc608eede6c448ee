//! The Settings and Version services, which a client asks before it has logged in.

use std::env::consts::{ARCH, OS};

use serde_json::{Map, Value, json};
use tiphys_api::json::Json;
use tiphys_gitops::settings::{IgnoreStatus, ResourceOverride, Settings};
use tiphys_operations::Caller;

use super::{Call, Reply, Service};
use crate::{PublicOidc, PublicSettings, Shared};

const MESSAGES: &str = include_str!("settings.wire");
/// Clients choose their features by it.
const ARGO_CD_VERSION: &str = "v3.5.1";
const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn service() -> Service {
    Service::new("cluster.SettingsService", MESSAGES)
        .public("Get(Empty) Settings", &["GET /api/v1/settings"], get)
        .unary("GetPlugins(Empty) SettingsPluginsResponse", &["GET /api/v1/settings/plugins"], plugins)
}

pub(super) fn version_service() -> Service {
    Service::new("version.VersionService", MESSAGES).public(
        "Version(Empty) VersionMessage",
        &["GET /api/version"],
        version,
    )
}

async fn version(_: Shared, call: Call<Option<Caller>>) -> Reply {
    let version = format!("{ARGO_CD_VERSION}+tiphys.{OWN_VERSION}");
    Ok(match call.caller {
        None => json!({"Version": version}),
        Some(_) => json!({
            "Version": version, "Compiler": "rustc", "Platform": format!("{OS}/{ARCH}"),
            "ExtraBuildInfo": format!("Tiphys {OWN_VERSION}"),
        }),
    })
}

/// A stranger learns only how to log in, and causes no request to the cluster.
async fn get(shared: Shared, call: Call<Option<Caller>>) -> Reply {
    let plane = shared.plane()?;
    let PublicSettings { url, oidc, user_logins_disabled } = shared.public_settings();
    let mut reply = match call.caller {
        Some(_) => for_users(&plane.settings().await?, plane.namespace()),
        None => json!({}),
    };
    reply["url"] = url.into();
    reply["userLoginsDisabled"] = user_logins_disabled.into();
    if let Some(PublicOidc { name, issuer, client_id, cli_client_id, scopes, id_token_claims, enable_pkce }) = oidc {
        reply["oidcConfig"] = json!({
            "name": name, "issuer": issuer, "clientID": client_id, "cliClientID": cli_client_id, "scopes": scopes,
            "idTokenClaims": id_token_claims.as_object().cloned().unwrap_or_default(),
            "enablePKCEAuthentication": enable_pkce,
        });
    }
    Ok(reply)
}

/// What `argocd` needs to render and to compare on its own machine.
fn for_users(settings: &Settings, namespace: &str) -> Value {
    let Settings { tracking, render, .. } = settings;
    json!({
        "controllerNamespace": namespace, "appLabelKey": tracking.label_key, "trackingMethod": tracking.method.as_str(),
        "installationID": tracking.installation_id, "resourceOverrides": overrides(settings),
        "kustomizeOptions": {"BuildOptions": render.kustomize_build_options.join(" ")},
        "kustomizeVersions": Vec::from_iter(render.kustomize_versions.keys()),
        "appsInAnyNamespaceEnabled": settings.application_namespaces != Settings::default().application_namespaces,
        "impersonationEnabled": settings.impersonates, "syncWithReplaceAllowed": settings.api.allows_replace,
    })
}

fn overrides(settings: &Settings) -> Map<String, Value> {
    let mut all = settings.overrides.clone();
    let without_status = match settings.compare.ignore_status {
        IgnoreStatus::All => Some("*/*"),
        IgnoreStatus::Crd => Some("apiextensions.k8s.io/CustomResourceDefinition"),
        IgnoreStatus::None => None,
    };
    if let Some(kinds) = without_status {
        all.entry(kinds.to_owned()).or_default().ignore_differences.json_pointers.push("/status".to_owned());
    }
    let to_json = |custom: ResourceOverride| {
        let has_actions = custom.actions != Default::default();
        json!({
            "HealthLua": custom.health_lua, "UseOpenLibs": custom.use_open_libs,
            "Actions": if has_actions { custom.actions.to_json_string() } else { String::new() },
            "IgnoreDifferences": custom.ignore_differences.to_json(),
            "IgnoreResourceUpdates": custom.ignore_resource_updates.to_json(),
            "KnownTypeFields": Value::from_iter(custom.known_type_fields.iter().map(Json::to_json)),
        })
    };
    all.into_iter().map(|(kinds, custom)| (kinds, to_json(custom))).collect()
}

async fn plugins(shared: Shared, call: Call) -> Reply {
    let names = shared.registry(&call.caller)?.plugins()?;
    Ok(json!({"plugins": Value::from_iter(names.iter().map(|name| json!({"name": name})))}))
}
