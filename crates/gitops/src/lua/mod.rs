//! Runs users' Lua with no access to the machine, within a budget of steps and memory.
//!
//! A script is compiled once. Each run gets an interpreter of its own, so no run can leave anything for the next.

mod budget;
mod compile;
mod convert;
mod pattern;

use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use mlua::chunk::ChunkMode;
use mlua::{Lua, LuaOptions, MultiValue, StdLib};
use serde_json::Value;

use budget::{Budget, MAX_MEMORY, MAX_STEPS};
use compile::{LineNumbers, bytecode};
use convert::MAX_DEPTH;

/// Takes away or meters what the standard libraries offer beyond the sandbox.
static PRELUDE: LazyLock<Result<Vec<u8>, Error>> =
    LazyLock::new(|| bytecode(include_str!("prelude.lua"), LineNumbers::Stripped));

/// Argo CD's `useOpenLibs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Libraries {
    /// The basic functions, `table`, and `require("os")`.
    Basic,
    /// Also `string`, `math` and `os`.
    Open,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the script does not compile: {0}")]
    Syntax(String),
    #[error("{0}")]
    Raised(String),
    #[error("the script was stopped at its limit of {MAX_STEPS} steps")]
    Steps,
    #[error("the script was stopped at its limit of {} MiB of memory", MAX_MEMORY >> 20)]
    Memory,
    #[error("a value is nested more than {MAX_DEPTH} deep, or contains itself")]
    Depth,
    #[error("the script returned {0}, which JSON cannot hold")]
    NotJson(String),
}

impl From<mlua::Error> for Error {
    fn from(error: mlua::Error) -> Self {
        match error {
            mlua::Error::SyntaxError { message, .. } => Self::Syntax(message),
            mlua::Error::MemoryError(_) => Self::Memory,
            mlua::Error::CallbackError { cause, .. } => mlua::Error::clone(&cause).into(),
            mlua::Error::RuntimeError(text) => {
                Self::Raised(text.split("\nstack traceback:").next().unwrap_or_default().to_owned())
            }
            other => Self::Raised(other.to_string()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Script {
    bytecode: Vec<u8>,
    libraries: Libraries,
}

impl Script {
    pub fn compile(source: &str, libraries: Libraries) -> Result<Self, Error> {
        Ok(Self { bytecode: bytecode(source, LineNumbers::Kept)?, libraries })
    }

    /// The last value that the script returns, or null. An empty table is an empty object.
    pub fn run(&self, globals: &[(&str, &Value)], now: Timestamp) -> Result<Value, Error> {
        let lua = self.interpreter()?;
        for (name, value) in globals {
            lua.globals().raw_set(*name, convert::to_lua(&lua, value)?)?;
        }
        let script = lua.load(self.bytecode.as_slice()).set_mode(ChunkMode::Binary).into_function()?;
        let budget = Budget::enforce(&lua)?;
        self.confine(&lua, &budget, now)?;
        let outcome = script.call::<MultiValue>(());
        if budget.is_spent() {
            return Err(Error::Steps);
        }
        outcome?.back().map_or(Ok(Value::Null), convert::to_json)
    }

    fn interpreter(&self) -> mlua::Result<Lua> {
        let libraries = match self.libraries {
            Libraries::Basic => StdLib::TABLE | StdLib::OS,
            Libraries::Open => StdLib::TABLE | StdLib::OS | StdLib::STRING | StdLib::MATH,
        };
        Lua::new_with(libraries, LuaOptions::new())
    }

    fn confine(&self, lua: &Lua, budget: &Budget, now: Timestamp) -> Result<(), Error> {
        let host = lua.create_table()?;
        host.raw_set("open", self.libraries == Libraries::Open)?;
        host.raw_set("now", now.as_second())?;
        host.raw_set("seconds", lua.create_function(|_, fields| Ok(unix_seconds(fields)))?)?;
        host.raw_set("charge", budget.charge_function(lua)?)?;
        host.raw_set("rehearse", pattern::rehearse_function(lua, budget.clone())?)?;
        let prelude = PRELUDE.as_deref().map_err(Clone::clone)?;
        Ok(lua.load(prelude).set_mode(ChunkMode::Binary).call(host)?)
    }
}

/// A date and a time of day in UTC. Fields past their range carry over, as in C's `mktime`.
fn unix_seconds((year, month, day, seconds): (i16, i32, i32, i32)) -> Option<i64> {
    let first = Date::new(year, 1, 1).ok()?.checked_add(Span::new().try_months(i64::from(month) - 1).ok()?).ok()?;
    let start = first.to_zoned(TimeZone::UTC).ok()?.timestamp().as_second();
    Some(start + (i64::from(day) - 1) * 86_400 + i64::from(seconds))
}
