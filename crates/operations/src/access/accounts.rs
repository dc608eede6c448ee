//! The verbs for local accounts.

use std::collections::BTreeMap;

use regex::Regex;
use tiphys_api::cd::names::config_map;

use super::account::{self, API_KEY, Account};
use super::credential::{Holder, claims};
use super::feeds::Feed;
use super::secrets::{ARGOCD_SECRET, SecretData};
use super::snapshot::data_of;
use super::tokens::NewToken;
use super::{Caller, Login, Resource, jwt, now, passwords};
use crate::cluster::Kind;
use crate::{Code, ControlPlane, Error};

const USUAL_PASSWORD_PATTERN: &str = "^.{8,32}$";
/// Who has no password to give must have logged in this recently to change another's.
const FRESH_LOGIN_SECONDS: i64 = 300;
const ACTIONS: [&str; 8] = ["get", "create", "update", "delete", "sync", "override", "action", "invoke"];

/// As one caller sees them. Everyone may see their own, and manage its password and tokens.
pub struct Accounts {
    plane: ControlPlane,
    caller: Caller,
}

impl Accounts {
    pub fn new(plane: ControlPlane, caller: Caller) -> Self {
        Self { plane, caller }
    }

    pub async fn list(&self) -> Result<Vec<Account>, Error> {
        let all = Account::all(&self.settings().await?, &self.plane.secret_data(ARGOCD_SECRET).await?, &mut Vec::new());
        let is_visible = |name: &str| self.is_own(name) || self.caller.may(Resource::Accounts, "get", name);
        Ok(all.into_values().filter(|account| is_visible(&account.name)).collect())
    }

    pub async fn get(&self, name: &str) -> Result<Account, Error> {
        self.permit("get", name)?;
        find(&self.settings().await?, &self.plane.secret_data(ARGOCD_SECRET).await?, name)
    }

    /// Ends the account's sessions and tokens. `current` is the caller's own password, and no `name` their own account.
    pub async fn update_password(&self, name: Option<&str>, current: &str, new: &str) -> Result<(), Error> {
        let own = (self.caller.identity().login == Login::Account).then(|| self.caller.name());
        let name = name
            .or(own)
            .ok_or_else(|| Code::InvalidArgument.error("name the local account whose password is to change"))?;
        self.permit("update", name)?;
        self.caller.note(format!("change the password of {name}"));
        self.confirm_caller(current).await?;
        let settings = self.settings().await?;
        let pattern = settings
            .get("passwordPattern")
            .filter(|text| !text.is_empty())
            .map_or(USUAL_PASSWORD_PATTERN, String::as_str);
        let regex = Regex::new(pattern)
            .map_err(|_| Code::FailedPrecondition.error("passwordPattern is no regular expression"))?;
        if !regex.is_match(new) {
            return Err(
                Code::InvalidArgument.error(format!("new password does not match the following expression: {pattern}"))
            );
        }
        let hash = passwords::hash(new.to_owned()).await?;
        self.edit(name, move |account, secret| {
            account::store_password(secret, &account.name, &hash);
            Ok(())
        })
        .await
    }

    /// So that a token alone, which may have been left lying about, cannot take an account over.
    async fn confirm_caller(&self, password: &str) -> Result<(), Error> {
        let Some((bound, credential)) = self.caller.binding().and_then(|bound| Some((bound, bound.credential()?)))
        else {
            return Ok(());
        };
        match &credential.holder {
            Holder::Session { account } | Holder::ApiKey { account } => {
                bound.authority.check_password(account, password).await.map(drop).map_err(|error| match error.code() {
                    Code::Unauthenticated => Code::InvalidArgument.error("current password does not match"),
                    _ => error,
                })
            }
            Holder::Person(_) if now().saturating_sub(credential.issued()) <= FRESH_LOGIN_SECONDS => Ok(()),
            Holder::Person(_) => {
                Err(Code::PermissionDenied.error("log in again first: your login is over 5 minutes old"))
            }
            Holder::Role { .. } => Err(Code::PermissionDenied.error("a project's token cannot change a password")),
        }
    }

