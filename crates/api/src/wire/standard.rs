//! Scalars and collections on the wire.

use std::collections::BTreeMap;

use serde_json::{Number, Value};

use super::{Reader, Wire};

/// An unquoted number or boolean is taken as text, as `argo submit` takes it.
impl Wire for String {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        match value {
            Value::String(text) => Some(text),
            Value::Bool(flag) => Some(flag.to_string()),
            Value::Number(number) => Some(decimal(&number)),
            other => reader.wrong_type("a string", &other),
        }
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

/// The shortest decimal form, with no exponent and no `.0`.
fn decimal(number: &Number) -> String {
    match number.as_f64() {
        Some(float) if number.is_f64() => float.to_string(),
        _ => number.to_string(),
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
