//! One container as a plain process.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::{self, BoxFuture};
use tiphys_api::names;
use tokio::process::Command;

use super::Shared;
use super::blank::BlankFolder;
use super::group::{Group, Handle};
use super::redirect::Redirects;
use crate::error::Doing;
use crate::files;
use crate::runtime::{
    Container, ContainerSpec, Control, Exit, LOOPBACK, Pending, PodSpec, Signal, Started, host_programs, pipes,
};
use crate::view::{self, Mount, Owner, View};

#[derive(Clone)]
pub(super) struct Step(Arc<Prepared>);

struct Prepared {
    shared: Arc<Shared>,
    spec: ContainerSpec,
    redirects: Redirects,
    command: Vec<String>,
    env: BTreeMap<String, OsString>,
    folder: WorkingFolder,
    files_are_ready: AtomicBool,
}

enum WorkingFolder {
    /// For a step that has no files, and so needs nothing made for it.
    Blank(BlankFolder),
    Private(PathBuf),
    /// A `workingDir` that the host has, and in which the step declares nothing.
    Host(PathBuf),
}

impl WorkingFolder {
    fn path(&self) -> &Path {
        match self {
            Self::Blank(blank) => blank.path(),
            Self::Private(path) | Self::Host(path) => path,
        }
    }
}

impl Step {
    pub(super) fn new(shared: Arc<Shared>, spec: ContainerSpec) -> io::Result<Self> {
        let redirects = redirects(&shared, &spec);
        let command = host_programs::command_line(&spec)?;
        let mentions_argo = command.iter().chain(spec.env.values()).any(|text| mentions_argo_folder(text));
        let has_files = mentions_argo || spec.working_dir.is_some() || declared_paths(&spec).next().is_some();

        let folder = match &spec.working_dir {
            _ if !has_files => WorkingFolder::Blank(shared.blanks.take()?),
            Some(path) if path.parent().is_some() && !redirects.is_private(path) => WorkingFolder::Host(path.clone()),
            _ => WorkingFolder::Private(redirects.view.locate(working_dir(&spec))),
        };
        let command = command.iter().map(|word| redirects.apply(word).into_owned()).collect();
        let env = environment(&shared, &spec, &redirects, folder.path());
        let files_are_ready = AtomicBool::new(!has_files);
        Ok(Self(Arc::new(Prepared { shared, spec, redirects, command, env, folder, files_are_ready })))
    }
}

fn working_dir(spec: &ContainerSpec) -> &Path {
    spec.working_dir.as_deref().unwrap_or(Path::new("/"))
}

/// Every path that the step declares. Argo's own folder is left out, as every step has it and few use it.
fn declared_paths(spec: &ContainerSpec) -> impl Iterator<Item = PathBuf> {
    let mounts = spec.mounts.keys().filter(|target| *target != Path::new(names::path::VAR_RUN_ARGO));
    mounts.chain(&spec.files.inputs).chain(&spec.files.outputs).map(|path| view::absolute(working_dir(spec), path))
}

fn mentions_argo_folder(text: &str) -> bool {
    text.matches(names::path::VAR_RUN_ARGO).count() > text.matches(names::path::PROGRESS_FILE).count()
}

fn redirects(shared: &Shared, spec: &ContainerSpec) -> Redirects {
    let mut view = View::new(shared.plain(&spec.root()));
    for (target, mount) in &spec.mounts {
        view.mounts.insert(target.clone(), Mount { source: shared.plain(&mount.source), ..mount.clone() });
    }
    // Beside the pod's folder rather than in it, so that a step can report progress with no folder made for it.
    let progress = Mount::new(shared.plain(&progress_file(&spec.pod)), Owner::Host, false);
    view.mounts.insert(names::path::PROGRESS_FILE.into(), progress);

    let mut redirects = Redirects::new(view);
    for path in declared_paths(spec) {
        redirects.declare(&path);
    }
    if let Some(folder) = &spec.working_dir
        && (!folder.is_dir()
            || folder == Path::new("/tmp")
            || declared_paths(spec).any(|path| path.starts_with(folder)))
    {
        redirects.declare(folder);
    }
    redirects
}

pub(super) fn progress_file(pod: &PodSpec) -> PathBuf {
    pod.scratch.with_file_name(format!(".progress-{}", pod.name))
}

/// The variables that differ from this process's own.
fn environment(
    shared: &Shared,
    spec: &ContainerSpec,
    redirects: &Redirects,
    folder: &Path,
) -> BTreeMap<String, OsString> {
    let mut env: BTreeMap<String, OsString> =
        spec.env.iter().map(|(name, value)| (name.clone(), redirects.apply(value).into_owned().into())).collect();
    env.insert("PWD".into(), folder.into());

    let usual = env.remove("PATH").unwrap_or_else(|| shared.search_path.clone());
    let is_searched = |folder: &&Path| std::env::split_paths(&usual).any(|searched| searched == *folder);
    // An input such as `/usr/local/bin/tool` is meant to be found by its name.
    let with_inputs = spec.files.inputs.iter().filter_map(|input| input.parent()).filter(is_searched);
    let mut search_path = OsString::new();
    for folder in with_inputs {
        search_path.extend([redirects.view.locate(folder).as_os_str(), ":".as_ref()]);
    }
    search_path.push(&usual);
    if let Some(folder) = &shared.fallback_programs {
        search_path.extend([":".as_ref(), folder.as_os_str()]);
    }
    env.insert("PATH".into(), search_path);
    env
}

