//! Validation through its public functions, on workflows written as YAML.

mod calls;
mod templates;
mod variables;

use tiphys_api::json::Json;
use tiphys_api::manifest;
use tiphys_api::workflow::{Workflow, WorkflowSpec};

use super::{Problem, Purpose};
use crate::{Library, Reach};

/// Templates that every test may call.
const STOCK: &str = "
- {name: noop, container: {image: alpine}}
- {name: say, inputs: {parameters: [{name: message}]}, container: {image: alpine}}
- name: make
  outputs:
    parameters: [{name: size, valueFrom: {path: /size}, globalName: latest}]
    artifacts: [{name: file, path: /file}]
  container: {image: alpine}
";

fn decode<T: Json>(yaml: &str) -> T {
    let decoded = manifest::parse(yaml).documents[0].decode::<T>();
    assert_eq!(decoded.problems, []);
    decoded.value
}

/// A spec with these `settings`, whose entrypoint `main` has this `body`, followed by the stock templates.
fn spec(settings: &str, body: &str) -> WorkflowSpec {
    let mut spec: WorkflowSpec =
        decode(&format!("{{entrypoint: main, templates: [{{name: main, {body}}}], {settings}}}"));
    spec.templates.extend(decode::<WorkflowSpec>(&format!("templates:{STOCK}")).templates);
    spec
}

fn library(name: &str, spec: WorkflowSpec) -> Library {
    let mut library = Library::default();
    library.add_template(Reach::Namespace, name, spec);
    library
}

fn check(spec: WorkflowSpec, library: &Library, purpose: Purpose) -> Vec<String> {
    lines(&super::workflow(&Workflow { spec, ..Workflow::default() }, library, purpose))
}

fn lint(body: &str) -> Vec<String> {
    lint_with("", body)
}

fn lint_with(settings: &str, body: &str) -> Vec<String> {
    check(spec(settings, body), &Library::default(), Purpose::Lint)
}

fn lines(problems: &[Problem]) -> Vec<String> {
    problems.iter().map(|problem| format!("{}: {problem}", problem.severity.as_str())).collect()
}

/// Asserts that there is one problem for each pattern, in order. A `*` in a pattern stands for any text.
#[track_caller]
fn expect(found: Vec<String>, patterns: &[&str]) {
    let matches = |line: &str, pattern: &str| {
        pattern.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    };
    let all_match = found.len() == patterns.len() && found.iter().zip(patterns).all(|(line, it)| matches(line, it));
    assert!(all_match, "expected {patterns:#?}, found {found:#?}");
}
