//! Reads an app's live objects straight from its destination.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tiphys_api::cd::{Application, HealthStatus, ResourceHealthLocation};
use tiphys_cluster::seam::{ApiError, Detail, Failure};
use tiphys_gitops::discovery::{ApiResource, Discovery};
use tiphys_gitops::resource::{Inventory, Resource, ResourceKey, Summary};

use super::objects::key_of;
use super::{Apps, Depth, Error, Subject};

const REQUESTS_AT_ONCE: usize = 16;
/// For more objects of one kind and namespace than this, a list is cheaper than asking for each.
const MAX_SINGLE_READS: usize = 20;
/// Likewise for more namespaces than this, one list of the whole cluster.
const MAX_SINGLE_NAMESPACES: usize = 4;

#[derive(Default)]
pub(super) struct Live {
    /// Whole: what git names, and what carries the app's marks.
    pub(super) objects: Vec<Resource>,
    /// Those and, for a tree, their neighbours.
    pub(super) inventory: Inventory,
    pub(super) pods: Vec<Resource>,
    /// The kinds that could not be listed.
    pub(super) unlisted: Vec<String>,
}

/// Where an app's objects are looked for.
struct Reach {
    namespaces: BTreeSet<String>,
    is_cluster_wide: bool,
}

impl Subject {
    /// The diff needs the defaults of custom kinds. Whoever may not read CRDs does without.
    pub(super) async fn learn_definitions(&self, discovery: &mut Discovery, targets: &[Resource]) {
        let Some(definitions) = discovery.preferred("apiextensions.k8s.io", "CustomResourceDefinition").cloned() else {
            return;
        };
        let kinds = targets.iter().filter_map(|target| discovery.find(target.api_version(), target.kind()));
        let names: BTreeSet<_> = kinds
            .filter(|kind| kind.group.contains('.'))
            .map(|kind| format!("{}.{}", kind.plural, kind.group))
            .collect();
        let found =
            stream::iter(&names).map(|name| self.destination.get(&definitions, "", name)).buffered(REQUESTS_AT_ONCE);
        for definition in found.collect::<Vec<_>>().await.into_iter().flatten().flatten() {
            discovery.add_definition(&definition.to_json());
        }
    }

    pub(super) async fn observe(
        &self,
        discovery: &Discovery,
        targets: &[Resource],
        depth: Depth,
    ) -> Result<Live, Error> {
        let mut live = Live::default();
        let mut wanted = BTreeMap::new();
        let (reach, instance) = (self.reach(targets), self.app.instance_name(&self.rules.namespace));
        let is_tracked = |kind: &&ApiResource| {
            kind.is_watchable && !self.rules.settings.excludes(&kind.group, &kind.kind, &self.cluster.server)
        };
        let scan = async |kind| (kind, self.scan(kind, &reach, depth).await);
        let mut scans = stream::iter(discovery.kinds().filter(is_tracked)).map(scan).buffered(REQUESTS_AT_ONCE);
        while let Some((kind, found)) = scans.next().await {
            let Ok(found) = found else {
                live.unlisted.push(kind.kind.clone());
                continue;
            };
            for (object, detail) in found {
                let summary = self.summary(&object, detail);
                if summary.claimant.as_ref() == Some(&instance) {
                    wanted.insert(object.key().clone(), kind);
                }
                if depth == Depth::Tree {
                    live.inventory.insert(summary);
                    live.pods.extend(Some(object).filter(|it| detail == Detail::Whole && it.key().is("", "Pod")));
                }
            }
        }
        // A live object is compared in the version that git gives it.
        for target in targets.iter().filter(|target| self.cluster.reaches(target.namespace())) {
            let kind = discovery.find(target.api_version(), target.kind());
            let kind = kind.or_else(|| discovery.preferred(&target.key().group, target.kind()));
            let is_placed = |kind: &&ApiResource| kind.is_namespaced != target.namespace().is_empty();
            wanted.extend(kind.filter(is_placed).map(|kind| (target.key().clone(), kind)));
        }
        live.objects = self.read(wanted).await?;
        for object in &live.objects {
            live.inventory.insert(self.summary(object, Detail::Whole));
        }
        Ok(live)
    }

    /// A controller's status says which namespaces matter. Without one, an object that has left git could be anywhere.
    fn reach(&self, targets: &[Resource]) -> Reach {
        if !self.cluster.namespaces.is_empty() {
            return Reach { namespaces: self.cluster.namespaces.iter().cloned().collect(), is_cluster_wide: false };
        }
        let listed = self.app.status.resources.iter().map(|object| object.namespace.as_str());
        let named =
            targets.iter().map(Resource::namespace).chain(listed).chain([self.app.spec.destination.namespace.as_str()]);
        let namespaces: BTreeSet<_> = named.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let is_cluster_wide = self.app.status.reconciled_at.is_none() || namespaces.len() > MAX_SINGLE_NAMESPACES;
        Reach { namespaces, is_cluster_wide }
    }

