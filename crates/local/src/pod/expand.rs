//! Kubernetes' `$(VAR)` references.

use std::collections::BTreeMap;

use super::error::SetupError;

/// For all of one container's text together. Variables that each repeat the last would otherwise double without end.
pub(super) const MAX_EXPANDED_BYTES: usize = 64 << 20;

pub(super) struct Expander {
    bytes_left: usize,
}

impl Expander {
    pub(super) fn new() -> Self {
        Self { bytes_left: MAX_EXPANDED_BYTES }
    }

    /// `$$` becomes `$`, and a reference to an unknown variable stays as it is.
    pub(super) fn expand(&mut self, text: &str, variables: &BTreeMap<String, String>) -> Result<String, SetupError> {
        let mut expanded = String::with_capacity(text.len());
        // No reference begins after the last `)`, and knowing so keeps the search linear.
        let unclosed = text.len() - text.rfind(')').unwrap_or(0);
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            let reference = after.strip_prefix('(').filter(|_| after.len() > unclosed);
            let (replacement, remaining) = match reference.and_then(|inside| inside.split_once(')')) {
                Some((name, remaining)) => {
                    let as_written = &rest[before.len()..rest.len() - remaining.len()];
                    (variables.get(name).map_or(as_written, String::as_str), remaining)
                }
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            self.spend(replacement.len())?;
            expanded.extend([before, replacement]);
            rest = remaining;
        }
        Ok(expanded + rest)
    }

    /// Counts text that is brought in from elsewhere.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), SetupError> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(SetupError::TooLarge)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_expand_as_the_kubelet_expands_them() {
        let variables = BTreeMap::from([("A".into(), "1".into()), ("B".into(), "$(A)".into())]);
        for (text, expected) in [
            ("$(A)-$(A)", "1-1"),
            ("$(B)", "$(A)"),
            ("$$(A) $$$(A) $$", "$(A) $1 $"),
            ("$(date +%s) $(echo $$) $()", "$(date +%s) $(echo $$) $()"),
            ("$A ${A} $", "$A ${A} $"),
            ("$(A) $(A $$", "1 $(A $"),
            ("é$é", "é$é"),
        ] {
            assert_eq!(Expander::new().expand(text, &variables).unwrap(), expected);
        }
    }

    #[test]
    fn the_limit_counts_every_byte() {
        let variables = BTreeMap::from([("A".to_owned(), "x".repeat(1 << 20))]);
        assert!(Expander::new().expand(&"$(A)".repeat(63), &variables).is_ok());
        assert!(Expander::new().expand(&"$(A)".repeat(65), &variables).is_err());
    }

    #[test]
    fn variables_that_double_each_other_hit_the_limit() {
        let mut expander = Expander::new();
        let mut variables = BTreeMap::from([("A".to_owned(), "x".repeat(1024))]);
        let error = (0..64).find_map(|_| match expander.expand("$(A)$(A)", &variables) {
            Ok(doubled) => variables.insert("A".into(), doubled).and(None),
            Err(error) => Some(error),
        });
        assert_eq!(error.unwrap().to_string(), "its command and environment expand to more than 64 MiB");
    }
}
