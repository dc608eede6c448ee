//! What a user can do to a run.

use maud::{Markup, html};
use tiphys_api::workflow::{NodeStatus, Parameter, ShutdownStrategy, Workflow, WorkflowPhase};
use tiphys_operations::archive::is_from_archive;
use tiphys_operations::service::Target;
use tiphys_operations::workflows::{Edit, Finalizers, Resubmit, Retry};
use tiphys_operations::{Selector, nodes, suspension};

use super::{NODE, Run, target};
use crate::form::{Done, Fields, Refusal};
use crate::visit::Visit;
use crate::widgets::{Action, Icon, Weight, option, text_field};
use crate::workflows::{address, parameters, service};

#[derive(Clone, Copy)]
pub(super) struct Rights {
    may_update: bool,
    may_create: bool,
    may_delete: bool,
}

impl Rights {
    pub(super) async fn of(visit: &Visit) -> Self {
        let may = |verb| visit.caller.can(verb, "workflows", Some(visit.asked("namespace")));
        let (may_update, may_create, may_delete) = tokio::join!(may("update"), may("create"), may("delete"));
        Self { may_update, may_create, may_delete }
    }
}

fn action<'a>(run: &Run<'_>, label: &'a str, icon: Icon, weight: Weight) -> Action<'a> {
    Action { label, icon, weight, target: run.route("").with("do", &label.to_lowercase()) }
}

fn arguments(workflow: &Workflow) -> &[Parameter] {
    &workflow.status.stored_workflow_template_spec.as_deref().unwrap_or(&workflow.spec).arguments.parameters
}

pub(super) fn of_workflow(run: &Run<'_>) -> Markup {
    let (workflow, rights) = (run.workflow, run.rights);
    let (name, phase) = (workflow.name(), workflow.status.phase);
    let has_failed = matches!(phase, WorkflowPhase::Failed | WorkflowPhase::Error);
    let controls = parameters::controls(&parameters::questions(arguments(workflow)));
    html! {
        @if !phase.is_completed() && rights.may_update {
            @if workflow.spec.suspend == Some(true) {
                (action(run, "Resume", Icon::PLAY, Weight::Primary).at_once())
            } @else {
                (action(run, "Suspend", Icon::PAUSE, Weight::Plain).at_once())
            }
            (action(run, "Stop", Icon::STOP, Weight::Destructive).asking(&format!("Stop {name}?"), html! {
                p { "Its running steps are ended, and it fails." }
                (option("Terminate", "Exit handlers do not run either.", "terminate", false))
            }))
        }
        @if has_failed && rights.may_update {
            (action(run, "Retry", Icon::AGAIN, Weight::Primary).asking(&format!("Retry {name}?"), html! {
                p { "What failed runs again" @if !controls.0.is_empty() { ", and so does what depends on a parameter that you change" } "." }
                (controls)
            }))
        }
        @if phase.is_completed() && rights.may_create {
            (action(run, "Resubmit", Icon::PLAY, Weight::Plain).asking(&format!("Submit a copy of {name}?"), html! {
                (controls)
                @if has_failed { (option("Keep what succeeded", "Only the other steps run in the copy.", "memoized", false)) }
            }))
        }
        @if rights.may_delete {
            @let (delete, is_archived) = (action(run, "Delete", Icon::TRASH, Weight::Destructive), is_from_archive(workflow));
            @let target = delete.target.with("from", if is_archived { "archive" } else { "" });
            (Action { target, ..delete }.asking(&format!("Delete {name}?"), html! {
                p { @if is_archived { "It is taken out of the archive." } @else { "Its pods and their logs go with it." } " This cannot be undone." }
            }))
        }
    }
}

/// `place` tells these buttons from the same ones elsewhere in the page.
pub(super) fn approval(run: &Run<'_>, node: &NodeStatus, place: &str) -> Markup {
    let on_node = |label, icon, weight| {
        let action = action(run, label, icon, weight);
        Action { target: action.target.with(NODE, &node.id).with("from", place), ..action }
    };
    html! {
        @if run.rights.may_update {
            (on_node("Reject", Icon::CLOSE, Weight::Destructive).asking(&format!("Reject {}?", node.display_name), html! {
                p { "The step fails." }
                (text_field("Reason", "", "message", ""))
            }))
            (on_node("Approve", Icon::DONE, Weight::Primary)
                .asking(&format!("Approve {}?", node.display_name), parameters::controls(&suspension::questions(node))))
        }
    }
}

pub(super) fn rerun(run: &Run<'_>, node: &NodeStatus) -> Markup {
    let action = action(run, "Rerun", Icon::AGAIN, Weight::Plain);
    html! {
        @if run.rights.may_update && run.workflow.status.phase.is_completed() {
            (Action { target: action.target.with(NODE, &node.id), ..action }.asking(&format!("Run {} again?", node.display_name), html! {
                p { "So do the steps that follow it, and those that failed." }
            }))
        }
    }
}

fn chosen_node(visit: &Visit) -> Result<Selector, Refusal> {
    nodes::selector(&format!("id={}", visit.asked(NODE))).map_err(|error| Refusal::saying(&error))
}

pub(super) async fn act(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let (service, caller, target) = (service(&visit)?, &visit.caller, target(&visit));
    let changed = async || {
        Ok::<_, Refusal>(parameters::changed(&fields, arguments(&service.get(caller, &target).await?.workflow)))
    };
    let to = |workflow: Workflow| address(&visit, workflow.namespace(), workflow.name());
    let (edit, message) = match visit.asked("do") {
        "suspend" => (Edit::Suspend, "Suspended: no new step starts"),
        "resume" => (Edit::Unsuspend, "Resumed"),
        "stop" if fields.is_on("terminate") => (Edit::ShutDown(ShutdownStrategy::Terminate), "Terminating"),
        "stop" => (Edit::ShutDown(ShutdownStrategy::Stop), "Stopping"),
        "reject" => {
            (Edit::Reject { nodes: chosen_node(&visit)?, message: fields.text("message").to_owned() }, "Rejected")
        }
        "approve" => {
            let answers =
                parameters::answers(&fields).map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            (Edit::Resume { nodes: chosen_node(&visit)?, answers }, "Approved")
        }
        verb @ ("retry" | "rerun") => {
            let nodes = if verb == "rerun" { chosen_node(&visit)? } else { Selector::default() };
            let how = Retry { restart_successful: verb == "rerun", nodes, parameters: changed().await? };
            return Ok(Done::saying("Retrying").going_to(to(service.retry(caller, &target, how).await?.workflow)));
        }
        "resubmit" => {
            let how =
                Resubmit { memoized: fields.is_on("memoized"), parameters: changed().await?, ..Resubmit::default() };
            return Ok(Done::saying("Submitted").going_to(to(service.resubmit(caller, &target, how).await?.workflow)));
        }
        "delete" => {
            let target = Target { is_archived: visit.asked("from") == "archive", ..target.clone() };
            service.delete(caller, &target, Finalizers::Respect).await?;
            let list = visit.link("/workflows").with("namespace", &target.namespace);
            return Ok(Done::saying(format!("Deleted {}", target.name)).going_to(list));
        }
        other => return Err(Refusal::unknown(other)),
    };
    service.edit(caller, &target, edit).await?;
    Ok(Done::saying(message))
}
