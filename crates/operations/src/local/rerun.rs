//! Going on with a stored run, and starting a copy of one.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tiphys_api::k8s::Secret;
use tiphys_store::{Settings, Setup, Writer};

use super::artifacts::STORED_FOLDER;
use super::launch::{Ready, start_machine};
use super::{Console, Runs, logs, setup};
use crate::workflows::{Key, Record, Resubmit, Retry};
use crate::{Error, inputs};

/// What to change about how a stored run is run.
#[derive(Default)]
pub struct Rerun<'a> {
    /// Files and folders whose templates, ConfigMaps and Secrets replace those of the same name.
    pub with: &'a [PathBuf],
    pub adjust: Option<&'a (dyn Fn(&mut Settings) + Sync)>,
}

impl Runs {
    /// Goes on with a run that has ended or was killed. If it cannot, the stored run stays as it is.
    pub async fn retry(&self, key: &Key, how: &Retry, changes: Rerun<'_>, console: Console) -> Result<Record, Error> {
        let key = &self.stored(key)?;
        let lease = self.lease(key)?;
        let mut workflow = self.store.workflow(key)?;
        let pods_before = logs::pods(&workflow);
        let mut notices = how.doubts(&workflow);
        let rewound = how.rewind(&mut workflow)?;

        let mut setup = self.store.setup(key)?;
        let secrets = changes.apply(&mut setup, &mut notices)?;
        let machine = start_machine(&mut setup, secrets, &lease).await?;
        let writer = Writer::replace(&self.store, &lease, key.clone(), &workflow, &setup)?;
        for pod in rewound.removed.iter().filter_map(|id| pods_before.get(id)) {
            logs::forget(lease.folder(), pod)?;
        }
        Ready { workflow, setup, writer, machine, notices }.drive(console).await
    }

    /// Runs a copy, with the templates, ConfigMaps, Secrets and settings that the original had.
    pub async fn resubmit(
        &self,
        key: &Key,
        how: &Resubmit,
        changes: Rerun<'_>,
        console: Console,
    ) -> Result<Record, Error> {
        let original = self.get(key)?.workflow;
        let (workflow, mut notices) = (how.copy(&original)?, how.doubts(&original));
        let mut setup = self.store.setup(&self.stored(key)?)?;
        let secrets = changes.apply(&mut setup, &mut notices)?;
        let inherited = how.memoized.then(|| self.store.run_folder(&key.uid).join(STORED_FOLDER));
        let furnish = |folder: &Path| match inherited.filter(|from| from.exists()) {
            Some(from) => copy_folder(&from, &folder.join(STORED_FOLDER)).map_err(Error::file(&from)),
            None => Ok(()),
        };
        self.launch(super::launch::Launch { workflow, setup, secrets, notices }, furnish, console).await
    }
}

impl Rerun<'_> {
    /// Reads the run's Secrets from where they came, then takes in `with`.
    fn apply(&self, setup: &mut Setup, notices: &mut Vec<String>) -> Result<Vec<Secret>, Error> {
        self.adjust.into_iter().for_each(|adjust| adjust(&mut setup.settings));
        let (present, gone): (Vec<_>, Vec<_>) = setup.secret_sources.drain(..).partition(|path| path.is_file());
        if self.with.is_empty() {
            let notice =
                |path: &PathBuf| format!("{} held Secrets and is gone; --with can name another file", path.display());
            notices.extend(gone.iter().map(notice));
        }
        let (earlier, given) = (inputs::load_resources(&present)?, inputs::load_resources(self.with)?);
        setup::keep_library(setup, &given.library);
        setup.secret_sources = [gone, present].concat();
        setup.secret_sources.retain(|path| !given.secret_sources.contains(path));
        setup.secret_sources.extend(given.secret_sources);

        let mut secrets = earlier.secrets;
        secrets.retain(|old| given.secrets.iter().all(|new| new.metadata.name != old.metadata.name));
        secrets.extend(given.secrets);
        Ok(secrets)
    }
}

/// Not by hard links: a step that runs again may write to the key of its earlier self.
fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &copy)?;
        } else if kind.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
