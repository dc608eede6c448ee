//! The image of Tiphys itself, which serves as controller and as executor. It has no shell.

use std::path::Path;

use super::archive::Image;
use super::layer::{Layer, stripped};
use crate::Result;

/// Argo's executor has this id too, and users' volumes and policies may name it.
const USER: u32 = 8737;

pub(super) fn image(tiphys: &Path, launcher: &Path, name: &str) -> Result<Image> {
    let mut system = system()?;
    system.libraries_of(tiphys)?;
    // A layer of their own, so that a node that has one build fetches only these for the next.
    let mut programs = Layer::default();
    programs.executable("/usr/bin/tiphys", stripped(tiphys)?);
    programs.executable("/usr/libexec/tiphys/launcher", stripped(launcher)?);
    Ok(Image {
        names: vec![name.to_owned()],
        layers: vec![system.to_tar()?, programs.to_tar()?],
        entrypoint: &["/usr/bin/tiphys"],
        // A number, since the kubelet cannot check `runAsNonRoot` against a name.
        user: format!("{USER}:{USER}"),
        ..Image::default()
    })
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
