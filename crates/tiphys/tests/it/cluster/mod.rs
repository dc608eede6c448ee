//! Tests on a real cluster. `scripts/test-cluster` starts one and runs them in it.

mod conformance;
mod harness;
mod install;
mod minio;
mod verbs;
