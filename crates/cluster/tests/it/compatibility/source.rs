//! Reads the product's source: the fields that it declares, and where it uses them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) struct Field {
    pub(super) name: String,
    pub(super) wire_name: String,
    /// Every name in its type.
    pub(super) types: Vec<String>,
}

pub(super) fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A file or a folder below `crates`, without its comments, tests and validation.
pub(super) fn code(path: impl AsRef<Path>) -> String {
    let path = crates().join(path);
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        let counts = |entry: &PathBuf| entry.file_stem().is_some_and(|name| name != "tests" && name != "validate");
        return entries.filter(counts).map(code).collect();
    }
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// What stands between each `start` and the next `end`.
fn between<'a>(code: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(start).skip(1).map(move |rest| rest.split(end).next().unwrap())
}

fn methods(code: &str) -> impl Iterator<Item = &str> {
    between(code, " fn ", "\n    }")
}

/// The structs that `record!` declares, by name.
pub(super) fn records(code: &str) -> BTreeMap<String, Vec<Field>> {
    let structs = between(code, "\nrecord! {\n", "\n}\n").flat_map(|block| between(block, "pub struct ", "}"));
    let record = |text: &str| {
        let (head, body) = text.split_once('{').unwrap();
        let lines = body.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        (head.split(' ').next().unwrap().to_owned(), lines.map(Field::parse).collect())
    };
    structs.map(record).collect()
}

impl Field {
    fn parse(line: &str) -> Self {
        let (names, types) = line.trim_start_matches("..").split_once(": ").unwrap();
        let (name, wire_name) = match names.split_once(" as ") {
            Some((name, quoted)) => (name, quoted.trim_matches('"').to_owned()),
            None => (names, camel_case(names)),
        };
        // The one alias.
        let types = types.replace("LifecycleHooks", "LifecycleHook");
        let types = types.split(|letter| !is_in_name(letter) && letter != ':').map(str::to_owned).collect();
        Self { name: name.to_owned(), wire_name, types }
    }

    /// Whether `code` uses this field of `record`: itself, or through a method that `api` declares.
    pub(super) fn is_read(&self, record: &str, code: &str, api: &str) -> bool {
        let (pattern, block) = (format!("{record} {{"), format!("\nimpl {record} {{"));
        let is_named = |text: &str| text.split(|letter| !is_in_name(letter)).any(|word| word == self.name);
        let own = between(api, &block, "\n}\n").flat_map(methods);
        let others = methods(api).filter(|method| method.contains(record));
        let readers = own.chain(others).filter(|method| accesses(method, &self.name));
        let mut readers = readers.map(|method| method.split(['(', '<']).next().unwrap());
        accesses(code, &self.name)
            || code.contains(&format!("[\"{}\"]", self.wire_name))
            || between(code, &pattern, "}").any(|fields| !fields.contains(';') && is_named(fields))
            || readers
                .any(|method| code.contains(&format!(".{method}(")) || code.contains(&format!("{record}::{method}")))
    }
}

pub(super) fn accesses(code: &str, field: &str) -> bool {
    code.split(&format!(".{field}")).skip(1).any(|rest| !rest.starts_with(|next| is_in_name(next) || next == '('))
}

pub(super) fn snake_case(name: &str) -> String {
    name.chars().fold(String::new(), |mut snake, letter| {
        snake.extend((letter.is_uppercase() && !snake.is_empty()).then_some('_'));
        snake.push(letter.to_ascii_lowercase());
        snake
    })
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_').filter(|word| !word.is_empty());
    let first = words.next().unwrap().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

#[test]
fn a_field_that_nothing_uses_is_not_taken_for_read() {
    let api = "\nrecord! {\n    pub struct A {\n        on: bool,\n        once: bool,\n        pod_ip as \"podIP\": B,\n    }\n}\n\
        \nimpl A {\n    pub fn is_once(&self) -> bool {\n        self.once\n    }\n}\n";
    let fields = &records(api)["A"];
    let read = |code: &str| {
        let read = fields.iter().filter(|field| field.is_read("A", code, api));
        read.map(|field| field.wire_name.as_str()).collect::<Vec<_>>()
    };
    assert_eq!(read("a.on(); a.only; let B { on } = b;"), [""; 0]);
    assert_eq!(read("a.is_once()"), ["once"]);
    assert_eq!(read("let A { pod_ip, .. } = a; a.on"), ["on", "podIP"]);
}
