//! A resource template's action and `flags`, which are written as for kubectl.

use std::time::Duration;

use tiphys_api::duration;
use tiphys_api::workflow::ResourceTemplate;

use self::Action::{Apply, Create, Delete, Get, Patch, Replace};
use super::ResourceError;
use crate::cluster::media;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Get,
    Create,
    Apply,
    Delete,
    Replace,
    Patch,
}

const ACTIONS: [(&str, Action); 6] =
    [("get", Get), ("create", Create), ("apply", Apply), ("delete", Delete), ("replace", Replace), ("patch", Patch)];
const SHORT_FLAGS: [(&str, &str); 4] =
    [("-n", "--namespace"), ("-l", "--selector"), ("-A", "--all-namespaces"), ("-o", "--output")];

#[derive(Debug)]
pub(super) struct Options {
    pub action: Action,
    /// The words that are not flags: `TYPE NAME...` or `TYPE/NAME...`.
    pub words: Vec<String>,
    pub namespace: Option<String>,
    pub all_namespaces: bool,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    pub all: bool,
    pub ignore_not_found: bool,
    pub subresource: Option<String>,

    pub patch_type: &'static str,
    pub field_validation: &'static str,
    pub field_manager: Option<String>,
    pub dry_run: bool,
    pub save_config: bool,
    pub server_side: bool,
    pub force_conflicts: bool,

    pub force: bool,
    pub grace_period: Option<i64>,
    pub propagation: &'static str,
    pub wait: bool,
    pub timeout: Option<Duration>,
}

/// The first flag that kubectl may take and the executor does not. Values are not judged, since they may hold tags.
pub fn unsupported_flag(resource: &ResourceTemplate) -> Option<ResourceError> {
    Options::of(resource).err().filter(|error| matches!(error, ResourceError::UnsupportedFlag { .. }))
}

