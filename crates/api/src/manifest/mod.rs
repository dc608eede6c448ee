//! Manifests, read as Kubernetes and `argo submit` read them.
//!
//! [`decode_text`] turns a file's bytes into text, [`parse`] splits that into [`Document`]s, and
//! [`Document::decode`] gives a typed resource with everything that is wrong with it. Spans are byte ranges of the
//! decoded text.

mod builder;
mod document;
mod encoding;
mod error;
mod json;
mod laxity;
mod node;
mod scalar;
mod write;
mod yaml;

use std::ops::Range;

use serde_json::Value;

use self::builder::{Builder, Tree};
pub use self::document::{Decoded, Document, Location, Problem};
pub use self::encoding::{EncodingError, decode_text};
use self::error::Fault;
pub use self::error::{Error, ErrorKind};
use self::laxity::Mender;
pub use self::write::{to_go_yaml, to_yaml};

/// The most text in one file, with aliases expanded.
pub const MAX_BYTES: usize = 64 << 20;
/// The most scalars, lists and objects in one file, with aliases expanded.
pub const MAX_VALUES: usize = 2_000_000;
/// The deepest nesting. It is below `serde_json`'s limit, so that whatever is read can be stored and read again.
pub const MAX_DEPTH: usize = 100;
/// Aliases may add this many values for each one written, beyond [`FREE_ALIASED_VALUES`].
pub const MAX_ALIAS_RATIO: usize = 100;
pub const FREE_ALIASED_VALUES: usize = 10_000;
/// How much text is parsed again to get past non-standard YAML. Beyond it, the next such place is a syntax error.
pub const MAX_REPARSED_BYTES: usize = 16 << 20;

/// A range of bytes in the decoded text.
pub type Span = Range<usize>;

/// What a file holds.
#[derive(Clone, Debug, Default)]
pub struct Parsed {
    /// In order, without empty documents, and with each `List` replaced by its items.
    pub documents: Vec<Document>,
    /// One for each document that could not be read. Reading stops at a limit.
    pub errors: Vec<Error>,
}

impl Parsed {
    /// The documents, or the first error.
    pub fn into_result(self) -> Result<Vec<Document>, Error> {
        self.errors.into_iter().next().map_or(Ok(self.documents), Err)
    }
}

/// Reads a stream of YAML or JSON documents.
pub fn parse(text: &str) -> Parsed {
    let (trees, errors) = read_trees(text);
    let mut documents = Vec::new();
    for tree in trees {
        Document::new(tree).flatten_into(&mut documents);
    }
    Parsed { documents, errors }
}

/// Reads one YAML or JSON value, such as a `podSpecPatch`. Empty text is null.
pub fn parse_value(text: &str) -> Result<Value, Error> {
    let (trees, errors) = read_trees(text);
    match (errors.into_iter().next(), trees.as_slice()) {
        (Some(error), _) => Err(error),
        (None, []) => Ok(Value::Null),
        (None, [tree]) => Ok(tree.root.to_value()),
        (None, [_, second, ..]) => Err(ErrorKind::SeveralDocuments.at(second.root.span.clone()).locate(text, (0, 1))),
    }
}

fn read_trees(text: &str) -> (Vec<Tree>, Vec<Error>) {
    if text.len() > MAX_BYTES {
        return (Vec::new(), vec![ErrorKind::TooLarge.at(0..0).locate(text, (0, 1))]);
    }
    let mut builder = Builder::default();
    let mut mender = Mender::default();
    let mut errors: Vec<Error> = Vec::new();
    for section in sections(text) {
        let Err(fault) = read_section(&text[section.clone()], section.start, &mut builder, &mut mender) else {
            continue;
        };
        builder.abandon_document();
        let is_limit = fault.kind.is_limit();
        errors.push(fault.locate(text, errors.last().map_or((0, 1), |last| (last.span.start, last.line))));
        if is_limit {
            break;
        }
    }
    (builder.finish(), errors)
}

/// JSON is tried first because it is not quite a subset of the YAML that Kubernetes reads.
fn read_section(section: &str, offset: usize, builder: &mut Builder, mender: &mut Mender) -> Result<(), Fault> {
    let Some(inside) = section.trim_start().strip_prefix(['{', '[']) else {
        return yaml::read(section, offset, builder, mender);
    };
    let Err(json_fault) = json::check(section, offset) else { return json::read(section, offset, builder) };
    let meant_as_json = inside.trim_start().starts_with('"');
    yaml::read(section, offset, builder, mender).map_err(|fault| match fault.kind {
        ErrorKind::Yaml(_) if meant_as_json => json_fault,
        _ => fault,
    })
}

/// The stretches between `---` and `...` lines that hold more than comments and directives.
///
/// Kubernetes also splits before it parses. A fault in one document then cannot hide the others.
fn sections(text: &str) -> Vec<Span> {
    let mut sections = Vec::new();
    let mut start = None;
    let mut end = 0;
    for line in text.split_inclusive(['\n', '\r']) {
        let line_start = end;
        end += line.len();
        let line = line.trim_start_matches('\u{feff}');
        let after_marker = (line.strip_prefix("---").or_else(|| line.strip_prefix("...")))
            .filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n', '#']));
        if after_marker.is_some() {
            sections.extend(start.take().map(|start| start..line_start));
        }
        let content = after_marker.unwrap_or(line);
        let is_blank = content.trim_ascii_start().bytes().next().is_none_or(|first| first == b'#');
        if start.is_none() && !is_blank && !content.starts_with('%') {
            start = Some(end - content.len());
        }
    }
    sections.extend(start.map(|start| start..end));
    sections
}
