use std::borrow::Cow;

use serde_json::json;
use tiphys_template::Strictness::{Final, Lenient, Require};
use tiphys_template::{Error, Evaluator, Strictness, TagKind, Value, Variables, tags};

const TASKS: Strictness = Require(&["tasks"]);

fn scope() -> Variables {
    let mut scope = Variables::from_iter([
        ("workflow.name", "demo"),
        ("inputs.parameters.key", "name"),
        ("inputs.parameters.odd", "\"quoted\" \\ \u{1}\n{{workflow.name}}"),
        ("tasks.done.outputs.result", "7"),
    ]);
    scope.set("tasks.skipped.outputs.result", Value::Nil);
    scope
}

fn substitute(text: &str, strictness: Strictness) -> Result<String, Error> {
    Evaluator::new().substitute(text, &scope(), strictness).map(Cow::into_owned)
}

fn stays(text: &str, strictness: Strictness) -> bool {
    matches!(Evaluator::new().substitute(text, &scope(), strictness), Ok(Cow::Borrowed(same)) if same == text)
}

#[test]
fn tags_are_found_with_their_kind_and_trimmed_body() {
    let found: Vec<_> = tags("é{{ a }}{b}{{= 1 }} {{ =c}} {{d").map(|tag| (tag.span, tag.kind, tag.body)).collect();
    assert_eq!(
        found,
        [(2..9, TagKind::Simple, "a"), (12..20, TagKind::Expression, "1"), (21..28, TagKind::Simple, "=c")]
    );
}

#[test]
fn both_kinds_of_tag_are_replaced_whatever_their_spacing() {
    assert_eq!(substitute("{{ workflow.name }}-{{= upper(workflow.name)\n}}!", Final).unwrap(), "demo-DEMO!");
}

#[test]
fn a_value_is_inserted_as_it_is_and_not_scanned_again() {
    for text in ["{{inputs.parameters.odd}}", "{{=inputs.parameters.odd}}"] {
        assert_eq!(substitute(text, Final).unwrap(), "\"quoted\" \\ \u{1}\n{{workflow.name}}");
    }
}

#[test]
fn a_result_that_is_not_a_string_is_compact_json() {
    let text = "{{=7 / 2}} {{=[1, 'a<b']}} {{=1e6}} {{=duration('1s')}} {{=date('2024-03-01')}}";
    assert_eq!(substitute(text, Final).unwrap(), r#"3.5 [1,"a\u003cb"] 1000000 1000000000 2024-03-01T00:00:00Z"#);
}

#[test]
fn a_nested_tag_takes_one_pass_for_each_level() {
    let once = substitute("<{{workflow.{{inputs.parameters.key}}}}>", Require(&["workflow"])).unwrap();
    assert_eq!(once, "<{{workflow.name}}>");
    assert_eq!(substitute(&once, Final).unwrap(), "<demo>");
}

#[test]
fn text_that_is_not_ours_stays_in_every_pass() {
    for strictness in [Lenient, TASKS, Final] {
        for text in ["plain", "{{workflow.name", "}} {{", "{{.Id}}", "{{$}}", "{{}}", "{{tasksmith}}"] {
            assert!(stays(text, strictness), "{text} under {strictness:?}");
        }
    }
}

#[test]
fn a_lenient_pass_leaves_whatever_fails() {
    for text in ["{{tasks.later.id}}", "{{=tasks.later.id}}", "{{=1 +}}", "{{=asInt('x')}}", "{{=nil}}", "{{=f()}}"] {
        assert!(stays(text, Lenient), "{text}");
    }
}

#[test]
fn a_required_variable_must_exist_even_where_the_expression_could_do_without() {
    for text in ["{{tasks.later.id}}", "{{=tasks.later.id}}", "{{=true ? 1 : tasks['later'].id}}"] {
        assert_eq!(substitute(text, TASKS).unwrap_err().missing_variable(), Some("tasks.later.id"), "{text}");
    }
    assert_eq!(substitute("{{=tasks.later?.id ?? 'none'}}", TASKS).unwrap(), "none");
}

#[test]
fn a_missing_artifact_is_left_for_artifact_resolution() {
    assert!(stays("{{tasks.done.outputs.artifacts.log}}", TASKS));
}

#[test]
fn a_requiring_pass_reports_only_failures_that_no_later_pass_can_mend() {
    assert!(stays("{{=asInt(pod.name)}}", TASKS));
    for text in ["{{=asInt(workflow.name)}}", "{{=1 +}}", "{{=1 / 0}}"] {
        assert_eq!(substitute(text, TASKS).unwrap_err().missing_variable(), None, "{text}");
    }
}

#[test]
fn an_expression_waits_for_a_variable_that_is_set_late() {
    let text = "{{=workflow.status == 'Failed'}}";
    assert!(stays(text, Lenient) && stays(text, TASKS));
    assert!(stays("{{=sprig.default('0', retries)}}", Lenient));
    assert_eq!(substitute(text, Final).unwrap_err().missing_variable(), Some("workflow.status"));
}

#[test]
fn an_absent_optional_needs_a_fallback() {
    for strictness in [Lenient, TASKS, Final] {
        assert_eq!(substitute("{{=tasks.skipped.outputs.result ?? 'none'}}", strictness).unwrap(), "none");
        for text in ["{{tasks.skipped.outputs.result}}", "{{a.{{tasks.skipped.outputs.result}}}}"] {
            assert!(substitute(text, strictness).unwrap_err().is_absent_optional(), "{text}");
        }
    }
    for text in ["{{=tasks.skipped.outputs.result}}", "{{=tasks.skipped.outputs.result + 'x'}}"] {
        let error = substitute(text, TASKS).unwrap_err();
        assert!(error.is_absent_optional() && error.missing_variable().is_none(), "{error}");
    }
}

#[test]
fn the_final_pass_names_the_expression_and_the_cause() {
    for (expression, cause) in [
        ("inputs.parameters.kye", "variable inputs.parameters.kye is missing"),
        ("upper(inputs.parameters.kye)", "variable inputs.parameters.kye is missing"),
        ("sprig.uper('a')", "unknown function sprig.uper"),
        ("asInt(workflow.name)", "asInt: \"demo\" is not an int"),
        ("1 + * 2", "unexpected token * (at offset 4)"),
        ("first([])", "the result is nil"),
    ] {
        let error = substitute(&format!("{{{{={expression}}}}}"), Final).unwrap_err();
        assert_eq!(error.to_string(), format!("failed to evaluate expression `{expression}`: {cause}"));
    }
}

#[test]
fn a_document_is_substituted_in_its_strings_and_keys() {
    let mut document =
        json!({"{{workflow.name}}": ["{{=1 + 1}}", 3, {"a": "{{tasks.done.outputs.result}}"}], "b": "{{"});
    Evaluator::new().substitute_json(&mut document, &scope(), Final).unwrap();
    assert_eq!(document, json!({"demo": ["2", 3, {"a": "7"}], "b": "{{"}));
}

#[test]
fn sprig_takes_a_missing_variable_for_empty_only_in_the_last_pass() {
    let (text, scope) = ("<{{=sprig.upper(workflow.late)}}>", Variables::from_iter([("workflow.name", "w")]));
    assert_eq!(Evaluator::new().substitute(text, &scope, Strictness::Lenient).unwrap(), text);
    assert_eq!(Evaluator::new().substitute(text, &scope, Strictness::Final).unwrap(), "<>");
}
