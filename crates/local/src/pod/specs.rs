//! Turns a Pod's references into the plain specs that a runtime takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiphys_api::k8s::{self, Container};
use tiphys_api::names;
use tiphys_api::workflow::Template;
use tiphys_executor::Task;

use super::downward::{self, Downward, POD_IP_FIELDS};
use super::error::SetupError;
use super::expand::Expander;
use super::plan::{Part, Role};
use super::volumes::Volumes;
use super::{Node, action, env, settings};
use crate::runtime::{self, ContainerSpec, DeclaredFiles, HostAlias, Image, Limits, Network, PodSpec, Pull};
use crate::view;

const MAX_HOSTNAME_BYTES: usize = 63;

pub(super) fn pod(name: &str, spec: &k8s::PodSpec, parts: &[Part<'_>], scratch: PathBuf) -> PodSpec {
    let hostname = spec.hostname.as_deref().unwrap_or(name);
    let hostname = hostname[..hostname.floor_char_boundary(MAX_HOSTNAME_BYTES)].trim_end_matches(['-', '.']);
    let host_aliases = spec.host_aliases.iter().flatten().flat_map(|alias| {
        alias.hostnames.iter().flatten().map(|hostname| HostAlias { ip: alias.ip.clone(), hostname: hostname.clone() })
    });
    PodSpec {
        name: name.to_owned(),
        hostname: hostname.to_owned(),
        scratch,
        host_aliases: host_aliases.collect(),
        network: network(spec, parts),
        probed_ports: parts.iter().flat_map(|part| action::ports(part.container)).collect(),
    }
}

fn network(spec: &k8s::PodSpec, parts: &[Part<'_>]) -> Network {
    let variables = parts.iter().flat_map(|part| part.container.env.iter().flatten());
    let mut fields = variables.filter_map(|variable| variable.value_from.as_ref()?.field_ref.as_ref());
    let asks_for_address = fields.any(|field| POD_IP_FIELDS.contains(&field.field_path.as_str()));
    let side_by_side = parts.iter().filter(|part| part.role != Role::Init).count() > 1;
    match parts.first() {
        _ if spec.host_network == Some(true) => Network::Host,
        Some(first) if side_by_side || asks_for_address => Network::Shared { image: image(first.container) },
        _ => Network::PerContainer,
    }
}

pub(super) struct Containers<'a> {
    node: &'a Node,
    task: &'a Task,
    pod: &'a Arc<PodSpec>,
    downward: Downward<'a>,
    volumes: Volumes<'a>,
}

impl<'a> Containers<'a> {
    pub(super) fn new(node: &'a Node, task: &'a Task, pod: &'a Arc<PodSpec>, downward: Downward<'a>) -> Self {
        Self { node, task, pod, downward, volumes: Volumes::new(node, downward, &pod.scratch) }
    }

    pub(super) fn spec(
        &mut self,
        container: &'a Container,
        main: Option<&dyn runtime::Container>,
    ) -> Result<ContainerSpec, SetupError> {
        self.note_unapplied_settings(container);
        let mut expander = Expander::new();
        let mut env = env::resolve(container, &self.node.config, self.downward, &mut expander)?;
        let mut expand_all = |words: &Option<Vec<String>>| {
            words.iter().flatten().map(|word| expander.expand(word, &env)).collect::<Result<Vec<_>, _>>()
        };
        let (command, args) = (expand_all(&container.command)?, expand_all(&container.args)?);
        let mounts = self.volumes.mounts(container, &env, &mut expander, main)?;
        for (name, value) in &self.node.shared_env {
            env.entry(name.clone()).or_insert_with(|| value.clone());
        }

        let is_main = container.name == names::container::MAIN;
        let working_dir = container.working_dir.as_deref().filter(|folder| !folder.is_empty());
        Ok(ContainerSpec {
            pod: Arc::clone(self.pod),
            name: container.name.clone(),
            image: image(container),
            command,
            args,
            env,
            working_dir: working_dir.map(|folder| view::absolute(Path::new("/"), Path::new(folder))),
            mounts,
            files: if is_main { declared_files(&self.task.template) } else { DeclaredFiles::default() },
            captures_stdout: is_main && self.task.capture_result,
            security: settings::security(self.downward.spec, container)?,
            limits: Limits {
                memory_bytes: downward::limit(container, "memory")?.map(|limit| limit.units()).filter(|n| *n > 0),
                millicores: downward::limit(container, "cpu")?.map(|limit| limit.millis()).filter(|n| *n > 0),
            },
        })
    }

    fn note_unapplied_settings(&self, container: &Container) {
        let runtime = &self.node.runtime;
        for setting in settings::asked_for(self.downward.spec, container) {
            if !runtime.honoured_settings().contains(&setting) {
                self.node.reporter.notice(format!("the {} runtime does not apply {setting}", runtime.kind()));
            }
        }
    }
}

fn declared_files(template: &Template) -> DeclaredFiles {
    let paths = |paths: &mut dyn Iterator<Item = &String>| paths.filter(|p| !p.is_empty()).map(PathBuf::from).collect();
    let parameters = template.outputs.parameters.iter().filter_map(|output| Some(&output.value_from.as_ref()?.path));
    DeclaredFiles {
        inputs: paths(&mut template.inputs.artifacts.iter().map(|input| &input.path)),
        outputs: paths(&mut template.outputs.artifacts.iter().map(|output| &output.path).chain(parameters)),
        script: template.script.as_ref().map(|_| names::path::SCRIPT_SOURCE.into()),
    }
}

fn image(container: &Container) -> Image {
    let name = container.image.clone().unwrap_or_default();
    let version = name.rsplit('/').next().and_then(|last| last.split_once(':'));
    let pull = match container.image_pull_policy.as_deref() {
        Some("Always") => Pull::Always,
        Some("Never") => Pull::Never,
        Some("IfNotPresent") => Pull::IfNotPresent,
        _ if version.is_none_or(|(_, version)| version == "latest") => Pull::Preferably,
        _ => Pull::IfNotPresent,
    };
    Image { name, pull }
}
