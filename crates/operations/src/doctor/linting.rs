//! The checks of `lint`, on objects that a cluster holds.

use std::collections::BTreeMap;

use serde_json::Value;
use tiphys_api::Segment;

use super::{Gravity, Report, Subject};
use crate::inputs::Diagnostic;
use crate::inputs::batch::as_file;
use crate::inputs::files::File;

/// Knows which object each text stands for, since a workflow's problem may lie in a template that it uses.
#[derive(Default)]
pub(super) struct Linting(BTreeMap<String, Subject>);

impl Linting {
    pub(super) fn file(&mut self, object: &Value, report: &mut Report) -> File {
        let subject = Subject::of(object);
        let fields = object.as_object().into_iter().flatten().filter(|(name, _)| *name != "status");
        let without_status = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut faults = Vec::new();
        let file = as_file(&subject.to_string(), Value::Object(without_status), &mut faults);
        self.0.insert(subject.to_string(), subject);
        self.record(&file, faults, report);
        file
    }

    /// `diagnostics` are from the check of `file`.
    pub(super) fn record(&self, file: &File, diagnostics: Vec<Diagnostic>, report: &mut Report) {
        for diagnostic in diagnostics {
            let source = diagnostic.place.as_ref().map_or(&file.source, |place| &place.source);
            let Some(subject) = self.0.get(&source.name) else { continue };
            let field = if diagnostic.path.is_root() { String::new() } else { diagnostic.path.to_string() };
            // That of a setting begins with the name of its ConfigMap, and its key.
            let message =
                diagnostic.message.strip_prefix(&format!("{}: ", subject.name)).unwrap_or(&diagnostic.message);
            let key = diagnostic
                .path
                .segments()
                .get(1)
                .and_then(|it| if let Segment::Key(key) = it { Some(key) } else { None });
            let message = key.and_then(|key| message.strip_prefix(&format!("{key}: "))).unwrap_or(message);
            let hint =
                diagnostic.suggestion.as_ref().map(|name| format!("; did you mean '{name}'?")).unwrap_or_default();
            report.add(weigh(subject, &field, &diagnostic), subject, &field, format!("{message}{hint}"));
        }
    }
}

/// Most of lint's warnings hold under Argo as well, so they are only notes.
fn weigh(subject: &Subject, field: &str, diagnostic: &Diagnostic) -> Gravity {
    const NEEDLESS: [&str; 3] = ["tunes Argo CD's own programs", "can alter an app's status", "no longer reads it"];
    let says = |phrase: &str| diagnostic.message.contains(phrase);
    match subject.kind.as_str() {
        // A controller goes on in spite of it, as Argo's does.
        _ if says("unknown field") => Gravity::Note,
        _ if diagnostic.is_error() || says("not built") => Gravity::Unsupported,
        "ConfigMap" if !NEEDLESS.into_iter().any(says) => Gravity::Different,
        _ if field.contains("compare-options") => Gravity::Different,
        _ => Gravity::Note,
    }
}
