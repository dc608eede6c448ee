use tiphys_api::workflow::{DagTask, Parameter};

use super::*;
use crate::validate::MAX_PROBLEMS;

#[test]
fn every_problem_is_found_in_one_pass() {
    let found = lint("steps: [[{name: a, template: nop}, {name: a, template: say}, {name: b_c, template: noop}]]");
    expect(
        found,
        &[
            "error: spec.templates[0].steps[0][1].name: step name 'a' is not unique",
            "error*'b_c' is invalid",
            "error*template name 'nop' undefined; did you mean 'noop'?",
            "error*inputs.parameters.message was not supplied to template 'say'",
        ],
    );
}

#[test]
fn a_misspelt_argument_is_reported_where_it_is_written() {
    let found = lint("steps: [[{name: a, template: say, arguments: {parameters: [{name: mesage, value: x}]}}]]");
    expect(found, &["error*arguments.parameters[0].name*was not supplied*did you mean 'message'?"]);
}

#[test]
fn a_cycle_is_reported_with_its_path() {
    let found = lint(
        "dag: {tasks: [{name: a, template: noop, depends: c}, {name: b, template: noop, depends: a.Failed},
                       {name: c, template: noop, depends: b}]}",
    );
    expect(found, &["error*tasks[0].depends: dependency cycle: a -> c -> b -> a"]);
}

#[test]
fn depends_must_name_tasks_and_results_that_exist() {
    let depends = |text: &str| {
        lint(&format!(
            "dag: {{tasks: [{{name: build, template: noop}}, {{name: b, template: noop, depends: '{text}'}}]}}"
        ))
    };
    expect(depends("biuld"), &["error*dependency 'biuld' is not defined; did you mean 'build'?"]);
    expect(depends("build.Succeded"), &["error*did you mean 'Succeeded'?"]);
    expect(depends("build.AllFailed"), &["error*task 'build' has none"]);
    expect(depends("build and build"), &["error*found 'and'"]);
    expect(depends("build &&"), &["warning*found the end"]);
}

#[test]
fn depends_excludes_dependencies_continue_on_and_leading_digits() {
    let found = lint(
        "dag: {target: c, tasks: [{name: 1a, template: noop, continueOn: {failed: true}},
            {name: b, template: noop, depends: 1a, dependencies: [1a]}]}",
    );
    expect(found, &["error*digit", "error*continueOn", "error*both depends and", "error*target 'c' is not defined"]);
}

#[test]
fn a_call_has_at_most_one_loop() {
    let found = lint("steps: [[{name: a, template: noop, withItems: [1], withSequence: {count: 1, end: 2}}]]");
    expect(found, &["error*only one of withItems", "error*only one of count and end"]);
}

#[test]
fn an_unseen_template_is_a_warning_until_the_run() {
    let body = "steps: [[{name: a, templateRef: {name: tool, template: any}}],
        [{name: b, template: say, arguments: {parameters: [{name: message, value: '{{steps.a.outputs.result}}'}]}}]]";
    let tools = library("tools", WorkflowSpec::default());
    expect(check(spec("", body), &tools, Purpose::Lint), &["warning*'tool' was not found; did you mean 'tools'?"]);
    expect(check(spec("", body), &tools, Purpose::Run), &["error*'tool' was not found"]);
    let templated = "steps: [[{name: a, withItems: [x], templateRef: {name: '{{item}}', template: any}}]]";
    expect(check(spec("", templated), &tools, Purpose::Run), &[]);
}

#[test]
fn only_the_library_templates_that_can_be_reached_are_checked() {
    let tools = library(
        "tools",
        decode(
            "templates:
             - {name: again, steps: [[{name: a, templateRef: {name: tools, template: again}}]]}
             - {name: broken, container: {}}",
        ),
    );
    let call = |fields: &str| check(spec("", &format!("steps: [[{{name: a, {fields}}}]]")), &tools, Purpose::Run);
    expect(call("templateRef: {name: tools, template: again}"), &[]);
    expect(
        call("templateRef: {name: tools, template: broken}"),
        &["error: WorkflowTemplate 'tools': spec.templates[1]"],
    );
    expect(call("templateRef: {name: tools, template: agian}"), &["error*did you mean 'again'?"]);
    expect(call("template: noop, hooks: {exit: {templateRef: {name: tools, template: broken}}}"), &["warning*image"]);
}

