//! Meters Lua's pattern matching.
//!
//! The matcher of the string library backtracks, can take years, and cannot be interrupted. So each search is first
//! rehearsed here, step by step against the budget. Only if that ends does the library run it, for the result.

use mlua::{Function, Lua};

use super::budget::Budget;

/// Lua's own limit.
const MAX_RECURSION: usize = 200;

/// `rehearse(text, pattern, start, scan)` gives the number of matches. `scan` is the library function's name.
pub(super) fn rehearse_function(lua: &Lua, budget: Budget) -> mlua::Result<Function> {
    lua.create_function(move |lua, (text, pattern, start, scan): (_, _, _, mlua::LuaString)| {
        // The library refuses any other arguments, in its own words.
        let (Some(text), Some(pattern)) = (lua.coerce_string(text)?, lua.coerce_string(pattern)?) else { return Ok(0) };
        let (text, pattern) = (text.as_bytes(), pattern.as_bytes());
        let start = match lua.coerce_number(start)?.unwrap_or(1.0) as i64 {
            from_end @ ..0 => text.len().saturating_sub(from_end.unsigned_abs() as usize),
            position => (position as usize).saturating_sub(1),
        };
        let (anchored, pattern) = match pattern.strip_prefix(b"^") {
            Some(rest) if scan != "gmatch" => (true, rest),
            _ => (false, &pattern[..]),
        };
        let only_first = scan == "find" || scan == "match";
        Rehearsal { text: &text, captures: Vec::new(), budget: &budget }.search(pattern, start, anchored, only_first)
    })
}

#[derive(Clone, Copy)]
enum Capture {
    Open(usize),
    Closed(usize, usize),
    Position,
}

struct Rehearsal<'a> {
    text: &'a [u8],
    captures: Vec<Capture>,
    budget: &'a Budget,
}

/// Where a match ends. A malformed pattern matches nothing here, and the library then says what is wrong with it.
type End = mlua::Result<Option<usize>>;

impl Rehearsal<'_> {
    fn search(&mut self, pattern: &[u8], mut at: usize, anchored: bool, only_first: bool) -> mlua::Result<usize> {
        let mut matches = 0;
        while at <= self.text.len() {
            self.captures.clear();
            let end = self.rest(pattern, at, 0)?;
            matches += usize::from(end.is_some());
            if anchored || (only_first && end.is_some()) {
                break;
            }
            at = end.unwrap_or(at).max(at + 1);
        }
        Ok(matches)
    }

    fn rest(&mut self, mut pattern: &[u8], mut at: usize, depth: usize) -> End {
        if depth > MAX_RECURSION {
            return Err(mlua::Error::runtime("pattern too complex"));
        }
        loop {
            self.budget.charge(1)?;
            let (end, rest) = match pattern {
                [] => return Ok(Some(at)),
                [b'$'] => return Ok((at == self.text.len()).then_some(at)),
                [b'(', b')', rest @ ..] => return self.open(Capture::Position, rest, at, depth),
                [b'(', rest @ ..] => return self.open(Capture::Open(at), rest, at, depth),
                [b')', rest @ ..] => return self.close(rest, at, depth),
                [b'%', b'b', open, close, rest @ ..] => (self.balanced(*open, *close, at)?, rest),
                [b'%', digit @ b'0'..=b'9', rest @ ..] => (self.captured_again(*digit, at)?, rest),
                [b'%', b'f', after @ ..] => {
                    let (set, rest) = split_class(after);
                    (self.frontier(set, at)?, rest)
                }
                _ => match split_class(pattern) {
                    (class, [repeat @ (b'*' | b'+' | b'-'), rest @ ..]) if self.has(class, at)? => {
                        return self.repeated(class, *repeat, rest, at, depth);
                    }
                    (class, [b'?', rest @ ..]) if self.has(class, at)? => match self.rest(rest, at + 1, depth + 1)? {
                        None => (Some(at), rest),
                        found => return Ok(found),
                    },
                    (_, [b'*' | b'-' | b'?', rest @ ..]) => (Some(at), rest),
                    (class, rest) => (self.has(class, at)?.then_some(at + 1), rest),
                },
            };
            let Some(end) = end else { return Ok(None) };
            (pattern, at) = (rest, end);
        }
    }

    fn repeated(&mut self, class: &[u8], repeat: u8, rest: &[u8], at: usize, depth: usize) -> End {
        let shortest = at + usize::from(repeat == b'+');
        let lazy = repeat == b'-';
        let mut end = shortest;
        while !lazy && self.has(class, end)? {
            end += 1;
        }
        loop {
            match self.rest(rest, end, depth + 1)? {
                None if lazy && self.has(class, end)? => end += 1,
                None if !lazy && end > shortest => end -= 1,
                outcome => return Ok(outcome),
            }
        }
    }

    fn open(&mut self, capture: Capture, rest: &[u8], at: usize, depth: usize) -> End {
        self.captures.push(capture);
        let end = self.rest(rest, at, depth + 1)?;
        self.captures.pop();
        Ok(end)
    }

    fn close(&mut self, rest: &[u8], at: usize, depth: usize) -> End {
        let innermost = self.captures.iter().enumerate().rev().find_map(|(index, capture)| match capture {
            Capture::Open(start) => Some((index, *start)),
            _ => None,
        });
        let Some((index, start)) = innermost else { return Ok(None) };
        self.captures[index] = Capture::Closed(start, at);
        let end = self.rest(rest, at, depth + 1)?;
        self.captures[index] = Capture::Open(start);
        Ok(end)
    }

    fn captured_again(&self, digit: u8, at: usize) -> End {
        let capture = digit.checked_sub(b'1').and_then(|index| self.captures.get(usize::from(index)));
        let Some(&Capture::Closed(start, end)) = capture else { return Ok(None) };
        self.budget.charge((end - start) as u64)?;
        Ok(self.text[at..].starts_with(&self.text[start..end]).then_some(at + end - start))
    }

    fn balanced(&self, open: u8, close: u8, at: usize) -> End {
        if self.text.get(at) != Some(&open) {
            return Ok(None);
        }
        let mut level = 1;
        for (index, &byte) in self.text.iter().enumerate().skip(at + 1) {
            self.budget.charge(1)?;
            level += if byte == close { -1 } else { i64::from(byte == open) };
            if level == 0 {
                return Ok(Some(index + 1));
            }
        }
        Ok(None)
    }

    fn frontier(&self, set: &[u8], at: usize) -> End {
        self.budget.charge(set.len() as u64)?;
        let byte = |index: Option<usize>| index.and_then(|index| self.text.get(index)).copied().unwrap_or(0);
        Ok((!in_class(set, byte(at.checked_sub(1))) && in_class(set, byte(Some(at)))).then_some(at))
    }

    fn has(&self, class: &[u8], at: usize) -> mlua::Result<bool> {
        self.budget.charge(1 + class.len() as u64 / 8)?;
        Ok(self.text.get(at).is_some_and(|&byte| in_class(class, byte)))
    }
}

