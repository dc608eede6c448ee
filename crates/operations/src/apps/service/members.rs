//! The verbs on the live objects of an app.

use std::time::Duration;

use futures_util::StreamExt;
use serde_json::Value;
use tiphys_api::cd::Application;
use tiphys_api::json::Json;
use tiphys_gitops::actions::{Action, Parameters};
use tiphys_gitops::links;
use tiphys_gitops::resource::ResourceKey;

use super::{AppService, Target, Visit, policy_name};
use crate::access::Resource;
use crate::apps::{Lines, LogQuery, Member, ObjectRef, PatchKind, Removal, Subject};
use crate::{Caller, Code, Error};

/// A tree of this age may vouch for an object, which is then read afresh and must have the same uid.
const MAX_VOUCHING_AGE: Duration = Duration::from_secs(5);

impl AppService {
    pub fn may_on_resource(&self, caller: &Caller, action: &'static str, app: &Application, key: &ResourceKey) -> bool {
        on_resource(caller, action, key)(&policy_name(caller, app)).is_ok()
    }

    /// With the values of a Secret masked.
    pub async fn resource(&self, caller: &Caller, target: &Target, wanted: &ObjectRef) -> Result<Value, Error> {
        let wanted = wanted.clone();
        self.visit(caller, target, "get", async move |visit| {
            Ok(visit.member(&visit.live_subject().await?, &wanted).await?.shown())
        })
        .await
    }

    pub async fn patch_resource(
        &self,
        caller: &Caller,
        target: &Target,
        wanted: &ObjectRef,
        kind: PatchKind,
        patch: Value,
    ) -> Result<Value, Error> {
        let (permit, wanted) = (on_resource(caller, "update", &wanted.key), wanted.clone());
        self.visit_if(caller, target, permit, async move |visit| {
            let patched = visit.member(&visit.live_subject().await?, &wanted).await?.patch(kind, &patch).await?;
            visit.touched("ResourceUpdated", &format!("patched resource {}", wanted.key)).await;
            Ok(patched)
        })
        .await
    }

    pub async fn delete_resource(
        &self,
        caller: &Caller,
        target: &Target,
        wanted: &ObjectRef,
        removal: Removal,
    ) -> Result<(), Error> {
        let (permit, wanted) = (on_resource(caller, "delete", &wanted.key), wanted.clone());
        self.visit_if(caller, target, permit, async move |visit| {
            visit.member(&visit.live_subject().await?, &wanted).await?.delete(removal).await?;
            visit.touched("ResourceDeleted", &format!("deleted resource {}", wanted.key)).await;
            Ok(())
        })
        .await
    }

    pub async fn actions(&self, caller: &Caller, target: &Target, wanted: &ObjectRef) -> Result<Vec<Action>, Error> {
        let wanted = wanted.clone();
        self.visit(caller, target, "get", async move |visit| {
            let subject = visit.live_subject().await?;
            match visit.find_member(&subject, &wanted).await? {
                Some(member) => subject.actions(&member.shown()),
                // Argo CD's client asks about the Application too, when it lists all of an app's actions.
                None if wanted.key.kind == Application::KIND && wanted.key.name == subject.app.name() => Ok(Vec::new()),
                None => Err(subject.not_a_member(&wanted.key)),
            }
        })
        .await
    }

    pub async fn run_action(
        &self,
        caller: &Caller,
        target: &Target,
        wanted: &ObjectRef,
        name: &str,
        parameters: Parameters,
    ) -> Result<(), Error> {
        let (wanted, name) = (wanted.clone(), name.to_owned());
        let action = format!("action/{}/{}/{name}", wanted.key.group, wanted.key.kind);
        self.visit(caller, target, &action, async move |visit| {
            let subject = visit.live_subject().await?;
            subject.run_action(&visit.member(&subject, &wanted).await?.own_object()?, &name, &parameters).await?;
            visit.touched("ResourceActionRan", &format!("ran action {name} on resource {}", wanted.key)).await;
            Ok(())
        })
        .await
    }

    pub async fn resource_links(
        &self,
        caller: &Caller,
        target: &Target,
        wanted: &ObjectRef,
    ) -> Result<Vec<Value>, Error> {
        let wanted = wanted.clone();
        self.visit(caller, target, "get", async move |visit| {
            let subject = visit.live_subject().await?;
            let mut data = subject.link_data();
            (data["resource"], data["project"]) =
                (visit.member(&subject, &wanted).await?.shown(), subject.project.to_json());
            // It lists the project's tokens.
            data["project"]["status"].take();
            Ok(links::render(&subject.rules.settings.api.resource_links, &data))
        })
        .await
    }

    /// Those of one object of the tree, or else those of the app itself. Oldest first.
    pub async fn events(
        &self,
        caller: &Caller,
        target: &Target,
        wanted: Option<&ObjectRef>,
    ) -> Result<Vec<Value>, Error> {
        let wanted = wanted.cloned();
        self.visit(caller, target, "get", async move |visit| match wanted {
            Some(wanted) => visit.member(&visit.live_subject().await?, &wanted).await?.events().await,
            None => visit.apps.plane.events_about(&visit.stored.document).await,
        })
        .await
    }

    /// It ends with an error once the caller has lost the right.
    pub async fn logs(&self, caller: &Caller, target: &Target, query: LogQuery) -> Result<Lines, Error> {
        self.visit(caller, target, "get", async move |visit| {
            let (caller, name) = (visit.caller.clone(), policy_name(&visit.caller, &visit.stored.app));
            caller.permit(Resource::Logs, "get", &name)?;
            let subject = visit.live_subject().await?;
            let tree = visit.service.trees.of(&visit.apps, &subject, Duration::ZERO).await?.tree;
            let lines = subject.logs(&tree, query).await?;
            Ok(lines.map(move |line| caller.permit(Resource::Logs, "get", &name).and(line)).boxed())
        })
        .await
    }
}

impl Visit {
    /// For what Argo CD would do as the project's service account.
    pub(super) async fn live_subject(&self) -> Result<Subject, Error> {
        let subject = self.apps.subject(self.stored.app.clone()).await?;
        if subject.rules.settings.impersonates {
            let message = "impersonation is not built yet, so live objects are out of reach while it is enabled";
            return Err(Code::FailedPrecondition.error(message));
        }
        Ok(subject)
    }

    async fn touched(&self, reason: &str, deed: &str) {
        self.service.trees.forget(&self.stored.app);
        self.record(reason, deed).await;
    }

    async fn member<'a>(&self, subject: &'a Subject, wanted: &ObjectRef) -> Result<Member<'a>, Error> {
        self.find_member(subject, wanted).await?.ok_or_else(|| subject.not_a_member(&wanted.key))
    }

    async fn find_member<'a>(&self, subject: &'a Subject, wanted: &ObjectRef) -> Result<Option<Member<'a>>, Error> {
        for max_age in [MAX_VOUCHING_AGE, Duration::ZERO] {
            let tree = self.service.trees.of(&self.apps, subject, max_age).await?.tree;
            if let Some(member) = subject.member(&tree, wanted).await? {
                return Ok(Some(member));
            }
        }
        Ok(None)
    }
}

fn on_resource(caller: &Caller, action: &'static str, key: &ResourceKey) -> impl Fn(&str) -> Result<(), Error> + use<> {
    let (caller, ResourceKey { group, kind, namespace, name }) = (caller.clone(), key.clone());
    move |app| caller.permit_on_resource(action, app, &group, &kind, &namespace, &name).map(drop)
}
