//! What the contenders are given to do, and how their outcomes are checked.

pub(super) mod apps;
pub(super) mod engine;
pub(super) mod kubelet;
pub(super) mod local;
pub(super) mod memory;
pub(super) mod server;
pub(super) mod workflows;

use std::fmt::Debug;

use crate::Result;

fn expect<T: PartialEq<U> + Debug + ?Sized, U: Debug + ?Sized>(what: &str, found: &T, wanted: &U) -> Result<()> {
    if found == wanted { Ok(()) } else { Err(format!("wrong outcome: {what} is {found:?}, not {wanted:?}").into()) }
}
