//! A provider, as `oidc.config` of `argocd-cm` or `sso` of `workflow-controller-configmap` describes it.

use std::collections::BTreeMap;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tiphys_api::{duration, manifest};

use crate::access::jwt::texts;
use crate::access::{boolean, secret_reference};

const USUAL_SCOPES: [&str; 4] = ["openid", "profile", "email", "groups"];
const USUAL_SESSION_SECONDS: i64 = 10 * 60 * 60;

/// Whose config it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Product {
    #[default]
    Apps,
    Workflows,
}

#[derive(Default)]
pub(in crate::access) struct Provider {
    pub(super) product: Product,
    pub(super) public: PublicProvider,
    pub(super) endpoint: Endpoint,
    pub(super) client_id: Setting,
    pub(super) client_secret: Setting,
    pub(super) audiences: Vec<String>,
    pub(super) takes_tokens_for_nobody: bool,
    /// The addresses that the provider may send a browser back to. With none, it is the one that the browser came to.
    pub(super) callbacks: Vec<String>,
    pub(super) domain_hint: String,
    pub(super) logout_url: String,
    pub(super) user_info_url: Option<String>,
    pub(super) groups_claim: Option<String>,
    group_filters: Vec<Regex>,
    /// With `None` a session ends with its ID token.
    pub(super) session_seconds: Option<i64>,
    /// What is there and has no effect.
    pub(in crate::access) remarks: Vec<String>,
}

/// What `argocd login --sso` needs.
#[derive(Clone, Debug, Default)]
pub struct PublicProvider {
    pub name: String,
    pub issuer: String,
    pub client_id: String,
    pub cli_client_id: String,
    pub scopes: Vec<String>,
    pub id_token_claims: Value,
    pub enable_pkce: bool,
}

/// How the provider is reached.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Endpoint {
    pub(super) url: String,
    /// In PEM.
    pub(super) root_ca: String,
    pub(super) trusts_anyone: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Setting {
    Text(String),
    InSecret { name: String, key: String },
}

