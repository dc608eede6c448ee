//! `tiphys executor-plugin build`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use tiphys_api::json::Json;
use tiphys_api::manifest;
use tiphys_api::workflow::{ExecutorPlugin, WorkflowSpec};
use tiphys_workflow::policy::{PLUGIN_TYPE, plugin_config_map};

use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

#[derive(Debug, Subcommand)]
pub(crate) enum Verb {
    /// Write the ConfigMap of the plugin that DIR/plugin.yaml describes, with DIR/server.* as its argument
    Build {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Verb {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        let Self::Build { folder } = self;
        let source = folder.join("plugin.yaml");
        let invalid = |why: String| Failure::Invalid(format!("{}: {why}", source.display()));
        let mut plugin = parse(&read(&source)?).map_err(invalid)?;
        if let Some(server) = server_in(&folder)? {
            plugin.spec.sidecar.container.args = Some(vec![read(&server)?]);
        }
        let config_map = plugin_config_map(&plugin).map_err(invalid)?;
        let path = folder.join(format!("{}-configmap.yaml", config_map.metadata.name.as_deref().unwrap_or_default()));
        let written = fs::write(&path, manifest::to_yaml(&config_map.to_json()));
        written.map_err(Failure::trying_to(format!("write {}", path.display())))?;
        let mut stdout = Stream::stdout();
        stdout.line(&Line::of(Tone::Plain, format!("{} created", path.display())));
        stdout.finish().map(|()| Verdict::Success)
    }
}

fn parse(text: &str) -> Result<ExecutorPlugin, String> {
    let mut json = manifest::parse_value(text).map_err(|error| error.to_string())?;
    let fields = json.as_object_mut().filter(|it| it.get("kind").is_some_and(|kind| kind == PLUGIN_TYPE));
    fields.ok_or(format!("expected kind: {PLUGIN_TYPE}"))?.retain(|key, _| key != "kind" && key != "apiVersion");
    // A plugin has the same form as an item of that list.
    let relative = |text: String| text.replace("executorPlugins[0].", "");
    let read = WorkflowSpec::from_json_with_unknown(serde_json::json!({"executorPlugins": [json]}));
    let (mut spec, unknown) = read.map_err(|error| relative(error.to_string()))?;
    let plugin = spec.executor_plugins.pop().unwrap_or_default();
    let name = plugin.metadata.name.as_deref().unwrap_or_default();
    match unknown.first() {
        Some(path) => Err(relative(format!("unknown field {path}"))),
        None if !tiphys_operations::names::is_object_name(name) => {
            Err(format!("metadata.name: {name:?} is not a name"))
        }
        None => Ok(plugin),
    }
}

fn server_in(folder: &Path) -> Result<Option<PathBuf>, Failure> {
    let entries = fs::read_dir(folder).map_err(Failure::trying_to(format!("list {}", folder.display())))?;
    let paths = entries.flatten().map(|entry| entry.path());
    let mut servers =
        paths.filter(|path| path.file_stem().is_some_and(|stem| stem == "server") && path.extension().is_some());
    match (servers.next(), servers.next()) {
        (_, Some(_)) => Err(Failure::Invalid(format!("{} has more than one server.* file", folder.display()))),
        (server, None) => Ok(server),
    }
}

fn read(path: &Path) -> Result<String, Failure> {
    fs::read_to_string(path).map_err(Failure::trying_to(format!("read {}", path.display())))
}
