//! From a set's generated apps and the live ones to the writes that bring them together.

mod guard;
mod ownership;
mod rollout;
mod steps;
mod template;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tiphys_api::cd::names::{finalizer, set_reason};
use tiphys_api::cd::{AppProject, Application, ApplicationSet};
use tiphys_api::json::Json;

pub(super) use self::guard::size_before_hold;
pub use self::guard::{APPROVAL, HELD, is_mass_deletion};
pub use self::ownership::{is_owned_by, owner_uid};
pub use self::rollout::{Probes, Rollout};
use self::steps::Steps;
use super::generation::Generated;
use crate::destination::Clusters;
use crate::settings::SetSettings;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// With its stored status.
    pub set: &'a ApplicationSet,
    /// Every app in the set's namespace, by name.
    pub live: &'a BTreeMap<String, Application>,
    pub projects: &'a BTreeMap<String, AppProject>,
    pub clusters: &'a Clusters,
    pub settings: &'a SetSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Create(Value),
    /// The parts of the app that the set decides. It holds only for the version that was planned from.
    Update {
        from: Value,
        to: Value,
    },
    /// A merge patch that asks the app for a sync or a refresh. It too holds only for that version.
    Ask(Value),
    Delete,
}

/// Why a set's apps are not as it says. `reason` is that of its condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// By the app's name.
    pub writes: BTreeMap<String, Write>,
    /// The most urgent first.
    pub faults: Vec<Fault>,
    pub rollout: Option<Rollout>,
    /// Apps that are to go and are still there, whether or not they may go yet.
    pub leaving: usize,
    /// A fault kept it from looking at the apps.
    pub is_abandoned: bool,
}

impl Fault {
    fn invalid(message: impl ToString) -> Self {
        Self { reason: set_reason::APPLICATION_VALIDATION_ERROR, message: message.to_string() }
    }
}

pub fn plan(facts: Facts<'_>, generated: &Generated, probes: &mut Probes) -> Plan {
    let (mut plan, duplicates) = (Plan::default(), generated.duplicates());
    let steps = match Steps::of(facts.set, facts.settings) {
        Ok(steps) => steps,
        // Without its steps every app would be updated, and synced, at once.
        Err(why) => return Plan { faults: vec![Fault::invalid(why)], is_abandoned: true, ..plan },
    };
    plan.faults.extend(duplicates.iter().map(Fault::invalid));
    let repeated: BTreeSet<_> = duplicates.iter().map(|duplicate| duplicate.name.as_str()).collect();
    let mut unsettled = repeated.clone();
    for app in generated.apps.iter().filter(|app| !repeated.contains(app.name())) {
        match facts.check(app).and_then(|()| facts.reconcile(app, steps.is_some())) {
            Ok(None) => continue,
            Ok(Some(write)) => _ = plan.writes.insert(app.name().to_owned(), write),
            Err(fault) => plan.faults.push(fault),
        }
        unsettled.insert(app.name());
    }
    if let Some(steps) = &steps {
        let (rollout, asked) = rollout::advance(facts, steps, &generated.apps, &unsettled, probes);
        plan.rollout = Some(rollout);
        plan.writes.extend(asked.into_iter().map(|(name, patch)| (name, Write::Ask(patch))));
    }
    if facts.settings.policy_of(facts.set).allows_delete() {
        facts.plan_deletions(&generated.apps.iter().map(Application::name).collect(), steps.as_ref(), &mut plan);
    }
    plan
}

/// For a set that is being deleted. Argo CD's finalizer may go once no app is `leaving`.
pub fn plan_end(facts: Facts<'_>) -> Plan {
    let owned: Vec<_> = facts.owned().collect();
    let is_orphaning = facts.set.metadata.finalizers.iter().flatten().any(|name| name == "orphan");
    let steps = Steps::of(facts.set, facts.settings).ok().flatten().filter(|steps| steps.deletes_in_reverse);
    let writes = match steps {
        _ if is_orphaning => return Plan::default(),
        _ if !facts.settings.policy_of(facts.set).allows_delete() => {
            owned.iter().map(|app| (app.name().to_owned(), ownership::release(app, facts.set))).collect()
        }
        Some(steps) => deletions(&owned, Some(&steps)),
        // The garbage collector deletes them.
        None => return Plan::default(),
    };
    Plan { writes, leaving: owned.len(), ..Plan::default() }
}

