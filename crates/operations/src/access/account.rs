//! Argo CD's local accounts, as `argocd-cm` and `argocd-secret` hold them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::cd::JwtToken;

use super::jwt::{self, seconds};
use super::secrets::SecretData;

pub(super) const ADMIN: &str = "admin";
pub(super) const LOGIN: &str = "login";
pub(super) const API_KEY: &str = "apiKey";

#[derive(Clone)]
pub struct Account {
    pub name: String,
    pub is_enabled: bool,
    /// `login` and `apiKey`.
    pub capabilities: Vec<String>,
    pub tokens: Vec<JwtToken>,
    pub(super) password_hash: Option<String>,
    pub(super) password_changed: Option<Timestamp>,
}

impl Account {
    /// By name. One whose entries cannot be read is disabled, and `problems` says why.
    pub(super) fn all(
        settings: &BTreeMap<String, String>,
        secret: &SecretData,
        problems: &mut Vec<String>,
    ) -> BTreeMap<String, Self> {
        let named = settings.keys().filter_map(|key| key.strip_prefix("accounts.")?.split('.').next());
        named.chain([ADMIN]).map(|name| (name.to_owned(), Self::read(name, settings, secret, problems))).collect()
    }

    fn read(name: &str, settings: &BTreeMap<String, String>, secret: &SecretData, problems: &mut Vec<String>) -> Self {
        let mut capabilities = Vec::from_iter((name == ADMIN).then(|| LOGIN.to_owned()));
        let listed = settings.get(&format!("accounts.{name}")).into_iter().flat_map(|list| list.split(','));
        for capability in listed.map(str::trim).filter(|capability| !capability.is_empty()) {
            if ![LOGIN, API_KEY].contains(&capability) {
                problems.push(format!("accounts.{name}: {capability:?} is neither {LOGIN} nor {API_KEY}"));
            } else if !capabilities.iter().any(|known| known == capability) {
                capabilities.push(capability.to_owned());
            }
        }
        let mut unreadable = Vec::new();
        let mut is_enabled = true;
        for key in [key(name, "enabled"), format!("accounts.{name}.enabled")] {
            is_enabled &=
                parsed(settings.get(&key).map(String::as_str), super::boolean, key, &mut unreadable) != Some(false);
        }
        let [changed, tokens] = ["passwordMtime", "tokens"].map(|field| key(name, field));
        let password_changed = parsed(secret.text(&changed), |text| text.parse().ok(), changed, &mut unreadable);
        let tokens = parsed(secret.text(&tokens), read_tokens, tokens, &mut unreadable);
        problems.extend(unreadable.iter().map(|key| format!("{key} cannot be read, so the account is disabled")));
        Self {
            name: name.to_owned(),
            is_enabled: is_enabled && unreadable.is_empty(),
            capabilities,
            tokens: tokens.unwrap_or_default(),
            password_hash: secret.text(&key(name, "password")).map(str::to_owned),
            password_changed,
        }
    }

    pub(super) fn require(&self, capability: &str) -> Result<(), String> {
        if !self.is_enabled {
            return Err(format!("account {} is disabled", self.name));
        }
        let has_it = self.capabilities.iter().any(|own| own == capability);
        has_it.then_some(()).ok_or_else(|| format!("account '{}' does not have {capability} capability", self.name))
    }

    pub(super) fn store_tokens(&self, secret: &mut SecretData) {
        let entry = |token: &JwtToken| json!({"id": token.id, "iat": token.issued_at, "exp": token.expires_at});
        secret.set(&key(&self.name, "tokens"), Value::from_iter(self.tokens.iter().map(entry)).to_string());
    }
}

pub(super) fn store_password(secret: &mut SecretData, name: &str, hash: &str) {
    secret.set(&key(name, "password"), hash);
    secret.set(&key(name, "passwordMtime"), format!("{:.0}", Timestamp::now()));
}

pub(super) fn key(name: &str, field: &str) -> String {
    if name == ADMIN { format!("admin.{field}") } else { format!("accounts.{name}.{field}") }
}

/// Go writes an empty list as `null`.
fn read_tokens(text: &str) -> Option<Vec<JwtToken>> {
    let listed: Option<Vec<Value>> = serde_json::from_str(text).ok()?;
    let token = |entry: Value| {
        let [issued_at, expires_at] = ["iat", "exp"].map(|name| seconds(&entry, name).unwrap_or_default());
        JwtToken { id: jwt::text(&entry, "id").to_owned(), issued_at, expires_at }
    };
    Some(listed.into_iter().flatten().map(token).collect())
}

/// Adds the key to `unreadable` if it has a value that `parse` refuses.
fn parsed<T>(
    given: Option<&str>,
    parse: fn(&str) -> Option<T>,
    key: String,
    unreadable: &mut Vec<String>,
) -> Option<T> {
    let value = parse(given?);
    unreadable.extend(value.is_none().then_some(key));
    value
}
