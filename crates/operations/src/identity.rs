//! What an API server gives a new object.

use std::iter::repeat_with;

/// Kubernetes' alphabet has no vowels, so that a suffix spells no word.
const SUFFIX_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
const MAX_NAME_LENGTH: usize = 63;

/// `prefix`, cut if need be, with a random suffix: what `generateName` does.
pub(crate) fn generate_name(prefix: &str) -> String {
    let suffix = repeat_with(|| char::from(SUFFIX_ALPHABET[fastrand::usize(..SUFFIX_ALPHABET.len())]));
    prefix.chars().take(MAX_NAME_LENGTH - SUFFIX_LENGTH).chain(suffix.take(SUFFIX_LENGTH)).collect()
}

/// A random (version 4) UUID.
pub(crate) fn generate_uid() -> String {
    let random = |digits: usize| repeat_with(|| fastrand::digit(16)).take(digits).collect::<String>();
    format!("{}-{}-4{}-{:x}{}-{}", random(8), random(4), random(3), fastrand::u8(8..12), random(3), random(12))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generated_name_fits_in_a_label() {
        assert_eq!(generate_name("hello-").len(), 11);
        assert_eq!(generate_name(&"x".repeat(100)).len(), 63);
    }

    #[test]
    fn a_uid_has_the_shape_of_a_uuid() {
        let lengths: Vec<_> = generate_uid().split('-').map(str::len).collect();
        assert_eq!(lengths, [8, 4, 4, 4, 12]);
    }
}
