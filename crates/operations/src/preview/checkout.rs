//! Which URLs mean this checkout, and which revisions of it the change reaches.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use tiphys_gitops::render::RevisionQuery;
use tiphys_gitops::repository::normalize_url;

use super::git::Git;
use super::{Error, Request, Side};

const HEAD: &str = "HEAD";
const USUAL_DEFAULT_BRANCHES: [&str; 2] = ["main", "master"];

pub(super) struct Checkout {
    pub(super) git: Git,
    pub(super) base: String,
    snapshot: String,
    /// As [`identity`] gives them.
    urls: BTreeSet<String>,
    refs: Refs,
    /// The branches that the change reaches, and `HEAD` if the default branch is among them.
    followed: BTreeSet<String>,
    /// The revisions of this checkout that were asked for.
    asked: RefCell<BTreeSet<String>>,
    is_behind: bool,
}

/// Commits by the full names of branches and tags.
struct Refs {
    commits: BTreeMap<String, String>,
    /// The remote whose branches stand for the server's.
    remote: String,
    default_branch: Option<String>,
}

impl Checkout {
    pub(super) fn open(request: &Request) -> Result<Self, Error> {
        let git = Git::open()?;
        let refs = Refs::read(&git);
        let named = request.base.as_ref().and_then(|base| refs.branch_named(&git, base));
        let current = git.ask(&["symbolic-ref", "--quiet", "--short", HEAD]);
        let default = refs.default_branch.clone().or_else(|| named.clone()).or_else(|| current.clone());
        let branches: Vec<_> = match (&request.branches[..], named) {
            ([], Some(named)) => vec![named],
            ([], None) => default.iter().cloned().chain(current).collect(),
            (given, _) => given.iter().map(|branch| short(branch).to_owned()).collect(),
        };
        let base = match &request.base {
            Some(base) => git.commit(base).or_else(|| refs.commit(base).cloned()),
            None => {
                let tip = branches.first().and_then(|branch| refs.commit(branch));
                tip.and_then(|tip| git.ask(&["merge-base", HEAD, tip])).or_else(|| git.commit(HEAD))
            }
        };
        let base = base.ok_or_else(|| Error::UnknownBase(request.base.as_deref().unwrap_or(HEAD).to_owned()))?;
        if git.ask(&["config", "--get-regexp", r"^remote\..*\.promisor$"]).is_some() {
            // A partial clone fetches the files of the base only once something reads them.
            git.ask(&["diff", "--shortstat", "--no-ext-diff", &base]);
        }
        let reaches_default = default.is_none_or(|default| branches.contains(&default));
        Ok(Self {
            snapshot: git.snapshot()?,
            urls: urls_of(&git).iter().chain(&request.repositories).map(|url| identity(url, &git.root)).collect(),
            followed: branches.into_iter().chain(reaches_default.then(|| HEAD.to_owned())).collect(),
            is_behind: git.ask(&["merge-base", HEAD, &base]).is_some_and(|fork| fork != base),
            asked: RefCell::default(),
            git,
            base,
            refs,
        })
    }

    pub(super) fn commit(&self, side: Side) -> &str {
        match side {
            Side::Base => &self.base,
            Side::WorkingTree => &self.snapshot,
        }
    }

    /// The commit of this checkout that a source or a generator would read. `None` if a server must be asked.
    pub(super) fn resolve(&self, query: &RevisionQuery, side: Side) -> Option<String> {
        let (url, root) = (identity(&query.repo_url, &self.git.root), &self.git.root);
        if !query.chart.is_empty() || query.repo_url.starts_with("oci://") || !self.urls.contains(&url) {
            return None;
        }
        let revision = if query.target_revision.is_empty() { HEAD } else { short(&query.target_revision) };
        self.asked.borrow_mut().insert(revision.to_owned());
        if self.followed.contains(revision) {
            Some(self.commit(side).to_owned())
        } else if Path::new(&url) == root || !query.tag_prefix.is_empty() {
            None
        } else if revision.len() >= 7 && revision.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            self.git.commit(revision)
        } else {
            let default = self.refs.default_branch.as_deref().filter(|_| revision == HEAD);
            self.refs.commit(default.unwrap_or(revision)).cloned()
        }
    }

    /// To be called once all is evaluated.
    pub(super) fn warnings(&self) -> Vec<String> {
        let list = |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        let (asked, mut warnings) = (self.asked.borrow(), Vec::new());
        if asked.is_empty() {
            let urls = list(&self.urls);
            warnings.push(format!("no app or generator reads this checkout ({urls}); --repo gives it another URL"));
        } else if asked.is_disjoint(&self.followed) {
            let (asked, followed) = (list(&asked), list(&self.followed));
            warnings.push(format!(
                "the apps read this repository at {asked}, and the change is taken to reach {followed}; \
                 --branch names another branch"
            ));
        }
        if self.is_behind {
            warnings.push("the base has commits that HEAD lacks, so they show as undone; merge it first".to_owned());
        }
        warnings
    }
}

