//! The shapes of Kubernetes' own kinds: its OpenAPI schemas, and the habits that those leave out.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::habits::{
    ALL_FIELDS, COUPLED, DEFAULTS, DROP_ZERO, FILLED_IN, KEEP_EMPTY_TEXT, KEEP_READ_ONLY, NAMES, SAME_AS,
};
use super::{Form, Shape, Struct};
use crate::value::members;

type Types = HashMap<String, Shape>;

/// Written by `scripts/update-built-in-kinds`.
const SCHEMAS: &str = include_str!("built_in.json");
const CONSISTENT: &str = "the tests check the built-in schemas and habits against each other";

static TYPES: LazyLock<Types> = LazyLock::new(|| {
    let schemas: Value = serde_json::from_str(SCHEMAS).expect(CONSISTENT);
    let mut types: Types = members(&schemas).map(|(name, schema)| (name.clone(), Shape::read(schema))).collect();
    types.insert("api.resource.Quantity".into(), Shape::of(Form::Quantity));
    add_zero_handling(&mut types);
    add_habits(&mut types);
    for (name, model) in SAME_AS {
        types.insert((*name).into(), types[*model].clone());
    }
    types
});

/// By a type's name, such as `core.v1.Container`, or by a kind's, such as `apps/v1/Deployment`.
pub(super) fn find(name: &str) -> Option<&'static Shape> {
    TYPES.get(name)
}

fn add_zero_handling(types: &mut Types) {
    for (type_name, shape) in types.iter_mut() {
        let Form::Struct(known) = &mut shape.form else { continue };
        for (name, field) in &mut known.fields {
            let is_plain_read_only = name == "readOnly" && !KEEP_READ_ONLY.contains(&type_name.as_str());
            field.drops_zero = matches!(field.form, Form::Text | Form::Bytes) || is_plain_read_only;
        }
    }
    for (fields, drops_zero) in [(DROP_ZERO, true), (KEEP_EMPTY_TEXT, false)] {
        each_field(types, fields, |field| field.drops_zero = drops_zero);
    }
}

fn add_habits(types: &mut Types) {
    for (type_name, defaults) in DEFAULTS {
        let defaults: Value = serde_json::from_str(defaults).expect(CONSISTENT);
        for (name, default) in members(&defaults) {
            field(types, type_name, name).default = Some(default.clone());
        }
    }
    for (type_name, names) in FILLED_IN {
        for name in names.split(' ') {
            let known = structure(types, type_name);
            known.fields.entry(name.into()).or_insert(Shape::of(Form::Unknown)).is_filled_in = true;
        }
    }
    for (type_name, names) in COUPLED {
        let known = structure(types, type_name);
        let is_meant = |name: &&String| match *names {
            ALL_FIELDS => *name != "name",
            _ => names.split(' ').any(|listed| listed == *name),
        };
        known.coupled = known.fields.keys().filter(is_meant).cloned().collect();
    }
    for (type_name, name, names) in NAMES {
        if let Form::List(list) = &mut field(types, type_name, name).form {
            list.names = *names;
        }
    }
}

fn each_field(types: &mut Types, fields: &[(&str, &str)], change: impl Fn(&mut Shape)) {
    for (type_name, names) in fields {
        names.split(' ').for_each(|name| change(field(types, type_name, name)));
    }
}

fn structure<'a>(types: &'a mut Types, type_name: &str) -> &'a mut Struct {
    match types.get_mut(type_name).map(|shape| &mut shape.form) {
        Some(Form::Struct(known)) => known,
        _ => panic!("{CONSISTENT}: {type_name}"),
    }
}

fn field<'a>(types: &'a mut Types, type_name: &str, name: &str) -> &'a mut Shape {
    structure(types, type_name).fields.get_mut(name).unwrap_or_else(|| panic!("{CONSISTENT}: {type_name}.{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_habit_and_reference_names_something_that_exists() {
        for (type_name, names) in COUPLED.iter().filter(|(_, names)| *names != ALL_FIELDS) {
            assert!(names.split(' ').all(|name| TYPES[*type_name].known_field(name).is_some()), "{type_name}");
        }
        for reference in SCHEMAS.split(r#""$ref":""#).skip(1) {
            let name = reference.split('"').next().unwrap();
            assert!(TYPES.contains_key(name), "{name}");
        }
    }
}
