//! Paths with slashes, as text.

use crate::function::{Function, ok};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("base", 1, |call| ok(base(call.str(0)?))),
    Function::new("dir", 1, |call| ok(clean(split(call.str(0)?).0))),
    Function::new("clean", 1, |call| ok(clean(call.str(0)?))),
    Function::new("ext", 1, |call| {
        let (_, file) = split(call.str(0)?);
        ok(file.rfind('.').map_or("", |dot| &file[dot..]))
    }),
    Function::new("isAbs", 1, |call| ok(call.str(0)?.starts_with('/'))),
];

/// After the last slash.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn base(path: &str) -> &str {
    match split(path.trim_end_matches('/')).1 {
        "" if path.is_empty() => ".",
        "" => "/",
        name => name,
    }
}

fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut kept = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name == ".." && (is_absolute || kept.last().is_some_and(|last| *last != "..")) {
            kept.pop();
        } else {
            kept.push(name);
        }
    }
    match (is_absolute, kept.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}
