//! What a kind's schema says about comparing and merging its fields.

mod built_in;
mod habits;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::value::{items, members, text};

static UNKNOWN: Shape = Shape::of(Form::Unknown);

/// The type of one value, and what the API server does where it is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    form: Form,
    pub(crate) default: Option<Value>,
    /// The server chooses a value where none is given, as it does a Service's address.
    pub(crate) is_filled_in: bool,
    /// The server does not store `""`, `0` or `false` here.
    pub(crate) drops_zero: bool,
    /// A strategic merge patch replaces this object instead of merging it.
    pub(crate) is_patched_whole: bool,
    /// Whether server-side apply replaces this object. Unset, its type decides.
    is_atomic: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Unknown,
    Text,
    /// A number or a boolean.
    Scalar,
    Quantity,
    /// Base64.
    Bytes,
    Struct(Struct),
    Map(Box<Shape>),
    List(Box<List>),
    /// One of the built-in types.
    Named(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Struct {
    fields: BTreeMap<String, Shape>,
    /// Fields that exclude or follow from each other: where git changes one, those that it does not set must go.
    pub(crate) coupled: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct List {
    items: Shape,
    /// The fields that tell items apart. None, in a set.
    pub(crate) keys: Vec<String>,
    /// The one key by which a strategic merge patch finds items.
    pub(crate) patch_key: Option<String>,
    merges_in_patch: bool,
    merges_in_apply: bool,
    pub(crate) names: Names,
}

/// What the server demands of the `name` of items that are told apart by something else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Names {
    Free,
    Unique,
    /// Unique, and only a list's sole item may have none.
    Required,
}

impl Shape {
    const fn of(form: Form) -> Self {
        Self { form, default: None, is_filled_in: false, drops_zero: false, is_patched_whole: false, is_atomic: None }
    }

    pub(crate) fn unknown() -> &'static Self {
        &UNKNOWN
    }

    pub(crate) fn of_built_in(api_version: &str, kind: &str) -> Option<&'static Self> {
        built_in::find(&format!("{api_version}/{kind}"))
    }

    /// The shape of a custom kind, whose metadata is as any object's whatever its schema says.
    pub(crate) fn of_custom(schema: &Value) -> Self {
        let mut fields = read_fields(schema);
        fields.insert("metadata".into(), Self::of(Form::Named("meta.v1.ObjectMeta".into())));
        Self::of(Form::Struct(Struct { fields, coupled: Vec::new() }))
    }

    /// Reads an OpenAPI schema.
    fn read(schema: &Value) -> Self {
        Self {
            default: schema.get("default").cloned(),
            is_patched_whole: schema["x-kubernetes-patch-strategy"] == "replace",
            is_atomic: schema["x-kubernetes-map-type"].as_str().map(|map_type| map_type == "atomic"),
            ..Self::of(read_form(schema))
        }
    }

    fn definition(&self) -> &Self {
        match &self.form {
            Form::Named(name) => built_in::find(name).unwrap_or(&UNKNOWN),
            _ => self,
        }
    }

    /// Never [`Form::Named`].
    pub(crate) fn form(&self) -> &Form {
        &self.definition().form
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.is_atomic.or(self.definition().is_atomic).unwrap_or(false)
    }

    /// `None` for a field that the type does not have.
    pub(crate) fn known_field(&self, name: &str) -> Option<&Self> {
        match self.form() {
            Form::Struct(known) => known.fields.get(name),
            Form::Map(values) => Some(values),
            _ => Some(&UNKNOWN),
        }
    }

    pub(crate) fn field(&self, name: &str) -> &Self {
        self.known_field(name).unwrap_or(&UNKNOWN)
    }

    pub(crate) fn list(&self) -> Option<&List> {
        if let Form::List(list) = self.form() { Some(list) } else { None }
    }

    pub(crate) fn item(&self) -> &Self {
        self.list().map_or(&UNKNOWN, |list| &list.items)
    }

    /// The list's rules, if its items merge one by one. Otherwise it is replaced whole.
    pub(crate) fn merged_list(&self, is_server_side: bool) -> Option<&List> {
        self.list().filter(|list| if is_server_side { list.merges_in_apply } else { list.merges_in_patch })
    }

    /// Adds the defaults, as the server does to a custom resource.
    pub(crate) fn fill(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.item().fill(item)),
            Value::Object(fields) => {
                if let Form::Struct(known) = self.form() {
                    for (name, default) in
                        known.fields.iter().filter_map(|(name, field)| Some((name, field.default.as_ref()?)))
                    {
                        fields.entry(name).or_insert_with(|| default.clone());
                    }
                }
                fields.iter_mut().for_each(|(name, field)| self.field(name).fill(field));
            }
            _ => {}
        }
    }
}

impl List {
    /// What tells `item` from the others: an object of its keys or, in a set, the item itself.
    pub(crate) fn identity(&self, item: &Value) -> Value {
        if self.keys.is_empty() {
            return item.clone();
        }
        let value = |key: &str| item.get(key).filter(|given| !given.is_null() && *given != "");
        let keys =
            self.keys.iter().filter_map(|key| Some((key, value(key).or(self.items.field(key).default.as_ref())?)));
        keys.map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

fn read_fields(schema: &Value) -> BTreeMap<String, Shape> {
    members(&schema["properties"]).map(|(name, field)| (name.clone(), Shape::read(field))).collect()
}

fn read_form(schema: &Value) -> Form {
    if let Some(name) = schema["$ref"].as_str() {
        Form::Named(name.into())
    } else if schema["items"].is_object() {
        Form::List(Box::new(read_list(schema)))
    } else if schema["properties"].is_object() {
        Form::Struct(Struct { fields: read_fields(schema), coupled: Vec::new() })
    } else if schema["additionalProperties"].is_object() {
        Form::Map(Box::new(Shape::read(&schema["additionalProperties"])))
    } else if schema["x-kubernetes-int-or-string"] == true && text(&schema["pattern"]).contains("[KMGTPE]i") {
        Form::Quantity
    } else {
        match text(&schema["type"]) {
            "string" if schema["format"] == "byte" => Form::Bytes,
            "string" => Form::Text,
            "integer" | "number" | "boolean" => Form::Scalar,
            _ => Form::Unknown,
        }
    }
}

fn read_list(schema: &Value) -> List {
    let keys = Vec::from_iter(items(&schema["x-kubernetes-list-map-keys"]).iter().map(|key| text(key).to_owned()));
    List {
        items: Shape::read(&schema["items"]),
        patch_key: schema["x-kubernetes-patch-merge-key"].as_str().map(str::to_owned),
        merges_in_patch: text(&schema["x-kubernetes-patch-strategy"]).contains("merge"),
        merges_in_apply: !keys.is_empty() || schema["x-kubernetes-list-type"] == "set",
        keys,
        names: Names::Free,
    }
}