/// What stands for one character at the start of a pattern, and the rest.
fn split_class(pattern: &[u8]) -> (&[u8], &[u8]) {
    let length = match pattern {
        [b'%', ..] => 2,
        [b'[', after @ ..] => {
            // The first member may be a `]`.
            let mut at = 1 + usize::from(after.first() == Some(&b'^'));
            loop {
                at += if pattern.get(at) == Some(&b'%') { 2 } else { 1 };
                if pattern.get(at).is_none_or(|&byte| byte == b']') {
                    break at + 1;
                }
            }
        }
        _ => 1,
    };
    pattern.split_at(length.min(pattern.len()))
}

fn in_class(class: &[u8], byte: u8) -> bool {
    match class {
        [b'.'] => true,
        [b'%', name] => in_named_class(*name, byte),
        [b'[', b'^', members @ .., b']'] => !in_set(members, byte),
        [b'[', members @ .., b']'] => in_set(members, byte),
        _ => class == [byte],
    }
}

fn in_set(mut members: &[u8], byte: u8) -> bool {
    loop {
        let (found, rest) = match members {
            [] => return false,
            [b'%', name, rest @ ..] => (in_named_class(*name, byte), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [member, rest @ ..] => (*member == byte, rest),
        };
        if found {
            return true;
        }
        members = rest;
    }
}

fn in_named_class(name: u8, byte: u8) -> bool {
    let found = match name.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'g' => byte.is_ascii_graphic(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b'\t'..=b'\r' | b' '),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return name == byte,
    };
    found != name.is_ascii_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rehearsal bounds the library's work only if the two take the same path.
    #[test]
    fn the_rehearsal_finds_what_the_library_finds() {
        let lua = Lua::new();
        let compare = r#"
            local rehearse, seed = ..., 1
            local function some(choices, most)
              local picked = {}
              for at = 1, most do
                seed = seed * 16807 % 2147483647
                picked[at] = choices[seed % (#choices + 3) + 1] or ""
              end
              return table.concat(picked)
            end
            local parts = {"a", "b", ".", "%a", "%D", "%.", "[a-c]", "[^%d]", "[]a]", "[a-]", "*", "+", "-", "?", "(", ")",
              "()", "(a*)", "%1", "%b()", "%f[%w]", "^", "$", "[", "%"}
            local valid = 0
            for _ = 1, 20000 do
              local text, pattern = some({"a", "a", "b", "1", "(", ")", "]", "-", ".", " "}, 8), some(parts, 4)
              local ok, _, matches = pcall(string.gsub, text, pattern, "")
              local rehearsed = rehearse(text, pattern, 1, "gsub")
              assert(not ok or rehearsed == matches, text .. " against " .. pattern)
              valid = valid + (ok and matches > 0 and 1 or 0)
            end
            return valid"#;
        let rehearse = rehearse_function(&lua, Budget::default()).unwrap();
        assert!(lua.load(compare).call::<u32>(rehearse).unwrap() > 1000);
    }
}
