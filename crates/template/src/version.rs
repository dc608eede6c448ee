//! Semantic versions, read as loosely as Sprig reads them: `v1.2` is `1.2.0`.

use std::cmp::Ordering;
use std::fmt;

use crate::error::{Result, invalid};
use crate::go::quote;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Major, minor and patch.
    pub(crate) numbers: [u64; 3],
    pub(crate) prerelease: String,
    pub(crate) metadata: String,
    pub(crate) original: String,
}

impl Version {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let version = Self::parse_pattern(text, &[]).map(|(version, _)| version);
        version.ok_or_else(|| invalid!("invalid semantic version {}", quote(text)))
    }

    /// Also returns how many numbers come before the end or the first of `wildcards`. The rest are 0.
    pub(crate) fn parse_pattern(text: &str, wildcards: &[&str]) -> Option<(Self, usize)> {
        let (rest, metadata) = split_label(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (core, prerelease) = split_label(rest, '-')?;
        let is_padded_number = |part: &str| part.len() > 1 && part.starts_with('0') && is_number(part);
        if prerelease.split('.').any(is_padded_number) || core.split('.').count() > 3 {
            return None;
        }
        let (mut numbers, mut given) = ([0; 3], 0);
        for part in core.split('.').take_while(|part| !wildcards.contains(part)) {
            numbers[given] = part.parse().ok()?;
            given += 1;
        }
        let (prerelease, metadata) = (prerelease.to_owned(), metadata.to_owned());
        Some((Self { numbers, prerelease, metadata, original: text.to_owned() }, given))
    }

    /// Metadata does not count, and a prerelease comes before its release.
    pub(crate) fn precedence(&self, other: &Self) -> Ordering {
        fn identifiers(prerelease: &str) -> impl Iterator<Item = std::result::Result<u64, &str>> {
            // `Ok` sorts before `Err`, as a number does before a word.
            prerelease.split('.').map(|part| part.parse().map_err(|_| part))
        }
        (self.numbers, self.prerelease.is_empty())
            .cmp(&(other.numbers, other.prerelease.is_empty()))
            .then_with(|| identifiers(&self.prerelease).cmp(identifiers(&other.prerelease)))
    }

    /// The next major (0), minor (1) or patch (2) release. A prerelease's next patch is its own release.
    pub(crate) fn next(&self, position: usize) -> Self {
        let mut next = Self { numbers: self.numbers, ..Self::default() };
        next.numbers[position] =
            self.numbers[position].saturating_add((position < 2 || self.prerelease.is_empty()).into());
        next.numbers[position + 1..].fill(0);
        next.original = format!("{}{next}", if self.original.starts_with('v') { "v" } else { "" });
        next
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|digit| digit.is_ascii_digit())
}

fn split_label(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((before, label)) = text.split_once(mark) else { return Some((text, "")) };
    let is_identifier =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    label.split('.').all(is_identifier).then_some((before, label))
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        let labels = [('-', &self.prerelease), ('+', &self.metadata)];
        labels
            .iter()
            .filter(|(_, label)| !label.is_empty())
            .try_for_each(|(mark, label)| write!(formatter, "{mark}{label}"))
    }
}
