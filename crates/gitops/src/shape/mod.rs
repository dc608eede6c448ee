//! What a kind's schema says about comparing and merging its fields.

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Shape;

impl Shape {
    pub(crate) fn of_custom(_schema: &Value) -> Self {
        Self
    }
}
