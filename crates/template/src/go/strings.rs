//! The parts of Go's `strings` that differ from Rust's, or that can make far more than they are given.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{DecodeError, Engine, alphabet};

use crate::Value;
use crate::error::{Result, invalid};
use crate::limits::{BYTES_PER_STEP, VALUE_BYTES};

/// Go maps each character to one character, so `ß` stays `ß`.
pub(crate) fn upper_char(character: char) -> char {
    let mut mapped = character.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(character) } else { character }
}

pub(crate) fn lower_char(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub(crate) fn upper(text: &str) -> String {
    text.chars().map(upper_char).collect()
}

pub(crate) fn lower(text: &str) -> String {
    text.chars().map(lower_char).collect()
}

/// Go's strings may hold any bytes. Each one that is not UTF-8 becomes U+FFFD, as it does when Argo stores it.
pub(crate) fn from_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

/// A count where a negative number means no limit.
pub(crate) fn at_most(count: i64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Separator {
    Dropped,
    Kept,
}

/// `strings.SplitN` and `SplitAfterN`. An empty separator splits into characters.
pub(crate) fn split(text: &str, separator: &str, count: i64, treatment: Separator) -> Result<Vec<Value>> {
    let count = at_most(count);
    if count == 0 || (text.is_empty() && separator.is_empty()) {
        return Ok(Vec::new());
    }
    let kept = if treatment == Separator::Kept { separator.len() } else { 0 };
    let cuts = text.match_indices(separator).map(|(index, _)| index);
    let mut parts = Vec::new();
    let mut start = 0;
    for cut in cuts.filter(|&cut| !separator.is_empty() || (cut != 0 && cut != text.len())).take(count - 1) {
        VALUE_BYTES.check(parts.len() * BYTES_PER_STEP)?;
        parts.push(text[start..cut + kept].into());
        start = cut + separator.len();
    }
    parts.push(text[start..].into());
    Ok(parts)
}

pub(crate) fn replace(text: &str, old: &str, new: &str, count: i64) -> Result<String> {
    VALUE_BYTES.check(text.matches(old).take(at_most(count)).count().saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, at_most(count)))
}

pub(crate) fn repeat(text: &str, count: usize) -> Result<String> {
    VALUE_BYTES.check(text.len().saturating_mul(count))?;
    Ok(if text.is_empty() { String::new() } else { text.repeat(count) })
}

pub(crate) fn join<S: Borrow<str>>(parts: &[S], separator: &str) -> Result<String> {
    VALUE_BYTES.check(parts.len().saturating_mul(separator.len()))?;
    Ok(parts.join(separator))
}

/// Go's decoder skips line breaks, and does not mind stray bits in the last character.
pub(crate) fn from_base64(text: &str) -> Result<Vec<u8>> {
    const DECODER: GeneralPurpose =
        GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
    let text = text.replace(['\r', '\n'], "");
    DECODER.decode(&text).map_err(|error| {
        let offset = match error {
            DecodeError::InvalidByte(offset, _) | DecodeError::InvalidLastSymbol(offset, _) => offset,
            DecodeError::InvalidLength(_) | DecodeError::InvalidPadding => text.len() / 4 * 4,
        };
        let offset = text.find(|it: char| !it.is_ascii_alphanumeric() && !"+/=".contains(it)).unwrap_or(offset);
        invalid!("illegal base64 data at input byte {offset}")
    })
}

/// Drops any of `characters` from both ends.
pub(crate) fn trim<'a>(text: &'a str, characters: &str) -> &'a str {
    let characters: BTreeSet<char> = characters.chars().collect();
    text.trim_matches(|character| characters.contains(&character))
}