impl Options {
    pub(super) fn of(resource: &ResourceTemplate) -> Result<Self, ResourceError> {
        let known = ACTIONS.into_iter().find(|(name, _)| *name == resource.action);
        let (action_name, action) = known.ok_or_else(|| ResourceError::Action(resource.action.clone()))?;
        let mut options = Self::new(action, patch_type(&resource.merge_strategy)?);
        let mut arguments = resource.flags.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            if !argument.starts_with('-') {
                options.words.push(argument.to_owned());
                continue;
            }
            let mut flag = Flag::split(argument, &mut arguments);
            if !(options.select(&mut flag)? || options.shape_write(&mut flag)? || options.shape_deletion(&mut flag)?) {
                return Err(ResourceError::UnsupportedFlag { flag: flag.name, action: action_name });
            }
        }
        Ok(options)
    }

    fn new(action: Action, patch_type: &'static str) -> Self {
        Self {
            action,
            words: Vec::new(),
            namespace: None,
            all_namespaces: false,
            label_selector: None,
            field_selector: None,
            all: false,
            ignore_not_found: action == Delete,
            subresource: None,
            patch_type,
            // kubectl validates all but patches.
            field_validation: if action == Patch { "Warn" } else { "Strict" },
            field_manager: None,
            dry_run: false,
            save_config: false,
            server_side: false,
            force_conflicts: false,
            force: false,
            grace_period: None,
            propagation: "Background",
            wait: true,
            timeout: None,
        }
    }

    pub(super) fn has_selector(&self) -> bool {
        self.all || self.label_selector.is_some() || self.field_selector.is_some()
    }

    /// This and the next two return whether the flag is theirs.
    fn select(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool, ResourceError> {
        match (flag.name.as_str(), self.action) {
            ("--namespace", _) => self.namespace = Some(flag.text()?).filter(|name| !name.is_empty()),
            ("--all-namespaces", Get | Delete) => self.all_namespaces = flag.switch()?,
            // An empty selector must not come to mean everything.
            ("--selector", Get | Delete) => self.label_selector = Some(flag.text()?).filter(|text| !text.is_empty()),
            ("--field-selector", Get | Delete) => {
                self.field_selector = Some(flag.text()?).filter(|text| !text.is_empty())
            }
            ("--all", Delete) => self.all = flag.switch()?,
            ("--ignore-not-found", Get | Delete) => self.ignore_not_found = flag.switch()?,
            ("--subresource", Get | Patch | Replace) => self.subresource = Some(flag.text()?),
            // Argo overrides it with a format of its own.
            ("--output", _) => drop(flag.text()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn shape_write(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool, ResourceError> {
        match (flag.name.as_str(), self.action) {
            ("--type", Patch) => self.patch_type = patch_type(&flag.text()?)?,
            ("--validate", Create | Apply | Replace) => {
                self.field_validation = match flag.attached {
                    None | Some("true" | "strict") => "Strict",
                    Some("warn") => "Warn",
                    Some("false" | "ignore") => "Ignore",
                    Some(_) => return Err(flag.needs("one of strict, warn, ignore, true, false")),
                };
            }
            ("--field-manager", Create | Apply | Replace | Patch) => self.field_manager = Some(flag.text()?),
            ("--dry-run", Create | Apply | Replace | Patch | Delete) => {
                self.dry_run = match flag.attached {
                    Some("none" | "false") => false,
                    None | Some("server" | "client" | "true") => true,
                    Some(_) => return Err(flag.needs("one of none, server, client")),
                };
            }
            ("--save-config", Create | Replace) => self.save_config = flag.switch()?,
            ("--server-side", Apply) => self.server_side = flag.switch()?,
            ("--force-conflicts", Apply) => self.force_conflicts = flag.switch()?,
            ("--overwrite", Apply) => return flag.switch(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A forced apply or replace deletes too.
    fn shape_deletion(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool, ResourceError> {
        match (flag.name.as_str(), self.action) {
            (_, Get | Create | Patch) => return Ok(false),
            ("--force", _) => self.force = flag.switch()?,
            ("--grace-period", _) => {
                let seconds: i64 = flag.text()?.parse().map_err(|_| flag.needs("a number of seconds"))?;
                self.grace_period = (seconds >= 0).then_some(seconds);
            }
            ("--now", Delete) => self.grace_period = flag.switch()?.then_some(1).or(self.grace_period),
            ("--cascade", _) => {
                self.propagation = match flag.attached {
                    None | Some("background" | "true") => "Background",
                    Some("foreground") => "Foreground",
                    Some("orphan" | "false") => "Orphan",
                    Some(_) => return Err(flag.needs("one of background, foreground, orphan")),
                };
            }
            ("--wait", _) => self.wait = flag.switch()?,
            ("--timeout", _) => {
                let limit = duration::parse_go(&flag.text()?).ok().and_then(|limit| Duration::try_from(limit).ok());
                self.timeout = Some(limit.ok_or_else(|| flag.needs("a duration"))?).filter(|limit| !limit.is_zero());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn patch_type(strategy: &str) -> Result<&'static str, ResourceError> {
    match strategy {
        "" | "strategic" => Ok(media::STRATEGIC_PATCH),
        "merge" => Ok(media::MERGE_PATCH),
        "json" => Ok(media::JSON_PATCH),
        other => Err(ResourceError::MergeStrategy(other.to_owned())),
    }
}

struct Flag<'a, 'rest> {
    /// The long form if there is one, and never with the value, which may be a credential.
    name: String,
    /// The value in `--name=value` or `-nvalue`.
    attached: Option<&'a str>,
    rest: &'rest mut dyn Iterator<Item = &'a str>,
}

impl<'a, 'rest> Flag<'a, 'rest> {
    fn split(argument: &'a str, rest: &'rest mut dyn Iterator<Item = &'a str>) -> Self {
        if argument.starts_with("--") {
            let (name, attached) =
                argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
            // kubectl reads an underscore as a hyphen.
            return Self { name: name.replace('_', "-"), attached, rest };
        }
        let (short, value) = argument.split_at(argument.ceil_char_boundary(2));
        let long = SHORT_FLAGS.into_iter().find_map(|(known, long)| (known == short).then_some(long));
        let attached = (!value.is_empty()).then(|| value.strip_prefix('=').unwrap_or(value));
        Self { name: long.unwrap_or(short).to_owned(), attached, rest }
    }

    fn text(&mut self) -> Result<String, ResourceError> {
        self.attached.or_else(|| self.rest.next()).map(str::to_owned).ok_or_else(|| self.needs("a value"))
    }

    fn switch(&self) -> Result<bool, ResourceError> {
        match self.attached.map(str::to_ascii_lowercase).as_deref() {
            None | Some("true" | "t" | "1") => Ok(true),
            Some("false" | "f" | "0") => Ok(false),
            Some(_) => Err(self.needs("true or false")),
        }
    }

    fn needs(&self, expected: &'static str) -> ResourceError {
        ResourceError::FlagValue { flag: self.name.clone(), expected }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(action: &str, flags: &str) -> Result<Options, String> {
        let flags = flags.split(' ').map(str::to_owned).collect();
        Options::of(&ResourceTemplate { action: action.into(), flags, ..Default::default() })
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_value_is_attached_or_follows() {
        for spelling in ["-n ns", "-nns", "-n=ns", "--namespace ns", "--namespace=ns"] {
            let read = options("delete", &format!("job {spelling} pi --wait=false -l a=b")).unwrap();
            assert_eq!(
                (read.words.join(" "), read.namespace.unwrap(), read.wait),
                ("job pi".into(), "ns".into(), false)
            );
            assert_eq!(read.label_selector.unwrap(), "a=b");
        }
    }

    #[test]
    fn a_flag_that_is_not_supported_is_named_without_its_value() {
        for (action, flags, complaint) in [
            ("get", "--token=secret", "flag --token is not supported for the get action"),
            ("apply", "-f/etc/passwd", "flag -f is not supported for the apply action"),
            ("create", "--force", "flag --force is not supported for the create action"),
            ("delete", "--cascade=all", "flag --cascade needs one of background, foreground, orphan"),
            ("get", "pods -l", "flag --selector needs a value"),
            ("get", "-é", "flag -é is not supported for the get action"),
        ] {
            assert_eq!(options(action, flags).unwrap_err(), complaint);
        }
    }
}
