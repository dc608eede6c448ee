//! JSON into Lua values, and back.

use mlua::{Lua, Table};
use serde_json::{Map, Value};

use super::Error;
use super::budget::MAX_MEMORY;

pub(super) const MAX_DEPTH: usize = 128;

pub(super) fn to_lua(lua: &Lua, value: &Value) -> Result<mlua::Value, Error> {
    nested_to_lua(lua, value, 0)
}

fn nested_to_lua(lua: &Lua, value: &Value, depth: usize) -> Result<mlua::Value, Error> {
    if depth > MAX_DEPTH {
        return Err(Error::Depth);
    }
    Ok(match value {
        Value::Null => mlua::Nil,
        Value::Bool(truth) => mlua::Value::Boolean(*truth),
        Value::Number(number) => number.as_f64().map_or(mlua::Nil, mlua::Value::Number),
        Value::String(text) => mlua::Value::String(lua.create_string(text)?),
        Value::Array(items) => {
            let table = lua.create_table_with_capacity(items.len(), 0)?;
            // A nil would end the list for `ipairs`.
            for item in items.iter().filter(|item| !item.is_null()) {
                table.raw_push(nested_to_lua(lua, item, depth + 1)?)?;
            }
            mlua::Value::Table(table)
        }
        Value::Object(fields) => {
            let table = lua.create_table_with_capacity(0, fields.len())?;
            for (key, field) in fields {
                table.raw_set(key.as_str(), nested_to_lua(lua, field, depth + 1)?)?;
            }
            mlua::Value::Table(table)
        }
    })
}

pub(super) fn to_json(value: &mlua::Value) -> Result<Value, Error> {
    Export { bytes_left: MAX_MEMORY }.value(value, 0)
}

/// Lua shares tables and strings where JSON copies them, so a small result can be a huge document.
struct Export {
    bytes_left: usize,
}

impl Export {
    fn value(&mut self, value: &mlua::Value, depth: usize) -> Result<Value, Error> {
        // About what a value takes as an entry of a map.
        self.reserve(4 * size_of::<Value>())?;
        match value {
            mlua::Value::Nil => Ok(Value::Null),
            mlua::Value::Boolean(truth) => Ok((*truth).into()),
            mlua::Value::Integer(number) => Ok((*number).into()),
            mlua::Value::Number(number) if number.is_finite() => Ok((*number).into()),
            mlua::Value::Number(number) => Err(Error::NotJson(format!("the number {number}"))),
            mlua::Value::String(text) => self.text(text).map(Value::String),
            mlua::Value::Table(_) if depth >= MAX_DEPTH => Err(Error::Depth),
            mlua::Value::Table(table) => self.table(table, depth + 1),
            other => Err(Error::NotJson(format!("a {}", other.type_name()))),
        }
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<Value, Error> {
        let (mut fields, mut items) = (Map::new(), Vec::new());
        for entry in table.pairs::<mlua::Value, mlua::Value>() {
            match entry? {
                (mlua::Value::String(key), field) => drop(fields.insert(self.text(&key)?, self.value(&field, depth)?)),
                (mlua::Value::Integer(index), item) => items.push((index, self.value(&item, depth)?)),
                (key, _) => return Err(Error::NotJson(format!("a table with a {} as a key", key.type_name()))),
            }
        }
        if items.is_empty() {
            return Ok(Value::Object(fields));
        }
        items.sort_by_key(|(index, _)| *index);
        if !fields.is_empty() || (1..).zip(&items).any(|(expected, (index, _))| expected != *index) {
            return Err(Error::NotJson("a table that is neither a list nor a map".to_owned()));
        }
        Ok(items.into_iter().map(|(_, item)| item).collect())
    }

    fn text(&mut self, text: &mlua::LuaString) -> Result<String, Error> {
        self.reserve(text.as_bytes().len())?;
        Ok(text.to_string_lossy())
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Error::Memory)?;
        Ok(())
    }
}
