//! Files, and the resources in them.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value, json};
use tiphys_api::cd::{AppProject, Application, ApplicationSet};
use tiphys_api::json::Json;
use tiphys_api::k8s::PodStatus;
use tiphys_api::manifest::{self, Document};
use tiphys_api::patch::{Schema, strategic_merge};
use tiphys_api::workflow::{CronWorkflow, Workflow};
use tiphys_gitops::destination::Clusters;
use tiphys_gitops::project::{self, Trigger, Windows};
use tiphys_gitops::rbac::Policy;
use tiphys_gitops::sets::generation::{self, Answers, Inputs, Outcome};
use tiphys_gitops::settings::Settings;
use tiphys_store::nodes::{Compression, Nodes};
use tiphys_workflow::Library;
use tiphys_workflow::run::{Effect, Event, Run};
use tiphys_workflow::validate::{self, Purpose, Severity};

use super::{NOW, halves, text};

pub(super) fn manifest(bytes: &[u8]) -> bool {
    let Ok(text) = manifest::decode_text(bytes) else { return false };
    let parsed = manifest::parse(&text);
    // A report slices the text by these.
    assert!(parsed.errors.iter().all(|error| text.get(error.span.clone()).is_some()));
    for document in &parsed.documents {
        assert!(text.get(document.span()).is_some());
        let value = document.to_value();
        // As in Kubernetes, a bare scalar is read as YAML, which refuses some characters that JSON leaves unescaped.
        let as_json = (value.is_object() || value.is_array()).then(|| value.to_string());
        for written in as_json.into_iter().chain([manifest::to_yaml(&value)]) {
            assert_eq!(manifest::parse_value(&written).as_ref(), Ok(&value), "{written}");
        }
        // Go leaves the key `<<` unquoted, which makes it a merge.
        let as_in_go = manifest::to_go_yaml(&value);
        assert!(as_in_go.contains("<<") || manifest::parse_value(&as_in_go).is_ok(), "{as_in_go}");
    }
    parsed.errors.is_empty()
}

/// The first document, if it has no errors. Whatever is read can be stored, and read again as it was.
fn decode<T: Json + Debug>(bytes: &[u8]) -> Option<T> {
    let text = text(bytes);
    let document: Document = manifest::parse(&text).documents.into_iter().next()?;
    let decoded = document.decode::<T>();
    assert!(decoded.problems.iter().all(|problem| text.get(problem.span.clone()).is_some()));
    if decoded.errors().next().is_some() {
        return None;
    }
    let stored = decoded.value.to_json();
    assert_eq!(T::from_json(stored.clone()).map(|again| again.to_json()), Ok(stored));
    Some(decoded.value)
}

/// The kinds that have no target of their own.
pub(super) fn resource(bytes: &[u8]) -> bool {
    let cron = decode::<CronWorkflow>(bytes).map(|cron| validate::cron_workflow(&cron, &Library::default()));
    let app = decode::<Application>(bytes);
    let project = decode::<AppProject>(bytes).inspect(|project| {
        project::validate(project);
        drop(Policy::default().with_projects([project], drop));
        let mut app = Application::default();
        app.metadata.name = Some("web".to_owned());
        if let Ok(windows) = Windows::of(project, &app) {
            assert!(windows.next_change(Trigger::Manual, NOW).is_none_or(|change| change > NOW));
        }
    });
    cron.is_some() || app.is_some() || project.is_some()
}

/// One that passes validation is run for a few decisions, in which every pod succeeds.
pub(super) fn workflow(bytes: &[u8]) -> bool {
    let Some(mut workflow) = decode::<Workflow>(bytes) else { return false };
    (workflow.metadata.name, workflow.metadata.namespace) = (Some("w".to_owned()), Some("n".to_owned()));
    let problems = validate::workflow(&workflow, &Library::default(), Purpose::Run);
    if problems.iter().any(|problem| problem.severity == Severity::Error) {
        return false;
    }
    let (mut run, mut created) = (Run::new(workflow, Arc::default(), Arc::default()), HashSet::new());
    for minute in 0..5 {
        for effect in run.decide(NOW + SignedDuration::from_mins(minute)).effects {
            if let Effect::CreatePod { mut pod, .. } = effect {
                assert!(created.insert(pod.metadata.name.clone()), "a pod was created twice");
                pod.status = Some(PodStatus { phase: Some("Succeeded".to_owned()), ..PodStatus::default() });
                run.observe(Event::PodChanged(pod));
            }
        }
    }
    assert!(Workflow::from_json(run.to_workflow().to_json()).is_ok());
    true
}

pub(super) fn application_set(bytes: &[u8]) -> bool {
    let Some(set) = decode::<ApplicationSet>(bytes) else { return false };
    let (clusters, settings) = (&Clusters::default(), &Settings::default());
    let inputs = Inputs { control_namespace: "argocd", clusters, settings, project: None, now: NOW, seed: 0 };
    let outcome = generation::generate(&set, inputs, &Answers::default());
    // Or the controller would rewrite its apps for ever.
    assert_eq!(generation::generate(&set, inputs, &Answers::default()), outcome);
    !matches!(outcome, Outcome::Failed(_))
}

/// The first line is the base, and the rest the patch.
pub(super) fn patch(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let (base, patch) = halves(&text);
    let (Ok(base), Ok(patch)) = (manifest::parse_value(base), manifest::parse_value(patch)) else { return false };
    let patched = |base: &Value, patch: &Value, schema| {
        let mut base = base.clone();
        strategic_merge(&mut base, patch, schema).map(|()| base)
    };
    if base.is_object() {
        assert_eq!(patched(&base, &json!({}), Schema::PodSpec).as_ref(), Ok(&base));
    }
    if let Ok(once) = patched(&base, &patch, Schema::Plain)
        && !patch.to_string().contains('$')
    {
        assert_eq!(patched(&once, &patch, Schema::Plain).as_ref(), Ok(&once));
    }
    [Schema::WorkflowSpec, Schema::PodSpec].map(|schema| patched(&base, &patch, schema).is_ok()) == [true; 2]
}

/// Either the packed form, or the JSON to pack.
pub(super) fn stored_nodes(bytes: &[u8]) -> bool {
    drop(Nodes::unpack(&text(bytes)).and_then(Nodes::into_typed));
    let Ok(json @ Value::Object(_)) = serde_json::from_slice(bytes) else { return false };
    let compression = Compression::named(["gzip", "zstd"][bytes.len() % 2], "").expect("it is an algorithm");
    let packed = Nodes::from_json(&json).pack(compression).expect("it is small");
    assert_eq!(Nodes::unpack(&packed).and_then(Nodes::into_json), Ok(json));
    true
}
