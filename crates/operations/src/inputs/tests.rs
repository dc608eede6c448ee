//! Loading, on real files.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tiphys_workflow::Reach;

use super::*;

const MAIN: &str = "entrypoint: main, templates: [{name: main, container: {image: alpine}}]";
const CALLER: &str =
    "entrypoint: main, templates: [{name: main, steps: [[{name: a, templateRef: {name: tools, template: main}}]]}]";

fn argo(kind: &str, name: &str, spec: &str) -> String {
    format!("---\n{{apiVersion: argoproj.io/v1alpha1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n")
}

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            let path = folder.path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A request to run `run.yaml`, with the whole folder as support.
    fn request(&self) -> Request {
        Request { file: self.path("run.yaml"), with: vec![self.0.path().to_owned()], ..Request::default() }
    }

    fn adjusted(&self, adjustments: Adjustments) -> Request {
        Request { adjustments, ..self.request() }
    }
}

fn messages(diagnostics: &[Diagnostic]) -> Vec<&str> {
    diagnostics.iter().map(|diagnostic| diagnostic.message.as_str()).collect()
}

#[test]
fn a_file_may_hold_what_its_workflow_uses() {
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: YQ==}, stringData: {b: text}}\n";
    let text = [&argo("WorkflowTemplate", "tools", MAIN), secret, &argo("Workflow", "run", CALLER)].concat();
    let folder = Folder::with(&[("run.yaml", &text)]);
    let inputs = load(&folder.request()).unwrap();
    assert_eq!((inputs.workflow.name(), inputs.warnings.len()), ("run", 0));
    assert!(inputs.library.template(Reach::Namespace, "tools").is_some());
    let data = inputs.secrets[0].data.as_ref().unwrap();
    assert_eq!((&data["a"].0[..], &data["b"].0[..]), (&b"a"[..], &b"text"[..]));
    assert_eq!(inputs.secret_sources, [folder.path("run.yaml").canonicalize().unwrap()]);
}

#[test]
fn a_lone_template_or_cron_workflow_is_run() {
    let run = |text: &str| load(&Folder::with(&[("run.yaml", text)]).request());
    let workflow = run(&argo("ClusterWorkflowTemplate", "tools", MAIN)).unwrap().workflow;
    assert_eq!((workflow.metadata.generate_name.unwrap(), workflow.spec.templates.len()), ("tools-".into(), 1));

    let cron = |spec| argo("CronWorkflow", "nightly", &format!("schedules: ['@daily'], workflowSpec: {{{spec}}}"));
    let workflow = run(&[cron(CALLER), argo("WorkflowTemplate", "tools", MAIN)].concat()).unwrap().workflow;
    assert_eq!(workflow.metadata.labels.unwrap()["workflows.argoproj.io/cron-workflow"], "nightly");
    let refused = run(&cron("entrypoint: gone")).unwrap_err();
    assert_eq!(refused.diagnostics[0].path.to_string(), "spec.workflowSpec.entrypoint");
}

#[test]
fn several_workflows_or_none_are_refused() {
    let refusal = |text: &str| {
        load(&Folder::with(&[("run.yaml", text)]).request()).unwrap_err().diagnostics.remove(0).to_string()
    };
    let two = [argo("Workflow", "a", MAIN), argo("Workflow", "b", MAIN)].concat();
    assert!(refusal(&two).ends_with("has 2: Workflow 'a', Workflow 'b'"));
    assert!(refusal("{apiVersion: apps/v1, kind: Deployment}").ends_with("has no Workflow, only Deployment"));
    assert!(refusal(&argo("Worklfow", "a", MAIN)).ends_with("did you mean 'Workflow'?"));
    assert!(refusal("# nothing\n").ends_with("is empty"));
}

#[test]
fn a_workflow_saved_from_a_cluster_starts_afresh() {
    let saved = format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Workflow, spec: {{{MAIN}, shutdown: Stop}},
          metadata: {{name: w-x7k2p, generateName: w-, uid: u, resourceVersion: '7',
                     labels: {{team: a, workflows.argoproj.io/phase: Failed}},
                     annotations: {{workflows.argoproj.io/pod-name-format: v2}}}},
          status: {{phase: Failed, fieldOfAnotherVersion: 1}}}}"
    );
    let clean = format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {{generateName: w-, labels: {{team: a}}}},
          spec: {{{MAIN}}}}}"
    );
    let run = |text: &str| load(&Folder::with(&[("run.yaml", text)]).request()).unwrap().workflow;
    assert_eq!(run(&saved), run(&clean));
}

#[test]
fn a_broken_resource_matters_only_when_it_is_used() {
    let broken = argo("WorkflowTemplate", "tools", &format!("{MAIN}, volumez: []"));
    let folder = |spec| {
        let other = argo("Workflow", "other", "nonsense: 1");
        Folder::with(&[("run.yaml", &argo("Workflow", "run", spec)), ("lib/a.yml", &broken), ("lib/b.yaml", &other)])
    };
    assert_eq!(messages(&load(&folder(MAIN).request()).unwrap().warnings), [""; 0]);
    assert_eq!(messages(&load(&folder(CALLER).request()).unwrap_err().diagnostics), ["unknown field \"volumez\""]);
}

#[test]
fn an_unreadable_file_is_a_warning_and_a_missing_path_an_error() {
    let folder = Folder::with(&[("run.yaml", &argo("Workflow", "run", MAIN)), ("chart.yaml", "a: [")]);
    assert_eq!(load(&folder.request()).unwrap().warnings.len(), 1);
    let refused = load(&Request { with: vec![folder.path("gone")], ..folder.request() }).unwrap_err();
    assert!(refused.diagnostics[0].message.starts_with("cannot read"));
}

