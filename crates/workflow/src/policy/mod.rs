//! What an administrator adds to every workflow, and what they let its author choose.

mod defaults;
mod plugins;
mod restrictions;

pub use self::defaults::{add_default_metadata, over_defaults};
pub use self::plugins::{PLUGIN_TYPE, plugin_config_map, plugin_of};
pub use self::restrictions::{Allowlist, Referencing, require_unchanged};
