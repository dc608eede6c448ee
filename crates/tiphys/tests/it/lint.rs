//! `tiphys lint`.

use std::fs::{self, File};

use serde_json::json;

use crate::support::{Home, repository};

const CALLER: &str = "
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: greet
            templateRef: {name: tools, template: say}
";

fn tools(template: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: WorkflowTemplate\nmetadata: {{name: tools}}\n\
         spec:\n  templates:\n    - {template}\n"
    )
}

#[test]
fn each_problem_has_a_place_a_snippet_and_a_suggestion() {
    let home = Home::new();
    home.workflow(
        "
  entrypoint: mian
  templates:
    - name: main
      inputs:
        parameters: [{name: message, value: hi}]
      script:
        imgae: alpine
        source: |
          date
          echo {{inputs.parameters.mesage}}
",
    );
    let expected = "\
error: template name 'mian' undefined
 --> wf.yaml:5:15
  |
5 |   entrypoint: mian
  |               ^^^^
  |
  = help: did you mean 'main'?

error: unknown field \"imgae\"
  --> wf.yaml:11:9
   |
11 |         imgae: alpine
   |         ^^^^^
   |
   = help: did you mean 'image'?

error: failed to resolve {{inputs.parameters.mesage}}: the template has no input parameter 'mesage'
  --> wf.yaml:14:18
   |
14 |           echo {{inputs.parameters.mesage}}
   |                  ^^^^^^^^^^^^^^^^^^^^^^^^
   |
   = help: did you mean 'inputs.parameters.message'?

Checked 1 resource in 1 file: 3 errors
";
    assert_eq!(home.tiphys("lint wf.yaml").exits(2).stdout, expected);
}

#[test]
fn what_argo_accepts_passes_with_a_warning_unless_strict() {
    let home = Home::new();
    home.workflow(&format!("{CALLER}  entrypoint: main\n"));
    home.tiphys("lint wf.yaml").exits(0).prints("'tools' was not found").prints("duplicate key").prints("2 warnings");
    home.tiphys("lint wf.yaml --strict").exits(2);
    home.write("t.yaml", tools("{name: say, container: {image: '{{workflow.parameters.image}}'}}"));
    home.tiphys("lint t.yaml").exits(0).prints("1 warning");
}

#[test]
fn references_resolve_across_the_given_files() {
    let home = Home::new();
    home.workflow(CALLER);
    home.write("t.yaml", tools("{name: say, container: {image: alpine}}"));
    home.tiphys("lint --strict t.yaml wf.yaml").exits(0).prints("Checked 2 resources in 2 files: no problems");
    home.tiphys("lint --strict wf.yaml --with t.yaml").exits(0).prints("Checked 1 resource in 1 file");
    home.write("t.yaml", tools("{name: sya, container: {image: alpine}}"));
    home.tiphys("lint .").exits(2).prints("has no template 'say'").prints("did you mean 'sya'?");
}

#[test]
fn a_templates_problem_is_shown_once_and_in_its_own_file() {
    let home = Home::new();
    home.workflow(CALLER);
    home.write("t.yaml", tools("{name: say, container: {}}"));
    let expected = "t.yaml:6:19: error: container.image may not be empty\n";
    assert_eq!(home.tiphys("lint -o simple wf.yaml t.yaml").exits(2).stdout, expected);
    assert_eq!(home.tiphys("lint -o simple wf.yaml --with t.yaml").exits(2).stdout, expected);
}

#[test]
fn of_two_templates_with_one_name_the_nearer_is_used() {
    let home = Home::new();
    for (folder, template) in [("dev", "say"), ("prod", "shout")] {
        fs::create_dir(home.path(folder)).unwrap();
        home.write(&format!("{folder}/t.yaml"), tools(&format!("{{name: {template}, container: {{image: a}}}}")));
        home.workflow(&CALLER.replace("say", template));
        fs::rename(home.path("wf.yaml"), home.path(&format!("{folder}/wf.yaml"))).unwrap();
    }
    home.tiphys("lint dev prod").exits(0).prints("defined twice");
}

#[test]
fn other_kinds_are_skipped_and_near_misses_are_not() {
    let home = Home::new();
    home.write("app.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, spec: {anything: 1}}");
    home.write("other.yaml", "{apiVersion: example.com/v1, kind: Workflow, spec: {anything: 1}}");
    home.write("chart.yaml", "{{ if .Values.on }}\na: [");
    home.tiphys("lint .").exits(0).prints("skipped 2 of other kinds: 1 warning");
    home.tiphys("lint chart.yaml").exits(2);

    home.write("t.yaml", tools("{name: a, suspend: {}}").replace("WorkflowTemplate", "WorkflowTempalte"));
    home.tiphys("lint t.yaml").exits(2).prints("did you mean 'WorkflowTemplate'?");
    home.write("t.yaml", tools("{name: a, suspend: {}}").replace("argoproj.io", "argoporj.io"));
    home.tiphys("lint t.yaml").exits(0).prints("apiVersion should be argoproj.io/v1alpha1");
}

#[test]
fn a_file_that_cannot_be_read_does_not_hide_the_others() {
    let home = Home::new();
    home.workflow(" {entrypoint: main}");
    home.write("broken.yaml", "a: [\n---\n".to_owned() + &tools("{name: a}"));
    let outcome = home.tiphys("lint gone.yaml broken.yaml wf.yaml").exits(2);
    outcome.prints("cannot read gone.yaml").prints("invalid YAML").prints("has no type").prints("4 errors");
}

#[test]
fn finding_nothing_to_check_is_a_warning() {
    let home = Home::new();
    home.write("wf.yaml", "");
    home.tiphys("lint wf.yaml").exits(0).prints("nothing to check");
}

#[test]
fn standard_input_can_be_checked_and_reported_as_json() {
    let home = Home::new();
    home.workflow("\n  entrypoint: mian\n  templates: [{name: main, suspend: {}}]");
    let input = File::open(home.path("wf.yaml")).unwrap();
    let report = home.spawn(home.command("lint - -o json").stdin(input)).wait().exits(2).json();
    let problem = json!({
        "severity": "error", "message": "template name 'mian' undefined", "suggestion": "main",
        "file": "<stdin>", "line": 5, "column": 15, "field": "spec.entrypoint",
    });
    assert_eq!(
        report,
        json!({"files": 1, "checked": 1, "skipped": 0, "errors": 1, "warnings": 0, "problems": [problem]})
    );
}

#[test]
fn a_files_text_cannot_steer_the_terminal() {
    let home = Home::new();
    home.workflow(" {entrypoint: \"\\e[2Ja\u{202e}b\"}");
    assert!(!home.tiphys("lint wf.yaml").exits(2).stdout.contains(['\x1b', '\u{202e}']));
}

#[test]
fn argos_examples_pass_together_and_one_by_one() {
    let examples = repository().join("../shared/corpus/workflows/examples");
    if !examples.is_dir() {
        return eprintln!("skipped: {} is absent", examples.display());
    }
    let home = Home::new();
    let lint = |path: &_| home.spawn(home.command("lint -o json").arg(path)).wait().exits(0).json();
    let together = lint(&examples);
    let (mut pending, mut files) = (vec![examples], 0);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            lint(&path);
            files += 1;
        }
    }
    assert_eq!(together["files"], files);
}
