//! Message declarations, read from `.wire` files.
//!
//! A declaration is `Name: FIELD, FIELD`, and goes on over indented lines. A field is `NUMBER jsonName [TYPE]`.
//!
//! | type | in JSON | in protobuf |
//! | --- | --- | --- |
//! | `string` (the default), `bool`, `int` | as named | as named; any varint |
//! | `bytes` | base64 | bytes |
//! | `time` | RFC 3339 | Kubernetes' `Time` or `MicroTime` |
//! | `intstr` | a number or a string | Kubernetes' `IntOrString` |
//! | `json` | any value | its text, in field 1 of a message |
//! | `[]T`, `{}T` | an array, an object | a repeated field, a map |
//! | `*T` | a zero value is kept, not left out | |
//! | `name!` | | required, so always written |
//! | `NUMBER ..Message` | its fields lie beside these | a message |
//!
//! No message may contain itself, so the declarations bound the depth of every walk.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

const MODEL: [&str; 4] = [
    include_str!("model/kubernetes.wire"),
    include_str!("model/applications.wire"),
    include_str!("model/sets.wire"),
    include_str!("model/registry.wire"),
];

#[derive(Debug)]
pub(super) struct Message {
    pub(super) fields: Vec<Field>,
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) number: u32,
    pub(super) name: &'static str,
    pub(super) form: Form,
    pub(super) kind: Kind,
    pub(super) is_required: bool,
    pub(super) keeps_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    One,
    List,
    Map,
    Inline,
}

#[derive(Debug)]
pub(super) enum Kind {
    Text,
    Flag,
    Int,
    Bytes,
    Time,
    IntOrText,
    Json,
    Message(Arc<Message>),
}

impl Message {
    /// By its name in JSON, where Go disregards case.
    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find_map(|field| match (&field.kind, field.form) {
            (Kind::Message(inner), Form::Inline) => inner.field(name),
            _ => field.name.eq_ignore_ascii_case(name).then_some(field),
        })
    }

    /// The fields along a dotted path.
    pub(super) fn path(&self, path: &str) -> Option<Vec<&Field>> {
        let mut message = Some(self);
        let step = |name| {
            let field = message?.field(name)?;
            message = match (&field.kind, field.form) {
                (Kind::Message(inner), Form::One) => Some(inner),
                _ => None,
            };
            Some(field)
        };
        path.split('.').map(step).collect()
    }
}

#[derive(Clone, Default)]
pub(super) struct Schema(BTreeMap<&'static str, Arc<Message>>);

type Unread = BTreeMap<&'static str, &'static str>;

impl Schema {
    /// The messages that all services share, and these.
    ///
    /// # Panics
    /// At a faulty declaration, which is part of the program: every start of the server reads them all.
    pub(super) fn with(declarations: &'static str) -> Self {
        static SHARED: LazyLock<Schema> = LazyLock::new(|| Schema::default().extended(&MODEL));
        SHARED.clone().extended(&[declarations])
    }

    pub(super) fn message(&self, name: &str) -> Arc<Message> {
        Arc::clone(self.0.get(name).unwrap_or_else(|| panic!("the message {name} is not declared")))
    }

    fn extended(mut self, files: &[&'static str]) -> Self {
        let mut unread: Unread = files.iter().copied().flat_map(declarations).collect();
        while let Some(name) = unread.keys().next().copied() {
            self.read(name, &mut unread);
        }
        self
    }

    fn read(&mut self, name: &'static str, unread: &mut Unread) -> Arc<Message> {
        if let Some(text) = unread.remove(name) {
            let fields = text.split(',').map(str::trim).filter(|field| !field.is_empty());
            let fields = fields.map(|field| self.field(field, unread).unwrap_or_else(|| panic!("{name}: {field}")));
            let message = Message { fields: fields.collect() };
            self.0.insert(name, Arc::new(message));
        }
        self.message(name)
    }

    fn field(&mut self, text: &'static str, unread: &mut Unread) -> Option<Field> {
        let mut words = text.split_whitespace();
        let (number, name) = (words.next()?.parse().ok()?, words.next()?);
        let spelling = if name.starts_with("..") { name } else { words.next().unwrap_or("string") };
        let (keeps_zero, spelling) = (spelling.starts_with('*'), spelling.trim_start_matches('*'));
        let (form, spelling) = [("[]", Form::List), ("{}", Form::Map), ("..", Form::Inline), ("", Form::One)]
            .into_iter()
            .find_map(|(mark, form)| Some((form, spelling.strip_prefix(mark)?)))?;
        let kind = match spelling {
            "string" => Kind::Text,
            "bool" => Kind::Flag,
            "int" => Kind::Int,
            "bytes" => Kind::Bytes,
            "time" => Kind::Time,
            "intstr" => Kind::IntOrText,
            "json" => Kind::Json,
            message => Kind::Message(self.read(message, unread)),
        };
        let (is_required, name) = (name.ends_with('!'), name.trim_end_matches('!'));
        words.next().is_none().then_some(Field { number, name, form, kind, is_required, keeps_zero })
    }
}

/// Each name with the text of its fields.
fn declarations(mut file: &'static str) -> Vec<(&'static str, &'static str)> {
    let mut found = Vec::new();
    while !file.is_empty() {
        let line_ends = file.match_indices('\n').map(|(at, _)| at + 1);
        let end = line_ends.into_iter().find(|at| !file[*at..].starts_with(' ')).unwrap_or(file.len());
        let declaration;
        (declaration, file) = file.split_at(end);
        found.extend(declaration.split_once(':').filter(|_| !declaration.starts_with('#')));
    }
    found
}
