//! What the stores need of the image. The rest is tested without a cluster, in the executor's crate.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use super::harness::{NODE_ADDRESS, Namespace};

const CLONE: &str = r#"
entrypoint: read
templates:
- name: read
  inputs: {artifacts: [{name: source, path: /src, git: {repo: "@SERVER@/outer/.git", revision: main}}]}
  container: {image: "busybox:1.37", command: [grep, cloned, /src/sub/file]}
"#;

/// Serves the files of a folder, which is all that git's older protocol needs.
fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind((NODE_ADDRESS, 0)).expect("a free port");
    let address = listener.local_addr().expect("it is bound");
    thread::spawn(move || listener.incoming().for_each(|client| drop(client.and_then(|client| answer(client, &root)))));
    format!("http://{address}")
}

fn answer(mut client: TcpStream, root: &Path) -> io::Result<()> {
    let head: Vec<_> =
        BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
    match fs::read(root.join(path.trim_start_matches('/'))) {
        Ok(content) => client.write_all(&[b"HTTP/1.0 200 OK\r\n\r\n", content.as_slice()].concat()),
        Err(_) => client.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n"),
    }
}

#[test]
#[ignore = "needs the test cluster"]
fn the_image_clones_a_repository_and_its_submodule_without_a_shell() {
    let ns = Namespace::new("stores-git");
    let git = |words: &str| {
        let mut command = ns.program("git", &format!("-c user.name=t -c user.email=t@test {words}"));
        ns.home.spawn(command.env("GIT_CONFIG_GLOBAL", "/dev/null")).wait().exits(0).stdout
    };
    let publish = |name: &str, file: &str, text: &str| {
        ns.home.write(&format!("{name}/{file}"), text);
        for words in [&format!("add {file}"), "commit -m first", "update-server-info"] {
            git(&format!("-C {name} {words}"));
        }
    };
    git("init -b main inner");
    publish("inner", "file", "cloned");
    git("init -b main outer");
    git(&format!("-C outer update-index --add --cacheinfo 160000,{},sub", git("-C inner rev-parse HEAD").trim()));
    publish("outer", ".gitmodules", "[submodule \"sub\"]\npath = sub\nurl = ../../inner/.git\n");

    let _controller = ns.controller();
    ns.submit("clone", CLONE.replace("@SERVER@", &serve(ns.home.path(""))));
    ns.succeeded("clone");
}
