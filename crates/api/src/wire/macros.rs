//! Declarations of wire types.

/// Declares structs whose fields are all public, and optional on the wire.
///
/// | form | meaning |
/// | --- | --- |
/// | `on_exit: T` | `onExit` on the wire, left out when it is a zero value |
/// | `pod_ip as "podIP": T` | a name that is not plain camel case |
/// | `name: T = always` | written even when empty, because the schema requires it |
/// | `value: Option<String> = any_string` | read as Argo's `AnyString` |
/// | `..location: T` | last: the fields of `T` lie beside these |
/// | `struct Workflow as "Workflow"` | a resource, written with its `apiVersion` and `kind` |
macro_rules! record {
    ($(
        $(#[$attribute:meta])*
        pub struct $name:ident $(as $kind:literal)? {
            $($(#[$field_attribute:meta])* $field:ident $(as $key:literal)?: $type:ty $(= $mode:ident)?,)*
            $(..$flat:ident: $flat_type:ty,)?
        }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$field_attribute])* pub $field: $type,)*
            $(pub $flat: $flat_type,)?
        }

        $(impl $name {
            pub const KIND: &'static str = $kind;
        })?

        #[allow(unused, reason = "which arguments are used depends on the fields")]
        const _: () = {
            use serde::ser::{Serialize, SerializeMap, Serializer};
            use $crate::wire::{Object, Reader, Record, Wire, record};

            const KEYS: &[&str] = &[$(record!(@key $field $($key)?),)* $(record!(@head "apiVersion" $kind), "kind")?];

            impl Record for $name {
                fn has_field(name: &str) -> bool {
                    KEYS.contains(&name) $(|| <$flat_type>::has_field(name))?
                }

                fn field_names() -> Vec<&'static str> {
                    [KEYS $(, &<$flat_type>::field_names())?].concat()
                }

                fn read_fields(mut fields: Object, reader: &mut Reader) -> Self {
                    $(fields.remove(record!(@head "apiVersion" $kind)); fields.remove("kind");)?
                    Self {
                        $($field: {
                            let key = record!(@key $field $($key)?);
                            record!(@read $($mode)?)(reader, key, fields.remove(key).unwrap_or_default())
                        },)*
                        $($flat: Record::read_fields(fields, reader),)?
                    }
                }

                fn write_fields<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                    $(map.serialize_entry("apiVersion", $crate::names::API_VERSION)?; map.serialize_entry("kind", $kind)?;)?
                    $(if record!(@is_written self.$field, $($mode)?) {
                        map.serialize_entry(record!(@key $field $($key)?), &self.$field)?;
                    })*
                    $(self.$flat.write_fields(map)?;)?
                    Ok(())
                }
            }

            impl Wire for $name {
                fn read(value: serde_json::Value, reader: &mut Reader) -> Option<Self> {
                    reader.record(value)
                }

                fn is_unset(&self) -> bool {
                    true $(&& self.$field.is_unset())* $(&& self.$flat.is_unset())?
                }
            }

            impl Serialize for $name {
                fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let mut map = serializer.serialize_map(None)?;
                    self.write_fields(&mut map)?;
                    map.end()
                }
            }
        };

        $crate::wire::deserialize_through_wire!($name);
    )+};

    (@key $field:ident $key:literal) => { $key };
    (@key $field:ident) => {{
        const KEY: &str = $crate::wire::CamelCase::of(stringify!($field)).as_str();
        KEY
    }};
    (@head $first:literal $rest:literal) => { $first };
    (@read any_string) => { Reader::any_string };
    (@read $(always)?) => { Reader::field };
    (@is_written $value:expr, always) => { true };
    (@is_written $value:expr, $(any_string)?) => { !$value.is_unset() };
}

/// Declares enums for closed sets of words. The first variant is the default.
macro_rules! choice {
    ($(
        $(#[$attribute:meta])*
        pub enum $name:ident { $($(#[$variant_attribute:meta])* $variant:ident $(as $word:literal)?),+ $(,)? }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$variant_attribute])* $variant,)+
        }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];
            const WORDS: &'static [&'static str] = &[$($crate::wire::choice!(@word $variant $($word)?)),+];

            /// Argo's spelling.
            pub const fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }

            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|choice| choice.as_str() == word)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl $crate::wire::Wire for $name {
            fn read(value: serde_json::Value, reader: &mut $crate::wire::Reader) -> Option<Self> {
                reader.choice(value, Self::WORDS).map(|position| Self::ALL[position])
            }

            fn is_unset(&self) -> bool {
                self.as_str().is_empty()
            }
        }

        $crate::wire::deserialize_through_wire!($name);
    )+};

    (@word $variant:ident $word:literal) => { $word };
    (@word $variant:ident) => { stringify!($variant) };
}

/// Lets a wire type be part of any serde type.
macro_rules! deserialize_through_wire {
    ($name:ty) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::json::read(serde_json::Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use {choice, deserialize_through_wire, record};

/// A field's wire name, computed at compile time.
pub(crate) struct CamelCase {
    bytes: [u8; 48],
    length: usize,
}

impl CamelCase {
    pub(crate) const fn of(snake_case: &str) -> Self {
        let source = snake_case.as_bytes();
        let mut name = Self { bytes: [0; 48], length: 0 };
        let mut at = 0;
        while at < source.len() {
            if source[at] != b'_' {
                let starts_word = at > 0 && source[at - 1] == b'_';
                name.bytes[name.length] = if starts_word { source[at].to_ascii_uppercase() } else { source[at] };
                name.length += 1;
            }
            at += 1;
        }
        name
    }

    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(name) => name,
            Err(_) => panic!("field names are ASCII"),
        }
    }
}
