//! What a user can do to an app.

use maud::{Markup, html};
use tiphys_api::cd::RefreshType;
use tiphys_operations::apps::{Cascade, Rollback, SyncRequest, Target};

use super::{Shown, object};
use crate::apps::{named, service};
use crate::form::{Done, Fields, Refusal};
use crate::visit::Visit;
use crate::widgets::{Action, Icon, Weight, option};

pub(super) fn action<'a>(shown: &Shown<'_>, label: &'a str, icon: Icon, weight: Weight) -> Action<'a> {
    Action { label, icon, weight, target: shown.route("").with("do", &label.to_lowercase()) }
}

pub(super) fn of_app(shown: &Shown<'_>, tab: &str) -> Markup {
    let (name, is_busy) = (shown.app.name(), shown.app.operation.is_some());
    html! {
        @if shown.may("sync") && is_busy {
            (action(shown, "Terminate", Icon::STOP, Weight::Destructive).asking("Terminate the sync?", html! {
                p { "What it has applied so far stays." }
            }))
        } @else if shown.may("sync") && tab != "Diff" {
            a.button.primary href=(shown.route("").with("tab", "diff")) { (Icon::SYNC) "Sync…" }
        }
        (action(shown, "Refresh", Icon::AGAIN, Weight::Plain).at_once())
        @if shown.may("delete") {
            (action(shown, "Delete", Icon::TRASH, Weight::Destructive).asking(&format!("Delete {name}?"), html! {
                p { "This cannot be undone." }
                (option("Delete its objects too", "Otherwise they stay in the cluster, unmanaged.", "cascade", false))
            }))
        }
    }
}

pub(super) async fn act(visit: Visit, fields: Fields) -> Result<Done, Refusal> {
    let (service, caller, target) = (service(&visit)?, &visit.caller, Target::from(named(&visit)));
    let (prune, dry_run) = (fields.is_on("prune"), fields.is_on("dry-run"));
    let history = visit.here().keeping(&[]).with("tab", "history");
    Ok(match visit.asked("do") {
        "refresh" => {
            service.get(caller, &target, Some(RefreshType::Normal)).await?;
            Done::saying("Refreshed")
        }
        "sync" => {
            let pinned = fields.under("revision:").map(|(_, revision)| revision.to_owned()).collect();
            service.sync(caller, &target, SyncRequest { pinned, prune, dry_run, ..SyncRequest::default() }).await?;
            Done::saying("Syncing").going_to(history)
        }
        "roll back" => {
            let id =
                visit.asked("id").parse().map_err(|_| Refusal::saying("the entry of the history must be a number"))?;
            service.rollback(caller, &target, Rollback { id: Some(id), prune, dry_run }).await?;
            Done::saying("Rolling back").going_to(history)
        }
        "terminate" => {
            service.terminate(caller, &target).await?;
            Done::saying("Terminating")
        }
        "delete" => {
            service.delete(caller, &target, if fields.is_on("cascade") { Cascade::On } else { Cascade::Off }).await?;
            Done::saying("Deleting").going_to(visit.link("/applications"))
        }
        "action" => object::run_action(&visit, &fields).await?,
        other => return Err(Refusal::unknown(other)),
    })
}
