//! `tiphys server`.

mod access;
mod guard;
pub(crate) mod harness;
mod pages;
pub(crate) mod workflows;
