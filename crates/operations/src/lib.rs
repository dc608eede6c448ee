//! Each user verb, once.

mod error;
mod filter;
mod identity;
pub mod inputs;
pub mod install;
pub mod lint;
pub mod local;
pub mod nodes;
mod selector;
pub mod suspension;

pub use error::Error;
pub use filter::Filter;
pub use selector::{Selector, SelectorError};
