//! All that decides on a token or a right, at one moment. A bad edit of a policy or a provider leaves the last good one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tiphys_api::cd::AppProject;
use tiphys_api::duration;
use tiphys_gitops::rbac::Policy;

use super::account::Account;
use super::feeds::{Feed, Objects, POLICY_MAP};
use super::ledger::Ledger;
use super::secrets::{ARGOCD_SECRET, SIGNING_KEY, SecretData, secret_reference};
use super::sso::Provider;
use crate::cluster::document;
use crate::plane::understood;

const USUAL_SESSION_SECONDS: i64 = 24 * 60 * 60;

#[derive(Default)]
pub(super) struct Snapshot {
    pub(super) policy: Policy,
    /// What `policy` was parsed from.
    policy_data: BTreeMap<String, String>,
    pub(super) projects: BTreeMap<String, Arc<AppProject>>,
    pub(super) accounts: BTreeMap<String, Account>,
    /// Empty until there is one.
    pub(super) signing_key: Vec<u8>,
    pub(super) ledger: Ledger,
    pub(super) url: String,
    pub(super) allows_anonymous: bool,
    /// Whether the right to update or delete an app is one over its objects too.
    pub(super) resources_inherit_rights: bool,
    pub(super) session_seconds: i64,
    /// `oidc.config`.
    pub(super) apps_provider: Option<Arc<Provider>>,
    /// `sso`.
    pub(super) workflows_provider: Option<Arc<Provider>>,
    pub(super) problems: Vec<String>,
}

impl Snapshot {
    pub(super) fn of(objects: &Objects, last: &Self) -> Self {
        let secret = SecretData::of(objects.one(Feed::Secret));
        let state = SecretData::of(objects.one(Feed::State));
        let settings = data_of(objects.one(Feed::Settings));
        let mut snapshot = Self {
            signing_key: secret.bytes(SIGNING_KEY).or(state.bytes(SIGNING_KEY)).unwrap_or_default().to_vec(),
            ledger: Ledger::read(&state),
            ..Self::default()
        };
        snapshot.accounts = Account::all(&settings, &secret, &mut snapshot.problems);
        snapshot.read_settings(&settings);
        snapshot.read_policy(objects, last);
        let resolve = |setting: &str| {
            let (name, key) = secret_reference(setting)?;
            let other = objects.named(Feed::Offered, name).map(SecretData::of);
            if name == ARGOCD_SECRET { Some(&secret) } else { other.as_ref() }?.text(key).map(str::to_owned)
        };
        let read = Provider::of_apps(&settings, &resolve);
        snapshot.apps_provider = snapshot.or_last("oidc.config in argocd-cm", read, last.apps_provider.as_ref());
        let config_map = objects.one(Feed::WorkflowSettings);
        let (read, place) = (Provider::of_workflows(&data_of(config_map)), document::metadata(config_map, "name"));
        snapshot.workflows_provider =
            snapshot.or_last(&format!("sso in {place}"), read, last.workflows_provider.as_ref());
        snapshot
    }

    fn read_settings(&mut self, settings: &BTreeMap<String, String>) {
        let given = |key: &str| settings.get(key).map(|text| text.trim()).filter(|text| !text.is_empty());
        let mut is = |key: &str, wanted: bool| {
            let read = given(key).map(super::boolean);
            self.problems.extend((read == Some(None)).then(|| format!("{key} in argocd-cm is neither true nor false")));
            read == Some(Some(wanted))
        };
        self.allows_anonymous = is("users.anonymous.enabled", true);
        self.resources_inherit_rights = is("server.rbac.disableApplicationFineGrainedRBACInheritance", false);
        self.url = given("url").unwrap_or_default().trim_end_matches('/').to_owned();
        self.session_seconds = match given("users.session.duration").map(duration::parse) {
            None => USUAL_SESSION_SECONDS,
            Some(Ok(duration)) => duration.as_secs(),
            Some(Err(error)) => {
                self.problems.push(format!("users.session.duration in argocd-cm has no effect: {error}"));
                USUAL_SESSION_SECONDS
            }
        };
        if given("dex.config").is_some() && given("oidc.config").is_none() {
            let problem = "dex.config has no effect: run Dex by itself, and name it as the issuer in oidc.config";
            self.problems.push(problem.to_owned());
        }
    }

    fn read_policy(&mut self, objects: &Objects, last: &Self) {
        let data = data_of(objects.one(Feed::Policy));
        let parsed = if data == last.policy_data { Ok(last.policy.clone()) } else { Policy::parse(&data) };
        let policy;
        (policy, self.policy_data) = parsed.map(|policy| (policy, data)).unwrap_or_else(|error| {
            self.problems.push(format!("{POLICY_MAP} is invalid, so the last good policy stays in force: {error}"));
            (last.policy.clone(), last.policy_data.clone())
        });
        for object in objects.all(Feed::Projects) {
            let field = |name| object["metadata"][name].as_str();
            let known = field("name").and_then(|name| last.projects.get(name));
            let same = known.filter(|known| known.metadata.resource_version.as_deref() == field("resourceVersion"));
            let project = same.cloned().unwrap_or_else(|| Arc::new(understood(object.clone())));
            self.projects.insert(project.name().to_owned(), project);
        }
        let projects = self.projects.values().map(AsRef::as_ref);
        self.policy = policy.with_projects(projects, |error| self.problems.push(format!("no role works in {error}")));
    }

    fn or_last(
        &mut self,
        place: &str,
        read: Result<Option<Provider>, String>,
        last: Option<&Arc<Provider>>,
    ) -> Option<Arc<Provider>> {
        let provider = read.map(|provider| provider.map(Arc::new)).unwrap_or_else(|problem| {
            self.problems.push(format!("{place} is invalid, so the last good one stays in force: {problem}"));
            last.cloned()
        });
        let remarks = provider.iter().flat_map(|provider| &provider.remarks);
        self.problems.extend(remarks.map(|remark| format!("{place}: {remark}")));
        provider
    }
}

pub(super) fn data_of(config_map: &Value) -> BTreeMap<String, String> {
    serde_json::from_value(config_map["data"].clone()).unwrap_or_default()
}
