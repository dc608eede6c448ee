//! The fields of the specs.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tiphys_api::cd::Application;
use tiphys_api::json::Json;
use tiphys_api::workflow::Workflow;
use tiphys_gitops::project;
use tiphys_workflow::Library;
use tiphys_workflow::validate::{self, Purpose};

use super::source::{self, Field};
use super::{assert_none, controller_config, table, words};
use crate::world::{self, World};

const REFUSALS: [&str; 3] = ["no effect", "not built", "not supported"];

/// What the product says of a sample of `fields.yaml`.
fn messages(sample: &Value) -> Vec<String> {
    let (kind, given) = sample.as_object().unwrap().iter().next().unwrap();
    match kind.as_str() {
        "lint" => {
            let whole = json!({"metadata": {"name": "w"}, "spec": world::spec(&given.to_string())});
            let problems = validate::workflow(&Workflow::from_json(whole).unwrap(), &Library::default(), Purpose::Lint);
            problems.into_iter().map(|problem| problem.message).collect()
        }
        "run" => {
            let mut world = World::calm();
            world.submit("w", &given.to_string());
            world.ends("w", "Succeeded");
            world.tidies_up();
            world.events("WorkflowWarning").into_iter().map(str::to_owned).collect()
        }
        "config" => controller_config(given).unwrap().warnings,
        "app" => {
            let app = Application::from_json(json!({"spec": given})).unwrap();
            project::check_spec(&app.spec).iter().map(|(_, error)| error.to_string()).collect()
        }
        _ => panic!("{kind} is no kind of sample"),
    }
}

fn is_reported(field: &Field, sample: &Value) -> bool {
    let names_it = |message: &str| message.split([' ', '.', ',']).any(|word| word == field.wire_name);
    messages(sample).iter().any(|message| names_it(message) && REFUSALS.iter().any(|it| message.contains(it)))
}

/// Walks the types of one module of `crates/api`, and returns how many fields it met.
fn walk(module: &str, roots: &[&str]) -> usize {
    let (table, api) = (&table("fields.yaml")[module], source::code(format!("api/src/{module}")));
    let records = source::records(&api);
    let (mut waiting, mut seen) = (roots.to_vec(), BTreeSet::new());
    let (mut ignored, mut count) = (Vec::new(), 0);
    while let Some(record) = waiting.pop() {
        if !seen.insert(record) {
            continue;
        }
        let rows = table["read"].as_array().unwrap().iter();
        let rows: Vec<_> = rows.filter(|row| words(&row["types"]).any(|name| name == record)).collect();
        let code: String = rows.iter().flat_map(|row| words(&row["in"])).map(source::code).collect();
        let is_passed_on = rows.iter().filter_map(|row| row["whole"].as_str()).any(|text| code.contains(text));
        for field in &records[record] {
            count += 1;
            let name = format!("{record}.{}", field.wire_name);
            let sample = table["reported"].get(&name);
            if sample.is_some_and(|sample| is_reported(field, sample)) {
                continue;
            }
            let below: Vec<_> = field.types.iter().map(String::as_str).filter(|it| records.contains_key(*it)).collect();
            // A feature that is no longer reported must have readers for all that is below it.
            let may_be_read = sample.is_none() || !below.is_empty();
            let is_read = is_passed_on || field.is_read(record, &code, &api);
            if !(may_be_read && is_read) {
                ignored.push(name);
            }
            waiting.extend(below);
        }
    }
    assert_none(&ignored);
    count
}

#[test]
fn every_field_of_a_workflow_is_read_or_reported() {
    let count = walk("workflow", &["WorkflowSpec", "ArtifactRepository"]);
    assert!(count > 300, "only {count} fields were found");
}

#[test]
fn every_field_of_an_application_is_read_or_reported() {
    let count = walk("cd", &["ApplicationSpec"]);
    assert!(count > 100, "only {count} fields were found");
}