impl Refs {
    fn read(git: &Git) -> Self {
        let listing = git.ask(&["for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"]);
        let pair = |line: &str| {
            let mut words = line.split_whitespace();
            Some((words.next()?.to_owned(), words.next_back()?.to_owned()))
        };
        let remotes = git.ask(&["remote"]).unwrap_or_default();
        let remote = remotes.lines().min_by_key(|name| *name != "origin").unwrap_or("origin").to_owned();
        let prefix = format!("refs/remotes/{remote}/");
        let stated = git.ask(&["symbolic-ref", "--quiet", &format!("{prefix}{HEAD}")]);
        let commits = listing.iter().flat_map(|listing| listing.lines()).filter_map(pair).collect();
        let refs = Self { commits, remote, default_branch: None };
        let usual = USUAL_DEFAULT_BRANCHES.into_iter().find(|name| refs.commit(name).is_some());
        let default_branch = stated.as_ref().and_then(|name| name.strip_prefix(&prefix)).or(usual).map(str::to_owned);
        Self { default_branch, ..refs }
    }

    /// What the server has under a name, as far as is known here.
    fn commit(&self, name: &str) -> Option<&String> {
        let prefixes = [&format!("refs/remotes/{}/", self.remote), "refs/heads/", "refs/tags/", ""];
        prefixes.iter().find_map(|prefix| self.commits.get(&format!("{prefix}{name}")))
    }

    /// `main` for `main` and `origin/main`, and none for `HEAD`, a tag or a commit.
    fn branch_named(&self, git: &Git, revision: &str) -> Option<String> {
        if revision == HEAD || revision.starts_with('-') {
            return None;
        }
        let Some(full) = git.ask(&["rev-parse", "--verify", "--quiet", "--symbolic-full-name", revision]) else {
            return self.commit(revision).map(|_| revision.to_owned());
        };
        let of_remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        full.strip_prefix("refs/heads/").or_else(of_remote).map(str::to_owned)
    }
}

fn short(branch: &str) -> &str {
    branch.strip_prefix("refs/heads/").unwrap_or(branch)
}

/// Its folder, and its remotes as they are written and as `insteadOf` rewrites them.
fn urls_of(git: &Git) -> Vec<String> {
    let written = git.ask(&["config", "--get-regexp", r"^remote\..*\.(push)?url$"]).unwrap_or_default();
    let rewritten = git.ask(&["remote", "--verbose"]).unwrap_or_default();
    let written = written.lines().filter_map(|line| Some(line.split_once(' ')?.1));
    let rewritten = rewritten.lines().filter_map(|line| Some(line.split_once('\t')?.1.rsplit_once(" (")?.0));
    written.chain(rewritten).map(str::to_owned).chain([git.root.display().to_string()]).collect()
}

/// What all spellings of a repository share: a real path, or a host and a path with no scheme, user or port.
fn identity(url: &str, root: &Path) -> String {
    let url = url.trim().trim_end_matches('/');
    let is_path = url.starts_with(['/', '.']);
    if let Some(path) = url.strip_prefix("file://").or(is_path.then_some(url)) {
        let path = root.join(path.strip_suffix("/.git").unwrap_or(path));
        return fs::canonicalize(&path).unwrap_or(path).display().to_string();
    }
    let normal = if url.contains("://") { normalize_url(url) } else { normalize_url(&url.replacen(':', "/", 1)) };
    let rest = normal.split_once("://").map_or(&*normal, |(_, rest)| rest);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    format!("{host}/{}", path.trim_start_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_repository_has_one_identity() {
        for url in [
            "https://git.test/Team/Deploy",
            "https://ci:token@git.test:8443/team/deploy.git/",
            "git@git.test:team/deploy.git",
            "git.test:/team/deploy",
            "ssh://git@git.test:2222/team/deploy.git",
        ] {
            assert_eq!(identity(url, Path::new("/")), "git.test/team/deploy", "{url}");
        }
        assert_eq!(identity("file:///no/such/.git", Path::new("/")), identity("/no/such/", Path::new("/")));
    }
}
