//! Stand-ins for the public images that workflows name, so that tests need no registry.

mod metaflow;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::archive::Image;
use super::layer::{Layer, read};
use crate::{Result, output_of};

/// From Debian's `busybox-static`.
const BUSYBOX: &str = "/bin/busybox";
const PYTHON: &str = "/usr/bin/python3";
/// The parts of Python's library folder that no script imports.
const PYTHON_BALLAST: [&str; 6] = ["__pycache__", "config-", "ensurepip", "lib2to3", "pydoc_data", "test"];

/// Each with a name for its file.
pub(super) fn images() -> Result<Vec<(&'static str, Image)>> {
    let shell = shell()?.to_tar()?;
    let on_shell = |names: &[&str], layer: Option<Layer>, command| -> Result<Image> {
        Ok(Image {
            names: names.iter().map(|name| format!("docker.io/{name}")).collect(),
            layers: std::iter::once(Ok(shell.clone()))
                .chain(layer.map(|layer| layer.to_tar()))
                .collect::<Result<_>>()?,
            command,
            ..Image::default()
        })
    };
    let pythons = ["library/python:alpine3.23", "library/python:3"];
    let argosay = on_shell(&["argoproj/argosay:v1", "argoproj/argosay:v2"], Some(argosay()), &[])?;
    let others = [
        ("scratch", alone("localhost/scratch:1", &["/busybox"])?),
        ("alpine", on_shell(&["library/alpine:latest", "library/alpine:3.23"], Some(alpine()?), &["sh"])?),
        ("bash", on_shell(&["library/bash:5"], Some(host_program("/bin/bash")?), &["bash"])?),
        ("curl", on_shell(&["curlimages/curl:latest"], Some(host_program("/usr/bin/curl")?), &["curl"])?),
        ("python", on_shell(&pythons, Some(python()?), &["python3"])?),
        ("nginx", on_shell(&["library/nginx:1.13"], Some(nginx()), &["nginx"])?),
        ("argosay", Image { entrypoint: &["/argosay"], ..argosay }),
    ];
    Ok(for_plain_steps()?.into_iter().chain(others).collect())
}

/// The kubelet's own image, and BusyBox.
pub(super) fn for_plain_steps() -> Result<Vec<(&'static str, Image)>> {
    let names = ["latest", "1.37"].map(|tag| format!("docker.io/library/busybox:{tag}")).into();
    Ok(vec![
        ("pause", alone("localhost/pause:1", &["/busybox", "sleep", "2147483647"])?),
        ("busybox", Image { names, layers: vec![shell()?.to_tar()?], command: &["sh"], ..Image::default() }),
    ])
}

/// `None` if Metaflow is not installed.
pub(super) fn for_metaflow() -> Result<Option<Image>> {
    let Some(own) = metaflow::layer()? else { return Ok(None) };
    let layers = [shell()?, python()?, own].iter().map(Layer::to_tar).collect::<Result<_>>()?;
    Ok(Some(Image { names: vec!["localhost/metaflow:1".to_owned()], layers, ..Image::default() }))
}

/// One static program, and no other file.
fn alone(name: &str, entrypoint: &'static [&'static str]) -> Result<Image> {
    let mut layer = Layer::default();
    layer.executable("/busybox", read(Path::new(BUSYBOX))?);
    Ok(Image { names: vec![name.to_owned()], layers: vec![layer.to_tar()?], entrypoint, ..Image::default() })
}

fn shell() -> Result<Layer> {
    let mut layer = Layer::default();
    for applet in output_of(Command::new(BUSYBOX).arg("--list"))?.lines() {
        layer.link(format!("/bin/{applet}"), BUSYBOX);
    }
    layer.executable(BUSYBOX, read(Path::new(BUSYBOX))?);
    layer.link("/usr/bin/env", BUSYBOX);
    layer.file("/etc/passwd", "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n");
    layer.shared_folder("/mnt");
    layer.shared_folder("/tmp");
    Ok(layer)
}

fn host_program(path: &str) -> Result<Layer> {
    let mut layer = Layer::default();
    layer.host_program(path)?;
    Ok(layer)
}

/// Alpine's `nc -lk` is `nc -ll` in Debian's BusyBox, whose own shell would prefer the applet to our script.
fn alpine() -> Result<Layer> {
    let mut layer = host_program("/bin/dash")?;
    layer.link("/bin/sh", "dash");
    layer.executable(
        "/usr/bin/nc",
        "#!/bin/sh\n[ \"$1\" != -lk ] || { shift; set -- -ll \"$@\"; }\nexec /bin/nc \"$@\"\n",
    );
    Ok(layer)
}

fn python() -> Result<Layer> {
    let mut layer = host_program(PYTHON)?;
    layer.link("/usr/bin/python", "python3");
    let is_ballast = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        PYTHON_BALLAST.iter().any(|start| name.starts_with(start))
    };
    files_below(&python_library()?, &is_ballast)?.into_iter().try_for_each(|file| layer.host_file(file))?;
    Ok(layer)
}

/// The interpreter is named as its library folder is: python3.11, say.
fn python_library() -> Result<PathBuf> {
    Ok(Path::new("/usr/lib").join(fs::canonicalize(PYTHON)?.file_name().unwrap_or_default()))
}

fn files_below(root: &Path, is_skipped: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let (mut folders, mut files) = (vec![root.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_file() {
                files.push(path);
            } else if path.is_dir() && !is_skipped(&path) {
                folders.push(path);
            }
        }
    }
    Ok(files)
}

fn argosay() -> Layer {
    let mut layer = Layer::default();
    layer.executable("/argosay", include_str!("argosay.sh"));
    layer.executable("/usr/bin/cowsay", "#!/bin/sh\necho \"< $* >\"\n");
    layer
}

/// Serves one page on port 80, whatever its arguments are.
fn nginx() -> Layer {
    let mut layer = Layer::default();
    layer.executable("/usr/sbin/nginx", "#!/bin/sh\nexec httpd -f -p 80 -h /srv\n");
    layer.file("/srv/index.html", "It works.\n");
    layer
}
