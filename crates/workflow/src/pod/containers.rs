//! The containers of a pod, by role.

use std::collections::BTreeSet;
use std::iter;

use tiphys_api::json::Json;
use tiphys_api::k8s::{Capabilities, Container, PodSpec, SeccompProfile, SecurityContext};
use tiphys_api::names::container::{INIT, MAIN, WAIT};
use tiphys_api::names::path;
use tiphys_api::patch::{Schema, strategic_merge};
use tiphys_api::workflow::{ArtifactLocation, Template, UserContainer};

use super::build::Tags;
use super::{BuildError, PodConfig, PodRequest};

/// The user that Argo's executor image runs as, which clusters' policies already allow.
const EXECUTOR_USER: i64 = 8737;

pub(super) struct Containers {
    /// Stages the inputs.
    pub init: Container,
    /// Collects the outputs. A resource or data template does that in `main`.
    pub wait: Option<Container>,
    pub mains: Vec<Container>,
    /// Whether `main` runs the executor rather than the user's image.
    pub main_is_executor: bool,
    pub user_inits: Vec<UserContainer>,
    pub sidecars: Vec<UserContainer>,
}

impl Containers {
    pub(super) fn new(
        request: &PodRequest<'_>,
        repository: Option<&ArtifactLocation>,
        tags: &mut Tags<'_, '_>,
    ) -> Result<Self, BuildError> {
        let PodRequest { template, config, .. } = *request;
        let mut mains = mains(template, config)?;
        if let Some(defaults) = &config.main_container {
            let defaults = tags.fill("mainContainer defaults", defaults.clone())?;
            mains = mains.iter().map(|main| over_defaults(main, &defaults)).collect::<Result<_, _>>()?;
        }
        let main_is_executor = template.resource.is_some() || template.data.is_some();
        let keeps_log = template.resource.is_some() && repository.is_some_and(ArtifactLocation::archives_logs);
        Ok(Self {
            init: executor(INIT, INIT, template, config),
            wait: (!main_is_executor || keeps_log).then(|| executor(WAIT, WAIT, template, config)),
            mains,
            main_is_executor,
            user_inits: template.init_containers.clone(),
            sidecars: template.sidecars.clone(),
        })
    }

    /// The container that has the step's inputs and outputs. A containerSet need not have one.
    pub(super) fn main(&mut self) -> Option<&mut Container> {
        self.mains.iter_mut().find(|container| container.name == MAIN)
    }

    pub(super) fn executors(&mut self) -> impl Iterator<Item = &mut Container> {
        let main = self.mains.first_mut().filter(|_| self.main_is_executor);
        iter::once(&mut self.init).chain(&mut self.wait).chain(main)
    }

    pub(super) fn all(&mut self) -> impl Iterator<Item = &mut Container> {
        let users = self.user_inits.iter_mut().chain(&mut self.sidecars).map(|user| &mut user.container);
        iter::once(&mut self.init).chain(&mut self.wait).chain(&mut self.mains).chain(users)
    }

    /// `wait` comes before `main`, so that the kubelet starts it first.
    pub(super) fn move_into(self, spec: &mut PodSpec) {
        let plain = |users: Vec<UserContainer>| users.into_iter().map(|user| user.container);
        spec.init_containers = Some(iter::once(self.init).chain(plain(self.user_inits)).collect());
        spec.containers = self.wait.into_iter().chain(self.mains).chain(plain(self.sidecars)).collect();
    }
}

fn mains(template: &Template, config: &PodConfig) -> Result<Vec<Container>, BuildError> {
    if let Some(set) = &template.container_set {
        let with_shared_mounts = |mut container: Container| {
            container.volume_mounts.get_or_insert_default().extend_from_slice(&set.volume_mounts);
            container
        };
        return Ok(set.containers.iter().map(|node| with_shared_mounts(node.container.clone())).collect());
    }
    let mut main = match template.main_container() {
        Some(container) => Container { name: MAIN.into(), ..container.clone() },
        None if template.resource.is_some() => executor(MAIN, "resource", template, config),
        None if template.data.is_some() => executor(MAIN, "data", template, config),
        None => return Err(BuildError::NotAPod(template.name.clone())),
    };
    if template.script.as_ref().is_some_and(|script| !script.source.is_empty()) {
        main.args.get_or_insert_default().push(path::SCRIPT_SOURCE.into());
    }
    Ok(vec![main])
}

fn over_defaults(main: &Container, defaults: &Container) -> Result<Container, BuildError> {
    let mut merged = defaults.to_json();
    strategic_merge(&mut merged, &main.to_json(), Schema::Container).map_err(BuildError::Defaults)?;
    Container::from_json(merged).map_err(|source| BuildError::Decode { part: "mainContainer defaults", source })
}

pub(super) fn executor(name: &str, verb: &str, template: &Template, config: &PodConfig) -> Container {
    let configured = &config.executor;
    // The pod of a resource, HTTP or plugin template shares no files with the user's image, so it can be locked down without asking.
    let locked_down =
        || (template.resource.is_some() || template.http.is_some() || template.plugin.is_some()).then(least_privilege);
    Container {
        name: name.into(),
        command: Some(vec!["tiphys".into(), "executor".into(), verb.into()]),
        args: configured.args.clone(),
        env: configured.env.clone(),
        image: configured.image.clone(),
        image_pull_policy: configured.image_pull_policy.clone(),
        resources: configured.resources.clone(),
        security_context: configured.security_context.clone().or_else(locked_down),
        ..Container::default()
    }
}

pub(super) fn least_privilege() -> SecurityContext {
    SecurityContext {
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        privileged: Some(false),
        read_only_root_filesystem: Some(true),
        run_as_non_root: Some(true),
        run_as_user: Some(EXECUTOR_USER),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..SecurityContext::default()
    }
}

pub(super) fn of(spec: &PodSpec) -> impl Iterator<Item = &Container> {
    spec.init_containers.iter().flatten().chain(&spec.containers)
}

/// Refuses a finished pod that Kubernetes would refuse or that could not report, so that a laptop refuses it too.
pub(super) fn check(template: &Template, spec: &PodSpec) -> Result<(), BuildError> {
    let mut names = BTreeSet::new();
    for container in of(spec) {
        if !names.insert(container.name.as_str()) {
            return Err(BuildError::DuplicateContainer(container.name.clone()));
        }
        if container.image.as_deref().is_none_or(str::is_empty) {
            return Err(BuildError::NoImage(container.name.clone()));
        }
    }
    match template.main_container_names().into_iter().chain([INIT]).find(|needed| !names.contains(needed)) {
        Some(missing) => Err(BuildError::MissingContainer(missing.to_owned())),
        None => Ok(()),
    }
}
