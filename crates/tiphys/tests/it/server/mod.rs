//! `tiphys server`.

mod access;
mod guard;
pub(crate) mod harness;
pub(crate) mod workflows;
mod pages;
