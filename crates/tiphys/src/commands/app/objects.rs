//! `tiphys app logs`, `get-resource`, `patch-resource` and `delete-resource`.

use clap::{Args, ValueEnum};
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::manifest;
use tiphys_operations::apps::{LogQuery, ObjectVerb, PatchKind, Pick, Removal};

use super::Session;
use crate::commands::dialog::print_table;
use crate::commands::flags::time_ago;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Syntax, Tone, text};

#[derive(Debug, Args)]
pub(super) struct Logs {
    app: String,
    /// Only the pods at or under the objects of this API group
    #[arg(long, default_value = "", hide_default_value = true)]
    group: String,
    /// The same by kind
    #[arg(long, default_value = "", hide_default_value = true)]
    kind: String,
    /// The same by namespace
    #[arg(long, default_value = "", hide_default_value = true)]
    namespace: String,
    /// The same by name
    #[arg(long, default_value = "", hide_default_value = true)]
    name: String,
    /// [default: that of `kubectl logs`]
    #[arg(short, long)]
    container: Option<String>,
    /// Go on until those containers end
    #[arg(short, long)]
    follow: bool,
    /// Begin this many lines before the end of each log
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// Only lines written within this time, as in 90s or 3h
    #[arg(long, value_name = "DURATION", value_parser = time_ago, conflicts_with = "since_seconds")]
    since: Option<Timestamp>,
    /// The same in seconds
    #[arg(long, value_name = "N", value_parser = |seconds: &str| time_ago(&format!("{seconds}s")))]
    since_seconds: Option<Timestamp>,
    /// Only lines written before this time, as in 2030-01-31T06:00:00Z
    #[arg(long, value_name = "TIME")]
    until_time: Option<Timestamp>,
    /// The log of each container's run before this one
    #[arg(short, long)]
    previous: bool,
    /// Only lines that have this text, or after a ! those that lack it
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    filter: String,
    /// Let case matter to --filter
    #[arg(short, long)]
    match_case: bool,
}

impl Logs {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let Self { group, kind, namespace, name, container, follow, previous, filter, match_case, .. } = self;
        let tail = self.tail.filter(|lines| *lines > 0).map(i64::from);
        let (since, until) = (self.since.or(self.since_seconds), self.until_time);
        let query = LogQuery {
            group,
            kind,
            namespace,
            name,
            container,
            follow,
            tail,
            since,
            until,
            previous,
            filter,
            match_case,
        };
        let (mut lines, mut stdout) = (session.apps.logs(&session.name(&self.app), query).await?, Stream::stdout());
        while !stdout.is_closed() {
            let line = match lines.next().now_or_never() {
                Some(line) => line,
                None => {
                    stdout.flush();
                    lines.next().await
                }
            };
            let Some(line) = line.transpose()? else { break };
            // Scripts expect the bare lines that `argocd` prints.
            if stdout.is_terminal() {
                let tone = Tone::Source(line.pod.bytes().map(usize::from).sum());
                stdout.line(&Line::of(tone, format!("{}: ", line.pod)).plain(text::last_drawn(&line.text)));
            } else {
                stdout.write(line.text + "\n");
            }
        }
        stdout.finish().map(|()| Verdict::Success)
    }
}

#[derive(Debug, Args)]
struct Objects {
    app: String,
    /// Such as Deployment
    #[arg(long)]
    kind: String,
    /// The kind's API group
    #[arg(long)]
    group: Option<String>,
    /// The object's namespace
    #[arg(long)]
    namespace: Option<String>,
    /// The object's name
    #[arg(long, value_name = "NAME")]
    resource_name: Option<String>,
}

impl Objects {
    async fn each(
        self,
        session: &Session,
        all: bool,
        verb: &ObjectVerb,
        mut report: impl FnMut(Value),
    ) -> Result<(), Failure> {
        let Self { app, kind, group, namespace, resource_name: name } = self;
        let pick = Pick { group, kind, namespace, name, all };
        Ok(session.apps.on_objects(&session.name(&app), &pick, verb, |_, object| report(object)).await?)
    }

