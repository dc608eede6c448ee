//! The SCM provider generator: the repositories of an organisation, and their branches.

use tiphys_api::cd::{ScmProviderGenerator, ScmProviderGeneratorFilter as Filter};
use tiphys_template::normalize_name;

use super::error::{Result, fail, gather};
use super::forge::{Login, set_sha};
use super::row::Row;
use super::run::{Run, mismatch};
use super::{Answer, Branch, Forge, ForgeKind, HostedRepository, Question};

/// What a generator asks of its host.
struct Survey<'a> {
    login: Login<'a>,
    owner: &'a str,
    options: Vec<(&'static str, String)>,
    all_branches: bool,
    excludes_archived: bool,
}

impl<'a> Survey<'a> {
    fn of(generator: &'a ScmProviderGenerator) -> Option<Self> {
        let github = generator.github.as_ref().map(|it| Self {
            login: Login {
                app_secret_name: &it.app_secret_name,
                ..Login::new(ForgeKind::GitHub, &it.api, it.token_ref.as_ref())
            },
            owner: &it.organization,
            options: Vec::new(),
            all_branches: it.all_branches,
            excludes_archived: it.exclude_archived_repos,
        });
        let gitlab = generator.gitlab.as_ref().map(|it| Self {
            login: Login {
                ca_ref: it.ca_ref.as_ref(),
                insecure: it.insecure,
                ..Login::new(ForgeKind::GitLab, &it.api, it.token_ref.as_ref())
            },
            owner: &it.group,
            // GitLab lists archived projects unasked, and with `archived=true` lists no others.
            options: vec![
                ("include_subgroups", it.include_subgroups.to_string()),
                ("with_shared", it.include_shared_projects.unwrap_or(true).to_string()),
                ("topic", it.topic.clone()),
            ],
            all_branches: it.all_branches,
            excludes_archived: false,
        });
        let gitea = generator.gitea.as_ref().map(|it| Self {
            login: Login { insecure: it.insecure, ..Login::new(ForgeKind::Gitea, &it.api, it.token_ref.as_ref()) },
            owner: &it.owner,
            options: Vec::new(),
            all_branches: it.all_branches,
            excludes_archived: it.exclude_archived_repos,
        });
        github.or(gitlab).or(gitea)
    }
}

impl Run<'_> {
    pub(super) fn repositories(&mut self, generator: &ScmProviderGenerator) -> Result<Vec<Row>> {
        let survey = Survey::of(generator).ok_or_else(|| fail("no SCM provider implementation configured"))?;
        let uses_https = match generator.clone_protocol.as_str() {
            "" | "ssh" => false,
            "https" => true,
            other => return Err(fail(format_args!("cloneProtocol {other:?} is not ssh or https"))),
        };
        let forge = self.forge(&survey.login)?;
        let question = Question::Repositories { owner: survey.owner.to_owned(), options: survey.options.clone() };
        let Answer::Repositories(all) = self.ask_forge(&forge, question)? else { return Err(mismatch()) };
        let listed = all.iter().filter(|repository| !(survey.excludes_archived && repository.is_archived));
        let rows = gather(listed.map(|repository| {
            let repository = self.labelled(&forge, repository)?;
            let branches = self.chosen_branches(&forge, &repository, &generator.filters, survey.all_branches)?;
            let rows = branches.iter().map(|branch| row(&repository, branch, uses_https));
            rows.map(|row| self.with_values(row, &generator.values)).collect::<Result<Vec<_>>>()
        }))?;
        Ok(rows.concat())
    }

    fn labelled(&mut self, forge: &Forge, repository: &HostedRepository) -> Result<HostedRepository> {
        if forge.kind != ForgeKind::Gitea {
            return Ok(repository.clone());
        }
        match self.ask_forge(forge, Question::Labels(repository.name.clone()))? {
            Answer::Names(labels) => Ok(HostedRepository { labels: labels.clone(), ..repository.clone() }),
            _ => Err(mismatch()),
        }
    }

    /// As in Argo CD, the filters are of two sorts, and one of each sort must hold: those that look only at the
    /// repository, and those that look at a branch too.
    fn chosen_branches(
        &mut self,
        forge: &Forge,
        repository: &HostedRepository,
        filters: &[Filter],
        all_branches: bool,
    ) -> Result<Vec<Branch>> {
        let (of_branches, of_repositories): (Vec<_>, Vec<_>) =
            filters.iter().filter(|filter| **filter != Filter::default()).partition(|filter| {
                filter.branch_match.is_some() || !filter.paths_exist.is_empty() || !filter.paths_do_not_exist.is_empty()
            });
        let (name, default) = (repository.name.clone(), repository.default_branch.clone());
        if !self.passes_any(forge, repository, &default, &of_repositories)? || (default.is_empty() && !all_branches) {
            return Ok(Vec::new());
        }
        let question = if all_branches {
            Question::Branches(name)
        } else {
            Question::Branch { repository: name, branch: default }
        };
        let Answer::Branches(branches) = self.ask_forge(forge, question)? else { return Err(mismatch()) };
        let verdicts = gather(branches.iter().map(|it| self.passes_any(forge, repository, &it.name, &of_branches)))?;
        Ok(branches.iter().zip(verdicts).filter(|(_, passes)| *passes).map(|(branch, _)| branch.clone()).collect())
    }

    fn passes_any(&mut self, forge: &Forge, of: &HostedRepository, branch: &str, filters: &[&Filter]) -> Result<bool> {
        for filter in filters {
            if self.passes(forge, of, branch, filter)? {
                return Ok(true);
            }
        }
        Ok(filters.is_empty())
    }

    fn passes(&mut self, forge: &Forge, repository: &HostedRepository, branch: &str, filter: &Filter) -> Result<bool> {
        let labels = gather(repository.labels.iter().map(|label| self.matches(filter.label_match.as_ref(), label)))?;
        if !self.matches(filter.repository_match.as_ref(), &repository.name.name)?
            || !self.matches(filter.branch_match.as_ref(), branch)?
            || (filter.label_match.is_some() && !labels.contains(&true))
        {
            return Ok(false);
        }
        let present = filter.paths_exist.iter().map(|path| (path, true));
        for (path, must_exist) in present.chain(filter.paths_do_not_exist.iter().map(|path| (path, false))) {
            let path = path.trim_matches('/').to_owned();
            let question = Question::Path { repository: repository.name.clone(), branch: branch.to_owned(), path };
            if *self.ask_forge(forge, question)? != Answer::Exists(must_exist) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn row(repository: &HostedRepository, branch: &Branch, uses_https: bool) -> Row {
    let name = &repository.name;
    let fields = [
        ("organization", &name.owner),
        ("repository", &name.name),
        ("url", if uses_https { &repository.https_url } else { &repository.ssh_url }),
        ("branch", &branch.name),
        ("branchNormalized", &normalize_name(&branch.name)),
        ("labels", &repository.labels.join(",")),
    ];
    let mut row = Row::new(format!("branch {} of {name}", branch.name), fields);
    row.set("repository_id", repository.id);
    set_sha(&mut row, "", &branch.sha);
    row
}
