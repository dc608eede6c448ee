//! Which source of an app a verb means, and which state of it.

use std::fs;
use std::path::{Path, PathBuf};

use tiphys_api::cd::{ApplicationSource, ApplicationSpec};

use super::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceChoice {
    /// There must not be several.
    Only,
    /// Counted from 1.
    Position(usize),
    Named(String),
}

impl SourceChoice {
    /// The place in [`ApplicationSpec::all_sources`].
    pub fn find(&self, spec: &ApplicationSpec) -> Result<usize, Error> {
        let sources = spec.all_sources();
        let count = sources.len().max(1);
        let found = match self {
            Self::Only if count == 1 => Ok(0),
            Self::Only => {
                Err(format!("the app has {count} sources: choose one with --source-position or --source-name"))
            }
            Self::Position(position) if (1..=count).contains(position) => Ok(position - 1),
            Self::Position(position) => {
                let plural = if count == 1 { "" } else { "s" };
                Err(format!("there is no source at position {position}: the app has {count} source{plural}"))
            }
            Self::Named(name) => {
                sources.iter().position(|source| source.name == *name).ok_or(format!("no source is named {name:?}"))
            }
        };
        found.map_err(Error::Invalid)
    }

    /// An app with no source gets an empty one.
    pub fn of_mut<'a>(&self, spec: &'a mut ApplicationSpec) -> Result<(usize, &'a mut ApplicationSource), Error> {
        let at = self.find(spec)?;
        Ok((at, if spec.has_multiple_sources() { &mut spec.sources[at] } else { spec.source.get_or_insert_default() }))
    }
}

/// What to render in place of the revisions that the app follows. The default is those.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub revisions: Vec<(SourceChoice, String)>,
    pub local: Option<Local>,
}

impl Version {
    /// One for each source; empty where the spec decides.
    pub(super) fn revisions_of(&self, spec: &ApplicationSpec) -> Result<Vec<String>, Error> {
        let mut revisions = vec![String::new(); spec.all_sources().len().max(1)];
        for (choice, revision) in &self.revisions {
            if *choice == SourceChoice::Only && revisions.len() > 1 {
                let advice = "the app has several sources: give --revisions with --source-positions or --source-names";
                return Err(Error::Invalid(advice.to_owned()));
            }
            revisions[choice.find(spec)?].clone_from(revision);
        }
        Ok(revisions)
    }
}

/// A folder of this machine that stands for the source's `path`.
#[derive(Clone, Debug)]
pub struct Local {
    pub folder: PathBuf,
    /// What stands for the repository. By default, the git checkout that holds the folder, or else the folder.
    pub root: Option<PathBuf>,
}

impl Local {
    /// The root, and the path from there to the folder.
    pub(super) fn locate(&self) -> Result<(PathBuf, String), crate::Error> {
        let real = |path: &Path| fs::canonicalize(path).map_err(crate::Error::file(path));
        let folder = real(&self.folder)?;
        let root = match &self.root {
            Some(root) => real(root)?,
            None => folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&folder).to_owned(),
        };
        match folder.strip_prefix(&root).ok().and_then(Path::to_str) {
            Some("") => Ok((root, ".".to_owned())),
            Some(path) => Ok((root, path.to_owned())),
            None => Err(Error::Invalid(format!("{} is not inside {}", folder.display(), root.display())).into()),
        }
    }
}
