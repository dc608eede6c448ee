//! Events, and the WorkflowEventBindings that turn them into workflows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiphys_api::json::Json;
use tiphys_api::k8s::Secret;
use tiphys_api::manifest;
use tiphys_api::workflow::{Parameter, WorkflowEventBinding, WorkflowEventBindingSpec};
use tiphys_template::{Evaluator, Variables, go};
use tiphys_workflow::Reach;

use super::shelf::Shelf;
use super::submit::invalid;
use super::{Service, SubmitOptions};
use crate::cluster::{Kind, Part, document, workflow_from_template};
use crate::inputs::batch::Batch;
use crate::{Caller, Error, Selector};

const BINDING_LABEL: &str = "workflows.argoproj.io/workflow-event-binding";
const WEBHOOK_CLIENTS: &str = "argo-workflows-webhook-clients";

#[derive(Clone, Debug, Default)]
pub struct Event {
    pub namespace: String,
    pub discriminator: String,
    /// The values of the headers that begin with `x-`, by their names in lower case.
    pub metadata: BTreeMap<String, Vec<String>>,
    pub payload: Value,
}

/// A forge that sends events with no token. It has no `Debug`, since it holds a secret.
pub struct WebhookClient {
    /// The one that it acts as.
    pub service_account: String,
    /// `github`, `gitlab`, `bitbucket` or `bitbucketserver`.
    pub forge: String,
    pub secret: String,
}

impl Service {
    /// Starts a workflow for each binding that selects the event. One that fails does not hold up the others.
    pub async fn receive(&self, caller: &Caller, event: Event) -> Result<(), Error> {
        let namespace = self.namespace(&event.namespace)?.to_owned();
        self.carry_out(caller, async move |service, caller| {
            let shelf = service.shelf(caller, Some(&namespace)).await?;
            let Event { discriminator, metadata, payload, .. } = event;
            let facts = [
                ("namespace", json!(namespace)),
                ("discriminator", json!(discriminator)),
                ("metadata", json!(metadata)),
                ("payload", payload),
            ];
            let facts: Variables = facts.iter().map(|(name, fact)| (*name, go::decoded(fact))).collect();
            let (mut failures, mut code) = (Vec::new(), None);
            for binding in shelf.list(Kind::EventBinding, Some(&namespace), &Selector::default()).await? {
                if let Err(error) = service.dispatch(caller, &shelf, &namespace, &binding, &facts).await {
                    service.report(&binding, &error).await;
                    failures.push(format!("{}: {error}", document::metadata(&binding, "name")));
                    code.get_or_insert(error.code());
                }
            }
            code.map_or(Ok(()), |code| Err(code.error(format!("failed to dispatch event: {}", failures.join("; ")))))
        })
        .await
    }

    /// Read with the server's own rights, for a request that has no caller yet.
    pub async fn webhook_clients(&self, namespace: &str) -> Result<Vec<WebhookClient>, Error> {
        let Some(installation) = self.installation() else { return Ok(Vec::new()) };
        let secrets = installation.cluster.collection(Kind::Secret, Some(self.namespace(namespace)?))?;
        let secret = secrets.get(WEBHOOK_CLIENTS, Part::Everything).await?;
        let secret = secret.and_then(|secret| serde_json::from_value::<Secret>(secret).ok()).unwrap_or_default();
        let mut clients = Vec::new();
        for (service_account, text) in secret.data.into_iter().flatten() {
            let entry = manifest::parse_value(&String::from_utf8_lossy(&text.0)).unwrap_or_default();
            match (entry["type"].as_str(), entry["secret"].as_str().filter(|secret| !secret.is_empty())) {
                (Some(forge), Some(secret)) => {
                    clients.push(WebhookClient { service_account, forge: forge.to_owned(), secret: secret.to_owned() });
                }
                _ => tracing::warn!("{namespace}/{WEBHOOK_CLIENTS}: {service_account} needs a `type` and a `secret`"),
            }
        }
        Ok(clients)
    }

    async fn dispatch(
        &self,
        caller: &Caller,
        shelf: &Shelf,
        namespace: &str,
        binding: &Value,
        facts: &Variables,
    ) -> Result<(), Error> {
        let spec = WorkflowEventBinding::from_json(binding.clone()).map_err(|error| invalid(error.to_string()))?.spec;
        let Some(workflow) = workflow_for(document::metadata(binding, "name"), spec, facts).map_err(invalid)? else {
            return Ok(());
        };
        let batch = Batch::of(document::metadata(binding, "name"), workflow, namespace);
        self.submit(caller, shelf, &batch, SubmitOptions::default()).await.map(drop)
    }