    /// An object may come twice, and is then whole the second time.
    async fn scan(&self, kind: &ApiResource, reach: &Reach, depth: Depth) -> Result<Vec<(Resource, Detail)>, ApiError> {
        let list = async |namespace: &str, detail| {
            let listed = self.destination.list(kind, namespace, detail).await?;
            Ok::<_, ApiError>(listed.into_iter().map(|object| (object, detail)).collect::<Vec<_>>())
        };
        if !kind.is_namespaced {
            return if self.cluster.reaches("") { list("", Detail::Metadata).await } else { Ok(Vec::new()) };
        }
        let has_telling_body =
            Summary::reads_body(&kind.group, &kind.kind) || self.checks.judges(&kind.group, &kind.kind);
        let detail = if depth == Depth::Tree && has_telling_body { Detail::Whole } else { Detail::Metadata };
        let mut found = Vec::new();
        if reach.is_cluster_wide {
            match list("", Detail::Metadata).await {
                Ok(all) if detail == Detail::Metadata => return Ok(all),
                Err(error) if error.failure != Failure::Forbidden => return Err(error),
                all => found = all.unwrap_or_default(),
            }
        }
        for namespace in &reach.namespaces {
            found.append(&mut list(namespace, detail).await?);
        }
        Ok(found)
    }

    /// Those that exist, whole.
    async fn read(&self, wanted: BTreeMap<ResourceKey, &ApiResource>) -> Result<Vec<Resource>, Error> {
        let mut groups = BTreeMap::<_, BTreeSet<&str>>::new();
        for (key, kind) in wanted.iter().filter(|(key, _)| !key.name.is_empty()) {
            groups.entry((*kind, key.namespace.as_str())).or_default().insert(&key.name);
        }
        let batches = groups.into_iter().flat_map(|(place, names)| match names.len() {
            ..=MAX_SINGLE_READS => names.into_iter().map(|name| (place, BTreeSet::from([name]))).collect(),
            _ => vec![(place, names)],
        });
        let read = async |((kind, namespace), names): ((&ApiResource, &str), BTreeSet<&str>)| match names.first() {
            Some(name) if names.len() == 1 => self.destination.get(kind, namespace, name).await.map(Vec::from_iter),
            _ => {
                let all = self.destination.list(kind, namespace, Detail::Whole).await?;
                Ok(all.into_iter().filter(|object| names.contains(object.name())).collect())
            }
        };
        let found = stream::iter(batches).map(read).buffered(REQUESTS_AT_ONCE).try_concat().await;
        found.map_err(|cause| self.unusable(cause))
    }

    fn summary(&self, object: &Resource, detail: Detail) -> Summary {
        let object = &object.to_json();
        let mut summary = Summary::of(object);
        summary.claimant = self.rules.settings.tracking.claimant(object);
        if detail == Detail::Whole {
            summary.health = self.checks.health(object, Timestamp::now()).as_ref().map(HealthStatus::from);
        }
        summary
    }
}

impl Apps {
    /// Argo CD's controller keeps the health of each object in Redis by default. This judges it from the live objects,
    /// if the caller can read them.
    pub async fn fill_in_health(&self, app: &mut Application) {
        if app.status.resource_health_source == ResourceHealthLocation::Inline {
            return;
        }
        let Some(healths) = self.healths(app).await else { return };
        for object in app.status.resources.iter_mut().filter(|object| object.status.is_some()) {
            let missing = HealthStatus::new(tiphys_api::cd::HealthStatusCode::Missing, "");
            object.health = healths.get(&key_of(object)).cloned().unwrap_or(Some(missing));
        }
    }

    async fn healths(&self, app: &Application) -> Option<BTreeMap<ResourceKey, Option<HealthStatus>>> {
        let subject = self.admit(app.clone(), self.rules_for(app).await.ok()?).ok()?;
        let discovery = subject.discover().await.ok()?;
        let keys = app.status.resources.iter().map(key_of);
        let wanted = keys.filter_map(|key| discovery.preferred(&key.group, &key.kind).map(|kind| (key, kind)));
        let objects = subject.read(wanted.collect()).await.ok()?;
        let judge = |object: &Resource| (object.key().clone(), subject.summary(object, Detail::Whole).health);
        Some(objects.iter().map(judge).collect())
    }
}
