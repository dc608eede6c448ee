//! Text for people and programs.

mod document;
mod line;
pub(crate) mod phase;
mod stream;
mod table;
pub(crate) mod text;
pub(crate) mod time;

pub(crate) use self::document::Syntax;
pub(crate) use self::line::{Line, Tone};
pub(crate) use self::stream::Stream;
pub(crate) use self::table::table;