#[test]
fn the_files_own_definition_wins_with_a_warning() {
    let own = [argo("Workflow", "run", CALLER), argo("WorkflowTemplate", "tools", MAIN)].concat();
    let rival = argo("WorkflowTemplate", "tools", &MAIN.replace("alpine", "busybox"));
    let inputs = load(&Folder::with(&[("run.yaml", &own), ("a.yaml", &rival)]).request()).unwrap();
    let template = &inputs.library.template(Reach::Namespace, "tools").unwrap().templates[0];
    assert_eq!(template.container.as_ref().unwrap().image.as_deref(), Some("alpine"));
    assert!(matches!(messages(&inputs.warnings)[..], [only] if only.contains("defined twice")));
}

#[test]
fn hidden_folders_are_skipped_and_link_loops_end() {
    let tools = argo("WorkflowTemplate", "tools", MAIN);
    let folder = Folder::with(&[(".git/a.yaml", &tools), ("lib/a.json", &tools.replace("tools", "kept"))]);
    std::os::unix::fs::symlink(Path::new(".."), folder.path("lib/up")).unwrap();
    let library = load_resources(&folder.request().with).unwrap().library;
    assert_eq!(library.template_names(Reach::Namespace).collect::<Vec<_>>(), ["kept"]);
}

#[test]
fn given_parameters_replace_the_written_ones_and_come_first() {
    let spec =
        format!("{MAIN}, arguments: {{parameters: [{{name: kept, value: k}}, {{name: a}}, {{name: b}}, {{name: c}}]}}");
    let folder =
        Folder::with(&[("run.yaml", &argo("Workflow", "run", &spec)), ("values", "a: 1\nb: [x, {y1: 2}]\nc: file")]);
    let (parameter_file, parameters) = (Some(folder.path("values")), vec!["c=x=y".into()]);
    let request = folder.adjusted(Adjustments { parameter_file, parameters, ..Adjustments::default() });
    let parameters = load(&request).unwrap().workflow.spec.arguments.parameters;
    let pairs: Vec<_> = parameters.iter().map(|it| (it.name.as_str(), it.value.as_deref().unwrap())).collect();
    assert_eq!(pairs, [("a", "1"), ("b", r#"["x",{"y1":2}]"#), ("c", "x=y"), ("kept", "k")]);
    assert_eq!(
        load(&folder.request()).unwrap_err().diagnostics[0].help.as_deref(),
        Some("a run can set it with -p a=VALUE")
    );
}

#[test]
fn a_parameter_file_warns_of_each_value_that_yaml_changes() {
    let spec = format!("{MAIN}, arguments: {{parameters: [{{name: a}}, {{name: b}}, {{name: c}}, {{name: d}}]}}");
    let values = "a: 1.10\nb: no\nc: 7 # as written\nd: '007'";
    let folder = Folder::with(&[("run.yaml", &argo("Workflow", "run", &spec)), ("values", values)]);
    let parameter_file = Some(folder.path("values"));
    let warnings = load(&folder.adjusted(Adjustments { parameter_file, ..Adjustments::default() })).unwrap().warnings;
    assert_eq!(
        warnings.iter().map(|it| it.message.as_str()).collect::<Vec<_>>(),
        [
            "parameter 'a' becomes 1.1; put 1.10 in quotes to keep it as written",
            "parameter 'b' becomes false; put no in quotes to keep it as written",
        ]
    );
}

#[test]
fn a_parameter_file_that_is_no_map_is_refused_by_name() {
    let folder = Folder::with(&[("run.yaml", &argo("Workflow", "run", MAIN)), ("values", "a=1")]);
    let parameter_file = Some(folder.path("values"));
    let refused = load(&folder.adjusted(Adjustments { parameter_file, ..Adjustments::default() })).unwrap_err();
    let message = &refused.diagnostics[0].message;
    assert!(message.ends_with("values must map parameter names to values, as in `name: value`"), "{message}");
}

#[test]
fn doubtful_parameters_get_warnings() {
    let spec = "entrypoint: main, arguments: {parameters: [{name: colour, value: red, enum: [red]}]},
        templates: [{name: main, container: {image: '{{workflow.parameters.image}}'}}]";
    let folder = Folder::with(&[("run.yaml", &argo("Workflow", "run", spec))]);
    let parameters = ["image=alpine", "color=red", "colour=blue"].map(String::from).into();
    let warnings = load(&folder.adjusted(Adjustments { parameters, ..Adjustments::default() })).unwrap().warnings;
    assert_eq!(
        warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "warning: 'blue' is not in the enum of parameter 'colour': red",
            "warning: the workflow neither declares nor uses parameter 'color'; did you mean 'colour'?",
        ]
    );
}

#[test]
fn a_wrong_entrypoint_flag_is_not_blamed_on_the_file() {
    let folder = Folder::with(&[("run.yaml", &argo("Workflow", "run", MAIN))]);
    let adjustments = Adjustments { entrypoint: Some("mian".into()), ..Adjustments::default() };
    let refused = load(&folder.adjusted(adjustments)).unwrap_err();
    assert_eq!(refused.diagnostics[0].to_string(), "error: template name 'mian' undefined; did you mean 'main'?");
}

#[test]
fn a_secrets_value_is_never_quoted() {
    let spec = format!("{MAIN}, volumes: [{{name: v, secret: {{secretName: s}}}}]");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: 'hunter two'}}";
    let folder = Folder::with(&[("run.yaml", &argo("Workflow", "run", &spec)), ("s.yaml", secret)]);
    let refused = load(&folder.request()).unwrap_err();
    assert!(refused.diagnostics[0].place.as_ref().unwrap().is_secret);
    assert!(!format!("{refused:?}").contains("hunter"));
}
