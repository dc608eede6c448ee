use std::collections::BTreeMap;

use super::expand::Expander;

/// Text whose every `$` is doubled comes out as it was.
pub fn pod_variables(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let variables = BTreeMap::from([("a".to_owned(), "$(b)".to_owned()), ("b".to_owned(), "é".to_owned())]);
    let expand = |text: &str| Expander::new().expand(text, &variables).ok();
    assert_eq!(expand(&text.replace('$', "$$")).as_deref(), Some(&*text));
    expand(&text).is_some()
}
