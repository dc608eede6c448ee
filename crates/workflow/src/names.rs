//! Kubernetes' rules for names. What passes them is safe in a URL and in a selector.

const MAX_SHORT_LENGTH: usize = 63;
const MAX_OBJECT_NAME_LENGTH: usize = 253;

pub fn is_namespace(text: &str) -> bool {
    is_name(text, "-", MAX_SHORT_LENGTH) && is_lower_case(text)
}

pub fn is_object_name(text: &str) -> bool {
    is_name(text, "-.", MAX_OBJECT_NAME_LENGTH) && is_lower_case(text)
}

/// Prometheus' rule, for a label too.
pub fn is_metric_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn is_label_key(text: &str) -> bool {
    let (domain, name) = text.split_once('/').map_or((None, text), |(domain, name)| (Some(domain), name));
    domain.is_none_or(|domain| domain.split('.').all(is_namespace)) && is_name(name, "-_.", MAX_SHORT_LENGTH)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_name(text, "-_.", MAX_SHORT_LENGTH)
}

/// Letters and digits, with `separators` between them but not at either end.
fn is_name(text: &str, separators: &str, max_length: usize) -> bool {
    let is_separator = |character| separators.contains(character);
    (1..=max_length).contains(&text.len())
        && text.trim_matches(is_separator) == text
        && text.chars().all(|character| character.is_ascii_alphanumeric() || is_separator(character))
}

fn is_lower_case(text: &str) -> bool {
    !text.contains(|character: char| character.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_has_a_meaning_in_a_url_is_a_name() {
        assert!(is_object_name("a-1.b"));
        for text in ["", "..", "a/b", "a?watch=1", "a#b", "a%2f", "a,b", "A"] {
            assert!(!is_object_name(text) && !is_namespace(text), "{text}");
        }
    }
}
