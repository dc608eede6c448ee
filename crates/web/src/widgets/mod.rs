//! The pieces that pages are made of. Text is escaped wherever it is put, and nothing here can undo that.

mod controls;
mod dialog;
mod editor;
mod events;
mod icon;
mod layout;
mod status;
mod text;
mod time;

pub(crate) use self::controls::{choice, field, filters, hidden, option, search_box, text_field};
pub(crate) use self::dialog::{Action, Weight};
pub(crate) use self::editor::Editor;
pub(crate) use self::events::events;
pub(crate) use self::icon::Icon;
pub(crate) use self::layout::{Facts, PAGE_SIZE, card, empty, notice, paged, pager, table, tabs};
pub(crate) use self::status::{Status, Tone, meter};
pub(crate) use self::text::{chips, counted, linked, yaml, yaml_text};
pub(crate) use self::time::{age, lasting};
