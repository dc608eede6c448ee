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

const WORKFLOW: (&str, &[&str]) = ("workflow", &["WorkflowSpec", "ArtifactRepository"]);
const APPLICATION: (&str, &[&str]) = ("cd", &["ApplicationSpec"]);

struct Walk {
    records: BTreeSet<String>,
    fields: usize,
    /// As `Type.field`.
    ignored: Vec<String>,
}

/// Walks the types of one module of `crates/api` from their roots, in the source as `edit` leaves it.
fn walk((module, roots): (&str, &[&str]), edit: impl Fn(String) -> String) -> Walk {
    let (table, api) = (&table("fields.yaml")[module], edit(source::code(format!("api/src/{module}"))));
    let (records, rows) = (source::records(&api), table["read"].as_array().unwrap());
    let (mut waiting, mut walk) = (roots.to_vec(), Walk { records: BTreeSet::new(), fields: 0, ignored: Vec::new() });
    while let Some(record) = waiting.pop() {
        if !walk.records.insert(record.to_owned()) {
            continue;
        }
        let rows: Vec<_> = rows.iter().filter(|row| words(&row["types"]).any(|name| name == record)).collect();
        let code = edit(rows.iter().flat_map(|row| words(&row["in"])).map(source::code).collect());
        let is_passed_on = rows.iter().filter_map(|row| row["whole"].as_str()).any(|text| code.contains(text));
        for field in &records[record] {
            walk.fields += 1;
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
                walk.ignored.push(name);
            }
            waiting.extend(below);
        }
    }
    let named = rows.iter().flat_map(|row| words(&row["types"]));
    assert_eq!(named.filter(|name| !walk.records.contains(*name)).collect::<Vec<_>>(), [""; 0], "not reached");
    walk
}

#[test]
fn every_field_of_a_workflow_is_read_or_reported() {
    let Walk { fields, ignored, .. } = walk(WORKFLOW, |code| code);
    assert_none(&ignored);
    assert!(fields > 300, "only {fields} fields were found");
}

#[test]
fn every_field_of_an_application_is_read_or_reported() {
    let Walk { fields, ignored, .. } = walk(APPLICATION, |code| code);
    assert_none(&ignored);
    assert!(fields > 100, "only {fields} fields were found");
}

#[test]
fn a_new_field_of_any_type_fails_the_walk() {
    let add_to = |line: &str| match line.split_once('{').filter(|_| line.starts_with("    pub struct ")) {
        Some((head, rest)) => format!("{head}{{\n        invented: bool,\n    {rest}\n"),
        None => format!("{line}\n"),
    };
    let add_field = |code: String| code.lines().map(add_to).collect::<String>();
    // Kustomize is given these two whole.
    for (spec, passed_on) in [(WORKFLOW, &[][..]), (APPLICATION, &["KustomizePatch", "KustomizeSelector"][..])] {
        let Walk { records, ignored, .. } = walk(spec, add_field);
        let unnoticed = records.iter().filter(|record| !ignored.contains(&format!("{record}.invented")));
        assert_eq!(unnoticed.collect::<Vec<_>>(), passed_on);
    }
}

#[test]
fn a_field_that_loses_its_reader_fails_the_walk() {
    let cases = [
        (WORKFLOW, ".pod_disruption_budget", "WorkflowSpec.podDisruptionBudget"),
        (APPLICATION, ".self_heal", "SyncPolicyAutomated.selfHeal"),
    ];
    for (spec, reader, field) in cases {
        assert_eq!(walk(spec, |code| code.replace(reader, ".other")).ignored, [field]);
    }
}
