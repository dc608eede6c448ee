//! kubectl's JSONPath templates, such as `{range .items[*]}{.metadata.name}{"\n"}{end}`.
//!
//! This dialect is not that of the `jsonpath` function of expressions: it is a template, and a missing key is no error.

mod parser;

use std::cmp::Ordering;

use serde_json::Value;
use tiphys_template::go;

use crate::outputs::MAX_PARAMETER_BYTES;

/// How many values one template may visit.
const MAX_STEPS: usize = 10_000_000;

#[derive(Debug)]
pub(super) struct Template(Vec<Part>);

#[derive(Debug)]
enum Part {
    Text(String),
    Print(Path),
    Range(Path, Vec<Part>),
}

#[derive(Debug)]
struct Path {
    from_root: bool,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    /// The children that any of these pick.
    Pick(Vec<Pick>),
    /// The value itself and all lists and objects below it.
    Descend,
}

#[derive(Debug)]
enum Pick {
    Field(String),
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: usize,
    },
    All,
    /// The items for which the operand exists, or compares so with another.
    Filter(Operand, Option<(&'static [Option<Ordering>], Operand)>),
}

#[derive(Debug)]
enum Operand {
    Path(Path),
    Literal(Value),
}

impl Template {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        parser::parse(text).map(Self)
    }

    pub(super) fn render(&self, root: &Value) -> Result<String, String> {
        let mut renderer = Renderer { root, steps: 0, output: String::new() };
        renderer.render(&self.0, root)?;
        Ok(renderer.output)
    }
}

struct Renderer<'a> {
    root: &'a Value,
    steps: usize,
    output: String,
}

impl<'a> Renderer<'a> {
    fn render(&mut self, parts: &'a [Part], current: &'a Value) -> Result<(), String> {
        for part in parts {
            match part {
                Part::Text(text) => self.write(text)?,
                Part::Print(path) => {
                    for (position, value) in self.select(path, current)?.into_iter().enumerate() {
                        self.write(if position == 0 { "" } else { " " })?;
                        self.write(&value.as_str().map_or_else(|| go::to_json(value), str::to_owned))?;
                    }
                }
                Part::Range(path, body) => {
                    self.select(path, current)?.into_iter().try_for_each(|item| self.render(body, item))?;
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<(), String> {
        self.output.push_str(text);
        if self.output.len() > MAX_PARAMETER_BYTES {
            return Err(format!("the output is larger than the limit of {} MiB", MAX_PARAMETER_BYTES >> 20));
        }
        self.spend(1)
    }

    fn spend(&mut self, steps: usize) -> Result<(), String> {
        self.steps += steps;
        if self.steps > MAX_STEPS { Err(format!("it takes more than the limit of {MAX_STEPS} steps")) } else { Ok(()) }
    }

    fn select(&mut self, path: &'a Path, current: &'a Value) -> Result<Vec<&'a Value>, String> {
        let mut values = vec![if path.from_root { self.root } else { current }];
        for step in &path.steps {
            for value in std::mem::take(&mut values) {
                let count = values.len();
                match step {
                    Step::Descend => descend(value, &mut values),
                    Step::Pick(picks) => picks.iter().try_for_each(|pick| self.pick(pick, value, &mut values))?,
                }
                self.spend(1 + values.len() - count)?;
            }
        }
        Ok(values)
    }

    fn pick(&mut self, pick: &'a Pick, value: &'a Value, picked: &mut Vec<&'a Value>) -> Result<(), String> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let position = |index: i64| usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok();
        let out_of_bounds = |index| format!("array index out of bounds: index {index}, length {}", items.len());
        match pick {
            Pick::Field(name) => picked.extend(value.get(name)),
            Pick::All => picked.extend(children(value)),
            Pick::Index(_) | Pick::Slice { .. } | Pick::Filter(..) if value.is_null() => {}
            Pick::Index(_) | Pick::Slice { .. } | Pick::Filter(..) if !value.is_array() => {
                return Err("only a list can be indexed or filtered".into());
            }
            Pick::Index(index) => {
                picked.push(position(*index).and_then(|at| items.get(at)).ok_or_else(|| out_of_bounds(*index))?);
            }
            Pick::Slice { start, end, stride } => {
                let (start, end) = (start.unwrap_or(0), end.unwrap_or(items.len() as i64));
                let slice = position(start).zip(position(end)).and_then(|(start, end)| items.get(start..end));
                picked.extend(slice.ok_or_else(|| out_of_bounds(start.max(end - 1)))?.iter().step_by(*stride));
            }
            Pick::Filter(left, comparison) => {
                for item in items {
                    let holds = match (self.operand(left, item)?, comparison) {
                        (Some(left), Some((accepted, right))) => {
                            self.operand(right, item)?.is_some_and(|right| accepted.contains(&compare(left, right)))
                        }
                        (left, _) => left.is_some(),
                    };
                    picked.extend(holds.then_some(item));
                }
            }
        }
        Ok(())
    }

    fn operand(&mut self, operand: &'a Operand, item: &'a Value) -> Result<Option<&'a Value>, String> {
        self.spend(1)?;
        match operand {
            Operand::Literal(value) => Ok(Some(value)),
            Operand::Path(path) => Ok(self.select(path, item)?.first().copied()),
        }
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}

fn descend<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    if value.is_array() || value.is_object() {
        found.push(value);
        children(value).for_each(|child| descend(child, found));
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64().partial_cmp(&right.as_f64()),
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        _ => (left == right).then_some(Ordering::Equal),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rendered(template: &str) -> Result<String, String> {
        let object = json!({
            "metadata": {"name": "pi", "labels": {"a.b/c": "d", "my-key": "e"}},
            "items": [{"type": "Ready", "n": 1, "on": true}, {"type": "Done", "n": 2}, {"type": "Lost", "n": 3}],
        });
        Template::parse(template)?.render(&object)
    }

    #[test]
    fn each_form_selects_what_kubectl_selects() {
        for (template, expected) in [
            ("name={.metadata.name}!{.no.such}", "name=pi!"),
            (r"{.metadata.labels.a\.b/c} {$.metadata.labels['a\.b/c', 'my-key']} {metadata.labels.my-key}", "d d e e"),
            ("{.items[0]} {.metadata.labels.*}", r#"{"n":1,"on":true,"type":"Ready"} d e"#),
            ("{.items[*].n}|{.items[-1].n}|{.items[1:].n}|{.items[::2].n}|{.items[0,2].n}", "1 2 3|3|2 3|1 3|1 3"),
            (r#"{.items[?(@.type=="Done")].n} {.items[?(@.n >= 2)].type} {.items[?(@.on)].n}"#, "2 Done Lost 1"),
            ("{.items[?(@.on == true)].n} {.items[?(@.type != 'Done')].n}", "1 1 3"),
            (r#"{range .items[*]}{.type}={@.n}{"\t}"}{end}{..name}"#, "Ready=1\t}Done=2\t}Lost=3\t}pi"),
        ] {
            assert_eq!(rendered(template).unwrap(), expected, "{template}");
        }
    }

    #[test]
    fn faults_are_named() {
        assert_eq!(rendered("{.items[3]}").unwrap_err(), "array index out of bounds: index 3, length 3");
        assert_eq!(rendered("{.items[0}").unwrap_err(), r#"expected "]" at "}""#);
        assert_eq!(rendered("{end}").unwrap_err(), "{end} has no {range}");
        assert!(rendered(&"{range .a}".repeat(100)).unwrap_err().contains("limit"));
        assert!(rendered(&"{range $..*}".repeat(20)).unwrap_err().contains("limit"));
    }
}
