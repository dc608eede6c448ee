//! Reading what steps printed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tiphys_api::names::container::MAIN;
use tiphys_api::workflow::{NodeType, Workflow};
use tiphys_local::log_path;
use tiphys_store::RunKey;

use super::{Liveness, Runs};
use crate::Error;
use crate::nodes::{self, Place, Tree};

/// A longer line is given in pieces.
const MAX_LINE_BYTES: u64 = 16 << 20;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    /// A pod's name, or a node's id, name or label; a group stands for all in it. Every step, if unset.
    pub step: Option<String>,
    /// The main containers, if unset.
    pub container: Option<String>,
    /// Start this many lines before the end of each log.
    pub tail: Option<usize>,
    /// Go on until the run ends.
    pub follow: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum LogEvent<'a> {
    /// As the step wrote it, without the newline.
    Line { pod: &'a str, text: &'a [u8] },
    /// There is no more for now.
    CaughtUp,
}

type Sink<'a> = &'a mut dyn FnMut(LogEvent<'_>) -> ControlFlow<()>;

struct Source {
    pod: String,
    path: PathBuf,
    /// Whether its last line is whole even without a newline.
    is_closed: bool,
}

impl Runs {
    /// Gives `sink` the logs of the run's steps, in the order in which they began. It blocks while it follows.
    pub fn logs(&self, run: &RunKey, query: &LogQuery, sink: Sink<'_>) -> Result<(), Error> {
        let folder = self.store.run_folder(&run.uid);
        let mut offsets: HashMap<PathBuf, u64> = HashMap::new();
        let mut tail = query.tail;
        loop {
            let began = Instant::now();
            let record = self.get(run)?;
            let is_running = record.liveness == Liveness::Running;
            let is_last_pass = !(query.follow && is_running);
            let sources = match sources(&record.workflow, &folder, query) {
                // The step may be yet to come.
                Err(Error::NoSuchStep { .. }) if !is_last_pass => Vec::new(),
                found => found?,
            };
            let cost = began.elapsed();
            for mut source in sources {
                source.is_closed |= is_last_pass;
                if copy_new_lines(&source, &mut offsets, tail, sink).map_err(Error::file(&source.path))?.is_break() {
                    return Ok(());
                }
            }
            if sink(LogEvent::CaughtUp).is_break() || is_last_pass {
                break;
            }
            tail = None;
            // Reading a very large run again and again must not take a core from its steps.
            std::thread::sleep(FOLLOW_INTERVAL.max(cost * 10));
        }
        match &query.container {
            Some(container) if offsets.is_empty() && container != MAIN => {
                Err(Error::NoSuchContainer { run: run.name.clone(), container: container.clone() })
            }
            _ => Ok(()),
        }
    }

    /// The last lines that a node printed, as far as they can be read.
    pub fn end_of_log(&self, run: &RunKey, workflow: &Workflow, tree: &Tree, node: Place, lines: usize) -> Vec<String> {
        let (pod, container) = match (tree[node].node.type_, tree[node].parent) {
            (NodeType::Container, Some(pod)) => (pod, container_name(tree, node)),
            _ => (node, MAIN),
        };
        let Some(pod) = nodes::pod_name(&workflow.metadata, &tree[pod].node) else { return Vec::new() };
        let source = Source { path: log_path(&self.store.run_folder(&run.uid), &pod, container), pod, is_closed: true };
        new_lines(&source, &mut HashMap::new(), Some(lines)).unwrap_or_default()
    }
}

/// The name of each pod of a run, by node id.
pub(super) fn pods(workflow: &Workflow) -> HashMap<String, String> {
    let named = |node| nodes::pod_name(&workflow.metadata, node);
    workflow.status.nodes.iter().filter_map(|(id, node)| Some((id.clone(), named(node)?))).collect()
}

/// Removes the logs of a pod, so that a new one of the same name starts with none.
pub(super) fn forget(run_folder: &Path, pod: &str) -> Result<(), Error> {
    let main = log_path(run_folder, pod, MAIN);
    match main.parent().map_or(Ok(()), fs::remove_dir_all) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::file(&main)(error)),
        _ => Ok(()),
    }
}

fn sources(workflow: &Workflow, run_folder: &Path, query: &LogQuery) -> Result<Vec<Source>, Error> {
    let tree = Tree::of(workflow);
    let chosen = query.step.as_deref().map(|step| choose(workflow, &tree, step)).transpose()?;
    let is_chosen = |place| chosen.as_ref().is_none_or(|chosen| tree.lineage(place).any(|outer| chosen[outer]));
    let mut sources = Vec::new();
    for (place, entry) in tree.entries().iter().enumerate() {
        let Some(pod) = nodes::pod_name(&workflow.metadata, &entry.node) else { continue };
        let containers = match &query.container {
            Some(name) => vec![(place, name.as_str())],
            None if entry.nested.is_empty() => vec![(place, MAIN)],
            None => entry.nested.iter().map(|inner| (*inner, container_name(&tree, *inner))).collect(),
        };
        for (_, container) in containers.into_iter().filter(|(place, _)| is_chosen(*place)) {
            let path = log_path(run_folder, &pod, container);
            sources.push(Source { pod: pod.clone(), path, is_closed: entry.node.phase.is_fulfilled() });
        }
    }
    Ok(sources)
}

