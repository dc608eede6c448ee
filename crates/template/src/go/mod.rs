//! The formats of Go's standard library that show through in workflows.

pub(crate) mod duration;
pub(crate) mod fmt;
pub(crate) mod json;
pub(crate) mod layout;
pub(crate) mod math;
pub(crate) mod regexp;
pub(crate) mod strconv;
pub(crate) mod strings;
pub(crate) mod time;
pub(crate) mod time_parse;

pub use fmt::sprintf;
pub use json::{decoded, from_json, to_json};
pub use strconv::quote;
pub use time_parse::parse as parse_time;
