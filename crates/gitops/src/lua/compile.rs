//! Source text into bytecode.

use std::borrow::Cow;

use mlua::chunk::ChunkMode;
use mlua::{Lua, LuaOptions, StdLib};

use super::Error;
use super::budget::MAX_MEMORY;

/// Each costs another compilation.
const MAX_UNKNOWN_ESCAPES: usize = 200;

#[derive(PartialEq)]
pub(super) enum LineNumbers {
    Kept,
    Stripped,
}

pub(super) fn bytecode(source: &str, lines: LineNumbers) -> Result<Vec<u8>, Error> {
    let lua = Lua::new_with(StdLib::NONE, LuaOptions::new())?;
    lua.set_memory_limit(MAX_MEMORY)?;
    let (mut source, mut repairs) = (Cow::from(source), 0);
    loop {
        // Only text: Lua does not verify bytecode, so a user's could read and write any memory.
        let error = match lua.load(&*source).set_name("=<string>").set_mode(ChunkMode::Text).into_function() {
            Ok(function) => return Ok(function.dump(lines == LineNumbers::Stripped)),
            Err(error) => Error::from(error),
        };
        source = without_unknown_escape(&source, &error).filter(|_| repairs < MAX_UNKNOWN_ESCAPES).ok_or(error)?.into();
        repairs += 1;
    }
}

/// Argo CD's Lua reads `"\."` as `"."`, and this one refuses it. So the backslash that `error` points at is dropped.
fn without_unknown_escape(source: &str, error: &Error) -> Option<String> {
    let Error::Syntax(message) = error else { return None };
    let (line, escape) = message.strip_prefix("<string>:")?.split_once(": invalid escape sequence near '")?;
    let escape = escape.strip_suffix('\'')?;
    let line_start: usize = source.split_inclusive('\n').take(line.parse::<usize>().ok()? - 1).map(str::len).sum();
    let is_escaped = |at: usize| source[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
    let mut places = source[line_start..].match_indices(escape).map(|(offset, _)| line_start + offset);
    let at = places.find(|&at| !is_escaped(at))?;
    Some([&source[..at], source.get(at + 1..)?].concat())
}
