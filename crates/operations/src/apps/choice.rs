//! Which source of an app a verb means, and which state of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiphys_api::cd::{Application, ApplicationSource, ApplicationSpec};
use tiphys_gitops::why::is_status_current;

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
    /// A tar archive that stands for the repository of the first source.
    pub archive: Option<Arc<[u8]>>,
    pub bypasses_cache: bool,
}

impl Version {
    /// One for each source.
    pub(super) fn pinned(revisions: Vec<String>) -> Self {
        Self { revisions: (1..).map(SourceChoice::Position).zip(revisions).collect(), ..Self::default() }
    }

    /// Those that the app's status speaks of, if it speaks of this spec. No repository need be asked for them.
    pub(super) fn compared(app: &Application) -> Self {
        let sync = &app.status.sync;
        let revisions =
            if app.spec.has_multiple_sources() { sync.revisions.clone() } else { vec![sync.revision.clone()] };
        let is_usable = is_status_current(app) && revisions.len() == app.spec.all_sources().len();
        if is_usable { Self::pinned(revisions) } else { Self::default() }
    }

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