/// The set's finalizers, if they must change: reverse deletion needs one to hold the set until its apps are gone.
pub fn needed_finalizers(set: &ApplicationSet, settings: &SetSettings) -> Option<Value> {
    let is_needed = Steps::of(set, settings).is_ok_and(|steps| steps.is_some_and(|steps| steps.deletes_in_reverse));
    let has = set.metadata.finalizers.as_deref().unwrap_or_default();
    let is_missing = is_needed && !has.iter().any(|name| name == finalizer::RESOURCES);
    is_missing.then(|| has.iter().map(String::as_str).chain([finalizer::RESOURCES]).collect())
}

impl<'a> Facts<'a> {
    pub fn owned(self) -> impl Iterator<Item = &'a Application> {
        self.live.values().filter(move |app| is_owned_by(app, self.set))
    }

    fn check(self, app: &Application) -> Result<(), Fault> {
        let (name, project) = (app.name(), app.spec.project_name());
        if !self.projects.contains_key(project) {
            return Err(Fault::invalid(format!(
                "{name}: application references project {project} which does not exist"
            )));
        }
        let cluster = self.clusters.resolve(&app.spec.destination);
        cluster
            .map(drop)
            .map_err(|why| Fault::invalid(format!("{name}: application destination spec is invalid: {why}")))
    }

    fn reconcile(self, generated: &Application, is_rolling: bool) -> Result<Option<Write>, Fault> {
        let wanted = template::wanted(generated, is_rolling);
        let Some(live) = self.live.get(generated.name()) else {
            let mut body = wanted.to_json();
            body["metadata"]["ownerReferences"] = json!([ownership::reference(self.set)]);
            return Ok(Some(Write::Create(body)));
        };
        let refused = |why| Fault {
            reason: set_reason::UPDATE_APPLICATION_ERROR,
            message: format!("Application {}: {why}", live.name()),
        };
        let owners = ownership::claim(live, self.set, generated.spec.project_name()).map_err(refused)?;
        // It is made again once it is gone.
        if live.is_being_deleted() {
            return Ok(None);
        }
        let (mut from, mut to) = if self.settings.policy_of(self.set).allows_update() {
            template::compare(self, live, wanted).map_err(refused)?
        } else {
            (json!({}), json!({}))
        };
        from["metadata"]["ownerReferences"] = json!(live.metadata.owner_references);
        to["metadata"]["ownerReferences"] = owners;
        Ok((from != to).then_some(Write::Update { from, to }))
    }

    fn plan_deletions(self, wanted: &BTreeSet<&str>, steps: Option<&Steps>, plan: &mut Plan) {
        let leaving: Vec<_> = self.owned().filter(|app| !wanted.contains(app.name())).collect();
        plan.leaving = leaving.len();
        let Some(hold) = guard::hold(self, wanted) else {
            return plan.writes.extend(deletions(&leaving, steps.filter(|steps| steps.deletes_in_reverse)));
        };
        // New apps would make the deletion look small, so they wait until the status remembers that it is held.
        if !hold.is_remembered {
            plan.writes.retain(|_, write| !matches!(write, Write::Create(_)));
        }
        plan.faults.insert(0, hold.fault);
    }
}

/// With steps, only those of the last step that still has any.
fn deletions(leaving: &[&Application], steps: Option<&Steps>) -> BTreeMap<String, Write> {
    let rank = |app: &Application| steps.map(|steps| steps.of_app(app).unwrap_or(usize::MAX));
    let last = leaving.iter().map(|app| rank(app)).max().flatten();
    let due = leaving.iter().filter(|app| rank(app) == last && !app.is_being_deleted());
    due.map(|app| (app.name().to_owned(), Write::Delete)).collect()
}

/// Short, and the same in every release, since it is stored.
fn fingerprint(text: &str) -> String {
    Sha256::digest(text)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}
