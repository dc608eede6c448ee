//! A monorepo in which each folder under `apps` holds a ConfigMap, a ServiceAccount and a Deployment of no replicas.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tiphys_cluster::seam::{Address, Kind};

use crate::bench::rig::products::WORK;
use crate::{Result, output_of};

pub(super) const DEPLOYMENT: Kind = Kind { name: "Deployment", plural: "deployments", api_version: "apps/v1" };
/// A label of the ConfigMap that repeats its data, so that a watch of metadata sees which commit is live.
pub(super) const EDITION: &str = "edition";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sources {
    Plain,
    /// Apps of even number are charts, and the others are overlays of one base.
    HelmAndKustomize,
}

pub(super) struct Repository {
    folder: TempDir,
    sources: Sources,
}

pub(super) fn app_name(app: usize) -> String {
    format!("app-{app}")
}

pub(super) fn object_address(kind: Kind, app: usize) -> Address {
    kind.at(WORK, &format!("{}-main", app_name(app)))
}

/// The ConfigMap comes first.
pub(super) fn objects(name: &str, edition: &str) -> [(Kind, Value); 3] {
    let pods = json!({"app": name});
    let template =
        json!({"metadata": {"labels": pods}, "spec": {"containers": [{"name": "main", "image": "busybox:1.37"}]}});
    let deployment = json!({"spec": {"replicas": 0, "selector": {"matchLabels": pods}, "template": template}});
    let config_map = json!({"metadata": {"labels": {EDITION: edition}}, "data": {EDITION: edition}});
    [(Kind::CONFIG_MAP, config_map), (Kind::SERVICE_ACCOUNT, json!({})), (DEPLOYMENT, deployment)].map(
        |(kind, mut it)| {
            (it["apiVersion"], it["kind"]) = (kind.api_version.into(), kind.name.into());
            it["metadata"]["name"] = name.into();
            (kind, it)
        },
    )
}

impl Repository {
    pub(super) fn new(sources: Sources, apps: usize, edition: &str) -> Result<Self> {
        let repository = Self { folder: tempfile::tempdir()?, sources };
        repository.git("init --quiet --initial-branch main")?;
        if sources == Sources::HelmAndKustomize {
            let [_, shared @ ..] = objects("main", edition);
            let resources = repository.write_objects("base", &shared)?;
            repository.write("base/kustomization.yaml", &json!({"resources": resources}))?;
        }
        (0..apps).try_for_each(|app| repository.write_app(app, edition))?;
        Ok(repository)
    }

    pub(super) fn url(&self) -> String {
        format!("file://{}", self.folder.path().display())
    }

    pub(super) fn write_app(&self, app: usize, edition: &str) -> Result<()> {
        let (folder, name) = (format!("apps/{}", app_name(app)), object_address(DEPLOYMENT, app).name);
        if self.sources == Sources::Plain {
            self.write_objects(&folder, &objects(&name, edition)).map(drop)
        } else if app.is_multiple_of(2) {
            self.write_objects(&format!("{folder}/templates"), &objects(&name, "{{ .Values.edition }}"))?;
            self.write(
                &format!("{folder}/Chart.yaml"),
                &json!({"apiVersion": "v2", "name": "app", "version": "1.0.0"}),
            )?;
            self.write(&format!("{folder}/values.yaml"), &json!({EDITION: edition}))
        } else {
            let mut resources = self.write_objects(&folder, &objects("main", edition)[..1])?;
            resources.push("../../base".to_owned());
            let overlay = json!({"namePrefix": format!("{}-", app_name(app)), "resources": resources});
            self.write(&format!("{folder}/kustomization.yaml"), &overlay)
        }
    }

    /// Gives the commit's id.
    pub(super) fn commit(&self) -> Result<String> {
        self.git("add --all")?;
        self.git("commit --quiet --message change")?;
        Ok(self.git("rev-parse HEAD")?.trim().to_owned())
    }

    /// Gives the files' names.
    fn write_objects(&self, folder: &str, objects: &[(Kind, Value)]) -> Result<Vec<String>> {
        let write = |(kind, object): &(Kind, Value)| {
            let file = format!("{}.yaml", kind.plural);
            self.write(&format!("{folder}/{file}"), object).map(|()| file)
        };
        objects.iter().map(write).collect()
    }

    /// With a line for each field, so that no two braces meet for Helm to misread.
    fn write(&self, relative: &str, content: &Value) -> Result<()> {
        let path = self.folder.path().join(relative);
        fs::create_dir_all(path.parent().ok_or("a file has no folder")?)?;
        let fields = content.as_object().into_iter().flatten().map(|(name, value)| format!("{name}: {value:#}\n"));
        Ok(fs::write(path, fields.map(|field| field.trim_end().replace('\n', "\n ") + "\n").collect::<String>())?)
    }

    fn git(&self, words: &str) -> Result<String> {
        let mut git = Command::new("git");
        git.current_dir(&self.folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        git.args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]);
        output_of(git.args(words.split(' ')))
    }
}
