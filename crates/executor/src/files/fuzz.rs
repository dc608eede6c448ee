use std::fs;
use std::path::{Path, PathBuf};

use super::extract::extract;
use super::{Entry, Kind};

const MAX_ENTRIES: usize = 6;
const MAX_NAMES: usize = 3;
/// The root lies so deep in a scratch folder that even a broken extractor stays within that.
const DEPTH: usize = MAX_ENTRIES * MAX_NAMES;

/// Each line is an entry: a letter for its kind, its path and a link's target. Nothing is written outside the root, and no
/// link of an accepted artifact leads there.
pub fn artifact_entries(bytes: &[u8]) -> bool {
    let scratch = tempfile::tempdir().expect("there is room");
    let parent = scratch.path().canonicalize().expect("it exists").join("o/".repeat(DEPTH));
    fs::create_dir_all(&parent).and_then(|()| fs::write(parent.join("b"), "outside")).expect("there is room");
    let root = parent.join("a");
    let extracted = extract(&root, |visit| {
        String::from_utf8_lossy(bytes).lines().take(MAX_ENTRIES).try_for_each(|line| {
            let mut words = line.split(' ');
            let (letter, mut content) = (words.next(), &b"inside"[..]);
            let [path, target] = [words.next(), words.next()].map(|word| tame(word.unwrap_or_default()));
            let kind = match letter {
                Some("d") => Kind::Folder,
                Some("s") => Kind::Symlink(&target),
                Some("h") => Kind::HardLink(&target),
                _ => Kind::File { size: content.len() as u64, content: &mut content },
            };
            visit(Entry { path: &path, mode: 0o644, modified: None, kind })
        })
    });
    assert_eq!(fs::read(parent.join("b")).expect("it is still there"), b"outside");
    assert_eq!(children(&parent).len(), 2);
    assert!(parent.ancestors().skip(1).take(DEPTH).all(|folder| children(folder).len() == 1));
    let Ok(artifact) = extracted else { return false };
    if artifact.is_dir() {
        assert_closed(&artifact, &root);
    }
    true
}

/// A relative path of few and alike names, so that entries meet.
fn tame(text: &str) -> PathBuf {
    let name = |name| if matches!(name, "a" | "b" | "." | "..") { name } else { "c" };
    text.split('/').take(MAX_NAMES).map(name).collect()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).expect("it is a folder").flatten().map(|entry| entry.path()).collect()
}

fn assert_closed(folder: &Path, root: &Path) {
    for path in children(folder) {
        assert!(path.canonicalize().ok().is_none_or(|real| real.starts_with(root)), "{} leads out", path.display());
        if path.is_dir() && !path.is_symlink() {
            assert_closed(&path, root);
        }
    }
}
