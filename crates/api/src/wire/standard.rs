//! Scalars and collections on the wire.

use std::collections::BTreeMap;

use serde_json::Value;

use super::reader::describe;
use super::{FieldProblemKind, Reader, Wire};

impl Wire for String {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        if value.is_number() || value.is_boolean() {
            reader.report(FieldProblemKind::Unquoted { found: describe(&value) });
        }
        scalar_text(value).map_or_else(|other| reader.wrong_type("a string", &other), Some)
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

/// A string, a boolean, or a number in its shortest decimal form. Anything else is handed back.
pub(super) fn scalar_text(value: Value) -> Result<String, Value> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Number(number) => Ok(match number.as_f64() {
            Some(float) if number.is_f64() => float.to_string(),
            _ => number.to_string(),
        }),
        other => Err(other),
    }
}

/// Holders of Argo's `AnyString`, for which every scalar is proper input.
pub(crate) trait AnyStrings: Default {
    fn read_any(value: Value, reader: &mut Reader) -> Self;
}

impl AnyStrings for Option<String> {
    fn read_any(value: Value, reader: &mut Reader) -> Self {
        Some(any_string(value, reader))
    }
}

impl AnyStrings for Vec<String> {
    fn read_any(value: Value, reader: &mut Reader) -> Self {
        let items = reader.list(value).into_iter().flatten().enumerate();
        items.map(|(index, item)| reader.at_index(index, |reader| any_string(item, reader))).collect()
    }
}

fn any_string(value: Value, reader: &mut Reader) -> String {
    let is_text = value.is_string();
    match scalar_text(value) {
        Ok(text) if is_text => text,
        Ok(read) => {
            reader.report(FieldProblemKind::Normalized { read: read.clone() });
            read
        }
        Err(other) => {
            reader.report(FieldProblemKind::ReadAsEmpty { found: describe(&other) });
            String::new()
        }
    }
}

impl Wire for bool {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        value.as_bool().or_else(|| reader.wrong_type("true or false", &value))
    }

    fn is_unset(&self) -> bool {
        !self
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Wire for $integer {
            fn read(value: Value, reader: &mut Reader) -> Option<Self> {
                let Some(whole) = whole_number(&value) else { return reader.wrong_type("an integer", &value) };
                Self::try_from(whole).ok().or_else(|| {
                    reader.invalid(format!("{value} is outside the range {} to {}", Self::MIN, Self::MAX))
                })
            }

            fn is_unset(&self) -> bool {
                *self == 0
            }
        }
    )*};
}
integers!(i32, i64, u64);

pub(super) fn whole_number(value: &Value) -> Option<i128> {
    let number = value.as_number()?;
    number.as_i128().or_else(|| number.as_f64().filter(|float| float.fract() == 0.0).map(|float| float as i128))
}

impl Wire for Value {
    fn read(value: Value, _: &mut Reader) -> Option<Self> {
        Some(value)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        T::read(value, reader).map(Some)
    }

    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

impl<T: Wire> Wire for Box<T> {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        T::read(value, reader).map(Box::new)
    }

    fn is_unset(&self) -> bool {
        T::is_unset(self)
    }
}

/// A wrong item becomes a default one, so that the indexes of the others still match the document.
impl<T: Wire + Default> Wire for Vec<T> {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        let items = reader.list(value)?.into_iter().enumerate();
        Some(items.map(|(index, item)| reader.at_index(index, |reader| reader.or_default(item))).collect())
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl<T: Wire + Default> Wire for BTreeMap<String, T> {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        let mut map = Self::new();
        for (key, value) in reader.object(value)? {
            let value = reader.field(&key, value);
            map.insert(key, value);
        }
        Some(map)
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}
