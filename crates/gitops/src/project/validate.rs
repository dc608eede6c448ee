//! The faults of a project as it is written.

use std::collections::BTreeSet;

use tiphys_api::cd::{AppProject, AppProjectSpec, ProjectRole, SyncWindow};
use tiphys_api::{FieldPath, cron};

use super::{Window, WindowError};
use crate::{glob, namespaces};

const MAX_WINDOW_DESCRIPTION_BYTES: usize = 255;
const POLICY_RESOURCES: [&str; 6] = ["applications", "applicationsets", "repositories", "exec", "logs", "clusters"];
const POLICY_ACTIONS: [&str; 7] = ["get", "create", "update", "delete", "sync", "override", "*"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// It does not do what it seems to.
    Doubtful,
    /// Argo CD's API would not store it, though its controller bears with it.
    Invalid,
    /// No app that it concerns can be synced.
    Fatal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub gravity: Gravity,
    pub path: FieldPath,
    pub message: String,
}

pub fn validate(project: &AppProject) -> Vec<Flaw> {
    let mut flaws = Flaws::default();
    let spec = &project.spec;
    flaws.sources(spec);
    flaws.destinations(spec);
    flaws.repeats("roles", "role", spec.roles.iter().map(|role| role.name.clone()));
    for (path, role) in items("roles", &spec.roles) {
        flaws.role(project.name(), role, &path);
    }
    for (index, (path, window)) in items("syncWindows", &spec.sync_windows).enumerate() {
        flaws.window(window, &path);
        if spec.sync_windows[..index].iter().any(|earlier| identity(earlier) == identity(window)) {
            flaws.add(Gravity::Invalid, &path, format!("sync window {} already exists", title(window)));
        }
    }
    flaws.service_accounts(spec);
    for (key, is_set) in
        [("signatureKeys", !spec.signature_keys.is_empty()), ("sourceIntegrity", spec.source_integrity.is_some())]
    {
        if is_set {
            let message = "verifying signatures is not built yet, so a sync that needs it is refused";
            flaws.add(Gravity::Doubtful, &at(key), message);
        }
    }
    flaws.0
}

fn at(key: &str) -> FieldPath {
    FieldPath::root().key("spec").key(key)
}

fn items<'a, T>(key: &str, list: &'a [T]) -> impl Iterator<Item = (FieldPath, &'a T)> {
    let path = at(key);
    list.iter().enumerate().map(move |(index, item)| (path.index(index), item))
}

fn title(window: &SyncWindow) -> String {
    format!("'{}':'{}':'{}'", window.kind, window.schedule, window.duration)
}

fn identity(window: &SyncWindow) -> SyncWindow {
    let time_zone = if window.time_zone.is_empty() { "UTC".to_owned() } else { window.time_zone.clone() };
    SyncWindow { time_zone, manual_sync: false, sync_overrun: false, description: String::new(), ..window.clone() }
}

#[derive(Default)]
struct Flaws(Vec<Flaw>);

impl Flaws {
    fn add(&mut self, gravity: Gravity, path: &FieldPath, message: impl ToString) {
        self.0.push(Flaw { gravity, path: path.clone(), message: message.to_string() });
    }

    fn repeats(&mut self, key: &str, what: &str, names: impl Iterator<Item = String>) {
        let mut seen = BTreeSet::new();
        for (index, name) in names.enumerate().filter(|(_, name)| !seen.insert(name.clone())) {
            self.add(Gravity::Invalid, &at(key).index(index), format!("{what} '{name}' already added"));
        }
    }

    fn pattern(&mut self, path: &FieldPath, what: &str, pattern: &str) {
        if pattern == "!*" {
            self.add(Gravity::Invalid, path, format!("{what} has an invalid format, '!*'"));
        } else if !glob::is_well_formed(pattern) {
            self.add(Gravity::Doubtful, path, format!("the pattern {pattern:?} is malformed, so it matches nothing"));
        }
    }

    fn sources(&mut self, spec: &AppProjectSpec) {
        self.repeats("sourceRepos", "source repository", spec.source_repos.iter().cloned());
        for (path, pattern) in items("sourceRepos", &spec.source_repos) {
            self.pattern(&path, "source repository", pattern);
        }
        self.repeats("sourceNamespaces", "source namespace", spec.source_namespaces.iter().cloned());
        for (path, pattern) in items("sourceNamespaces", &spec.source_namespaces) {
            if let Some(problem) = namespaces::problem(pattern) {
                self.add(Gravity::Doubtful, &path, problem);
            }
        }
    }

    fn destinations(&mut self, spec: &AppProjectSpec) {
        let names = spec.destinations.iter().map(|entry| {
            format!("{}/{}", if entry.server.is_empty() { &entry.name } else { &entry.server }, entry.namespace)
        });
        self.repeats("destinations", "destination", names);
        for (path, entry) in items("destinations", &spec.destinations) {
            for (key, pattern) in [("name", &entry.name), ("server", &entry.server), ("namespace", &entry.namespace)] {
                self.pattern(&path.key(key), key, pattern);
            }
            if entry.name.is_empty() && entry.server.is_empty() {
                self.add(Gravity::Doubtful, &path, "a destination with no server and no name matches no cluster");
            }
        }
    }

