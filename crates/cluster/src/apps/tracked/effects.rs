//! The effects of a sync or a deletion that are on their way.

use std::collections::BTreeMap;
use std::sync::Arc;

use tiphys_gitops::effect::{Effect, EffectId};

use super::Turn;
use crate::apps::cache::Echo;
use crate::apps::desk::Purpose;
use crate::apps::observing::Call;
use crate::apps::standing::Placement;
use crate::seam::{Job, JobId};

#[derive(Default)]
pub(super) struct Effects(BTreeMap<JobId, EffectId>);

impl Effects {
    pub(super) fn send(&mut self, effects: Vec<(EffectId, Effect)>, placement: &Placement, turn: &mut Turn<'_>) {
        let id = placement.cluster_id();
        // The cache's has a connection already.
        let cluster = turn.caches.get(&id).map_or(&placement.cluster, |cache| &cache.cluster);
        for (effect_id, effect) in effects {
            let purpose = Purpose::Effect(turn.id, id.clone(), Echo::of(&effect), Call::of(&effect));
            self.0.insert(turn.desk.start(purpose, Job::Perform(Arc::clone(cluster), effect)), effect_id);
        }
    }

    pub(super) fn settle(&mut self, job: JobId) -> Option<EffectId> {
        self.0.remove(&job)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
