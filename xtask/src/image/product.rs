//! The image of Tiphys itself, which serves as controller and as executor. It has no shell.

use std::env;
use std::path::Path;

use super::archive::Image;
use super::layer::{Layer, read, stripped};
use crate::Result;

/// Argo's executor has this id too, and users' volumes and policies may name it.
const USER: u32 = 8737;

/// Whether an image has Helm and Kustomize. They double its size, and only a controller of Applications calls them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Renderers {
    Included,
    LeftOut,
}

pub(super) fn image(tiphys: &Path, launcher: &Path, name: &str, renderers: Renderers) -> Result<Image> {
    let mut system = system()?;
    system.libraries_of(tiphys)?;
    // A layer of their own, so that a node that has one build fetches only these for the next.
    let mut programs = Layer::default();
    programs.executable("/usr/bin/tiphys", stripped(tiphys)?);
    programs.executable("/usr/libexec/tiphys/launcher", stripped(launcher)?);
    let renderers = (renderers == Renderers::Included).then(helm_and_kustomize).transpose()?;
    Ok(Image {
        names: vec![name.to_owned()],
        layers: [system]
            .into_iter()
            .chain(renderers)
            .chain([programs])
            .map(|layer| layer.to_tar())
            .collect::<Result<_>>()?,
        entrypoint: &["/usr/bin/tiphys"],
        // A number, since the kubelet cannot check `runAsNonRoot` against a name.
        user: format!("{USER}:{USER}"),
        ..Image::default()
    })
}

fn helm_and_kustomize() -> Result<Layer> {
    let installed = [crate::tools_folder().join("bin")];
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).chain(installed).collect();
    let mut layer = Layer::default();
    for name in ["helm", "kustomize"] {
        let program = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        let program = program.ok_or(format!("the image needs {name}: run scripts/install-test-tools programs"))?;
        let content = read(&program)?;
        // A version manager's script would not run where there is no shell.
        if !content.starts_with(b"\x7fELF") {
            return Err(format!("{} is not the program {name} itself", program.display()).into());
        }
        layer.executable(format!("/usr/bin/{name}"), content);
    }
    Ok(layer)
}

fn system() -> Result<Layer> {
    let mut layer = Layer::default();
    layer.shared_folder("/tmp");
    layer.file("/etc/passwd", format!("root:x:0:0::/:/sbin/nologin\ntiphys:x:{USER}:{USER}::/tmp:/sbin/nologin\n"));
    layer.file("/etc/group", format!("root:x:0:\ntiphys:x:{USER}:\n"));
    layer.file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    layer.host_file("/etc/ssl/certs/ca-certificates.crt")?;

    for program in ["/usr/bin/git", "/usr/lib/git-core/git-remote-http", "/usr/bin/ssh"] {
        layer.host_program(program)?;
    }
    layer.link("/usr/lib/git-core/git", "../../bin/git");
    layer.link("/usr/lib/git-core/git-remote-https", "git-remote-http");
    layer.file("/etc/ssh/ssh_known_hosts", "");
    Ok(layer)
}
