#![allow(clippy::unwrap_used, reason = "a test's helper fails the test by panicking")]

mod corpus;
mod crd;
mod decoding;
mod limits;
mod location;
mod patch;
mod saved_files;
mod schema;
mod yaml;

use tiphys_api::manifest::{self, Document};

/// The one document in `text`.
fn document(text: &str) -> Document {
    let [document] = manifest::parse(text).into_result().unwrap().try_into().unwrap();
    document
}