    pub async fn create_token(&self, name: &str, wanted: NewToken) -> Result<String, Error> {
        self.permit("update", name)?;
        let token = wanted.issue()?;
        self.caller.note(format!("create token {} of account {name}", token.id));
        self.edit(name, move |account, secret| {
            account.require(API_KEY).map_err(|why| Code::FailedPrecondition.error(why))?;
            if account.tokens.iter().any(|other| other.id == token.id) {
                return Err(Code::AlreadyExists.error(format!("account already has token with id '{}'", token.id)));
            }
            account.tokens.push(token.clone());
            account.store_tokens(secret);
            Ok(jwt::sign(&claims(&format!("{}:{API_KEY}", account.name), &token), &secret.signing_key()))
        })
        .await
    }

    pub async fn delete_token(&self, name: &str, id: &str) -> Result<(), Error> {
        self.permit("update", name)?;
        self.caller.note(format!("delete token {id} of account {name}"));
        let id = id.to_owned();
        self.edit(name, move |account, secret| {
            let found = account.tokens.iter().position(|token| token.id == id);
            account
                .tokens
                .remove(found.ok_or_else(|| Code::NotFound.error(format!("token with id '{id}' does not exist")))?);
            account.store_tokens(secret);
            Ok(())
        })
        .await
    }

    /// For `argocd account can-i`, whose words are checked so that a slip is not taken for a no.
    pub fn can_i(&self, resource: &str, action: &str, object: &str) -> Result<bool, Error> {
        let unknown = |word: &str, known: &[&str]| {
            Code::InvalidArgument.error(format!("{word:?} is none of {}", known.join(", ")))
        };
        let kind = Resource::ALL.into_iter().find(|kind| kind.name() == resource);
        let kind = kind.ok_or_else(|| unknown(resource, &Resource::ALL.map(Resource::name)))?;
        if !ACTIONS.contains(&action.split('/').next().unwrap_or_default()) {
            return Err(unknown(action, &ACTIONS));
        }
        let is_app =
            matches!(kind, Resource::Applications | Resource::ApplicationSets | Resource::Logs | Resource::Exec);
        Ok(match object.split('/').collect::<Vec<_>>()[..] {
            [project, namespace, name] if is_app => {
                self.caller.may(kind, action, &self.caller.object_name(project, namespace, name))
            }
            _ => self.caller.may(kind, action, object),
        })
    }

    fn is_own(&self, name: &str) -> bool {
        self.caller.identity().login == Login::Account && self.caller.name() == name
    }

    fn permit(&self, action: &str, name: &str) -> Result<(), Error> {
        if self.is_own(name) { Ok(()) } else { self.caller.permit(Resource::Accounts, action, name).map(drop) }
    }

    async fn settings(&self) -> Result<BTreeMap<String, String>, Error> {
        Ok(data_of(&self.plane.whole(Kind::ConfigMap, config_map::SETTINGS).await?))
    }

    async fn edit<T: Send + 'static>(
        &self,
        name: &str,
        change: impl Fn(&mut Account, &mut SecretData) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (settings, name) = (self.settings().await?, name.to_owned());
        let edit = move |secret: &mut SecretData| change(&mut find(&settings, secret, &name)?, secret);
        let (outcome, secret) = self.plane.edit_secret(ARGOCD_SECRET, edit).await?;
        self.caller.tell_authority(Feed::Secret, secret);
        Ok(outcome)
    }
}

fn find(settings: &BTreeMap<String, String>, secret: &SecretData, name: &str) -> Result<Account, Error> {
    let account = Account::all(settings, secret, &mut Vec::new()).remove(name);
    account.ok_or_else(|| Code::NotFound.error(format!("account '{name}' does not exist")))
}