impl Default for Setting {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AppsConfig {
    name: String,
    issuer: String,
    #[serde(rename = "clientID", alias = "clientId")]
    client_id: String,
    client_secret: String,
    #[serde(rename = "cliClientID", alias = "cliClientId")]
    cli_client_id: String,
    requested_scopes: Vec<String>,
    #[serde(rename = "requestedIDTokenClaims")]
    requested_claims: Value,
    allowed_audiences: Vec<String>,
    skip_audience_check_when_token_has_no_audience: bool,
    enable_user_info_groups: bool,
    #[serde(rename = "userInfoBaseURL")]
    user_info_base_url: Option<String>,
    user_info_path: String,
    #[serde(rename = "logoutURL")]
    logout_url: String,
    #[serde(rename = "rootCA")]
    root_ca: String,
    #[serde(rename = "enablePKCEAuthentication")]
    enable_pkce: bool,
    domain_hint: String,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkflowsConfig {
    issuer: String,
    issuer_alias: Option<String>,
    client_id: Setting,
    client_secret: Setting,
    redirect_url: String,
    rbac: Value,
    scopes: Vec<String>,
    session_expiry: Option<String>,
    custom_group_claim_name: Option<String>,
    user_info_path: String,
    insecure_skip_verify: bool,
    filter_groups_regex: Vec<String>,
    #[serde(rename = "rootCA")]
    root_ca: String,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

type Data = BTreeMap<String, String>;
type Resolve<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Provider {
    /// `resolve` gives what a `$reference` refers to.
    pub(in crate::access) fn of_apps(settings: &Data, resolve: Resolve<'_>) -> Result<Option<Self>, String> {
        let Some(mut config) = yaml(settings, "oidc.config")? else { return Ok(None) };
        fill_in(&mut config, resolve)?;
        let config: AppsConfig = typed(config)?;
        let own = [config.client_id.clone(), config.cli_client_id.clone()].into_iter().filter(|id| !id.is_empty());
        let others = texts(&yaml(settings, "additionalUrls")?.unwrap_or_default());
        let urls = settings.get("url").into_iter().chain(&others).map(|url| url.trim().trim_end_matches('/'));
        let user_info_base = config.user_info_base_url.as_ref().unwrap_or(&config.issuer).trim_end_matches('/');
        let trusts_anyone = settings.get("oidc.tls.insecure.skip.verify").and_then(|text| boolean(text)) == Some(true);
        let provider = Self {
            audiences: if config.allowed_audiences.is_empty() { own.collect() } else { config.allowed_audiences },
            takes_tokens_for_nobody: config.skip_audience_check_when_token_has_no_audience,
            callbacks: urls.filter(|url| !url.is_empty()).map(|url| format!("{url}/auth/callback")).collect(),
            user_info_url: (config.enable_user_info_groups)
                .then(|| format!("{user_info_base}{}", config.user_info_path)),
            endpoint: Endpoint { url: config.issuer.clone(), root_ca: config.root_ca, trusts_anyone },
            client_id: Setting::Text(config.client_id.clone()),
            client_secret: Setting::Text(config.client_secret),
            domain_hint: config.domain_hint,
            logout_url: config.logout_url,
            remarks: without_effect(&config.rest),
            public: PublicProvider {
                name: config.name,
                issuer: config.issuer,
                client_id: config.client_id,
                cli_client_id: config.cli_client_id,
                scopes: config.requested_scopes,
                id_token_claims: config.requested_claims,
                enable_pkce: config.enable_pkce,
            },
            ..Self::default()
        };
        provider.checked().map(Some)
    }

    pub(in crate::access) fn of_workflows(settings: &Data) -> Result<Option<Self>, String> {
        let within_whole = yaml(settings, "config")?.and_then(|mut whole| whole.get_mut("sso").map(Value::take));
        let given = yaml(settings, "sso")?.or(within_whole);
        let Some(config) = given.filter(|config| config.as_object().is_none_or(|fields| !fields.is_empty())) else {
            return Ok(None);
        };
        let config: WorkflowsConfig = typed(config)?;
        let filter =
            |pattern: &String| Regex::new(pattern).map_err(|_| format!("{pattern:?} is no regular expression"));
        let expiry = config.session_expiry.map(|text| duration::parse(&text)).transpose();
        let expiry = expiry.map_err(|error| format!("sessionExpiry: {error}"))?.map(|expiry| expiry.as_secs());
        let mut remarks = without_effect(&config.rest);
        if config.rbac["enabled"] != true {
            remarks.push("rbac.enabled is taken as true, since no user acts with the server's own rights".to_owned());
        }
        let scopes = config.scopes.into_iter().filter(|scope| scope != "openid").chain(["openid".to_owned()]).collect();
        let issuer = config.issuer_alias.unwrap_or_else(|| config.issuer.clone());
        let provider = Self {
            product: Product::Workflows,
            public: PublicProvider { issuer, scopes, ..PublicProvider::default() },
            user_info_url: (!config.user_info_path.is_empty())
                .then(|| format!("{}{}", config.issuer, config.user_info_path)),
            endpoint: Endpoint {
                url: config.issuer,
                root_ca: config.root_ca,
                trusts_anyone: config.insecure_skip_verify,
            },
            client_id: config.client_id,
            client_secret: config.client_secret,
            callbacks: Vec::from_iter(Some(config.redirect_url).filter(|url| !url.is_empty())),
            groups_claim: config.custom_group_claim_name,
            group_filters: config.filter_groups_regex.iter().map(filter).collect::<Result<_, _>>()?,
            session_seconds: Some(expiry.filter(|seconds| *seconds > 0).unwrap_or(USUAL_SESSION_SECONDS)),
            remarks,
            ..Self::default()
        };
        provider.checked().map(Some)
    }

    fn checked(self) -> Result<Self, String> {
        if !["https://", "http://"].iter().any(|scheme| self.endpoint.url.starts_with(scheme)) {
            return Err("its issuer is no URL".to_owned());
        }
        if matches!(&self.client_id, Setting::Text(id) if id.is_empty()) {
            Err("it has no client ID".to_owned())
        } else {
            Ok(self)
        }
    }

    pub(super) fn scopes(&self) -> String {
        if self.public.scopes.is_empty() { USUAL_SCOPES.join(" ") } else { self.public.scopes.join(" ") }
    }

    /// Those of a user's groups that count.
    pub(super) fn groups(&self, claim: &Value) -> Vec<String> {
        let counts =
            |group: &String| self.group_filters.is_empty() || self.group_filters.iter().any(|one| one.is_match(group));
        texts(claim).into_iter().filter(counts).collect()
    }
}

fn yaml(data: &Data, key: &str) -> Result<Option<Value>, String> {
    let Some(text) = data.get(key).filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    // The parser's own words may quote a secret.
    manifest::parse_value(text).map(Some).map_err(|_| format!("{key} is not YAML"))
}

fn typed<T: DeserializeOwned>(mut config: Value) -> Result<T, String> {
    let fields = config.as_object_mut().ok_or("it is no mapping")?;
    fields.retain(|_, value| !value.is_null());
    let is_wrong = |(key, value): &(&String, &Value)| T::deserialize(&serde_json::json!({*key: value})).is_err();
    let wrong = fields.iter().find(is_wrong).map_or("a field", |(key, _)| key).to_owned();
    serde_json::from_value(config).map_err(|_| format!("{wrong} has the wrong type"))
}

fn fill_in(value: &mut Value, resolve: Resolve<'_>) -> Result<(), String> {
    match value {
        Value::String(text) if secret_reference(text).is_some() => {
            let missing =
                || format!("{text} is no key of argocd-secret, or of a Secret that is labelled as part of argocd");
            *value = resolve(text).ok_or_else(missing)?.into();
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_in(item, resolve)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| fill_in(field, resolve)),
        _ => Ok(()),
    }
}

fn without_effect(rest: &BTreeMap<String, Value>) -> Vec<String> {
    rest.keys().map(|key| format!("{key} has no effect")).collect()
}
