//! The Argo CD API, with the real `argocd` and over REST.

mod admin;
mod apps;
pub(crate) mod harness;
mod lists;
mod objects;
mod rest;
mod rights;
mod sets;
mod swagger;
