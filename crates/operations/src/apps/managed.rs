//! An app's objects beside their manifests, fit to be shown.

use serde_json::Value;
use tiphys_cluster::seam::merge_diff;
use tiphys_gitops::compare::{Compared, State, Targets, compare};
use tiphys_gitops::diff::Diff;
use tiphys_gitops::effect::{Address, Effect, Verb};
use tiphys_gitops::resource::{Resource, ResourceKey};

use super::Inspection;
use super::error::refused;
use crate::{Code, Error};

/// The values of a Secret are masked, and only equal values get equal masks.
#[derive(Clone, Debug)]
pub struct Managed {
    pub key: ResourceKey,
    pub state: State,
    /// Null if git does not have it.
    pub target: Value,
    /// Null if it does not exist.
    pub live: Value,
    pub diff: Diff,
}

impl Managed {
    /// The live object as a sync would leave it, with what the server has added to it, so that the two can be compared.
    pub fn predicted(&self) -> Value {
        if self.live.is_null() || self.diff.predicted.is_null() || self.key.is_secret() {
            return self.diff.predicted.clone();
        }
        let mut predicted = self.live.clone();
        let change = merge_diff(&self.diff.live, self.diff.predicted.clone());
        change.iter().for_each(|change| json_patch::merge(&mut predicted, change));
        predicted
    }

    pub fn is_modified(&self) -> bool {
        self.diff.live != self.diff.predicted
    }
}

impl Inspection<'_> {
    /// Not hooks, nor what only carries the app's marks.
    pub fn managed(&self) -> Result<Vec<Managed>, Error> {
        self.require_comparison()?;
        self.own().map(|compared| self.show(compared)).collect()
    }

    /// Has the destination rehearse an apply of each manifest that names one of the app's live objects.
    ///
    /// No other is sent there: the answer would show an object that is not the app's. Nor is a Secret, which comes with
    /// its values masked, and is compared with git's. `unnamed` are objects that the manifests leave out.
    pub async fn rehearse(&self, manifests: Vec<Value>, unnamed: &[ResourceKey]) -> Result<Vec<Managed>, Error> {
        self.require_comparison()?;
        let context = self.context();
        let targets = Targets::new(&context, manifests);
        let mut outcomes = Vec::new();
        for target in targets.resources() {
            let own = self.own().find(|compared| compared.key == *target.key());
            outcomes.extend(match own.and_then(|own| Some((own, own.live.as_ref()?))) {
                // To compare it with the caller's would tell whether a guess at a value is right.
                Some((own, _)) if own.key.is_secret() => own.target.as_ref().map(Resource::to_json),
                Some(_) => Some(self.apply_dry(target).await?),
                None => Some(target.to_json()),
            });
        }
        let is_asked =
            |key: &ResourceKey| unnamed.contains(key) || targets.resources().iter().any(|it| it.key() == key);
        let live: Vec<_> = self.own().filter(|it| is_asked(&it.key)).filter_map(|it| it.live.clone()).collect();
        let failure = compare(&context, &targets, &[], None).error().map(|cause| Code::InvalidArgument.error(cause));
        failure.map_or(Ok(()), Err)?;
        let comparison = compare(&context, &Targets::new(&context, outcomes), &live, None);
        comparison.resources.iter().map(|compared| self.show(compared)).collect()
    }

    async fn apply_dry(&self, target: &Resource) -> Result<Value, Error> {
        let unserved =
            || Code::InvalidArgument.error(format!("the destination does not serve {}", target.api_version()));
        let kind = self.discovery.find(target.api_version(), target.kind()).ok_or_else(unserved)?;
        let address = Address::new(kind, target.key()).map_err(refused)?;
        let write = Effect::Write { address, verb: Verb::Apply, body: target.to_json(), dry_run: true, strict: false };
        self.subject.destination.perform(&write).await.map_err(refused)
    }

    fn own(&self) -> impl Iterator<Item = &Compared> {
        self.comparison.resources.iter().filter(|compared| compared.sync_status().is_some())
    }

    fn show(&self, compared: &Compared) -> Result<Managed, Error> {
        let (context, key) = (self.context(), &compared.key);
        let diff = context.diff(compared).map_err(|error| self.subject.incomparable(&format!("{key}: {error}")))?;
        let pair = [compared.target.as_ref(), compared.live.as_ref()];
        let [target, live] = match key.is_secret() {
            true => context.masked_pair(pair),
            false => pair.map(|object| object.map(Resource::to_json).unwrap_or_default()),
        };
        Ok(Managed { key: key.clone(), state: compared.state.clone(), target, live, diff })
    }
}
