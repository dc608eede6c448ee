use tiphys_api::k8s::ObjectMeta;

use super::*;
use crate::validate::workflow_template;

fn in_container(text: &str) -> Vec<String> {
    let settings = "arguments: {parameters: [{name: message, value: hi}]}";
    lint_with(
        settings,
        &format!("inputs: {{parameters: [{{name: message}}]}}, container: {{image: a, args: [\"{text}\"]}}"),
    )
}

/// A call of `say` with `text` as its message.
fn say(name: &str, text: &str, more: &str) -> String {
    format!(
        "{{name: {name}, template: say, arguments: {{parameters: [{{name: message, value: \"{text}\"}}]}}, {more}}}"
    )
}

#[test]
fn documented_variables_resolve() {
    let text = "{{ inputs.parameters.message }} {{inputs.parameters}} {{pod.name}} {{node.name}} {{steps.name}} \
        {{workflow.parameters.json}} {{workflow.creationTimestamp.Y}} {{workflow.outputs.parameters.latest}}";
    expect(in_container(text), &[]);
}

#[test]
fn a_misspelt_variable_gets_a_suggestion() {
    expect(in_container("{{inputs.parameters.mesage}}"), &["error*did you mean 'inputs.parameters.message'?"]);
    expect(in_container("{{workflow.parameter.message}}"), &["error*did you mean 'workflow.parameters.message'?"]);
    expect(in_container("{{input.parameters.message}}"), &["warning*stays as it is; did you mean 'inputs."]);
    expect(in_container("{{inputs.parameters.message}"), &["error*is not closed"]);
}

#[test]
fn tags_of_other_programs_and_nested_tags_are_left_alone() {
    expect(in_container("{{.Id}} {{$}} {{$.inputs.parameters['a']}} {{ ds }} {{"), &[]);
    expect(in_container("{{workflow.parameters.{{inputs.parameters.message}}}}"), &[]);
}

#[test]
fn a_faulty_expression_is_only_a_warning() {
    expect(in_container("{{=inputs.parameters.message + workflow.parameters['message']}}"), &[]);
    expect(in_container("{{=inputs.parameters.other ?? 'none'}} {{=toJson(inputs)}}"), &[]);
    expect(in_container("{{=inputs.parameters.mesage}}"), &["warning*did you mean 'inputs.parameters.message'?"]);
    expect(in_container("{{=1 +}}"), &["warning*cannot be read"]);
}

#[test]
fn a_when_that_can_never_parse_is_a_warning() {
    let when = |text: &str| lint(&format!("steps: [[{{name: a, template: noop, when: \"{text}\"}}]]"));
    expect(when("{{workflow.name}} == heads || {{workflow.uid}} > 2"), &[]);
    expect(when("({{workflow.name}} == heads"), &["warning*condition cannot be read"]);
}

#[test]
fn only_a_template_may_use_undeclared_workflow_parameters() {
    let body = "container: {image: '{{workflow.parameters.image}}'}";
    expect(lint(body), &["error*the workflow has no parameter 'image'"]);
    let as_template = workflow_template(&ObjectMeta::default(), &spec("", body), &Library::default());
    expect(lines(&as_template), &["warning*has to supply it"]);
}

#[test]
fn a_step_sees_the_outputs_of_earlier_groups() {
    let after = |text| lint(&format!("steps: [[{{name: build, template: make}}], [{}]]", say("b", text, "")));
    expect(after("{{steps.build.outputs.parameters.size}} {{steps.build.exitCode}} {{steps.build.status}}"), &[]);
    expect(after("{{steps.biuld.outputs.result}}"), &["error*did you mean 'steps.build.outputs.result'?"]);
    expect(after("{{steps.build.outputs.parameters.sise}}"), &["error*did you mean*parameters.size'?"]);
    expect(after("{{steps.build.ip}}"), &["error*has no 'ip'"]);
    expect(after("{{tasks.build.id}}"), &["error*did you mean 'steps.build.id'?"]);

    let reader = say("b", "{{steps.a.id}}", "");
    expect(lint(&format!("steps: [[{{name: a, template: noop}}, {reader}]]")), &["warning*has not finished"]);
    expect(lint(&format!("steps: [[{reader}], [{{name: a, template: noop}}]]")), &["error*has not finished"]);
}

#[test]
fn a_task_sees_its_ancestors() {
    let dag = |text, more| {
        let others = "{name: a, template: make}, {name: b, template: noop, depends: a}";
        lint(&format!("dag: {{tasks: [{}, {others}]}}", say("c", text, more)))
    };
    expect(dag("{{tasks.a.outputs.result}} {{=tasks['a'].status}}", "depends: b"), &[]);
    expect(dag("{{tasks.a.outputs.result}}", ""), &["error*task 'c' does not depend on 'a'"]);
    expect(dag("got {{tasks.a.outputs.result}}", ""), &["warning*task 'c' does not depend on 'a'"]);
    expect(dag("", "hooks: {done: {template: noop, expression: 'tasks.c.status == \"Failed\"'}}"), &[]);
}

#[test]
fn items_exist_only_in_loops() {
    let task = |text, more| lint(&format!("dag: {{tasks: [{}]}}", say("a", text, more)));
    expect(task("{{item.any}} {{item}}", "withParam: '[]'"), &[]);
    expect(task("{{item.imgae}}", "withItems: [{image: a}]"), &["error*did you mean 'item.image'?"]);
    expect(task("{{item.image}}", ""), &["error*exists only in"]);
    expect(task("{{item}}", ""), &["warning*exists only in"]);
}

#[test]
fn an_inline_template_sees_its_own_inputs_and_those_of_its_call() {
    let found = lint(
        "inputs: {parameters: [{name: outer, value: x}]},
         steps: [[{name: a, withItems: [{k: v}], inline: {
             inputs: {parameters: [{name: inner, value: x}]},
             container: {image: a, args: ['{{inputs.parameters.outer}}{{inputs.parameters.inner}}{{item.k}}{{item.z}}']}}}]]",
    );
    expect(found, &["error*inline.container.args[0]*item.z"]);
}

#[test]
fn a_bad_tag_that_an_argument_may_replace_is_a_warning() {
    let body = "inputs: {parameters: [{name: p, value: '{{workflow.parameters.gone}}'}]}, container: {image: a}";
    expect(lint(body), &["error*no parameter 'gone'"]);
    expect(lint_with("arguments: {parameters: [{name: p, value: v}]}", body), &["warning*no parameter 'gone'"]);
}
