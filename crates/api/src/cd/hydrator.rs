//! The source hydrator, which commits rendered manifests to a branch. Tiphys reads and keeps these fields only.

use super::{ApplicationSourceDirectory, ApplicationSourceHelm, ApplicationSourceKustomize, ApplicationSourcePlugin};
use crate::k8s;
use crate::wire::{choice, record};

record! {
    pub struct SourceHydrator {
        dry_source: DrySource = always,
        sync_source: SyncSource = always,
        hydrate_to: Option<HydrateTo>,
    }

    pub struct DrySource {
        repo_url as "repoURL": String = always,
        target_revision: String = always,
        path: String = always,
        helm: Option<ApplicationSourceHelm>,
        kustomize: Option<ApplicationSourceKustomize>,
        directory: Option<ApplicationSourceDirectory>,
        plugin: Option<ApplicationSourcePlugin>,
    }

    pub struct SyncSource {
        target_branch: String = always,
        path: String = always,
        repo_url as "repoURL": String,
    }

    pub struct HydrateTo {
        target_branch: String = always,
    }

    pub struct SourceHydratorStatus {
        last_successful_operation: Option<Box<SuccessfulHydrateOperation>>,
        current_operation: Option<Box<HydrateOperation>>,
        last_compared_dry_revision: String,
    }

    pub struct SuccessfulHydrateOperation {
        dry_sha as "drySHA": String,
        hydrated_sha as "hydratedSHA": String,
        source_hydrator: SourceHydrator,
    }

    pub struct HydrateOperation {
        started_at: Option<k8s::Time>,
        finished_at: Option<k8s::Time>,
        phase: HydrateOperationPhase,
        message: String = always,
        dry_sha as "drySHA": String,
        hydrated_sha as "hydratedSHA": String,
        source_hydrator: SourceHydrator,
    }
}

choice! {
    pub enum HydrateOperationPhase { Hydrating, Failed, Hydrated }
}
