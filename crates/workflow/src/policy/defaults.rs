//! `workflowDefaults`.

use tiphys_api::k8s::ObjectMeta;
use tiphys_api::workflow::WorkflowSpec;

use crate::run::merge_template_spec;

/// The spec, with the defaults wherever it says nothing. They merge as a `workflowTemplateRef` does.
pub fn over_defaults(spec: &WorkflowSpec, defaults: &WorkflowSpec) -> Result<WorkflowSpec, String> {
    let mut merged = merge_template_spec(spec, defaults).map_err(|why| format!("workflowDefaults: {why}"))?;
    if spec.workflow_template_ref.is_none() {
        merged.suspend = spec.suspend.or(defaults.suspend);
    }
    Ok(merged)
}

pub fn add_default_metadata(metadata: &mut ObjectMeta, defaults: &ObjectMeta) {
    for (own, defaults) in
        [(&mut metadata.labels, &defaults.labels), (&mut metadata.annotations, &defaults.annotations)]
    {
        for (key, value) in defaults.iter().flatten() {
            own.get_or_insert_default().entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
    for finalizer in defaults.finalizers.iter().flatten() {
        let own = metadata.finalizers.get_or_insert_default();
        own.extend((!own.contains(finalizer)).then(|| finalizer.clone()));
    }
}
