//! Logging in with a password, at a rate that makes guessing useless.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use bcrypt::Version;
use tokio::sync::{Mutex, Semaphore};

use super::account::{Account, LOGIN};
use super::credential::session_token;
use super::feeds::Feed;
use super::ledger::{Failures, Ledger};
use super::memo::Memo;
use super::secrets::{ARGOCD_SECRET, STATE_SECRET, SecretData};
use super::tokens::NewToken;
use super::{Authority, now, random_bytes};
use crate::cluster::Kind;
use crate::{Code, Error, aside};

/// Argo CD's.
const COST: u32 = 10;
const MAX_NAME_BYTES: usize = 32;
/// bcrypt reads no further.
const MAX_PASSWORD_BYTES: usize = 72;
const MAX_WAITING_PER_CLIENT: usize = 50;
const MAX_AT_ONCE: usize = 2;
const MEMORY: Duration = Duration::from_secs(600);

pub(super) struct Doorman {
    /// A client's attempts take turns, so that its flood delays only itself.
    clients: Memo<IpAddr, Arc<Lane>>,
    /// An account's attempts take turns too, so that none is checked before the last has been counted. The value is
    /// what the ledger could not be told.
    accounts: std::sync::Mutex<HashMap<String, Arc<Mutex<Failures>>>>,
    /// Names that are no accounts are locked out alike, or a lockout would tell which are.
    strangers: Memo<String, Arc<Mutex<Failures>>>,
    checking: Semaphore,
}

struct Lane {
    waiting: Semaphore,
    turn: Mutex<()>,
}

impl Doorman {
    pub(super) fn new() -> Self {
        let (clients, strangers) = (Memo::new(MEMORY), Memo::new(MEMORY));
        Self { clients, accounts: std::sync::Mutex::default(), strangers, checking: Semaphore::new(MAX_AT_ONCE) }
    }

    async fn unrecorded_failures(&self, name: &str, is_known: bool) -> Arc<Mutex<Failures>> {
        if !is_known {
            return self.strangers.get_or_make(name.to_owned(), Arc::default).await;
        }
        Arc::clone(self.accounts.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_default())
    }
}

impl Authority {
    /// Returns a session token.
    pub async fn log_in(&self, client: IpAddr, name: &str, password: &str) -> Result<String, Error> {
        if name.is_empty() || password.is_empty() {
            return Err(Code::Unauthenticated.error("no credentials supplied"));
        }
        if name.len() > MAX_NAME_BYTES {
            return Err(Code::InvalidArgument.error(format!("Username is too long ({MAX_NAME_BYTES} bytes max)")));
        }
        let new_lane = || Arc::new(Lane { waiting: Semaphore::new(MAX_WAITING_PER_CLIENT), turn: Mutex::new(()) });
        let lane = self.0.doorman.clients.get_or_make(client, new_lane).await;
        let _place =
            lane.waiting.try_acquire().map_err(|_| Code::ResourceExhausted.error("too many logins at once"))?;
        let _turn = lane.turn.lock().await;
        let checked = self.check_password(name, password).await;
        let outcome = checked.as_ref().map_or_else(|error| format!("{:?}", error.code()), |_| "OK".to_owned());
        // What is no account's name may be a password that was typed in the wrong place.
        let user = if self.snapshot().accounts.contains_key(name) { name } else { "(unknown)" };
        tracing::info!(user, login = "account", client = client.to_string(), what = "log in", outcome, "audit");
        let token = NewToken { id: String::new(), expires_in: self.snapshot().session_seconds }.issue()?;
        Ok(session_token(&checked?, &token, &self.signing_key()?))
    }

    pub(super) async fn check_password(&self, name: &str, password: &str) -> Result<Account, Error> {
        let no_accounts =
            || Code::Unimplemented.error("this server has no local accounts, since it does not serve Argo CD's API");
        let (plane, doorman) = (self.0.site.plane.as_ref().ok_or_else(no_accounts)?, &self.0.doorman);
        let unrecorded = doorman.unrecorded_failures(name, self.snapshot().accounts.contains_key(name)).await;
        let mut unrecorded = unrecorded.lock().await;
        let _checking = doorman.checking.acquire().await;
        let (state, secret) =
            tokio::try_join!(plane.whole(Kind::Secret, STATE_SECRET), plane.whole(Kind::Secret, ARGOCD_SECRET))?;
        let recorded = Ledger::read(&SecretData::of(&state)).failures.remove(name);
        if let Some(seconds) = recorded.unwrap_or_default().lockout(now()).or(unrecorded.lockout(now())) {
            return Err(
                Code::ResourceExhausted.error(format!("too many failed logins: try again in {seconds} seconds"))
            );
        }
        self.0.feeds.learn(Feed::Secret, secret);
        let account = self.snapshot().accounts.get(name).cloned();
        let is_right =
            verify(password.to_owned(), account.as_ref().and_then(|account| account.password_hash.clone())).await;
        let name = name.to_owned();
        match account {
            Some(account) if is_right => {
                account.require(LOGIN).map_err(|why| Code::Unauthenticated.error(why))?;
                if recorded.is_some() {
                    self.edit_ledger(move |ledger| _ = ledger.failures.remove(&name)).await?;
                }
                return Ok(account);
            }
            Some(_) => {
                let counted =
                    self.edit_ledger(move |ledger| ledger.failures.entry(name.clone()).or_default().add(now()));
                if let Err(error) = counted.await {
                    tracing::warn!(%error, "a failed login is counted only by this replica");
                    unrecorded.add(now());
                }
            }
            None => unrecorded.add(now()),
        }
        Err(Code::Unauthenticated.error("Invalid username or password"))
    }
}

pub(super) async fn hash(password: String) -> Result<String, Error> {
    if password.len() > MAX_PASSWORD_BYTES {
        return Err(Code::InvalidArgument.error(format!("a password may have at most {MAX_PASSWORD_BYTES} bytes")));
    }
    let hashed = aside(move || async move { bcrypt::hash_with_salt(password, COST, random_bytes()) }).await;
    hashed.map(|parts| parts.format_for_version(Version::TwoA)).map_err(|error| Code::Internal.error(error.to_string()))
}

/// Takes as long with no hash as with one.
async fn verify(password: String, stored: Option<String>) -> bool {
    match stored {
        Some(stored) => aside(move || async move { bcrypt::verify(password, &stored).unwrap_or(false) }).await,
        None => {
            _ = hash(String::new()).await;
            false
        }
    }
}
