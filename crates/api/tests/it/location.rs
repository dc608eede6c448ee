//! Keys of artifacts.

use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::workflow::{ArtifactLocation, LocationError};

fn location(value: Value) -> ArtifactLocation {
    ArtifactLocation::from_json(value).unwrap()
}

#[test]
fn a_key_alone_moves_into_the_repository_whatever_its_store() {
    let repository = location(json!({"gcs": {"bucket": "b", "key": "default"}}));
    let mut artifact = location(json!({"s3": {"key": "mine"}}));
    assert!(artifact.has_key() && !artifact.has_location());
    assert_eq!(artifact.relocate(None), Err(LocationError::NoRepository));
    artifact.relocate(Some(&repository)).unwrap();
    assert_eq!(artifact.to_json(), json!({"gcs": {"bucket": "b", "key": "mine"}}));
}

#[test]
fn a_whole_address_stays_where_it_is() {
    let mut artifact = location(json!({"raw": {"data": ""}}));
    assert_eq!(artifact.relocate(None), Ok(()));
    assert_eq!(artifact.append_to_key("x"), Err(LocationError::Keyless("raw")));
}

#[test]
fn the_key_of_a_url_is_its_path() {
    let mut artifact = location(json!({"http": {"url": "https://example.com/a%20b/?next=/c"}}));
    artifact.append_to_key("d?.txt").unwrap();
    assert_eq!(artifact.key().unwrap(), "/a b/d?.txt");
    assert_eq!(artifact.http.unwrap().url, "https://example.com/a%20b/d%3F.txt?next=/c");
}

#[test]
fn appending_cleans_the_path() {
    for (key, tail, joined) in
        [("a/b/", "./c", "a/b/c"), ("a", "../../c", "../c"), ("/a", "../..", "/"), ("", "c", "c")]
    {
        let mut artifact = location(json!({"s3": {"key": key}}));
        artifact.append_to_key(tail).unwrap();
        assert_eq!(artifact.key().unwrap(), joined);
    }
}
