//! The resources of Argo Workflows.
//!
//! Go's zero values are kept: an empty string, list or map is unset. A field is a `String` rather than an enum
//! wherever a `{{tag}}` may stand in it.

mod artifact;
mod body;
mod cron;
mod event;
mod flow;
mod location;
mod metrics;
mod node;
mod parameter;
mod progress;
mod repository;
mod retry;
mod spec;
mod status;
mod store;
mod synchronization;
mod task;
mod template;

pub use artifact::*;
pub use body::*;
pub use cron::*;
pub use event::*;
pub use flow::*;
pub use location::*;
pub use metrics::*;
pub use node::*;
pub use parameter::*;
pub use progress::*;
pub use repository::*;
pub use retry::*;
pub use spec::*;
pub use status::*;
pub use store::*;
pub use synchronization::*;
pub use task::*;
pub use template::*;
