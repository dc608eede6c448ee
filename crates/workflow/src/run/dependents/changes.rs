//! Which variables differ from those of the last attempt, and whether a text reads one.

use std::collections::BTreeSet;

use serde_json::Value;
use tiphys_template::{Evaluator, Scope, Strictness, TagKind, Variables, expression_variables, tags};

/// The fields that hold an expression, or a variable's name, without braces.
const BARE_FIELDS: [&str; 4] = ["expression", "fromExpression", "from", "parameter"];
/// A value may hold a tag whose value holds another. The engine makes no more passes than these.
const PASSES: usize = 4;

/// The variables that something reads. A name may stand for all those below it, as `workflow.parameters` does.
#[derive(Default)]
pub(super) struct Reads(BTreeSet<String>);

impl Reads {
    pub(super) fn of(json: &Value) -> Self {
        let mut reads = Self::default();
        reads.add_json(json);
        reads
    }

    pub(super) fn of_text(text: &str) -> Self {
        let mut reads = Self::default();
        reads.add_text(text);
        reads
    }

    pub(super) fn of_expression(expression: &str) -> Self {
        let mut reads = Self::of_text(expression);
        reads.add_expression(expression);
        reads
    }

    pub(super) fn add_json(&mut self, json: &Value) {
        match json {
            Value::String(text) => self.add_text(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.add_text(key);
                    self.add_json(value);
                    if let Some(bare) = value.as_str().filter(|_| BARE_FIELDS.contains(&key.as_str())) {
                        // A name with a hyphen is no expression.
                        self.add(bare.trim());
                        self.add_expression(bare);
                    }
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn add_text(&mut self, text: &str) {
        for tag in tags(text) {
            match (tag.body.split_once("{{"), tag.kind) {
                // The inner tag gives the rest of the name, so it may be any that begins like this.
                (Some((start, inner)), _) => {
                    start.rsplit_once('.').into_iter().for_each(|(family, _)| self.add(family));
                    self.add(inner.rsplit("{{").next().unwrap_or(inner).trim());
                }
                (None, TagKind::Simple) => self.add(tag.body),
                (None, TagKind::Expression) => self.add_expression(tag.body),
            }
        }
    }

    fn add_expression(&mut self, expression: &str) {
        expression_variables(expression).unwrap_or_default().iter().for_each(|variable| self.add(&variable.name));
    }

    fn add(&mut self, name: &str) {
        let family = name.strip_suffix(".json").filter(|family| family.matches('.').count() == 1);
        self.0.insert(family.unwrap_or(name).to_owned());
    }
}

/// What becomes of a value.
pub(super) enum Fate {
    Same,
    /// With the new value, if that is known before any step has run.
    Differs(Option<String>),
}

/// The variables in sight from one template.
#[derive(Clone, Default)]
pub(super) struct Changes {
    differing: BTreeSet<String>,
    /// Those of the templates around it that differ. Only the spec's fields can read them.
    around: BTreeSet<String>,
    old: Variables,
    new: Variables,
}

impl Changes {
    pub(super) fn set(&mut self, name: &str, old: Option<&str>, fate: Fate) {
        let new = match fate {
            Fate::Same => old.map(str::to_owned),
            Fate::Differs(new) => {
                self.differing.insert(name.to_owned());
                new
            }
        };
        for (variables, value) in [(&mut self.old, old), (&mut self.new, new.as_deref())] {
            match value {
                Some(value) => variables.set(name, value),
                None => drop(variables.remove(name)),
            }
        }
    }

    /// Marks a variable, and all below it, as differing in a way that only the run will show. Says whether that is news.
    pub(super) fn unsettle(&mut self, name: String) -> bool {
        self.new.remove(&name);
        self.differing.insert(name)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.differing.is_empty()
    }

    pub(super) fn affect(&self, reads: &Reads) -> bool {
        reads.0.iter().any(|name| self.differs(name))
    }

    pub(super) fn affect_spec(&self, reads: &Reads) -> bool {
        reads.0.iter().any(|name| self.differs(name) || self.around.contains(name))
    }

    /// For a template that `outer` calls. `of_spec` is all that a pod may read through the spec.
    pub(super) fn nest_in(&mut self, outer: &Self, of_spec: &Reads) {
        let differing = of_spec.0.iter().filter(|name| outer.differs(name) || outer.around.contains(*name));
        self.around = differing.cloned().collect();
    }

    fn differs(&self, name: &str) -> bool {
        let below = format!("{name}.");
        let mut families = name.match_indices('.').map(|(end, _)| &name[..end]).chain([name]);
        families.any(|family| self.differing.contains(family))
            || self.differing.range(below.clone()..).next().is_some_and(|it| it.starts_with(&below))
    }

    pub(super) fn affect_json(&self, json: &Value) -> bool {
        self.affect(&Reads::of(json))
    }

    pub(super) fn fate_of(&self, text: &str) -> Fate {
        if !self.affect(&Reads::of_text(text)) {
            return Fate::Same;
        }
        match self.before_and_after(text) {
            Some((old, new)) if old == new => Fate::Same,
            both => Fate::Differs(both.map(|(_, new)| new)),
        }
    }

    /// The text with its tags filled in, if all that it reads is known both times.
    pub(super) fn before_and_after(&self, text: &str) -> Option<(String, String)> {
        fill(text, &self.old).zip(fill(text, &self.new))
    }
}

fn fill(text: &str, variables: &Variables) -> Option<String> {
    let (mut text, mut evaluator) = (text.to_owned(), Evaluator::new());
    for _ in 0..PASSES {
        if !text.contains("{{") {
            return Some(text);
        }
        // Otherwise `??` would take what we do not know for absent.
        Reads::of_text(&text).0.iter().all(|name| variables.get(name).is_some()).then_some(())?;
        text = evaluator.substitute(&text, variables, Strictness::Lenient).ok()?.into_owned();
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_parameter_is_seen_however_it_is_read() {
        let mut changes = Changes::default();
        changes.set("workflow.parameters.a-b", Some("1"), Fate::Differs(Some("2".into())));
        let readers = [
            json!("x {{ workflow.parameters.a-b }}"),
            json!("{{=asInt(workflow.parameters['a-b']) + 1}}"),
            json!("{{=workflow.parameters[item]}}"),
            json!("{{workflow.parameters.{{item}}}}"),
            json!("{{workflow.parameters.json}}"),
            json!({"{{workflow.parameters.a-b}}": 1}),
            json!({"expression": "workflow.parameters['a-b'] == '1'"}),
        ];
        readers.iter().for_each(|reader| assert!(changes.affect_json(reader), "{reader}"));
        let others = json!(["workflow.parameters.a-b", "{{workflow.parameters.a}}", "{{workflow.parameters.a-bc}}"]);
        assert!(!changes.affect_json(&others));
        assert!(matches!(changes.fate_of("{{=asInt(workflow.parameters['a-b']) > 0}}"), Fate::Same));
    }
}
