//! Downloads and previews of artifacts. A preview is text or a picture, never a document of its own.

use std::io::Read;

use flate2::read::GzDecoder;
use futures_util::{Stream, StreamExt, stream};
use maud::{Markup, html};
use tiphys_api::workflow::{Artifact, NodeStatus};
use tiphys_operations::archive::is_from_archive;
use tiphys_operations::service::{ArtifactPath, Direction, Download};
use tiphys_server::Failure;

use super::{NODE, Run, target};
use crate::address::Address;
use crate::logs::{Entry, viewer};
use crate::visit::Visit;
use crate::widgets::Facts;
use crate::workflows::service;

/// Of what is fetched, and of what that unpacks to.
const MAX_BYTES: usize = 256 << 10;
const PICTURES: [&str; 6] = [".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg"];

fn word(direction: Direction) -> &'static str {
    if direction == Direction::Inputs { "inputs" } else { "outputs" }
}

/// `which` is the direction and the name, as in `outputs/report`.
fn download(run: &Run<'_>, node: &NodeStatus, which: &str) -> Address {
    let (direction, name) = which.split_once('/').unwrap_or_default();
    let metadata = &run.workflow.metadata;
    // Several archived runs may share a name.
    let (shelf, id) = match metadata.uid.as_deref().filter(|_| is_from_archive(run.workflow)) {
        Some(uid) => ("archived-workflows", uid),
        None => ("workflows", run.workflow.name()),
    };
    let path = [run.workflow.namespace(), shelf, id, &node.id, direction, name];
    path.into_iter().fold(run.visit.link("/artifact-files"), |address, segment| address.join(segment))
}

pub(super) fn listed(
    run: &Run<'_>,
    node: &NodeStatus,
    direction: Direction,
    artifacts: &[Artifact],
    facts: Facts,
) -> Facts {
    artifacts.iter().fold(facts, |facts, artifact| {
        let which = format!("{}/{}", word(direction), artifact.name);
        facts.with(&artifact.name, html! {
            @if artifact.deleted { span.muted { "deleted" } } @else {
                a href=(run.visit.here().with("artifact", &which)) aria-label={ "Preview " (artifact.name) } { "Preview" }
                span.muted { " · " }
                a href=(download(run, node, &which)) download aria-label={ "Download " (artifact.name) } { "Download" }
            }
        })
    })
}

pub(super) fn viewer_of(run: &Run<'_>, node: &NodeStatus) -> Markup {
    let which = run.visit.here().get("artifact");
    let output = which.strip_prefix("outputs/").and_then(|name| node.outputs.as_ref()?.artifact(name));
    let is_unpacked = |artifact: &&Artifact| artifact.archive.as_ref().is_some_and(|archive| archive.none.is_some());
    let is_picture =
        output.filter(is_unpacked).is_some_and(|it| PICTURES.iter().any(|ending| it.path.ends_with(ending)));
    let file = download(run, node, which);
    html! {
        div.row { h3 { (which) } a.push href=(run.visit.here().with("artifact", "")) { "Back" } }
        @if is_picture {
            div { img.preview src=(file) alt={ "The artifact " (which) }; }
        } @else {
            (viewer(which, &run.route("preview").with(NODE, &node.id).with("artifact", which), &file))
        }
    }
}

pub(super) async fn preview(visit: Visit) -> Result<impl Stream<Item = Entry> + use<>, Failure> {
    let (direction, name) = visit.asked("artifact").split_once('/').unwrap_or_default();
    let direction = if direction == word(Direction::Inputs) { Direction::Inputs } else { Direction::Outputs };
    let path =
        ArtifactPath { node: visit.asked(NODE).to_owned(), direction, name: name.to_owned(), within: String::new() };
    let entries = match service(&visit)?.artifact(&visit.caller, &target(&visit), &path).await? {
        Download::Folder(names) => {
            std::iter::once(Entry::Aside("A folder that holds:".into())).chain(names.iter().map(line)).collect()
        }
        Download::File { mut content, .. } => {
            let mut head = Vec::new();
            while let Some(chunk) = content.next().await.filter(|_| head.len() <= MAX_BYTES) {
                head.extend(
                    chunk.map_err(|error| Failure::new(tiphys_operations::Code::Unavailable, error.to_string()))?,
                );
            }
            unpacked(&head)
        }
    };
    Ok(stream::iter(entries))
}

/// As far as it can be read: the bytes may end in the middle.
fn beginning(reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).ok();
    bytes
}

fn unpacked(head: &[u8]) -> Vec<Entry> {
    let bytes = if head.starts_with(&[0x1f, 0x8b]) { beginning(GzDecoder::new(head)) } else { beginning(head) };
    let mut entries = Vec::new();
    let mut archive = tar::Archive::new(bytes.as_slice());
    for file in archive
        .entries()
        .into_iter()
        .flatten()
        .map_while(Result::ok)
        .filter(|file| file.header().entry_type().is_file())
    {
        entries.push(Entry::Aside(String::from_utf8_lossy(&file.path_bytes()).into_owned()));
        entries.extend(lines(&beginning(file)));
    }
    if entries.is_empty() {
        entries = lines(&bytes);
    }
    entries.extend((bytes.len() > MAX_BYTES).then(|| Entry::Aside("The download has the rest.".into())));
    entries
}

fn lines(bytes: &[u8]) -> Vec<Entry> {
    if bytes.contains(&0) {
        return vec![Entry::Aside("This is not text. Download it to open it.".into())];
    }
    String::from_utf8_lossy(bytes).lines().map(line).collect()
}

fn line(text: impl AsRef<str>) -> Entry {
    Entry::Line { source: String::new(), text: text.as_ref().to_owned() }
}