impl Prepared {
    /// Comes after the inputs, which may be the folders that would be made here.
    fn create_files(&self) -> io::Result<()> {
        let view = &self.redirects.view;
        let bare = View::new(view.root.clone());
        self.spec.mounts.values().try_for_each(Mount::create_source)?;
        for (target, mount) in &view.mounts {
            // A link lets relative paths reach the volume. Inside another volume, other containers would see it.
            let link = bare.locate(target);
            if target.parent().is_some_and(|parent| view.mount_over(parent).is_none()) && !files::is_present(&link) {
                files::create_parent(&link)?;
                symlink(&mount.source, &link).doing_to("link", target)?;
            }
        }
        for parent in self.redirects.parents().filter(|parent| view.mount_over(parent).is_none()) {
            files::create_dir(&view.locate(parent))?;
        }
        if self.redirects.is_private(Path::new("/tmp")) {
            files::create_dir(&view.locate(Path::new("/tmp")))?;
        }
        if let WorkingFolder::Private(folder) = &self.folder {
            files::create_dir(folder)?;
        }
        self.redirect_script()
    }

    fn redirect_script(&self) -> io::Result<()> {
        let Some(script) = &self.spec.files.script else { return Ok(()) };
        let script = self.redirects.view.locate(script);
        match self.redirects.apply(&fs::read_to_string(&script).doing_to("read", &script)?) {
            Cow::Owned(source) => fs::write(&script, source).doing_to("write", &script),
            Cow::Borrowed(_) => Ok(()),
        }
    }

    fn command(&self, words: &[String]) -> io::Result<Command> {
        let (name, args) = words.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let search_path = self.env.get("PATH").unwrap_or(&self.shared.search_path);
        // Given a full path, the standard library starts the process without copying this one.
        let mut command = Command::new(host_programs::find(name, search_path, self.folder.path())?);
        command.args(args).envs(&self.env).current_dir(self.folder.path()).stdin(Stdio::null());
        Ok(command)
    }

    fn spawn(&self, command: Command) -> io::Result<Group> {
        let program = PathBuf::from(command.as_std().get_program());
        Group::spawn(command, self.shared.watchdog.clone()).doing_to("run", &program)
    }
}

impl Container for Step {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let path = self.0.redirects.view.locate(&view::absolute(working_dir(&self.0.spec), path));
        // The process follows links on the host, so that is where they lead.
        if path.is_symlink() { path.canonicalize() } else { Ok(path) }
    }

    fn start(&self) -> Pending<'_, Started> {
        Box::pin(async move {
            let step = Arc::clone(&self.0);
            if !step.files_are_ready.swap(true, Ordering::Relaxed) {
                step.shared.reporter.notice(
                    "the process runtime moves a step's inputs, outputs and volumes to a private folder, \
                     and changes their paths where the command, environment or script spells them out",
                );
                files::off_thread(move || step.create_files()).await?;
            }
            let mut command = self.0.command(&self.0.command)?;
            let (output, writers) = pipes::connect(&mut command, self.0.spec.captures_stdout)?;
            let group = self.0.spawn(command)?;
            let control = Box::new(Running { step: Arc::clone(&self.0), group: group.handle() });
            let exit = Box::pin(async move {
                let _writers = writers;
                group.wait().await.map(Exit::with_code)
            });
            Ok(Started { ip: LOOPBACK, control, output, exit })
        })
    }

    fn fetch_outputs(&self) -> Pending<'_, ()> {
        let step = Arc::clone(&self.0);
        Box::pin(files::off_thread(move || {
            let mut outputs = step.spec.files.outputs.iter().map(|path| view::absolute(working_dir(&step.spec), path));
            outputs.try_for_each(|output| step.redirects.view.fill_mount_points(&output))
        }))
    }
}

struct Running {
    step: Arc<Prepared>,
    group: Arc<Handle>,
}

impl Control for Running {
    fn signal(&self, signal: Signal) -> BoxFuture<'_, ()> {
        self.group.signal(signal.into());
        Box::pin(future::ready(()))
    }

    fn exec<'a>(&'a self, command: &'a [String]) -> Pending<'a, i32> {
        Box::pin(async move {
            let words: Vec<_> = command.iter().map(|word| self.step.redirects.apply(word).into_owned()).collect();
            let mut command = self.step.command(&words)?;
            command.stdout(Stdio::null()).stderr(Stdio::null());
            self.step.spawn(command)?.wait().await
        })
    }
}