    fn window(&mut self, window: &SyncWindow, path: &FieldPath) {
        let lists = [&window.applications, &window.namespaces, &window.clusters];
        let concerns_nothing = lists.iter().all(|list| list.is_empty());
        if concerns_nothing {
            let message = format!("window {} requires one of application, cluster or namespace", title(window));
            self.add(Gravity::Invalid, path, message);
        }
        let if_unreadable = if concerns_nothing { Gravity::Invalid } else { Gravity::Fatal };
        match Window::new(window) {
            Ok(_) => {}
            Err(error @ WindowError::Kind(_)) => self.add(Gravity::Invalid, &path.key("kind"), error),
            Err(error @ WindowError::Schedule(..)) => self.add(if_unreadable, &path.key("schedule"), error),
            Err(error @ WindowError::Duration(..)) => self.add(if_unreadable, &path.key("duration"), error),
        }
        if let Err(error) = cron::time_zone(&window.time_zone) {
            self.add(Gravity::Doubtful, &path.key("timeZone"), format!("{error}; UTC is used"));
        }
        if window.description.len() > MAX_WINDOW_DESCRIPTION_BYTES {
            let message = format!("description must not exceed {MAX_WINDOW_DESCRIPTION_BYTES} characters");
            self.add(Gravity::Invalid, &path.key("description"), message);
        }
    }

    fn service_accounts(&mut self, spec: &AppProjectSpec) {
        const KEY: &str = "destinationServiceAccounts";
        let accounts = &spec.destination_service_accounts;
        self.repeats(
            KEY,
            "destinationServiceAccount",
            accounts.iter().map(|it| format!("{}/{}", it.server, it.namespace)),
        );
        for (path, entry) in items(KEY, accounts) {
            let is_pattern = |text: &str| !text.contains('!') && glob::is_well_formed(text);
            let account = &entry.default_service_account;
            let is_account = !account.trim().is_empty() && !account.contains(['!', '*', '[', ']', '{', '}', '\\', '/']);
            for (key, text, is_valid) in [
                ("server", &entry.server, is_pattern(&entry.server)),
                ("namespace", &entry.namespace, is_pattern(&entry.namespace)),
                ("defaultServiceAccount", account, is_account),
            ] {
                if !is_valid {
                    self.add(Gravity::Invalid, &path.key(key), format!("{key} has an invalid format, '{text}'"));
                }
            }
        }
    }

    fn role(&mut self, project: &str, role: &ProjectRole, path: &FieldPath) {
        let name = role.name.as_str();
        let is_inner = |c: char| matches!(c, '-' | '_');
        if name.is_empty()
            || name.trim_matches(is_inner) != name
            || name.contains(|c: char| !c.is_ascii_alphanumeric() && !is_inner(c))
        {
            let message =
                format!("invalid role name '{name}': it takes letters and digits, and '-' or '_' between them");
            self.add(Gravity::Invalid, &path.key("name"), message);
        }
        for (index, policy) in role.policies.iter().enumerate() {
            let is_repeated = role.policies[..index].contains(policy);
            if let Some(why) = policy_fault(project, name, policy).or(is_repeated.then(|| "it is repeated".to_owned()))
            {
                let message = format!("invalid policy rule '{policy}': {why}");
                self.add(Gravity::Invalid, &path.key("policies").index(index), message);
            }
        }
        for (index, group) in role.groups.iter().enumerate() {
            if let Some(why) = group_fault(group).or(role.groups[..index].contains(group).then_some("is repeated")) {
                self.add(Gravity::Invalid, &path.key("groups").index(index), format!("group {group:?} {why}"));
            }
        }
    }
}

/// A role's policies must not reach beyond its project.
fn policy_fault(project: &str, role: &str, policy: &str) -> Option<String> {
    let fields: Vec<_> = policy.split(',').map(|field| field.trim_matches(' ')).collect();
    let ["p", subject, resource, action, object, effect] = fields[..] else {
        return Some("must be of the form: 'p, sub, res, act, obj, eft'".to_owned());
    };
    let is_name =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "*_-.".contains(c));
    let names = object.strip_prefix(project).and_then(|rest| rest.strip_prefix('/'));
    let is_action = POLICY_ACTIONS.contains(&action) || glob::matches("{action,update,delete}/*", action);
    Some(if subject != format!("proj:{project}:{role}") {
        format!("policy subject must be: 'proj:{project}:{role}', not '{subject}'")
    } else if !POLICY_RESOURCES.contains(&resource) {
        format!("project resource must be one of {}, not '{resource}'", POLICY_RESOURCES.join(", "))
    } else if !is_action || action.contains(char::is_control) {
        format!("invalid action '{action}'")
    } else if !names.is_some_and(|names| names.splitn(2, '/').all(is_name)) {
        format!("object must be of form '{project}/<APPNAME>' or '{project}/<NAMESPACE>/<APPNAME>', not '{object}'")
    } else if !matches!(effect, "allow" | "deny") {
        "effect must be: 'allow' or 'deny'".to_owned()
    } else {
        return None;
    })
}

/// A group becomes a field of a line of CSV.
fn group_fault(group: &str) -> Option<&'static str> {
    let quoted = group.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match quoted.unwrap_or(group) {
        "" => Some("is empty"),
        name if name.contains(['"', '\n', '\r', '\t']) => Some("contains invalid characters"),
        name if quoted.is_none() && name.contains(',') => Some("must be quoted"),
        _ => (group.trim() != group).then_some("starts or ends with a space"),
    }
}
