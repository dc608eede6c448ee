//! Commands that a user can paste to reach the same workflow again.

use tiphys_operations::local::DEFAULT_NAMESPACE;

use crate::print::text::shell_word;

#[derive(Clone, Debug)]
pub(crate) struct Hints {
    is_local: bool,
    /// Each with a space before it.
    flags: String,
}

impl Hints {
    pub(crate) fn local(namespace: &str) -> Self {
        Self { is_local: true, flags: String::new() }.with("-n", Some(namespace).filter(|it| *it != DEFAULT_NAMESPACE))
    }

    pub(crate) fn cluster() -> Self {
        Self { is_local: false, flags: String::new() }
    }

    pub(crate) fn with(mut self, flag: &str, value: Option<&str>) -> Self {
        self.flags.extend(value.map(|value| format!(" {flag} {}", shell_word(value))));
        self
    }

    pub(crate) fn with_switch(mut self, flag: &str, is_given: bool) -> Self {
        self.flags.extend(is_given.then(|| format!(" {flag}")));
        self
    }

    pub(crate) fn flags(&self) -> &str {
        &self.flags
    }

    pub(crate) fn is_local(&self) -> bool {
        self.is_local
    }

    pub(crate) fn command(&self, verb: &str, name: &str) -> String {
        format!("tiphys {verb}{} {}{}", if self.is_local { " --local" } else { "" }, shell_word(name), self.flags)
    }
}
