//! A template's type, and the bodies that call no other template.

use std::collections::HashMap;

use tiphys_api::k8s::{Container, VolumeMount};
use tiphys_api::names::{container, volume};
use tiphys_api::workflow::{ContainerSetTemplate, ResourceTemplate, Template, TemplateKind};
use tiphys_api::{FieldPath, manifest};

use super::graph::{Graph, describe_cycle};
use super::names::{Named, check_names, listed};
use super::problem::{Report, Severity};
use super::resolve::Home;
use super::spec::{Effective, Role};
use super::text::{fill_tags, is_templated};

const ACTIONS: [&str; 6] = ["get", "create", "apply", "delete", "replace", "patch"];
const MERGE_STRATEGIES: [&str; 3] = ["strategic", "merge", "json"];

pub(super) fn check_kind(report: &mut Report, template: &Template, path: &FieldPath) {
    let kinds: Vec<_> = template.kinds().map(TemplateKind::field).collect();
    if kinds.is_empty() {
        let all: Vec<_> = TemplateKind::ALL.iter().map(|kind| kind.field()).collect();
        report.error(path.clone(), format!("the template has no type; give it one of {}", all.join(", ")));
    } else if let Some(second) = kinds.get(1) {
        report.error(path.key(*second), format!("the template has several types ({}); keep one", kinds.join(", ")));
    }
}

/// A template in its surroundings, which may supply what it lacks.
pub(super) struct Body<'a> {
    pub(super) template: &'a Template,
    pub(super) path: &'a FieldPath,
    pub(super) home: Home<'a>,
    pub(super) workflow: &'a Effective<'a>,
}

