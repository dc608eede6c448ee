//! The names of objects and buckets.

use super::BucketError;
use crate::store::FieldError;

/// The longest that S3, GCS and Azure take.
const MAX_KEY_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// Names joined by slashes, none of them empty, `.` or `..`. So it is also a path that stays below any folder.
pub(super) type Key = object_store::path::Path;

/// Reads a key as a path: slashes at its ends, doubled slashes and `.` mean nothing.
pub(super) fn parse(text: &str) -> Result<Key, BucketError> {
    let illegal = |problem| BucketError::IllegalKey { key: text.chars().take(MAX_KEY_BYTES).collect(), problem };
    if text.len() > MAX_KEY_BYTES {
        return Err(illegal("it is longer than the limit of 1024 bytes"));
    }
    let names: Vec<_> = text.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    Key::parse(names.join("/")).map_err(|_| illegal("it has `..` or a control character"))
}

/// What every key below `folder` starts with.
pub(super) fn prefix(folder: &Key) -> String {
    if folder.is_root() { String::new() } else { format!("{folder}/") }
}

/// Checks the name of a bucket or a region, which becomes part of a host or a path.
pub(super) fn check_name(field: &'static str, name: &str) -> Result<(), FieldError> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:$".contains(&byte));
    if is_plain && !name.starts_with('.') && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        Ok(())
    } else {
        Err(FieldError::new(field, format!("{name:?} is not a valid name")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_tidied_and_otherwise_kept_as_written() {
        assert_eq!(parse("/a//./b c%20#?/").unwrap().as_ref(), "a/b c%20#?");
        assert_eq!(prefix(&parse("/").unwrap()), "");
    }

    #[test]
    fn a_key_cannot_climb_or_be_endless() {
        for key in ["a/../b", "..", "a\nb", &"k".repeat(MAX_KEY_BYTES + 1)] {
            assert!(matches!(parse(key), Err(BucketError::IllegalKey { .. })), "{key}");
        }
    }
}
