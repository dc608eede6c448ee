//! The `N/M` lines that a step writes to `$ARGO_PROGRESS_FILE`.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use tiphys_api::names::annotation;
use tiphys_api::workflow::Progress;

use crate::Task;
use crate::files::read_tail;

/// How much of the file's end is searched, so that a read costs the same however long the step has reported.
const TAIL_BYTES: usize = 4096;

/// Follows one step's progress.
#[derive(Debug)]
pub struct Gauge {
    /// The template's annotation, which tells what total to expect.
    announced: Option<Progress>,
    latest: Mutex<Option<Progress>>,
}

impl Gauge {
    pub fn new(task: &Task) -> Self {
        let announced = task.template.metadata.annotations.get(annotation::PROGRESS);
        Self { announced: announced.and_then(|text| Progress::parse(text)), latest: Mutex::new(None) }
    }

    /// The last valid `N/M` that the file has been seen to hold. This is one small blocking read.
    pub fn read(&self, path: &Path) -> Option<Progress> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        *latest = read(path, latest.or(self.announced)).or(*latest);
        *latest
    }
}

fn read(path: &Path, known: Option<Progress>) -> Option<Progress> {
    let bytes = read_tail(path, TAIL_BYTES).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let whole_lines = if bytes.len() == TAIL_BYTES { text.split_once('\n')?.1 } else { &text };
    last_valid(whole_lines, known)
}

/// The last line that is `N/M` with `0 <= N <= M` and `M > 0`.
///
/// A line needs no newline to count, since `printf 5/10 >` writes none. But one whose total is the beginning of the
/// total before it, as in `5/10` after `4/100`, is taken to be half written. Before the first line comes `known`.
fn last_valid(text: &str, known: Option<Progress>) -> Option<Progress> {
    let parse = |line: &str| Progress::parse(line.trim());
    let (finished, unfinished) = text.rsplit_once('\n').unwrap_or(("", text));
    let earlier = finished.lines().rev().find_map(parse);
    let is_cut_short = |last: &Progress| {
        earlier.or(known).is_some_and(|before| {
            before.total != last.total && before.total.to_string().starts_with(&last.total.to_string())
        })
    };
    parse(unfinished).filter(|last| !is_cut_short(last)).or(earlier)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_lines_are_skipped() {
        assert_eq!(last_valid("1/4\n 2/4 \r\nhalf\n5/4\n-1/4\n0/0\n3/\n\n", None), Some(Progress::new(2, 4)));
        assert_eq!(last_valid("nothing yet", None), None);
    }

    #[test]
    fn a_last_line_without_newline_counts_unless_it_looks_cut_short() {
        assert_eq!(last_valid("5/10", None), Some(Progress::new(5, 10)));
        assert_eq!(last_valid("4/100\n5/100", None), Some(Progress::new(5, 100)));
        assert_eq!(last_valid("4/100\n5/10", None), Some(Progress::new(4, 100)));
    }

    #[test]
    fn only_whole_lines_of_a_long_file_are_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let filler = "x".repeat(TAIL_BYTES - "0/100\n".len());
        std::fs::write(&file, format!("50/100\n{filler}")).unwrap();
        assert_eq!(read(file.path(), None), None);
        std::fs::write(&file, format!("{filler}{filler}\n60/100\n")).unwrap();
        assert_eq!(read(file.path(), None), Some(Progress::new(60, 100)));
    }

    #[test]
    fn a_file_that_is_overwritten_keeps_its_value_until_the_next_is_whole() {
        let (file, gauge) = (tempfile::NamedTempFile::new().unwrap(), Gauge::new(&Task::default()));
        for (text, done) in [("4/100\n", 4), ("", 4), ("5/10", 4), ("5/100", 5)] {
            std::fs::write(&file, text).unwrap();
            assert_eq!(gauge.read(file.path()), Some(Progress::new(done, 100)));
        }
    }
}
