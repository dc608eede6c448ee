//! Runs containers in Linux namespaces, with the host's programs in place of the image.

mod host;
pub(crate) mod init;
mod isolate;
mod layout;
mod link;
mod protocol;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::host::Host;
use self::layout::{FALLBACK_PROGRAMS, HOME, Layout};
use self::link::Spares;
use self::protocol::Launch;
use super::{Container, ContainerSpec, Network, Pending, PodSpec, Runtime, Started, host_programs};
use crate::files::{self, RunDir};
use crate::report::Reporter;
use crate::{Options, RuntimeChoice};

/// The user of a container that asks only not to be root.
const NOBODY: u32 = 65534;

pub(crate) struct Sandbox {
    host: Arc<Host>,
    spares: Arc<Spares>,
    reporter: Reporter,
}

impl Sandbox {
    /// Sets up one sandbox to see that it can be done: hosts forbid namespaces in many ways.
    pub(crate) async fn new(options: &Options, run_dir: &RunDir, reporter: Reporter) -> io::Result<Self> {
        let host = Host::survey(run_dir, options.shared_paths.clone());
        let scratch = run_dir.pods().join(".trial");
        let spares = Arc::<Spares>::default();
        let tried = try_sandbox(&host, scratch.clone(), &spares).await;
        files::remove_tree(&scratch)?;
        tried.map(|()| Self { host: Arc::new(host), spares, reporter })
    }
}

async fn try_sandbox(host: &Host, scratch: PathBuf, spares: &Spares) -> io::Result<()> {
    let root = scratch.join("root");
    let pod = PodSpec {
        name: "trial".into(),
        hostname: "trial".into(),
        scratch,
        host_aliases: Vec::new(),
        network: Network::Host,
        probed_ports: Vec::new(),
    };
    let launch = Launch {
        binds: Layout::of_host(host, &pod, root.clone(), "/".into())?.finish()?,
        root: root.into(),
        hostname: pod.hostname,
        user: 0,
        group: 0,
        keeps_file_capabilities: true,
        working_dir: "/".into(),
        env: BTreeMap::new(),
        command: Vec::new(),
    };
    link::start(&launch, false, spares).await.map(drop)
}

impl Runtime for Sandbox {
    fn kind(&self) -> RuntimeChoice {
        RuntimeChoice::Sandbox
    }

    fn honoured_settings(&self) -> &'static [&'static str] {
        &[
            "hostAliases",
            "hostNetwork",
            "hostname",
            "imagePullSecrets",
            "securityContext.allowPrivilegeEscalation",
            "securityContext.capabilities.drop",
            "securityContext.runAsGroup",
            "securityContext.runAsNonRoot",
            "securityContext.runAsUser",
            "volumeMounts.readOnly",
        ]
    }

    fn create(&self, spec: ContainerSpec) -> Pending<'_, Box<dyn Container>> {
        self.reporter.notice("the sandbox runs this machine's programs in place of each step's image");
        let (host, spares) = (Arc::clone(&self.host), Arc::clone(&self.spares));
        Box::pin(files::off_thread(move || {
            let command = host_programs::command_line(&spec)?;
            let layout = Layout::plan(&host, &spec)?;
            let env = environment(&host, &spec);
            Ok(Box::new(Arc::new(Prepared { spec, layout, command, env, spares })) as Box<dyn Container>)
        }))
    }
}

/// What an image and a container engine would set, under the container's own variables.
fn environment(host: &Host, spec: &ContainerSpec) -> BTreeMap<String, String> {
    let defaults = [
        ("HOME", HOME),
        ("HOSTNAME", &spec.pod.hostname),
        ("PATH", &host.search_path),
        // As root, tar restores owners, and fails on each one that the sandbox does not have.
        ("TAR_OPTIONS", "--no-same-owner"),
    ];
    let mut env: BTreeMap<_, _> = defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    env.extend(spec.env.clone());
    env.entry("PATH".into()).and_modify(|path| *path = format!("{path}:{FALLBACK_PROGRAMS}"));
    env
}

struct Prepared {
    spec: ContainerSpec,
    layout: Layout,
    command: Vec<String>,
    env: BTreeMap<String, String>,
    spares: Arc<Spares>,
}

impl Prepared {
    fn launch(&self) -> io::Result<Launch> {
        let security = &self.spec.security;
        Ok(Launch {
            root: self.layout.view.root.clone().into(),
            binds: self.layout.finish()?,
            hostname: self.spec.pod.hostname.clone(),
            user: security.user.unwrap_or(if security.non_root { NOBODY } else { 0 }),
            group: security.group.unwrap_or(0),
            keeps_file_capabilities: security.dropped_capabilities.is_empty(),
            working_dir: self.layout.working_dir.clone().into(),
            env: self.env.clone(),
            command: self.command.clone(),
        })
    }
}

impl Container for Arc<Prepared> {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let path = self.layout.view.follow_links(&self.layout.working_dir.join(path))?;
        if self.layout.hides(&path) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the sandbox hides this file of the host"));
        }
        Ok(self.layout.view.locate(&path))
    }

    fn start(&self) -> Pending<'_, Started> {
        let prepared = Arc::clone(self);
        Box::pin(async move {
            let launch = files::off_thread(move || prepared.launch()).await?;
            link::start(&launch, self.spec.captures_stdout, &self.spares).await
        })
    }

    fn fetch_outputs(&self) -> Pending<'_, ()> {
        let prepared = Arc::clone(self);
        Box::pin(files::off_thread(move || {
            let Layout { view, working_dir, .. } = &prepared.layout;
            // A path that cannot be followed is reported, with its output's name, when it is read.
            let outputs = prepared.spec.files.outputs.iter();
            outputs
                .filter_map(|output| view.follow_links(&working_dir.join(output)).ok())
                .try_for_each(|output| view.fill_mount_points(&output))
        }))
    }
}
