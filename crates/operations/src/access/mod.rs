//! Who is calling, and what they may do. Nothing is allowed unless a policy or the cluster says so.

mod account;
mod accounts;
mod authority;
mod bound;
mod caller;
mod credential;
mod delegates;
mod feeds;
pub(crate) mod fuzz;
mod identity;
mod jwt;
mod kubernetes;
mod ledger;
mod memo;
mod passwords;
mod secrets;
mod snapshot;
pub mod sso;
pub mod tokens;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::{SecureRandom, SystemRandom};
pub use tiphys_gitops::rbac::Resource;

pub use self::account::Account;
pub use self::accounts::Accounts;
pub use self::authority::{Authority, Site};
pub use self::caller::{Caller, Permit, Reviewed};
pub(crate) use self::delegates::ACCOUNTS as ACCOUNTS_ANNOTATION;
pub use self::identity::{Identity, Login};
pub use self::secrets::{ARGOCD_SECRET, STATE_SECRET, SecretData, secret_reference};
use crate::{Code, Error};

/// Says no more than that, for where a missing object and a forbidden one must look alike.
pub fn denied() -> Error {
    Code::PermissionDenied.error("permission denied")
}

/// 256 bits from the system, as text that fits a URL, a header and a cookie.
pub fn random_token() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>())
}

fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system has random numbers");
    bytes
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// As Go reads one.
fn boolean(text: &str) -> Option<bool> {
    match text.trim() {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}

fn unauthenticated(why: impl std::fmt::Display) -> Error {
    Code::Unauthenticated.error(format!("invalid session: {why}"))
}
