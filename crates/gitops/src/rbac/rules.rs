//! The `p` and `g` lines of a policy.

use std::collections::HashMap;

use regex::{Regex, RegexBuilder};
use tiphys_api::cd::AppProject;

use super::{Request, Resource};
use crate::glob;

const MAX_REGEX_BYTES: usize = 1 << 20;
const READ_ONLY: &str = "role:readonly";
const ADMIN: &str = "role:admin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Glob,
    Regex,
}

#[derive(Debug)]
enum Pattern {
    Glob(String),
    /// Not anchored, as in Argo CD.
    Regex(Regex),
}

impl Pattern {
    fn parse(text: &str, mode: Mode) -> Result<Self, String> {
        match mode {
            Mode::Glob if glob::is_well_formed(text) => Ok(Self::Glob(text.to_owned())),
            Mode::Glob => Err(format!("{text:?} is a malformed pattern")),
            Mode::Regex => (RegexBuilder::new(text).size_limit(MAX_REGEX_BYTES).build().map(Self::Regex))
                .map_err(|_| format!("{text:?} is no regular expression, or too large a one")),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            // Lists ask this for each of thousands of objects, and most patterns end in their only star.
            Self::Glob(pattern) => match pattern.strip_suffix('*') {
                Some("*/") => text.contains('/'),
                Some(prefix) if !prefix.contains(['*', '?', '[', '{', '\\']) => text.starts_with(prefix),
                _ => glob::matches(pattern, text),
            },
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

#[derive(Debug)]
struct Rule {
    resource: Pattern,
    action: Pattern,
    object: Pattern,
    is_allowance: bool,
}

impl Rule {
    fn covers(&self, request: Request<'_>) -> bool {
        self.resource.matches(request.resource.name())
            && self.action.matches(request.action)
            && self.object.matches(request.object)
    }
}

#[derive(Debug, Default)]
pub(super) struct Rules {
    by_subject: HashMap<String, Vec<Rule>>,
    roles_by_member: HashMap<String, Vec<String>>,
}

impl Rules {
    pub(super) fn built_in() -> Self {
        use Resource::*;
        const WRITE: &[&str] = &["create", "update", "delete"];
        let mut rules = Self::default();
        for resource in Resource::ALL {
            let changes: &[&str] = match resource {
                Applications => &["create", "update", "update/*", "delete", "delete/*", "sync", "override", "action/*"],
                ApplicationSets | Projects | Repositories | WriteRepositories | Clusters | Certificates => WRITE,
                Accounts => &["update"],
                GpgKeys => &["create", "delete"],
                Exec => &["create"],
                Logs | Extensions => &[],
            };
            changes.iter().for_each(|action| rules.grant(ADMIN, resource, action, "*"));
            if !matches!(resource, Exec | Extensions) {
                rules.grant(READ_ONLY, resource, "get", "*");
            }
        }
        rules.enrol(ADMIN, READ_ONLY);
        rules.enrol("admin", ADMIN);
        rules
    }

    pub(super) fn of_project(project: &AppProject, mode: Mode) -> Result<Self, String> {
        let mut rules = Self::default();
        for role in &project.spec.roles {
            let subject = format!("proj:{}:{}", project.name(), role.name);
            rules.grant(&subject, Resource::Projects, "get", project.name());
            role.policies.iter().try_for_each(|line| rules.add_line(line, mode))?;
            // A group with a comma is written in quotes.
            role.groups.iter().for_each(|group| rules.enrol(group.trim_matches('"'), &subject));
        }
        Ok(rules)
    }

    pub(super) fn add_line(&mut self, line: &str, mode: Mode) -> Result<(), String> {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let fields =
            fields(line).ok_or_else(|| format!("{line:?} has a quote that is not closed, or text after one"))?;
        match fields.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["g", member, role] => self.enrol(member, role),
            ["p", subject, resource, action, object, effect @ ("allow" | "deny")] => {
                let [resource, action, object] = [resource, action, object].map(|text| Pattern::parse(text, mode));
                let is_allowance = effect == "allow";
                self.add(subject, Rule { resource: resource?, action: action?, object: object?, is_allowance });
            }
            _ => {
                let forms = "`p, SUBJECT, RESOURCE, ACTION, OBJECT, allow|deny` nor `g, MEMBER, ROLE`";
                return Err(format!("{line:?} is neither {forms}"));
            }
        }
        Ok(())
    }

    pub(super) fn has_member(&self, name: &str) -> bool {
        self.roles_by_member.contains_key(name)
    }

    fn grant(&mut self, subject: &str, resource: Resource, action: &str, object: &str) {
        let [resource, action, object] = [resource.name(), action, object].map(|text| Pattern::Glob(text.to_owned()));
        self.add(subject, Rule { resource, action, object, is_allowance: true });
    }

    fn add(&mut self, subject: &str, rule: Rule) {
        self.by_subject.entry(subject.to_owned()).or_default().push(rule);
    }

    fn enrol(&mut self, member: &str, role: &str) {
        self.roles_by_member.entry(member.to_owned()).or_default().push(role.to_owned());
    }
}

/// Whether a rule of the subject, or of a role that it has by any chain, allows the request, and none denies it.
pub(super) fn allow(sets: &[&Rules], subject: &str, request: Request<'_>) -> bool {
    let (mut names, mut next, mut is_allowed) = (vec![subject], 0, false);
    while let Some(&name) = names.get(next) {
        next += 1;
        for rules in sets {
            for rule in rules.by_subject.get(name).into_iter().flatten().filter(|rule| rule.covers(request)) {
                if !rule.is_allowance {
                    return false;
                }
                is_allowed = true;
            }
            for role in rules.roles_by_member.get(name).into_iter().flatten() {
                if !names.contains(&role.as_str()) {
                    names.push(role);
                }
            }
        }
    }
    is_allowed
}

/// One line of CSV, without the spaces around its fields.
fn fields(line: &str) -> Option<Vec<String>> {
    let (mut fields, mut rest) = (Vec::new(), line);
    loop {
        rest = rest.trim_start();
        let mut field = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (text, after) = quoted.split_once('"')?;
                field.push_str(text);
                field.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
            rest = rest.trim_start();
        } else {
            let (text, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
            field.push_str(text.trim_end());
            rest = after;
        }
        fields.push(field);
        if rest.is_empty() {
            return Some(fields);
        }
        rest = rest.strip_prefix(',')?;
    }
}
