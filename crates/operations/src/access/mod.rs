//! Who is calling, and what they may do. Nothing is allowed unless a policy or the cluster says so.

mod authority;
mod caller;
mod identity;
mod kubernetes;
mod memo;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::{SecureRandom, SystemRandom};
pub use tiphys_gitops::rbac::Resource;

pub use self::authority::Authority;
pub use self::caller::{Caller, Permit, Reviewed};
pub use self::identity::{Identity, Login};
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

fn unauthenticated(why: impl std::fmt::Display) -> Error {
    Code::Unauthenticated.error(format!("invalid session: {why}"))
}
