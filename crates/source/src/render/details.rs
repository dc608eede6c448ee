//! Looking at a source without deploying it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tiphys_api::cd::ApplicationSourceType as Type;
use tiphys_api::manifest;
use tiphys_gitops::render::RenderRequest;

use super::{App, Site, kustomize};
use crate::error::{Result, fault};
use crate::packages::scalar_text;
use crate::sources::Services;
use crate::tree::TreePath;

const OWN_VALUES: &str = "values.yaml";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Details {
    Helm {
        /// The chart's own, as text.
        values: String,
        /// Those in the chart's folder that look like files of values.
        value_files: Vec<String>,
        /// Each value of the chart and of the source's files beside it, by the name that `--set` takes.
        parameters: BTreeMap<String, String>,
    },
    Kustomize {
        images: BTreeSet<String>,
    },
    Plugin,
    Directory,
}

pub(crate) async fn app_folders(services: &Services, request: &RenderRequest) -> Result<BTreeMap<String, Type>> {
    let (_, tree) = App::resolved(services, request, None).await?.open(0).await?;
    let markers = format!("{{Chart.yaml,{}}}", kustomize::FILE_NAMES.join(","));
    let found = tree.glob(&TreePath::root().child("**").child(&markers)).await?;
    let entry = |file: &TreePath| {
        let folder = Some(file.parent().as_str().to_owned()).filter(|folder| !folder.is_empty());
        let kind = if file.as_str().ends_with("Chart.yaml") { Type::Helm } else { Type::Kustomize };
        (folder.unwrap_or_else(|| ".".to_owned()), kind)
    };
    Ok(found.iter().map(entry).collect())
}

pub(crate) async fn details(services: &Services, request: &RenderRequest) -> Result<Details> {
    let app = App::resolved(services, request, None).await?;
    let site = app.site(0).await?;
    Ok(match site.tool().await? {
        Type::Helm => helm(&site).await?,
        Type::Kustomize => {
            let mut images = BTreeSet::new();
            kustomize::render(&site).await?.manifests.objects().for_each(|object| find_images(&object, &mut images));
            Details::Kustomize { images }
        }
        _ if site.source.plugin.is_some() => Details::Plugin,
        _ => Details::Directory,
    })
}

/// Files at a URL are not read: the caller would be shown whatever the server can reach.
async fn helm(site: &Site<'_>) -> Result<Details> {
    let read = async |path: &str| -> Result<String> {
        let Some(file) = site.tree.file(&site.folder.join_or_from_root(path)?).await? else { return Ok(String::new()) };
        Ok(String::from_utf8_lossy(&file.read().await?).into_owned())
    };
    let mut parameters = BTreeMap::new();
    let chosen = site.source.helm.iter().flat_map(|helm| &helm.value_files).map(String::as_str);
    for path in [OWN_VALUES].into_iter().chain(chosen.filter(|path| !path.contains("://"))) {
        let text = read(path).await?;
        if !text.trim().is_empty() {
            let values = manifest::parse_value(&text).map_err(|error| fault!(Invalid, "{path}: {error}"))?;
            flatten(&values, "", &mut parameters);
        }
    }
    let beside = site.tree.glob(&site.folder.child("*values*.{yaml,yml}")).await?;
    let value_files = beside.iter().filter_map(|path| path.names().last()).map(str::to_owned).collect();
    Ok(Details::Helm { values: read(OWN_VALUES).await?, value_files, parameters })
}

fn flatten(value: &Value, name: &str, into: &mut BTreeMap<String, String>) {
    match value {
        Value::Object(fields) if name.is_empty() => fields.iter().for_each(|(key, field)| flatten(field, key, into)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| flatten(field, &format!("{name}.{key}"), into)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, it)| flatten(it, &format!("{name}[{at}]"), into))
        }
        Value::Null => {}
        scalar => drop(into.insert(name.to_owned(), scalar_text(scalar).unwrap_or_else(|| scalar.to_string()))),
    }
}

fn find_images(value: &Value, images: &mut BTreeSet<String>) {
    let containers = ["containers", "initContainers"].into_iter().filter_map(|key| value[key].as_array()).flatten();
    images.extend(containers.filter_map(|container| container["image"].as_str()).map(str::to_owned));
    let inner = value.as_object().into_iter().flat_map(|fields| fields.values());
    inner.chain(value.as_array().into_iter().flatten()).for_each(|inner| find_images(inner, images));
}