/// For each place of the tree, whether `step` names it.
fn choose(workflow: &Workflow, tree: &Tree, step: &str) -> Result<Vec<bool>, Error> {
    let is_named = |place: Place| {
        let (node, label) = (&tree[place].node, tree.label(place));
        // The items of a loop in a steps template have no node that holds them.
        let is_item = label.strip_prefix(step).is_some_and(|rest| rest.starts_with('('));
        is_item
            || [&node.id, &node.name, &node.display_name, &label].into_iter().any(|name| name == step)
            || tree.path(place) == step
            || nodes::pod_name(&workflow.metadata, node).is_some_and(|pod| pod == step)
    };
    let places = 0..tree.entries().len();
    let chosen: Vec<bool> = places.clone().map(is_named).collect();
    if chosen.contains(&true) {
        return Ok(chosen);
    }
    let labels: Vec<String> = places.map(|place| tree.label(place)).collect();
    let suggestion = tiphys_api::suggest(step, labels.iter().map(String::as_str)).map(str::to_owned);
    Err(Error::NoSuchStep { run: workflow.name().to_owned(), name: step.to_owned(), suggestion })
}

fn container_name(tree: &Tree, place: Place) -> &str {
    let name = &tree[place].node.name;
    name.rsplit('.').next().unwrap_or(name)
}

fn new_lines(source: &Source, offsets: &mut HashMap<PathBuf, u64>, tail: Option<usize>) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    let mut keep = |event: LogEvent<'_>| {
        if let LogEvent::Line { text, .. } = event {
            lines.push(String::from_utf8_lossy(text).into_owned());
        }
        ControlFlow::Continue(())
    };
    copy_new_lines(source, offsets, tail, &mut keep).map(|_| lines)
}

fn copy_new_lines(
    source: &Source,
    offsets: &mut HashMap<PathBuf, u64>,
    tail: Option<usize>,
    sink: Sink<'_>,
) -> io::Result<ControlFlow<()>> {
    let mut file = match File::open(&source.path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(ControlFlow::Continue(())),
        opened => opened?,
    };
    let length = file.metadata()?.len();
    let start = tail.map_or(Ok(0), |lines| start_of_last_lines(&file, length, lines))?;
    let offset = offsets.entry(source.path.clone()).or_insert(start);
    file.seek(SeekFrom::Start(*offset))?;
    // Only what is there now, so that one busy step cannot keep the others from their turn.
    let mut reader = BufReader::new(file.take(length.saturating_sub(*offset)));
    let mut line = Vec::new();
    loop {
        line.clear();
        let read = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        let has_newline = line.pop_if(|last| *last == b'\n').is_some();
        if read == 0 || !(has_newline || source.is_closed || read == MAX_LINE_BYTES) {
            return Ok(ControlFlow::Continue(()));
        }
        *offset += read;
        if sink(LogEvent::Line { pod: &source.pod, text: &line }).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
}

/// Reads backwards, so that the end of a huge log costs no more than that of a small one.
fn start_of_last_lines(file: &File, length: u64, mut lines: usize) -> io::Result<u64> {
    if lines == 0 {
        return Ok(length);
    }
    let mut block = [0; 8192];
    // The last byte is part of the last line, whether or not it is a newline.
    let mut end = length.saturating_sub(1);
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        file.read_exact_at(block, start)?;
        for (position, _) in block.iter().enumerate().rev().filter(|(_, byte)| **byte == b'\n') {
            lines -= 1;
            if lines == 0 {
                return Ok(start + position as u64 + 1);
            }
        }
        end = start;
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn read(source: &Source, offsets: &mut HashMap<PathBuf, u64>, tail: Option<usize>) -> Vec<String> {
        new_lines(source, offsets, tail).unwrap()
    }

    #[test]
    fn a_half_written_line_waits_for_its_end() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut source = Source { pod: "pod".into(), path: file.path().to_owned(), is_closed: false };
        let mut offsets = HashMap::new();
        file.write_all(b"one\ntw").unwrap();
        assert_eq!(read(&source, &mut offsets, None), ["one"]);
        file.write_all(b"o\nthree").unwrap();
        assert_eq!(read(&source, &mut offsets, None), ["two"]);
        source.is_closed = true;
        assert_eq!(read(&source, &mut offsets, None), ["three"]);
    }

    #[test]
    fn the_tail_is_counted_in_lines_across_blocks() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        (0..5000).for_each(|number| writeln!(file, "{number}").unwrap());
        let source = Source { pod: "pod".into(), path: file.path().to_owned(), is_closed: true };
        let tail = |lines| read(&source, &mut HashMap::new(), Some(lines));
        assert_eq!(tail(2), ["4998", "4999"]);
        assert_eq!(tail(4000)[0], "1000");
        assert_eq!((tail(0).len(), tail(9999).len()), (0, 5000));
    }
}
