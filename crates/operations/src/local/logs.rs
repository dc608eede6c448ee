//! Reading what steps printed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tiphys_api::names::container::MAIN;
use tiphys_api::workflow::Workflow;
use tiphys_local::log_path;

use super::{Runs, pause_after};
use crate::workflows::logs::{Log, MAX_LINE_BYTES, Sink, require_container, select};
use crate::workflows::{Key, Liveness, LogEvent, LogQuery};
use crate::{Error, nodes};

struct Source {
    pod: String,
    path: PathBuf,
    /// Whether its last line is whole even without a newline.
    is_closed: bool,
}

impl Runs {
    pub(crate) async fn logs(&self, key: &Key, query: &LogQuery, sink: Sink<'_>) -> Result<(), Error> {
        if query.timestamps || query.since.is_some() || !query.pod_labels.is_empty() {
            return Err(Error::OnlyInCluster("choosing or showing logs by time, or by label,"));
        }
        let folder = self.store.run_folder(&key.uid);
        let mut offsets: HashMap<PathBuf, u64> = HashMap::new();
        let mut tail = query.tail;
        loop {
            let began = Instant::now();
            let record = self.get(key)?;
            let is_last_pass = !(query.follow && record.liveness == Liveness::Running);
            let logs = select(&record.workflow, query, !is_last_pass)?;
            let pause = pause_after(began.elapsed());
            for (Log { pod, container }, phase) in logs {
                let path = log_path(&folder, &pod, &container);
                let source = Source { pod, path, is_closed: is_last_pass || phase.is_fulfilled() };
                if copy_new_lines(&source, &mut offsets, tail, sink).map_err(Error::file(&source.path))?.is_break() {
                    return Ok(());
                }
            }
            if sink(LogEvent::CaughtUp).is_break() || is_last_pass {
                return require_container(key, query, !offsets.is_empty());
            }
            tail = None;
            tokio::time::sleep(pause).await;
        }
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
        let mut lines = Vec::new();
        let mut keep = |event: LogEvent<'_>| {
            if let LogEvent::Line { text, .. } = event {
                lines.push(String::from_utf8_lossy(text).into_owned());
            }
            ControlFlow::Continue(())
        };
        assert!(copy_new_lines(source, offsets, tail, &mut keep).unwrap().is_continue());
        lines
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
