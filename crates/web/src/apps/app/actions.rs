//! What a user can do to an app.

use maud::{Markup, html};
use serde_json::json;
use tiphys_api::cd::RefreshType;
use tiphys_operations::apps::{Amendment, Cascade, Checking, PatchKind, Rollback, SyncRequest, Target};

use super::{Shown, object, sync};
use crate::apps::{editor, named, service};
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
        form.joined method="post" action=(shown.route("").with("do", "refresh")) {
            button.button { (Icon::AGAIN) "Refresh" }
            button.button name="hard" value="yes" aria-label="Hard refresh" title="Renders the source again, past every cache" { "Hard" }
        }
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
            let how = if fields.is_on("hard") { RefreshType::Hard } else { RefreshType::Normal };
            service.get(caller, &target, Some(how)).await?;
            Done::saying("Refreshed")
        }
        "sync" => {
            let pinned = fields.under("revision:").map(|(_, revision)| revision.to_owned()).collect();
            let objects = sync::chosen(&fields)?;
            service
                .sync(caller, &target, SyncRequest { pinned, objects, prune, dry_run, ..SyncRequest::default() })
                .await?;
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
        "confirm" => {
            service.confirm_deletion(caller, &target).await?;
            Done::saying("Confirmed")
        }
        "turn off" => {
            let patch = json!({"spec": {"syncPolicy": {"automated": {"enabled": false}}}});
            service.update(caller, &target, Amendment::Patch(PatchKind::Merge, patch), Checking::Spec).await?;
            Done::saying("Automatic sync is off")
        }
        "save" => {
            editor::save(&visit, &fields).await?;
            Done::saying("Saved").going_to(visit.here().keeping(&[]))
        }
        "delete object" => object::delete(&visit, &fields).await?,
        "action" => object::run_action(&visit, &fields).await?,
        other => return Err(Refusal::unknown(other)),
    })
}
