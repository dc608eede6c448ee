//! The git generator, of directories or of files.

use serde_json::Value as Json;
use tiphys_api::cd::{ApplicationSource, GitGenerator};
use tiphys_api::manifest::{self, ErrorKind};
use tiphys_template::{Value, normalize_name};

use super::error::{Result, fail};
use super::row::{Parameters, Row};
use super::run::{Run, check_count, mismatch, parameters};
use super::{Answer, Commit, FilesQuery, RemoteQuery, literal_project};
use crate::render::RevisionQuery;
use crate::repository::without_password;
use crate::{glob, project};

impl Run<'_> {
    pub(super) fn git(&mut self, git: &GitGenerator) -> Result<Vec<Row>> {
        let commit = self.commit(git)?;
        if git.directories.is_empty() { self.files(git, commit) } else { self.directories(git, commit) }
    }

    fn commit(&mut self, git: &GitGenerator) -> Result<Commit> {
        let source = ApplicationSource {
            repo_url: git.repo_url.clone(),
            target_revision: git.revision.clone(),
            ..ApplicationSource::default()
        };
        if let Some(project) = self.inputs.project
            && let Some(field) = project::field_requiring_signatures(project, &git.repo_url)
        {
            let (name, url) = (project.name(), without_password(&git.repo_url));
            return Err(fail(format_args!(
                "{field} of project {name} asks that commits of {url} be verified, which is not supported"
            )));
        }
        let project = literal_project(self.set).unwrap_or_default();
        let Answer::Revision(id) = self.ask(RemoteQuery::Revision(RevisionQuery::new(&source, project)))? else {
            return Err(mismatch());
        };
        Ok(Commit { repo_url: source.repo_url, project: project.to_owned(), id: id.clone() })
    }

    fn directories(&mut self, git: &GitGenerator, commit: Commit) -> Result<Vec<Row>> {
        let Answer::Names(all) = self.ask(RemoteQuery::Directories(commit))? else { return Err(mismatch()) };
        let is_listed = |path: &str, exclude| {
            git.directories.iter().any(|item| item.exclude == exclude && glob::matches_file(&item.path, path))
        };
        let chosen = all.iter().filter(|path| is_listed(path, false) && !is_listed(path, true));
        chosen.map(|path| self.located(git, format!("directory {path}"), Parameters::new(), path, None)).collect()
    }

    fn files(&mut self, git: &GitGenerator, commit: Commit) -> Result<Vec<Row>> {
        let patterns =
            |exclude| git.files.iter().filter(|it| it.exclude == exclude).map(|it| it.path.clone()).collect();
        let are_globs = self.inputs.settings.generators.uses_new_file_globbing;
        let query = FilesQuery { commit, included: patterns(false), excluded: patterns(true), are_globs };
        let Answer::Files(files) = self.ask(RemoteQuery::Files(query))? else { return Err(mismatch()) };
        let mut rows = Vec::new();
        for (path, content) in files {
            let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
            let objects = self.objects_in(path, content).map_err(|halt| {
                let url = without_password(&git.repo_url);
                halt.within(format_args!("unable to process file '{path}' from repository '{url}'"))
            })?;
            for (origin, object) in objects {
                rows.push(self.located(git, origin, object, folder, Some(name))?);
                check_count(rows.len())?;
            }
        }
        Ok(rows)
    }

    /// A file holds one object or a list of them. An empty one counts as an object.
    fn objects_in(&mut self, path: &str, content: &[u8]) -> Result<Vec<(String, Parameters)>> {
        let text = manifest::decode_text(content).map_err(fail)?;
        let document = match manifest::parse_value(&text) {
            Err(error) if error.kind == ErrorKind::SeveralDocuments => {
                self.warnings.insert(format!("file {path}: only the first document is read"));
                let separator = text.get(..error.span.start).and_then(|before| before.rfind("\n---"));
                manifest::parse_value(&text[..separator.map_or(text.len(), |end| end + 1)])
            }
            parsed => parsed,
        };
        let Json::Array(items) = document.as_ref().map_err(fail)? else {
            return Ok(vec![(format!("file {path}"), parameters(&document.map_err(fail)?)?)]);
        };
        let item = |(index, item)| match parameters(item) {
            Ok(object) => Ok((format!("file {path}[{index}]"), object)),
            Err(halt) => Err(halt.within(format_args!("[{index}]"))),
        };
        items.iter().enumerate().map(item).collect()
    }

    /// Adds the parameters that say where a row was found, and the generator's values.
    fn located(
        &mut self,
        git: &GitGenerator,
        origin: String,
        object: Parameters,
        folder: &str,
        file: Option<&str>,
    ) -> Result<Row> {
        let mut row = self.row(origin, object)?;
        let basename = folder.rsplit('/').next().unwrap_or(folder);
        let mut names = Parameters::new();
        for (key, name) in [("basename", basename)].into_iter().chain(file.map(|file| ("filename", file))) {
            names.extend([(key.to_owned(), name.into()), (format!("{key}Normalized"), normalize_name(name).into())]);
        }
        let prefix = &git.path_param_prefix;
        if self.engine.is_go {
            names.extend([("path".to_owned(), folder.into()), ("segments".to_owned(), Value::list(folder.split('/')))]);
            match prefix.as_str() {
                "" => row.set("path", names),
                prefix => row.set(prefix, Value::map([("path", names)])),
            }
        } else {
            let path = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
            names.into_iter().for_each(|(key, name)| row.set(format!("{path}.{key}"), name));
            folder.split('/').enumerate().for_each(|(index, segment)| row.set(format!("{path}[{index}]"), segment));
            row.set(path, folder);
        }
        self.with_values(row, &git.values)
    }
}
