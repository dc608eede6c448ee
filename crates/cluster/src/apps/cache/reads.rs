//! Single reads: of objects whose kind is watched by its metadata or not at all, and of CRDs.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tiphys_gitops::discovery::ApiResource;
use tiphys_gitops::effect::{Address, Answer, Effect};
use tiphys_gitops::resource::{Resource, ResourceKey};

use super::feed::Sight;
use super::objects::Entry;
use super::{Cache, Errand, Live};
use crate::apps::desk::{AppId, Desk, Stir};
use crate::seam::{ApiError, Detail, Failure, Job, JobId};

/// How long a read stands in for a watch, and how long a failed one is not tried again.
const READ_LIFE: SignedDuration = SignedDuration::from_secs(30);
const FAILURE_LIFE: SignedDuration = SignedDuration::from_secs(5);
/// One that goes unanswered is repeated, so that a passing fault does not turn an app Unknown.
const ATTEMPTS: u8 = 3;

pub(super) enum Read {
    InFlight { job: JobId, attempt: u8 },
    Done { job: JobId, expires: Timestamp, outcome: Result<Option<Live>, String> },
}

/// What is known of the CRD of a kind that an app renders.
pub(super) struct Definition {
    /// The CRD's version when the read began.
    version: u64,
    pub(super) job: JobId,
    /// Set while the read is on its way.
    pub(super) waiting: Option<BTreeSet<AppId>>,
    retry_at: Option<Timestamp>,
}

impl Cache {
    pub(super) fn read(&mut self, key: &ResourceKey, api_version: &str, desk: &mut Desk) {
        if matches!(self.reads.get(&(key.clone(), api_version.to_owned())), Some(Read::InFlight { .. })) {
            return;
        }
        let scope = self.scope(key);
        if let Some(feed) = self.feeds.get_mut(&scope).filter(|feed| feed.sight == Sight::Current) {
            feed.recent_reads += 1;
            if feed.is_worth_watching_whole() {
                feed.survey.detail = Detail::Whole;
                feed.fall_behind(desk.now);
                desk.cancel(feed.job);
                let job = Job::Survey(Arc::clone(&self.cluster), feed.survey.clone());
                feed.job = desk.start(self.id.purpose(Errand::Survey(scope.into())), job);
                return;
            }
        }
        self.send_read(key, api_version, 1, desk);
    }

    pub(super) fn read_outdated(&mut self, key: &ResourceKey, desk: &mut Desk) {
        let outdated =
            self.entries.get(key).into_iter().flat_map(|entry| &entry.copies).filter(|copy| !copy.is_current);
        let outdated: Vec<_> = outdated.map(|copy| copy.live.resource.api_version().to_owned()).collect();
        outdated.iter().for_each(|api_version| self.read(key, api_version, desk));
    }

    fn send_read(&mut self, key: &ResourceKey, api_version: &str, attempt: u8, desk: &mut Desk) {
        let kind = self.link.discovery.find(api_version, &key.kind);
        let Some(address) = kind.and_then(|kind| Address::new(kind, key).ok()) else { return };
        let slot = (key.clone(), api_version.to_owned());
        let job = self.get(address, Errand::Read(Arc::new(slot.clone())), desk);
        self.reads.insert(slot, Read::InFlight { job, attempt });
    }

    fn get(&self, address: Address, errand: Errand, desk: &mut Desk) -> JobId {
        desk.start(self.id.purpose(errand), Job::Perform(Arc::clone(&self.cluster), Effect::Get(address)))
    }

    pub(super) fn was_read(&mut self, slot: &(ResourceKey, String), answer: Answer, desk: &mut Desk) {
        let Some(Read::InFlight { job, attempt }) = self.reads.remove(slot) else { return };
        let (key, api_version) = slot;
        let outcome = match answer.map_err(ApiError::from) {
            Ok(object) => {
                let is_watched = self.feed(key).is_some_and(|feed| feed.sight != Sight::Blind);
                if is_watched && Resource::new(&object).is_ok() {
                    self.absorb(&object, desk);
                    // It may have changed again while the answer was on its way.
                    self.read_outdated(key, desk);
                    return desk.wake(self.apps_of(key), Stir::Nudge);
                }
                Live::new(&object, &self.rules, desk).map(Some).map_err(|error| error.to_string())
            }
            Err(error) if error.failure == Failure::NotFound => Ok(None),
            Err(error) if error.failure == Failure::Unavailable && attempt < ATTEMPTS => {
                return self.send_read(key, api_version, attempt + 1, desk);
            }
            Err(error) => Err(format!("cannot read {key}: {error}")),
        };
        let expires = desk.now + if outcome.is_ok() { READ_LIFE } else { FAILURE_LIFE };
        self.reads.insert(slot.clone(), Read::Done { job, expires, outcome });
        desk.wake(self.apps_of(key), Stir::Live);
    }

    /// The object has changed since.
    pub(super) fn forget_reads(&mut self, key: &ResourceKey) {
        let slots = (key.clone(), String::new())..(key.clone(), char::MAX.to_string());
        self.reads.extract_if(slots, |_, read| matches!(read, Read::Done { .. })).for_each(drop);
    }

    /// A diff needs the defaults and list keys of a custom kind. Where we may not read its CRD, it does without.
    pub(super) fn definition(&mut self, kind: &ApiResource, app: AppId, desk: &mut Desk) -> Option<&Definition> {
        let key = definition_key(kind);
        let address = Address::new(self.link.discovery.preferred(&key.group, &key.kind)?, &key).ok()?;
        let version = self.entries.get(&key).map(Entry::version);
        let is_watched = self.feed(&key).is_some_and(|feed| feed.sight == Sight::Current);
        if !kind.group.contains('.') || (is_watched && version.is_none()) {
            return None;
        }
        let version = version.unwrap_or_default();
        let is_due = |known: &Definition| known.version < version || known.retry_at.is_some_and(|at| at <= desk.now);
        if self.definitions.get(&key.name).is_none_or(|known| known.waiting.is_none() && is_due(known)) {
            let job = self.get(address, Errand::Definition(key.name.as_str().into()), desk);
            self.definitions
                .insert(key.name.clone(), Definition { version, job, waiting: Some(BTreeSet::new()), retry_at: None });
        }
        let definition = self.definitions.get_mut(&key.name)?;
        definition.waiting.iter_mut().for_each(|apps| _ = apps.insert(app));
        Some(definition)
    }

    pub(super) fn defined(&mut self, name: &str, answer: Answer, desk: &mut Desk) {
        let Some(definition) = self.definitions.get_mut(name) else { return };
        match answer {
            Ok(object) => self.link.discovery.add_definition(&object),
            Err(_) => definition.retry_at = Some(desk.now + READ_LIFE),
        }
        desk.wake(definition.waiting.take().unwrap_or_default(), Stir::Nudge);
    }
}

fn definition_key(kind: &ApiResource) -> ResourceKey {
    let name = format!("{}.{}", kind.plural, kind.group);
    ResourceKey::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name)
}
