//! Tokens whose signature is known to be good, and whether they still hold.

use serde_json::{Value, json};
use tiphys_api::cd::{AppProject, JwtToken};
use tiphys_gitops::rbac::{Subject, project_role};

use super::account::{API_KEY, Account, LOGIN};
use super::jwt::{self, seconds, text};
use super::ledger::Revocation;
use super::snapshot::Snapshot;
use super::sso::Person;
use super::{Identity, Login};

/// Of the tokens of accounts and projects.
pub(super) const ISSUER: &str = "argocd";
/// Ours. It ends a session with its password even within the second, or if only the hash was edited.
const PASSWORD_CLAIM: &str = "tiphys_password";

pub(super) struct Credential {
    pub(super) holder: Holder,
    claims: Value,
    id: String,
}

pub(super) enum Holder {
    Session { account: String },
    ApiKey { account: String },
    Role { project: String, role: String },
    Person(Box<Person>),
}

/// The claims of a token of Argo CD's.
pub(super) fn claims(subject: &str, token: &JwtToken) -> Value {
    let mut claims =
        json!({"iss": ISSUER, "sub": subject, "iat": token.issued_at, "nbf": token.issued_at, "jti": token.id});
    if token.expires_at > 0 {
        claims["exp"] = token.expires_at.into();
    }
    claims
}

pub(super) fn session_token(account: &Account, token: &JwtToken, key: &[u8]) -> String {
    let mut claims = claims(&format!("{}:{LOGIN}", account.name), token);
    claims[PASSWORD_CLAIM] = password_mark(account, key).into();
    jwt::sign(&claims, key)
}

fn password_mark(account: &Account, key: &[u8]) -> String {
    jwt::keyed_digest(key, &format!("password {}", account.password_hash.as_deref().unwrap_or_default()))[..12]
        .to_owned()
}

impl Credential {
    pub(super) fn of_argocd(claims: Value) -> Self {
        let subject = text(&claims, "sub");
        let holder = match (project_role(subject), subject.split_once(':').unwrap_or((subject, API_KEY))) {
            (Some((project, role)), _) => Holder::Role { project: project.to_owned(), role: role.to_owned() },
            (None, (account, LOGIN)) => Holder::Session { account: account.to_owned() },
            (None, (account, _)) => Holder::ApiKey { account: account.to_owned() },
        };
        Self { holder, id: text(&claims, "jti").to_owned(), claims }
    }

    /// `claims` has the times.
    pub(super) fn of_person(person: Person, claims: Value, id: String) -> Self {
        Self { holder: Holder::Person(Box::new(person)), claims, id }
    }

    pub(super) fn issued(&self) -> i64 {
        seconds(&self.claims, "iat").unwrap_or_default()
    }

    pub(super) fn expires(&self) -> Option<i64> {
        seconds(&self.claims, "exp")
    }

    /// The name under which a logout is kept, and its entry. Only a session ends so: other tokens are deleted.
    pub(super) fn revocation(&self) -> Option<(String, Revocation)> {
        let subject = match &self.holder {
            Holder::Session { account } => account.clone(),
            Holder::Person(person) => format!("sso:{}", text(&person.claims, "sub")),
            Holder::ApiKey { .. } | Holder::Role { .. } => return None,
        };
        let expires = self.expires().unwrap_or(i64::MAX);
        Some((subject, Revocation { id: Some(self.id.clone()), issued: self.issued(), expires }))
    }

    pub(super) fn check(&self, snapshot: &Snapshot, now: i64) -> Result<(), String> {
        jwt::check_times(&self.claims, now)?;
        if self.revocation().is_some_and(|(subject, _)| snapshot.ledger.is_revoked(&subject, &self.id, self.issued())) {
            return Err("token is revoked, please re-login".to_owned());
        }
        match &self.holder {
            Holder::Session { account } => self.check_account(snapshot, account, LOGIN).map(drop),
            Holder::ApiKey { account } => {
                let is_listed = self.is_among(&self.check_account(snapshot, account, API_KEY)?.tokens);
                is_listed
                    .then_some(())
                    .ok_or_else(|| format!("account {account} does not have token with id {}", self.id))
            }
            Holder::Role { project, role } => {
                let is_listed =
                    snapshot.projects.get(project).is_some_and(|known| self.is_among(&role_tokens(known, role)));
                is_listed.then_some(()).ok_or_else(|| format!("role '{role}' of project '{project}' has no such token"))
            }
            Holder::Person(person) => person.check(snapshot),
        }
    }

    fn check_account<'s>(&self, snapshot: &'s Snapshot, name: &str, capability: &str) -> Result<&'s Account, String> {
        let account = snapshot.accounts.get(name).ok_or_else(|| format!("account '{name}' does not exist"))?;
        account.require(capability)?;
        if self.id.is_empty() {
            return Err("the token has no id".to_owned());
        }
        let mark = self.claims[PASSWORD_CLAIM].as_str();
        let is_older = match mark {
            Some(mark) if mark != password_mark(account, &snapshot.signing_key) => true,
            _ => account.password_changed.is_some_and(|changed| self.issued() < changed.as_second()),
        };
        if is_older { Err("account password has changed since token issued".to_owned()) } else { Ok(account) }
    }

    /// An id that is used again does not bring the older token back. The oldest tokens are known only by their time.
    fn is_among(&self, listed: &[JwtToken]) -> bool {
        listed.iter().any(|token| match self.id.is_empty() || token.id.is_empty() {
            true => token.issued_at == self.issued(),
            false => token.id == self.id && token.issued_at <= self.issued().saturating_add(1),
        })
    }

    /// Who it is, and the names that the policy knows them by.
    pub(super) fn identify(&self, snapshot: &Snapshot) -> (Identity, Subject) {
        let (login, name) = match &self.holder {
            Holder::Session { account } | Holder::ApiKey { account } => (Login::Account, account.as_str()),
            Holder::Role { .. } => (Login::Project, text(&self.claims, "sub")),
            Holder::Person(person) => return person.identify(snapshot),
        };
        let subject = Subject { name: Some(name.to_owned()), groups: Vec::new(), has_default_role: true };
        (Identity { issuer: ISSUER.to_owned(), ..Identity::named(login, name) }, subject)
    }
}

/// Argo CD keeps them in the spec and in the status, where they outlast a new spec from git.
pub(super) fn role_tokens(project: &AppProject, role: &str) -> Vec<JwtToken> {
    let Some(declared) = project.spec.roles.iter().find(|declared| declared.name == role) else { return Vec::new() };
    let mut tokens = declared.jwt_tokens.clone();
    let kept = project.status.jwt_tokens_by_role.get(role).into_iter().flat_map(|kept| &kept.items);
    tokens.extend(kept.filter(|token| !declared.jwt_tokens.contains(token)).cloned());
    tokens
}
