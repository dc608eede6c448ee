//! Who may do what in the Argo CD half: `argocd-rbac-cm` and the roles of projects.

mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tiphys_api::cd::AppProject;
use tiphys_api::manifest;

use self::rules::{Mode, Rules};

const USUAL_SCOPE: &str = "groups";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Applications,
    ApplicationSets,
    Projects,
    Repositories,
    WriteRepositories,
    Clusters,
    Certificates,
    Accounts,
    GpgKeys,
    Logs,
    Exec,
    Extensions,
}

impl Resource {
    pub const ALL: [Self; 12] = [
        Self::Applications,
        Self::ApplicationSets,
        Self::Projects,
        Self::Repositories,
        Self::WriteRepositories,
        Self::Clusters,
        Self::Certificates,
        Self::Accounts,
        Self::GpgKeys,
        Self::Logs,
        Self::Exec,
        Self::Extensions,
    ];

    /// As policies spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Applications => "applications",
            Self::ApplicationSets => "applicationsets",
            Self::Projects => "projects",
            Self::Repositories => "repositories",
            Self::WriteRepositories => "write-repositories",
            Self::Clusters => "clusters",
            Self::Certificates => "certificates",
            Self::Accounts => "accounts",
            Self::GpgKeys => "gpgkeys",
            Self::Logs => "logs",
            Self::Exec => "exec",
            Self::Extensions => "extensions",
        }
    }

    /// The project whose roles have a say about an object.
    fn project_of(self, object: &str) -> Option<&str> {
        match self {
            Self::Projects => Some(object),
            Self::Applications
            | Self::ApplicationSets
            | Self::Repositories
            | Self::Clusters
            | Self::Logs
            | Self::Exec => object.split_once('/').map(|(project, _)| project),
            Self::WriteRepositories | Self::Certificates | Self::Accounts | Self::GpgKeys | Self::Extensions => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub resource: Resource,
    pub action: &'a str,
    pub object: &'a str,
}

/// A caller by the names that a policy knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    /// `None` for the anonymous user.
    pub name: Option<String>,
    pub groups: Vec<String>,
    /// Whether `policy.default` applies.
    pub has_default_role: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct PolicyError {
    pub place: String,
    pub problem: String,
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Policy {
    rules: Arc<Rules>,
    projects: Arc<HashMap<String, Rules>>,
    default_role: Option<String>,
    scopes: Vec<String>,
    mode: Mode,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            rules: Arc::new(Rules::built_in()),
            projects: Arc::default(),
            default_role: None,
            scopes: vec![USUAL_SCOPE.to_owned()],
            mode: Mode::Glob,
        }
    }
}

impl Policy {
    /// From the data of `argocd-rbac-cm`.
    pub fn parse(data: &BTreeMap<String, String>) -> Result<Self, PolicyError> {
        let given = |key: &str| data.get(key).map(|text| text.trim()).filter(|text| !text.is_empty());
        let error = |key: &str, problem: String| PolicyError { place: key.to_owned(), problem };
        let mode = match given("policy.matchMode") {
            None | Some("glob") => Mode::Glob,
            Some("regex") => Mode::Regex,
            Some(other) => return Err(error("policy.matchMode", format!("{other:?} is neither glob nor regex"))),
        };
        let mut rules = Rules::built_in();
        for (key, text) in data.iter().filter(|(key, _)| key.starts_with("policy.") && key.ends_with(".csv")) {
            for (index, line) in text.lines().enumerate() {
                rules.add_line(line, mode).map_err(|why| error(&format!("{key}, line {}", index + 1), why))?;
            }
        }
        let scopes = match given("scopes") {
            None => vec![USUAL_SCOPE.to_owned()],
            Some(text) => manifest::parse_value(text)
                .ok()
                .and_then(|list| serde_json::from_value(list).ok())
                .ok_or_else(|| error("scopes", format!("{text:?} is no list of claims, such as [groups, email]")))?,
        };
        let default_role = given("policy.default").map(str::to_owned);
        Ok(Self { rules: Arc::new(rules), projects: Arc::default(), default_role, scopes, mode })
    }

    /// With the roles of just these projects. One with a malformed line grants nothing, since that line may be a denial.
    #[must_use]
    pub fn with_projects<'a>(
        &self,
        projects: impl IntoIterator<Item = &'a AppProject>,
        mut malformed: impl FnMut(PolicyError),
    ) -> Self {
        let mut known = HashMap::new();
        for project in projects.into_iter().filter(|project| !project.spec.roles.is_empty()) {
            match Rules::of_project(project, self.mode) {
                Ok(rules) => drop(known.insert(project.name().to_owned(), rules)),
                Err(problem) => malformed(PolicyError { place: format!("project {}", project.name()), problem }),
            }
        }
        Self { projects: Arc::new(known), ..self.clone() }
    }

    /// The claims of an ID token whose values count as groups.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// As in Argo CD, the default role, the user and each group are judged apart: a denial binds only the one that has it.
    pub fn allows(&self, subject: &Subject, request: Request<'_>) -> bool {
        let default_role = self.default_role.as_deref().filter(|_| subject.has_default_role);
        if default_role.is_some_and(|role| rules::allow(&[&self.rules], role, request)) {
            return true;
        }
        let project = request.resource.project_of(request.object);
        let owner = subject.name.as_deref().and_then(project_role).map(|(owner, _)| owner);
        if owner.zip(project).is_some_and(|(owner, project)| owner != project) {
            return false;
        }
        let both = project.and_then(|name| self.projects.get(name)).map(|roles| [&*self.rules, roles]);
        let only = [&*self.rules];
        let sets: &[&Rules] = both.as_ref().map_or(&only, |both| both);
        // As in Argo CD, a group counts only if it is the member of some `g` line, the built-in ones included.
        let groups = subject.groups.iter().filter(|group| sets.iter().any(|rules| rules.has_member(group)));
        subject.name.iter().chain(groups).any(|name| rules::allow(sets, name, request))
    }
}

/// The project and the role of a subject of the form `proj:PROJECT:ROLE`.
pub fn project_role(subject: &str) -> Option<(&str, &str)> {
    subject.strip_prefix("proj:")?.split_once(':').filter(|(_, role)| !role.contains(':'))
}
