//! The small languages inside a workflow: `{{tags}}`, expr with Sprig, and `when`. Also the Go templates of
//! ApplicationSets, which [`GoTemplates`] renders with the same Sprig.
//!
//! An [`Evaluator`] runs them against a [`Scope`] of variables. Nothing here does I/O, and the time and the random
//! seed are given by the caller, so the same inputs always give the same result.

mod cache;
mod constraint;
mod context;
mod error;
mod evaluator;
mod expr;
mod function;
pub mod go;
mod gotemplate;
pub mod jq;
pub mod jsonpath;
pub mod limits;
mod scope;
mod sprig;
mod substitute;
mod tag;
mod value;
mod version;
mod when;

pub use constraint::Constraint;
pub use context::AmbientUse;
pub use error::{Cause, Error};
pub use evaluator::Evaluator;
pub use expr::{VariableUse, expression_variables};
pub use gotemplate::{GoTemplateError, GoTemplates, MissingKey, normalize_name, slug};
pub use scope::{Layers, Scope, Variables};
pub use substitute::Strictness;
pub use tag::{Tag, TagKind, tags};
pub use value::{List, Map, Value};
pub use version::Version;
pub use when::check_when;