#[test]
fn a_workflow_template_ref_brings_its_entrypoint_and_arguments() {
    let base = spec(
        "arguments: {parameters: [{name: who}, {name: how, value: loud}]}",
        "container: {image: alpine, args: ['{{workflow.parameters.who}} {{workflow.parameters.how}}']}",
    );
    let base = library("base", base);
    let run =
        |more: &str| check(decode(&format!("{{workflowTemplateRef: {{name: base}}, {more}}}")), &base, Purpose::Run);
    expect(run("arguments: {parameters: [{name: who, value: me}]}"), &[]);
    expect(run("entrypoint: '{{workflow.parameters.who}}', arguments: {parameters: [{name: who, value: say}]}"), &[]);
    expect(run(""), &["error: WorkflowTemplate 'base'*parameter 'who' has no value"]);
    expect(
        run("entrypoint: mian, arguments: {parameters: [{name: who, value: me}]}"),
        &["error: spec.entrypoint*'main'"],
    );
}

#[test]
fn a_workflow_parameter_needs_its_value_only_to_run() {
    let with = |parameter: &str, purpose| {
        let settings = format!("arguments: {{parameters: [{parameter}]}}");
        check(spec(&settings, "container: {image: alpine}"), &Library::default(), purpose)
    };
    expect(with("{name: p}", Purpose::Lint), &["warning*'p' has no value"]);
    expect(with("{name: p}", Purpose::Run), &["error*'p' has no value"]);
    expect(with("{name: p, value: c, enum: [a, b]}", Purpose::Lint), &["error*not in the enum"]);
    expect(with("{name: p, valueFrom: {configMapKeyRef: {name: m, key: k}}}", Purpose::Lint), &[]);
    expect(with("{name: p, valueFrom: {configMapKeyRef: {name: m, key: k}}}", Purpose::Run), &["error*ConfigMap 'm'"]);
    expect(with("{name: p, valueFrom: {configMapKeyRef: {name: m, key: k}, default: d}}", Purpose::Run), &[]);
}

#[test]
fn the_entrypoint_and_exit_handler_get_the_workflow_arguments() {
    let body = "inputs: {parameters: [{name: message}]}, container: {image: alpine}";
    expect(lint_with("onExit: say", body), &["error: spec.entrypoint*not supplied", "error: spec.onExit*not supplied"]);
    expect(lint_with("onExit: say, arguments: {parameters: [{name: message, value: hi}]}", body), &[]);
}

#[test]
fn hooks_that_argo_does_not_follow_get_warnings() {
    let found = lint("steps: [[{name: a, template: noop, onExit: gone, hooks: {running: {template: say}}}]]");
    expect(found, &["error*needs an expression", "warning*was not supplied", "warning*onExit*'gone' undefined"]);
}

fn chain(length: usize, reads: impl Fn(usize) -> String) -> WorkflowSpec {
    let mut spec = spec("", "dag: {tasks: []}");
    spec.templates[0].dag.as_mut().unwrap().tasks = (0..length)
        .map(|index| {
            let mut task = DagTask { name: format!("t{index}"), template: "say".into(), ..DagTask::default() };
            task.dependencies.extend(index.checked_sub(1).map(|previous| format!("t{previous}")));
            task.arguments
                .parameters
                .push(Parameter::new("message", if index == 0 { "".into() } else { reads(index) }));
            task
        })
        .collect();
    spec
}

#[test]
fn a_long_chain_may_read_any_ancestor() {
    let spec = chain(10_000, |index| format!("{{{{tasks.t{}.outputs.result}}}}", index / 2));
    expect(check(spec, &Library::default(), Purpose::Run), &[]);
}

#[test]
fn problems_past_the_limit_are_counted() {
    let found = check(chain(MAX_PROBLEMS + 6, |_| "{{inputs.nothing}}".into()), &Library::default(), Purpose::Lint);
    assert_eq!(found.len(), MAX_PROBLEMS + 1);
    assert_eq!(found[MAX_PROBLEMS], "error: 5 more errors are past the limit of 1000");
}

#[test]
fn only_tags_that_are_known_when_the_template_starts_can_name_a_step() {
    let step = |fields: &str| lint(&format!("steps: [[{{withItems: [noop], {fields}}}]]"));
    expect(step("name: 'in-{{workflow.namespace}}', template: '{{workflow.name}}'"), &[]);
    expect(step("name: 'for-{{item}}', template: '{{item}}'"), &["error*is invalid", "error*undefined"]);
}
