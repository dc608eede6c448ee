//! Each field, key and option of Argo's is either acted on or reported.
//!
//! | what | the list comes from | "acted on" is shown by |
//! | --- | --- | --- |
//! | fields of the Workflow and Application specs, and of an artifact repository | the declarations in `crates/api` | a reader |
//! | keys of the three ConfigMaps | `keys.yaml` | the parsed config changes without the key; for the server's keys, a reader |
//! | sync and compare options | `keys.yaml` | a reader |
//!
//! "Reported" is shown by setting the thing, and finding it named in the product's warning or error. That covers all
//! that lies below it.
//!
//! A reader is a use of the field in the source files that `fields.yaml` names for its type. Comments, tests and
//! `crates/api` do not count, nor does validation unless it is named. This catches a field that nothing looks at. It
//! does not show that the effect is right, and since it compares text, a field of the same name in those files
//! satisfies it. Kubernetes' own types are passed on whole, and are not walked.
//!
//! That the declarations hold every field of Argo's schema and CRDs is shown by `crates/api/tests/it/schema.rs`.

mod fields;
mod keys;
mod source;

use serde_json::{Value, json};
use tiphys_api::manifest;
use tiphys_cluster::seam::Object;
use tiphys_cluster::workflows::{Config, ConfigError};

fn table(name: &str) -> Value {
    let path = source::crates().join("cluster/tests/it/compatibility").join(name);
    manifest::parse_value(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn words(text: &Value) -> impl Iterator<Item = &str> {
    text.as_str().unwrap_or_default().split_whitespace()
}

fn controller_config(whole: &Value) -> Result<Config, ConfigError> {
    Config::parse(&Object::parse(&json!({"data": {"config": whole.to_string()}}).to_string()).unwrap())
}

#[track_caller]
fn assert_none(ignored: &[String]) {
    assert!(ignored.is_empty(), "neither acted on nor reported:\n{}", ignored.join("\n"));
}
