//! Large input is read, and absurd input is refused by name.

use tiphys_api::json::FieldProblemKind;
use tiphys_api::manifest::{self, ErrorKind, MAX_BYTES, MAX_DEPTH, MAX_VALUES};
use tiphys_api::workflow::{DagTask, Template};

use crate::document;

fn refusal(text: &str) -> ErrorKind {
    manifest::parse(text).into_result().unwrap_err().kind
}

#[test]
fn a_dag_of_ten_thousand_tasks_may_share_an_anchor() {
    let mut text =
        "dag:\n  tasks:\n  - &t {name: t0, template: a, arguments: {parameters: [{name: p, value: v}]}}\n".to_owned();
    text.extend((1..10_000).map(|task| format!("  - {{<<: *t, name: t{task}, depends: t{}}}\n", task - 1)));
    let decoded = document(&text).decode::<Template>();
    assert_eq!(decoded.problems, []);
    assert_eq!(decoded.value.dag.unwrap().tasks[9_999].arguments.parameters.len(), 1);
}

#[test]
fn a_loop_may_have_a_hundred_thousand_items() {
    let text = format!("withItems:\n{}", "- {id: 1}\n".repeat(100_000));
    assert_eq!(document(&text).decode::<DagTask>().value.with_items.len(), 100_000);
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut text = "l0: &l0 [x]\n".to_owned();
    text.extend((1..30).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9))));
    assert_eq!(refusal(&text), ErrorKind::ExcessiveAliasing);
}

#[test]
fn aliases_of_one_long_string_are_refused() {
    let text = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1_000));
    assert_eq!(refusal(&text), ErrorKind::ExcessiveAliasing);
}

#[test]
fn deep_nesting_is_refused_in_every_form() {
    let depth = 100_000;
    assert_eq!(refusal(&"[".repeat(depth)), ErrorKind::TooDeep);
    assert_eq!(refusal(&("[".repeat(depth) + &"]".repeat(depth))), ErrorKind::TooDeep);
    assert_eq!(refusal(&"- ".repeat(depth)), ErrorKind::TooDeep);
    let chain = (1..=MAX_DEPTH).map(|level| format!("l{level}: &l{level} [*l{}]\n", level - 1));
    assert_eq!(refusal(&("l0: &l0 x\n".to_owned() + &chain.collect::<String>())), ErrorKind::TooDeep);
}

#[test]
fn the_deepest_template_allowed_decodes() {
    let levels = (MAX_DEPTH - 1) / 4;
    let text = "{steps: [[{inline: ".repeat(levels) + "{name: last}" + &"}]]}".repeat(levels);
    assert_eq!(document(&text).decode::<Template>().problems, []);
}

#[test]
fn many_problems_under_a_long_key_do_not_exhaust_memory() {
    let under_long_key = |fields: String| format!(r#"{{"hooks": {{"{}": {{{fields}"": 0}}}}}}"#, "k".repeat(100_000));
    assert_eq!(refusal(&under_long_key(r#""": 0,"#.repeat(1_000))), ErrorKind::TooManyDuplicates);
    let unknown_fields = under_long_key((0..1_000).map(|field| format!(r#""{field}": 0,"#)).collect());
    let [problem] = document(&unknown_fields).decode::<DagTask>().problems.try_into().unwrap();
    assert_eq!(problem.kind, FieldProblemKind::TooManyProblems);
}

#[test]
fn too_much_text_or_too_many_values_are_refused() {
    assert_eq!(refusal(&" ".repeat(MAX_BYTES + 1)), ErrorKind::TooLarge);
    assert_eq!(refusal(&format!("[{}[]]", "[],".repeat(MAX_VALUES))), ErrorKind::TooManyValues);
}
