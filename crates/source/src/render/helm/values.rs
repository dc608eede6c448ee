//! The files that give a chart its values. They are copied out of their trees, so Helm is never told a user's path.

use std::sync::Arc;

use tiphys_api::cd::ApplicationSourceHelm;
use tiphys_api::manifest;
use tiphys_gitops::repository::{Repository, without_password};

use crate::error::{Result, fault};
use crate::machine::{Call, Folder};
use crate::render::Site;
use crate::tree::{Node, Tree, TreePath, is_pattern};

#[derive(Hash)]
pub(super) struct ValuesFile {
    /// What errors call it.
    label: String,
    /// The one value that it is, or nothing for a file of values.
    parameter: Option<String>,
    pub content: Content,
}

#[derive(Hash)]
pub(super) enum Content {
    File(Node),
    Inline(String),
    Downloaded(Arc<Vec<u8>>),
    /// A URL with a scheme that the administrator allows and Helm itself does not know.
    ForPlugin(String),
}

enum Location {
    /// In the tree of the source with this `ref`, or else in the chart's own.
    Path {
        source: String,
        tree: Tree,
        path: TreePath,
    },
    Url(String),
}

/// In the order of rising precedence.
pub(super) async fn plan(site: &Site<'_>, settings: &ApplicationSourceHelm) -> Result<Vec<ValuesFile>> {
    let mut listed = Vec::new();
    for written in &settings.value_files {
        listed.push((written, locate(site, written).await?));
    }
    let named: Vec<_> = listed.iter().map(|(_, location)| location.label()).collect();
    let mut files: Vec<ValuesFile> = Vec::new();
    for (written, location) in listed {
        let mut locations = vec![location];
        if let Location::Path { source, tree, path } = &locations[0]
            && is_pattern(path.as_str())
        {
            let paths = tree.glob(path).await?;
            if paths.is_empty() && !settings.ignore_missing_value_files {
                return Err(fault!(Invalid, "values file glob {written:?} matched no files"));
            }
            let matches =
                paths.into_iter().map(|path| Location::Path { source: source.clone(), tree: tree.clone(), path });
            // A file that is also listed by name keeps the precedence of that place.
            locations = matches.filter(|location| !named.contains(&location.label())).collect();
        }
        for location in locations {
            let label = location.label();
            match location.content(site).await? {
                Some(_) if files.iter().any(|file| file.label == label) => {}
                Some(content) => files.push(ValuesFile { label, parameter: None, content }),
                None if settings.ignore_missing_value_files => {}
                None => return Err(fault!(Invalid, "values file {label}: no such file or directory")),
            }
        }
    }
    let inline = settings.values_object.as_ref().map_or_else(|| settings.values.clone(), manifest::to_yaml);
    if !inline.is_empty() {
        files.push(ValuesFile { label: "helm.values".to_owned(), parameter: None, content: Content::Inline(inline) });
    }
    for parameter in &settings.file_parameters {
        // `--set-file=a=/etc/passwd,b=PATH` would read two files.
        if parameter.name.contains('=') {
            return Err(fault!(Invalid, "the name of the file parameter {:?} may not contain '='", parameter.name));
        }
        let location = locate(site, &parameter.path).await?;
        let (label, content) = (location.label(), location.content(site).await?);
        let content = content.ok_or_else(|| fault!(Invalid, "file parameter {label}: no such file or directory"))?;
        files.push(ValuesFile { label, parameter: Some(parameter.name.clone()), content });
    }
    Ok(files)
}

async fn locate(site: &Site<'_>, written: &str) -> Result<Location> {
    if let Some(reference) = written.strip_prefix('$') {
        let (name, path) = reference.split_once('/').unwrap_or((reference, ""));
        if let Some(tree) = site.app.referenced(name).await? {
            let path = TreePath::root().join_or_from_root(&site.variables.fill(path))?;
            return Ok(Location::Path { source: format!("${name}/"), tree, path });
        } else if site.app.request.has_multiple_sources && !name.trim_start_matches('{').starts_with("ARGOCD_APP_") {
            return Err(fault!(Invalid, "source referenced \"${name}\", but no source has that 'ref'"));
        }
    }
    let written = site.variables.fill(written);
    let is_scheme = |text: &&str| {
        text.starts_with(char::is_alphabetic) && text.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
    };
    let Some(scheme) = written.split_once(':').map(|(scheme, _)| scheme).filter(is_scheme) else {
        let path = site.folder.join_or_from_root(&written)?;
        return Ok(Location::Path { source: String::new(), tree: site.tree.clone(), path });
    };
    if !site.app.request.settings.values_file_schemes.contains(&scheme.to_lowercase()) {
        return Err(fault!(Invalid, "the URL scheme '{scheme}' is not allowed by helm.valuesFileSchemes"));
    }
    Ok(Location::Url(written))
}

impl Location {
    fn label(&self) -> String {
        match self {
            Self::Path { source, path, .. } => format!("{source}{path}"),
            Self::Url(url) => without_password(url),
        }
    }

    async fn content(&self, site: &Site<'_>) -> Result<Option<Content>> {
        match self {
            Self::Path { tree, path, .. } => Ok(tree.file(path).await?.map(Content::File)),
            Self::Url(url) if ["http:", "https:"].iter().any(|scheme| url.to_lowercase().starts_with(scheme)) => {
                let (proxy, no_proxy) = (site.repository.proxy.clone(), site.repository.no_proxy.clone());
                let repository = Repository { url: url.clone(), proxy, no_proxy, ..Repository::default() };
                let (services, access) = (site.app.services, site.app.viewer.access(&repository));
                let max_age = site.app.max_age(services.machine.options.remote_lifetime);
                Ok(Some(Content::Downloaded(services.packages.file(access, max_age).await?)))
            }
            Self::Url(url) => Ok(Some(Content::ForPlugin(url.clone()))),
        }
    }
}

impl ValuesFile {
    pub(super) async fn hand_to(&self, helm: &mut Call, home: &Folder, index: usize) -> Result<()> {
        let name = format!("values-{index}.yaml");
        let place = match &self.content {
            Content::File(file) => home.write(&name, file.read().await?)?,
            Content::Inline(text) => home.write(&name, text)?,
            Content::Downloaded(bytes) => home.write(&name, bytes.as_slice())?,
            // Helm would take what follows for the path of another file.
            Content::ForPlugin(url) if url.contains([',', '"', '\n']) => {
                return Err(fault!(Invalid, "the URL {} may not contain a comma or a quote", self.label));
            }
            Content::ForPlugin(url) => url.into(),
        };
        let place = place.to_string_lossy();
        helm.command.arg(match &self.parameter {
            Some(parameter) => format!("--set-file={parameter}={place}"),
            None => format!("--values={place}"),
        });
        helm.hide(place, &self.label);
        Ok(())
    }
}
