//! The pull request generator.

use tiphys_api::cd::{PullRequestGenerator, PullRequestGeneratorFilter};
use tiphys_template::{Value, slug};

use super::error::{Result, fail};
use super::forge::{Login, set_sha};
use super::row::Row;
use super::run::{Run, mismatch};
use super::{Answer, ForgeKind, PullRequest, Question, RepositoryName};

/// What a generator asks of its host.
struct Survey<'a> {
    login: Login<'a>,
    repository: RepositoryName,
    options: Vec<(&'static str, String)>,
    /// Those that a pull request must have, unless the host has seen to that.
    labels: &'a [String],
}

impl<'a> Survey<'a> {
    fn of(generator: &'a PullRequestGenerator) -> Option<Self> {
        let named = |owner: &str, name: &str| RepositoryName { owner: owner.to_owned(), name: name.to_owned() };
        let open = || vec![("state", "open".to_owned())];
        let github = generator.github.as_ref().map(|it| Self {
            login: Login {
                app_secret_name: &it.app_secret_name,
                ..Login::new(ForgeKind::GitHub, &it.api, it.token_ref.as_ref())
            },
            repository: named(&it.owner, &it.repo),
            options: open(),
            labels: &it.labels,
        });
        let gitlab = generator.gitlab.as_ref().map(|it| Self {
            login: Login {
                ca_ref: it.ca_ref.as_ref(),
                insecure: it.insecure,
                ..Login::new(ForgeKind::GitLab, &it.api, it.token_ref.as_ref())
            },
            repository: named("", &it.project),
            options: vec![("state", it.pull_request_state.clone()), ("labels", it.labels.join(","))],
            labels: &[],
        });
        let gitea = generator.gitea.as_ref().map(|it| Self {
            login: Login { insecure: it.insecure, ..Login::new(ForgeKind::Gitea, &it.api, it.token_ref.as_ref()) },
            repository: named(&it.owner, &it.repo),
            options: open(),
            labels: &it.labels,
        });
        github.or(gitlab).or(gitea)
    }
}

impl Run<'_> {
    pub(super) fn pull_requests(&mut self, generator: &PullRequestGenerator) -> Result<Vec<Row>> {
        let Survey { login, repository, options, labels } =
            Survey::of(generator).ok_or_else(|| fail("no Pull Request provider implementation configured"))?;
        let forge = self.forge(&login)?;
        let missing = format!("the repository {repository} was not found, or the token does not give access to it");
        let pulls = match self.ask_forge(&forge, Question::PullRequests { repository, options })? {
            Answer::PullRequests(Some(pulls)) => pulls.as_slice(),
            Answer::PullRequests(None) if generator.continue_on_repo_not_found_error => {
                self.warnings.insert(missing);
                &[]
            }
            Answer::PullRequests(None) => return Err(fail(missing)),
            _ => return Err(mismatch()),
        };
        let mut rows = Vec::new();
        for pull in pulls.iter().filter(|pull| labels.iter().all(|label| pull.labels.contains(label))) {
            if self.is_wanted(pull, &generator.filters)? {
                rows.push(self.with_values(row(pull, self.engine.is_go), &generator.values)?);
            }
        }
        Ok(rows)
    }

    fn is_wanted(&mut self, pull: &PullRequest, filters: &[PullRequestGeneratorFilter]) -> Result<bool> {
        for filter in filters {
            if self.matches(filter.branch_match.as_ref(), &pull.head.name)?
                && self.matches(filter.target_branch_match.as_ref(), &pull.target_branch)?
                && self.matches(filter.title_match.as_ref(), &pull.title)?
            {
                return Ok(true);
            }
        }
        Ok(filters.is_empty())
    }
}

fn row(pull: &PullRequest, has_lists: bool) -> Row {
    let fields = [
        ("number", &pull.number.to_string()),
        ("title", &pull.title),
        ("author", &pull.author),
        ("branch", &pull.head.name),
        ("branch_slug", &slug(&pull.head.name)),
        ("target_branch", &pull.target_branch),
        ("target_branch_slug", &slug(&pull.target_branch)),
    ];
    let mut row = Row::new(format!("pull request {}", pull.number), fields);
    set_sha(&mut row, "head_", &pull.head.sha);
    if has_lists {
        row.set("labels", Value::list(&pull.labels));
    }
    row
}
