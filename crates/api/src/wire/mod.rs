//! How types cross the wire.
//!
//! Writing is plain serde. Reading is not, because serde stops at the first error and loses track of flattened
//! fields: a [`Reader`] walks a JSON value, notes every problem with its path, and always yields what it understood.

mod kubernetes;
mod macros;
mod problem;
mod reader;
mod standard;

use serde::Serialize;
use serde::ser::SerializeMap;
use serde_json::Value;

pub(crate) use macros::{CamelCase, choice, deserialize_through_wire, record};
pub(crate) use problem::MAX_REPORT_BYTES;
pub use problem::{FieldProblem, FieldProblemKind};
pub(crate) use reader::Reader;

pub(crate) type Object = serde_json::Map<String, Value>;

/// A type that can be a field of a resource.
pub(crate) trait Wire: Serialize + Sized {
    /// `None` leaves the field unset: `value` spells "unset", or is wrong and the reader has been told.
    fn read(value: Value, reader: &mut Reader) -> Option<Self>;

    /// Whether this is a zero value, which is left out on write.
    fn is_unset(&self) -> bool {
        false
    }
}

/// A type made of named fields, which another record may take in as its own.
pub(crate) trait Record: Sized {
    fn has_field(name: &str) -> bool;

    fn field_names() -> Vec<&'static str>;

    /// Reads an object whose keys are all fields, in their exact spelling.
    fn read_fields(fields: Object, reader: &mut Reader) -> Self;

    fn write_fields<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}
