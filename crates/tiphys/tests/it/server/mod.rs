//! `tiphys server`.

mod access;
mod client;
mod guard;
pub(crate) mod harness;
mod pages;
pub(crate) mod workflows;
