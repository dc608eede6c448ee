//! What is stored: local runs, the archive and offloaded nodes.
//!
//! A [`Store`] of local runs is a folder that any number of processes may use at once:
//!
//! ```text
//! runs.db          SQLite: each run's Workflow in parts, one row a node; a local server's templates and CronWorkflows
//! runs/UID/lock    locked by the process that runs the workflow, for as long as it lives
//! runs/UID/...     the run's logs, artifacts and volumes
//! ```

mod error;
mod files;
mod lease;
pub mod locks;
pub mod nodes;
mod parts;
pub mod persistence;
pub mod postgres;
mod read;
mod request;
mod resources;
mod schema;
mod setup;
mod store;
mod writer;

pub use error::{DatabaseError, Error};
pub use files::default_folder;
pub use lease::Lease;
pub use request::Request;
pub use resources::ResourceKey;
pub use setup::{Runtime, Settings, Setup};
pub use store::{RunKey, Store};
pub use writer::{Extent, Writer};
