//! Tests on a real cluster. `scripts/test-cluster` starts one and runs them in it.

pub(crate) mod apps;
mod appset_verbs;
mod archive;
pub(crate) mod argocd;
mod chart;
mod clean_up;
mod conformance;
mod controller;
mod cron;
mod diffing;
mod doctor;
mod executor;
pub(crate) mod harness;
mod install;
mod locks;
mod metaflow;
mod minio;
mod ports;
mod postgres;
mod stores;
mod telemetry;
mod twins;
mod verbs;
mod workflows_api;