impl Body<'_> {
    pub(super) fn check(&self, report: &mut Report) {
        let Self { template, path, .. } = *self;
        if let Some(container) = &template.container {
            self.check_image(report, container, TemplateKind::Container);
            self.check_mount_paths(report, &path.key("container"));
        }
        if let Some(script) = &template.script {
            self.check_image(report, &script.container, TemplateKind::Script);
            report.at_most(Severity::Warning, |report| self.check_mount_paths(report, &path.key("script")));
        }
        if let Some(set) = &template.container_set {
            self.check_container_set(report, set, &path.key("containerSet"));
        }
        if let Some(resource) = &template.resource {
            self.check_resource(report, resource, &path.key("resource"));
        }
        if template.http.as_ref().is_some_and(|http| http.url.is_empty()) && self.defaults().all(|it| it.http.is_none())
        {
            report.warning(path.key("http").key("url"), "http.url is empty");
        }
        for (path, init) in listed(path.key("initContainers"), &template.init_containers) {
            if init.container.name.is_empty() {
                report.error(path.key("name"), "every init container needs a name");
            }
        }
        if template.is_pod() {
            for (path, sidecar) in listed(path.key("sidecars"), &template.sidecars) {
                check_not_reserved(report, &sidecar.container.name, &path);
            }
            self.check_volumes_exist(report);
        }
    }

    fn defaults(&self) -> impl Iterator<Item = &Template> {
        self.workflow.specs().chain([self.home.spec]).filter_map(|spec| spec.template_defaults.as_deref())
    }

    fn check_image(&self, report: &mut Report, container: &Container, kind: TemplateKind) {
        let has_image = |container: &Container| container.image.as_ref().is_some_and(|image| !image.is_empty());
        let inherits_image = self.defaults().any(|defaults| match kind {
            TemplateKind::Script => defaults.script.as_ref().is_some_and(|script| has_image(&script.container)),
            _ => defaults.container.as_deref().is_some_and(has_image),
        });
        let mut patches = (self.defaults().chain([self.template]).map(|template| &template.pod_spec_patch))
            .chain(self.workflow.specs().map(|spec| &spec.pod_spec_patch));
        if !has_image(container) && !inherits_image && !patches.any(|it| it.contains("image") || is_templated(it)) {
            report.error(self.path.key(kind.field()).key("image"), format!("{}.image may not be empty", kind.field()));
        }
    }

    /// Checks that no two volumes or input artifacts of the main container are put at one path.
    fn check_mount_paths(&self, report: &mut Report, container: &FieldPath) {
        let mounts = listed(container.key("volumeMounts"), self.template.volume_mounts())
            .map(|(path, mount)| (path.key("mountPath"), &mount.mount_path, "volume", &mount.name));
        // A container set's artifacts may be put on its volumes.
        let inputs = if self.template.container_set.is_some() { &[][..] } else { &self.template.inputs.artifacts };
        let artifacts = listed(self.path.key("inputs").key("artifacts"), inputs)
            .map(|(path, artifact)| (path.key("path"), &artifact.path, "artifact", &artifact.name));
        let mut taken = HashMap::new();
        for (path, mounted_at, noun, name) in mounts.chain(artifacts).filter(|(_, at, ..)| !at.is_empty()) {
            if let Some((noun, name)) = taken.insert(mounted_at, (noun, name)) {
                report.error(path, format!("'{mounted_at}' is already mounted, for {noun} '{name}'"));
            }
        }
    }

    fn check_volumes_exist(&self, report: &mut Report) {
        if self.workflow.subject.role == Role::Template {
            return;
        }
        let known = || {
            let own = self.defaults().chain([self.template]).flat_map(|template| &template.volumes);
            let volumes = own.chain(self.workflow.specs().flat_map(|spec| &spec.volumes)).map(|it| it.name.as_str());
            let claims = self.workflow.specs().flat_map(|spec| &spec.volume_claim_templates);
            volumes.chain(claims.filter_map(|it| it.metadata.name.as_deref())).chain([volume::VAR_RUN_ARGO])
        };
        for (path, VolumeMount { name, .. }) in self.mounts() {
            if !is_templated(name) && !known().any(|known| known == name || is_templated(known)) {
                let message = format!("volume '{name}' is not defined in the template or the workflow");
                report.warning(path.key("name"), message).suggest(name, known());
            }
        }
    }

    /// The mounts of all the containers.
    fn mounts(&self) -> impl Iterator<Item = (FieldPath, &VolumeMount)> {
        let Self { template, path, .. } = *self;
        let body = path.key(template.kind().map_or("", TemplateKind::field));
        let members = template.container_set.as_ref().map_or(&[][..], |set| &set.containers);
        let others = (listed(body.key("containers"), members).map(|(path, member)| (path, &member.container)))
            .chain(listed(path.key("initContainers"), &template.init_containers).map(|(at, it)| (at, &it.container)))
            .chain(listed(path.key("sidecars"), &template.sidecars).map(|(at, it)| (at, &it.container)))
            .flat_map(|(path, it)| listed(path.key("volumeMounts"), it.volume_mounts.as_deref().unwrap_or_default()));
        listed(body.key("volumeMounts"), template.volume_mounts()).chain(others)
    }

    fn check_container_set(&self, report: &mut Report, set: &ContainerSetTemplate, path: &FieldPath) {
        self.check_mount_paths(report, path);
        let path = path.key("containers");
        let names: Vec<_> = set.containers.iter().map(|member| member.container.name.as_str()).collect();
        check_names(report, Named::Container, listed(path.clone(), &names).map(|(path, name)| (path, *name)));
        let Template { inputs, outputs, .. } = self.template;
        let moves_files =
            !(inputs.artifacts.is_empty() && outputs.parameters.is_empty() && outputs.artifacts.is_empty());
        if names.is_empty() {
            report.error(path.clone(), "a containerSet needs at least one container");
        } else if moves_files && !names.iter().any(|name| *name == container::MAIN || is_templated(name)) {
            report.error(path.clone(), "a containerSet with inputs or outputs needs a container named 'main'");
        }

        let positions: HashMap<_, _> = names.iter().enumerate().map(|(index, name)| (*name, index)).collect();
        let has_templated_name = names.iter().any(|name| is_templated(name));
        let mut parents = vec![Vec::new(); names.len()];
        for ((path, member), parents) in listed(path.clone(), &set.containers).zip(&mut parents) {
            check_not_reserved(report, &member.container.name, &path);
            for (path, name) in listed(path.key("dependencies"), &member.dependencies) {
                if let Some(parent) = positions.get(name.as_str()) {
                    parents.push(*parent);
                } else if !has_templated_name && !is_templated(name) {
                    report
                        .error(path, format!("dependency '{name}' is not defined"))
                        .suggest(name, names.iter().copied());
                }
            }
        }
        for cycle in Graph::new(parents).cycles() {
            let message = format!("dependency cycle: {}", describe_cycle(cycle, |member| names[member]));
            report.error(path.index(cycle[0]).key("dependencies"), message);
        }
    }

    fn check_resource(&self, report: &mut Report, resource: &ResourceTemplate, path: &FieldPath) {
        check_word(report, Severity::Error, path, "action", &resource.action, &ACTIONS);
        if !resource.merge_strategy.is_empty() {
            check_word(report, Severity::Warning, path, "mergeStrategy", &resource.merge_strategy, &MERGE_STRATEGIES);
        }
        // These two can name their object in `flags`.
        if matches!(resource.action.as_str(), "get" | "delete") || is_templated(&resource.action) {
            return;
        }
        match (resource.manifest.as_str(), &resource.manifest_from) {
            ("", None) => {
                report.error(path.key("manifest"), "the resource needs manifest or manifestFrom");
            }
            ("", Some(from)) => {
                let inputs = &self.template.inputs;
                if let Some(name) = from.artifact.as_ref().map(|artifact| &artifact.name)
                    && inputs.artifact(name).is_none()
                    && !is_templated(name)
                {
                    let path = path.key("manifestFrom").key("artifact").key("name");
                    let names = inputs.artifacts.iter().map(|artifact| artifact.name.as_str());
                    report.error(path, format!("the template has no input artifact '{name}'")).suggest(name, names);
                }
            }
            (manifest, None) => check_manifest(report, manifest, path.key("manifest")),
            (_, Some(_)) => {
                report.error(path.key("manifestFrom"), "the resource cannot have both manifest and manifestFrom");
            }
        }
    }
}

fn check_not_reserved(report: &mut Report, name: &str, container: &FieldPath) {
    if name == container::WAIT || name == "supervisor" || name.starts_with("artifact-plugin-") {
        report.error(container.key("name"), format!("the container name '{name}' is reserved"));
    }
}

/// Checks a field that takes one of a few words, or a tag.
pub(super) fn check_word(
    report: &mut Report,
    severity: Severity,
    owner: &FieldPath,
    field: &str,
    word: &str,
    allowed: &[&str],
) {
    if !allowed.contains(&word) && !is_templated(word) {
        let message = format!("{field} must be one of {}", allowed.join(", "));
        report.add(severity, owner.key(field), message).suggest(word, allowed.iter().copied());
    }
}

fn check_manifest(report: &mut Report, text: &str, path: FieldPath) {
    // A tag that starts a line may stand for any amount of YAML.
    if text.lines().any(|line| line.trim_start().starts_with("{{")) {
        return;
    }
    let parsed = manifest::parse(&fill_tags(text, "x"));
    if let Some(error) = parsed.errors.first() {
        // Argo reads only the first document here.
        let is_in_first = parsed.documents.first().is_none_or(|first| first.span().start > error.span.start);
        report.add(Severity::error_if(is_in_first), path, format!("the manifest cannot be read: {error}"));
    }
}