    /// Tells of each object as it is done, since a later one may fail.
    async fn change(self, session: &Session, all: bool, verb: ObjectVerb, deed: &str) -> Result<Verdict, Failure> {
        let mut stdout = Stream::stdout();
        let changed = self.each(session, all, &verb, |object| {
            let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(cell);
            stdout.line(&Line::of(Tone::Plain, format!("{kind} '{name}' {deed}")));
            stdout.flush();
        });
        changed.await?;
        stdout.finish().map(|()| Verdict::Success)
    }
}

#[derive(Debug, Args)]
pub(super) struct GetResource {
    #[command(flatten)]
    objects: Objects,
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    /// Only these, as in spec.replicas,status.phase
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    filter_fields: Vec<String>,
    /// Keep metadata.managedFields
    #[arg(long)]
    show_managed_fields: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Yaml,
    Json,
    /// A row for each field
    Wide,
}

impl GetResource {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let mut objects = Vec::new();
        self.objects.each(session, true, &ObjectVerb::Get, |object| objects.push(object)).await?;
        let (mut stdout, mut rows) = (Stream::stdout(), Vec::new());
        for mut object in objects {
            if !self.show_managed_fields {
                object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
            }
            let name = cell(&object["metadata"]["name"]);
            if !self.filter_fields.is_empty() {
                let fields: Vec<_> = self.filter_fields.iter().map(String::as_str).chain(["metadata.name"]).collect();
                keep(&mut object, &fields);
            }
            match self.output {
                Format::Json => stdout.write(Syntax::Json.render(&object)),
                Format::Yaml => stdout.write(format!("---\n{}", Syntax::Yaml.render(&object))),
                Format::Wide => {
                    leaves(&object, "", &mut |path, value| rows.push([name.clone(), path.into(), cell(value)]))
                }
            }
        }
        stdout.finish()?;
        if rows.is_empty() { Ok(Verdict::Success) } else { print_table(["NAME", "FIELD", "VALUE"], rows) }
    }
}

#[derive(Debug, Args)]
pub(super) struct PatchResource {
    #[command(flatten)]
    objects: Objects,
    /// In JSON or YAML
    #[arg(long, value_parser = |text: &str| manifest::parse_value(text).map_err(|error| error.to_string()))]
    patch: Value,
    /// merge, json or strategic, or the content type of one
    #[arg(long, value_name = "TYPE", default_value = "merge")]
    patch_type: String,
    /// Patch every object that matches
    #[arg(long)]
    all: bool,
}

impl PatchResource {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let verb = ObjectVerb::Patch(PatchKind::parse(&self.patch_type)?, self.patch);
        self.objects.change(session, self.all, verb, "patched").await
    }
}

#[derive(Debug, Args)]
pub(super) struct DeleteResource {
    #[command(flatten)]
    objects: Objects,
    /// Give it no period of grace
    #[arg(long, conflicts_with = "orphan")]
    force: bool,
    /// Leave what it owns
    #[arg(long)]
    orphan: bool,
    /// Delete every object that matches
    #[arg(long)]
    all: bool,
}

impl DeleteResource {
    pub(super) async fn execute(self, session: &Session) -> Result<Verdict, Failure> {
        let verb = ObjectVerb::Delete(Removal::of(self.force, self.orphan));
        self.objects.change(session, self.all, verb, "deleted").await
    }
}

fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A path passes through lists.
fn keep(value: &mut Value, paths: &[&str]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| keep(item, paths)),
        Value::Object(fields) => fields.retain(|key, inner| {
            let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(key)?.strip_prefix('.')).collect();
            let is_whole = paths.contains(&key.as_str());
            if !is_whole {
                keep(inner, &below);
            }
            is_whole || !below.is_empty()
        }),
        _ => {}
    }
}

fn leaves(value: &Value, path: &str, visit: &mut dyn FnMut(&str, &Value)) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, it)| leaves(it, &format!("{path}[{at}]"), visit))
        }
        Value::Object(fields) => fields.iter().for_each(|(key, it)| leaves(it, &format!("{path}.{key}"), visit)),
        _ => visit(path.trim_start_matches('.'), value),
    }
}
