//! Single sign-on with OpenID Connect, as either product configures it.

mod directory;
mod flow;
mod person;
mod provider;

pub(super) use self::directory::Directory;
pub use self::flow::{Attempt, SignedIn};
pub(super) use self::person::{Person, SESSION_ISSUER};
pub(super) use self::provider::Provider;
pub use self::provider::{Product, PublicProvider};
