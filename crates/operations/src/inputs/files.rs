//! Finds and reads manifest files.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiphys_api::{manifest, names};

use super::resource::Resource;
use super::{Diagnostic, Severity, Source};

/// The most files and folders that are looked at below one named folder.
const MAX_ENTRIES: usize = 1_000_000;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const STANDARD_INPUT: &str = "-";

/// A file, as far as it could be read.
pub(crate) struct File {
    /// Absolute; `None` for standard input or a pipe, which cannot be read again.
    pub(crate) path: Option<PathBuf>,
    pub(crate) source: Arc<Source>,
    pub(crate) resources: Vec<Resource>,
    /// The kinds of the documents that are no concern of ours.
    pub(crate) other_kinds: Vec<String>,
}

/// Why a file is being read, which decides how much its faults matter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Interest {
    /// The user named it.
    Named,
    /// It is in a folder to be checked, where other tools' files may be too.
    Found,
    /// It may define something that a workflow uses.
    Support,
}

/// Reads each file once, by however many paths it is reached.
#[derive(Default)]
pub(crate) struct Reader {
    seen: HashSet<PathBuf>,
}

impl Reader {
    pub(crate) fn read_file(&mut self, path: &Path, diagnostics: &mut Vec<Diagnostic>) -> Option<File> {
        self.read(path, Interest::Named, diagnostics)
    }

    /// Reads the files to be checked.
    pub(crate) fn read_subjects(&mut self, paths: &[PathBuf], diagnostics: &mut Vec<Diagnostic>) -> Vec<File> {
        self.read_all(paths, Interest::Named, Interest::Found, diagnostics)
    }

    /// Reads the files of `--with`. A path that does not exist is an error; any other fault is a warning.
    pub(crate) fn read_support(&mut self, paths: &[PathBuf], diagnostics: &mut Vec<Diagnostic>) -> Vec<File> {
        self.read_all(paths, Interest::Support, Interest::Support, diagnostics)
    }

    fn read_all(
        &mut self,
        paths: &[PathBuf],
        named: Interest,
        found: Interest,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Vec<File> {
        let mut files = Vec::new();
        for path in paths {
            if path.as_os_str() == STANDARD_INPUT {
                files.extend(self.read(path, named, diagnostics));
                continue;
            }
            match fs::metadata(path) {
                Ok(metadata) if metadata.is_dir() => {
                    let ceiling = if found == Interest::Support { Severity::Warning } else { Severity::Error };
                    for path in manifests_below(path, ceiling, diagnostics) {
                        files.extend(self.read(&path, found, diagnostics));
                    }
                }
                Ok(_) => files.extend(self.read(path, named, diagnostics)),
                Err(error) => diagnostics.push(unreadable(path, &error)),
            }
        }
        files
    }

    fn read(&mut self, path: &Path, interest: Interest, diagnostics: &mut Vec<Diagnostic>) -> Option<File> {
        let real = fs::canonicalize(path).ok().filter(|real| path.as_os_str() != STANDARD_INPUT && real.is_file());
        if !self.seen.insert(real.clone().unwrap_or_else(|| path.to_owned())) {
            return None;
        }
        let mut found = Vec::new();
        let file = read_source(path).map(|source| File::parse(real, source, &mut found));
        let file = file.map_err(|diagnostic| found.push(*diagnostic)).ok();
        let matters = match interest {
            Interest::Named => true,
            Interest::Found => file.as_ref().is_none_or(|file| file.source.text.contains(names::GROUP)),
            Interest::Support => false,
        };
        let ceiling = if matters { Severity::Error } else { Severity::Warning };
        diagnostics.extend(found.into_iter().map(|diagnostic| diagnostic.at_most(ceiling)));
        file
    }
}

impl File {
    pub(crate) fn parse(path: Option<PathBuf>, source: Arc<Source>, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let parsed = manifest::parse(&source.text);
        diagnostics
            .extend(parsed.errors.into_iter().map(|error| Diagnostic::error(error.kind).at(&source, error.span)));
        let (mut resources, mut other_kinds) = (Vec::new(), Vec::new());
        for document in parsed.documents {
            let kind = document.kind().to_owned();
            match Resource::recognize(&source, document) {
                Ok(Some(resource)) => resources.push(resource),
                Ok(None) => other_kinds.push(kind),
                Err(diagnostic) => diagnostics.push(*diagnostic),
            }
        }
        Self { path, source, resources, other_kinds }
    }
}

/// Reads a file, or standard input for `-`, in whatever encoding it was saved.
pub(crate) fn read_source(path: &Path) -> Result<Arc<Source>, Box<Diagnostic>> {
    let bytes = if path.as_os_str() == STANDARD_INPUT {
        read_bounded(io::stdin())
    } else {
        fs::File::open(path).and_then(read_bounded)
    };
    let bytes = bytes.map_err(|error| unreadable(path, &error))?;
    let text = manifest::decode_text(&bytes).map_err(|error| unreadable(path, &error))?;
    Ok(Source::new(display_name(path), text))
}

fn read_bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(manifest::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > manifest::MAX_BYTES {
        return Err(io::Error::other(manifest::ErrorKind::TooLarge));
    }
    Ok(bytes)
}

fn display_name(path: &Path) -> String {
    if path.as_os_str() == STANDARD_INPUT { "<stdin>".to_owned() } else { path.display().to_string() }
}

fn unreadable(path: &Path, cause: &dyn std::error::Error) -> Diagnostic {
    let name = display_name(path);
    Diagnostic::error(format!("cannot read {name}: {cause}")).in_file(&Source::new(name, ""))
}

/// The manifests in a folder and the folders below it, sorted by path. Links are followed, each folder once.
fn manifests_below(root: &Path, ceiling: Severity, diagnostics: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let (mut manifests, mut folders, mut visited) = (Vec::new(), vec![root.to_owned()], HashSet::new());
    let mut budget = MAX_ENTRIES;
    while let Some(folder) = folders.pop() {
        if fs::canonicalize(&folder).is_ok_and(|real| !visited.insert(real)) {
            continue;
        }
        let listing =
            fs::read_dir(&folder).and_then(|entries| entries.take(budget + 1).map(|it| Ok(it?.path())).collect());
        let mut entries: Vec<PathBuf> = listing.unwrap_or_else(|error| {
            diagnostics.push(unreadable(&folder, &error).at_most(ceiling));
            Vec::new()
        });
        let Some(left) = budget.checked_sub(entries.len()) else {
            let cause = io::Error::other(format!("it holds more than the limit of {MAX_ENTRIES} files and folders"));
            diagnostics.push(unreadable(root, &cause));
            return Vec::new();
        };
        budget = left;
        entries.sort();
        for path in entries.into_iter().rev() {
            if path.is_dir() {
                folders.extend(Some(path).filter(|path| !is_hidden(path) && !is_templates_of_chart(path)));
            } else if has_manifest_extension(&path) && path.is_file() {
                manifests.push(path);
            }
        }
    }
    manifests.sort();
    manifests
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Its files are not YAML until Helm has rendered them.
fn is_templates_of_chart(folder: &Path) -> bool {
    folder.ends_with("templates") && folder.with_file_name("Chart.yaml").is_file()
}

pub(crate) fn has_manifest_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}