    /// The sender may be a forge that nobody looks at, so the binding's owner is told too.
    async fn report(&self, binding: &Value, error: &Error) {
        let Some(installation) = self.installation() else { return };
        let (key, now) = (document::key(binding), format!("{:.0}", Timestamp::now()));
        let event = json!({
            "metadata": {"generateName": format!("{}.", key.name)},
            "involvedObject": {
                "apiVersion": binding["apiVersion"], "kind": Kind::EventBinding.name(),
                "namespace": key.namespace, "name": key.name, "uid": key.uid,
            },
            "type": "Warning", "reason": "WorkflowEventBindingError",
            "message": format!("failed to dispatch event: {error}"),
            "source": {"component": "argo-server"}, "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        if let Ok(events) = installation.cluster.collection(Kind::Event, Some(&key.namespace))
            && let Err(error) = events.create(&event, false).await
        {
            tracing::warn!("cannot record an event about {}: {}", key.name, error.headline());
        }
    }
}

/// `None` if the binding does not select the event, or has nothing to submit.
fn workflow_for(binding: &str, spec: WorkflowEventBindingSpec, facts: &Variables) -> Result<Option<Value>, String> {
    let mut evaluator = Evaluator::new();
    evaluator.set_ambient(Timestamp::now(), fastrand::u64(..));
    let is_selected =
        evaluator.evaluate_bool(&spec.event.selector, facts).map_err(|error| format!("selector: {error}"))?;
    let Some(submit) = spec.submit.filter(|_| is_selected) else { return Ok(None) };
    let mut evaluate =
        |what: &str, text: &str| evaluator.evaluate(text, facts).map_err(|error| format!("{what}: {error}"));

    let reference = &submit.workflow_template_ref;
    let mut workflow = workflow_from_template(Reach::of(reference.cluster_scope), &reference.name);
    let mut parameters = Vec::new();
    for Parameter { name, value_from, .. } in submit.arguments.into_iter().flat_map(|arguments| arguments.parameters) {
        let expression = value_from.map(|from| from.event).filter(|event| !event.is_empty());
        let expression = expression.ok_or_else(|| format!("parameter {name} has no valueFrom.event"))?;
        parameters.push(json!({"name": name, "value": evaluate(&format!("parameter {name}"), &expression)?.to_text()}));
    }
    workflow["spec"]["arguments"] = json!({"parameters": parameters});

    let mut text = |what: &str, expression: &str| match evaluate(what, expression)? {
        value if value.as_str().is_some() => Ok(Value::from(value.to_text())),
        other => Err(format!("{what} must be a string, not {}", other.type_name())),
    };
    let (given, metadata) = (submit.metadata, &mut workflow["metadata"]);
    for (field, expression) in [("name", given.name), ("generateName", given.generate_name)] {
        if let Some(expression) = expression.filter(|expression| !expression.is_empty()) {
            metadata[field] = text(field, &expression)?;
        }
    }
    for (field, entries) in [("labels", given.labels), ("annotations", given.annotations)] {
        for (key, expression) in entries.into_iter().flatten() {
            metadata[field][&key] = text(&format!("{field}.{key}"), &expression)?;
        }
    }
    metadata["labels"][BINDING_LABEL] = binding.into();
    Ok(Some(workflow))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(selector: &str, label: &str) -> Result<Option<Value>, String> {
        let parameter = |name: &str| json!({"name": name, "valueFrom": {"event": format!("payload.{name}")}});
        let submit = json!({
            "workflowTemplateRef": {"name": "t"},
            "metadata": {"labels": {"from": label}},
            "arguments": {"parameters": [parameter("text"), parameter("count"), parameter("map")]},
        });
        let binding =
            WorkflowEventBinding::from_json(json!({"spec": {"event": {"selector": selector}, "submit": submit}}));
        let payload = go::decoded(&json!({"text": "hi", "count": 3, "map": {"a": [1]}}));
        workflow_for("b", binding.unwrap().spec, &[("payload", payload)].into_iter().collect())
    }

    #[test]
    fn parameters_and_metadata_are_taken_from_the_payload() {
        let workflow = made("payload.count > 2", "payload.text").unwrap().unwrap();
        let values = workflow["spec"]["arguments"]["parameters"].as_array().unwrap().iter().map(|it| &it["value"]);
        assert_eq!(values.collect::<Vec<_>>(), ["hi", "3", r#"{"a":[1]}"#]);
        assert_eq!(workflow["metadata"]["labels"]["from"], "hi");
        assert_eq!(made("payload.count > 3", "payload.text"), Ok(None));
    }

    #[test]
    fn an_expression_that_fails_is_named() {
        assert!(made("payload.count +", "'x'").unwrap_err().starts_with("selector: "));
        assert!(made("true", "payload.count").unwrap_err().starts_with("labels.from must be a string"));
    }
}
