//! Reads `k8s-openapi` types with the same tolerance and the same reports as ours.
//!
//! Their `Deserialize` code says what it wants at each step, field names included. [`Lenient`] answers with the input
//! where that fits, and otherwise reports a problem and answers with a zero value so that decoding goes on.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::value::StrDeserializer;
use serde::de::{self, Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde::ser::{self, SerializeMap};
use serde_json::{Error, Value};

use super::standard::{scalar_text, whole_number};
use super::{FieldProblemKind, Object, Reader, Record, Wire};
use crate::{k8s, quantity};

macro_rules! kubernetes_types {
    ($($name:ident),* $(,)?) => {$(
        impl Wire for k8s::$name {
            fn read(value: Value, reader: &mut Reader) -> Option<Self> {
                read(value, reader)
            }

            fn is_unset(&self) -> bool {
                *self == Self::default()
            }
        }
    )*};
}

kubernetes_types! {
    Affinity, ByteString, ConfigMap, ConfigMapKeySelector, Container, HostAlias, LabelSelector, LocalObjectReference,
    ObjectMeta, ObjectReference, PersistentVolumeClaim, Pod, PodDNSConfig, PodDisruptionBudgetSpec, PodResourceClaim,
    PodSecurityContext, PodSpec, ResourceRequirements, Secret, SecretKeySelector, Toleration, Volume, VolumeMount,
}

fn read<T: DeserializeOwned>(value: Value, reader: &mut Reader) -> Option<T> {
    T::deserialize(Lenient { value, reader }).map_or_else(|error| reader.invalid(error), Some)
}

/// A number that is not a 32-bit integer is kept as text, for whoever uses it to judge.
impl Wire for k8s::IntOrString {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        match whole_number(&value).map(i32::try_from) {
            Some(Ok(integer)) => Some(Self::Int(integer)),
            _ if value.is_string() || value.is_number() => scalar_text(value).ok().map(Self::String),
            _ => reader.wrong_type("an integer or a string", &value),
        }
    }
}

impl Wire for k8s::Time {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        let time = value.as_str().and_then(|text| text.parse().ok());
        time.map(Self).or_else(|| reader.wrong_type("a time such as 2006-01-02T15:04:05Z", &value))
    }
}

impl Wire for k8s::Quantity {
    fn read(value: Value, reader: &mut Reader) -> Option<Self> {
        let text = scalar_text(value).map_or_else(|other| reader.wrong_type("a quantity", &other), Some)?;
        quantity::parse(&text).map_or_else(|error| reader.invalid(error), |_| Some(Self(text)))
    }
}

static CONTAINER_FIELDS: LazyLock<&[&str]> = LazyLock::new(|| {
    let mut fields: &[&str] = &[];
    let _always_refused = k8s::Container::deserialize(FieldProbe(&mut fields));
    fields
});

impl Record for k8s::Container {
    fn has_field(name: &str) -> bool {
        CONTAINER_FIELDS.contains(&name)
    }

    fn field_names() -> Vec<&'static str> {
        CONTAINER_FIELDS.to_vec()
    }

    fn read_fields(fields: Object, reader: &mut Reader) -> Self {
        reader.or_default(Value::Object(fields))
    }

    fn write_fields<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let fields = serde_json::to_value(self).map_err(ser::Error::custom)?;
        fields.as_object().into_iter().flatten().try_for_each(|(key, value)| map.serialize_entry(key, value))
    }
}

/// Learns a struct's field names by letting it ask for them.
struct FieldProbe<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldProbe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("a probe holds no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// A value on its way into a `k8s-openapi` type.
struct Lenient<'a> {
    value: Value,
    reader: &'a mut Reader,
}

impl Lenient<'_> {
    fn take<T: Wire + Default>(self) -> T {
        self.reader.or_default(self.value)
    }
}

impl<'de> Deserializer<'de> for Lenient<'_> {
    type Error = Error;

    /// Of the types that we embed, only `IntOrString` does not say what it wants.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.take() {
            k8s::IntOrString::Int(integer) => visitor.visit_i32(integer),
            k8s::IntOrString::String(text) => visitor.visit_string(text),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.take())
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i32(self.take())
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i64(self.take())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.take())
    }

    /// Only `ByteString` borrows its text, which must be base64. Go skips line breaks in it.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut text: String = self.reader.or_default(self.value);
        text.retain(|c| c != '\n' && c != '\r');
        if BASE64_STANDARD.decode(&text).is_err() {
            self.reader.report(FieldProblemKind::Invalid("the value is not valid base64".to_owned()));
            text.clear();
        }
        visitor.visit_str(&text)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        let inner = match name {
            "Quantity" => self.take::<Option<k8s::Quantity>>().map_or_else(|| "0".into(), |quantity| quantity.0.into()),
            "Time" | "MicroTime" => {
                self.take::<Option<k8s::Time>>().map(|time| time.0).unwrap_or_default().to_string().into()
            }
            _ => self.value,
        };
        visitor.visit_newtype_struct(inner)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.reader.list(self.value).unwrap_or_default();
        visitor.visit_seq(Items { items: items.into_iter().enumerate(), reader: self.reader })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let object = self.reader.object(self.value).unwrap_or_default();
        visitor.visit_map(Entries::new(object, self.reader))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(self.struct_entries(name, fields))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct enum identifier
        ignored_any
    }
}

impl<'a> Lenient<'a> {
    fn struct_entries(self, name: &str, fields: &'static [&'static str]) -> Entries<'a> {
        let object = match self.value {
            Value::Null => None,
            value => self.reader.fields(value, &|key| fields.contains(&key), &|| fields.to_vec()),
        };
        let mut object = object.unwrap_or_default();
        object.retain(|_, value| !value.is_null());
        if matches!(name, "ConfigMap" | "PersistentVolumeClaim" | "Pod" | "Secret") {
            // The caller chose the type. `k8s-openapi` would give up on a mismatch that Go never looks at.
            object.remove("apiVersion");
            object.remove("kind");
        }
        Entries::new(object, self.reader)
    }
}

struct Items<'a> {
    items: std::iter::Enumerate<std::vec::IntoIter<Value>>,
    reader: &'a mut Reader,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some((index, value)) = self.items.next() else { return Ok(None) };
        self.reader.at_index(index, |reader| seed.deserialize(Lenient { value, reader })).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

struct Entries<'a> {
    rest: serde_json::map::IntoIter,
    current: (String, Value),
    reader: &'a mut Reader,
}

impl<'a> Entries<'a> {
    fn new(object: Object, reader: &'a mut Reader) -> Self {
        Self { rest: object.into_iter(), current: Default::default(), reader }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(StrDeserializer::new(&self.current.0)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, value) = std::mem::take(&mut self.current);
        self.reader.at_key(&key, |reader| seed.deserialize(Lenient { value, reader }))
    }
}
