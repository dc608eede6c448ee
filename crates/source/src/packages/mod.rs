//! What is downloaded whole: charts, OCI artifacts and values files. Helm itself never reaches the network.

pub(crate) mod fuzz;
mod index;
mod registry;

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use tiphys_gitops::render::Digest;
use tiphys_gitops::repository::{Credentials, Repository};
use tiphys_template::Constraint;

use self::index::Index;
pub(crate) use self::index::scalar_text;
use self::registry::Registry;
use crate::cache::Cache;
use crate::error::{Result, SourceErrorKind, fault};
use crate::machine::{Machine, blocking};
use crate::polled::Polled;
use crate::tree::{Archive, Layout, MAX_FILE_BYTES};
use crate::web::{self, Access, Request, Web};

const MAX_VALUES_BYTES: u64 = 8 << 20;

pub(crate) struct Packages {
    machine: Arc<Machine>,
    web: Arc<Web>,
    indexes: Answers<Index>,
    tags: Answers<Vec<String>>,
    digests: Answers<String>,
    files: Answers<Vec<u8>>,
    archives: Answers<Archive>,
}

/// One version of a chart.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Chart<'a> {
    pub name: &'a str,
    pub version: &'a str,
    /// The repository's credentials may go to another server that its index names.
    pub pass_credentials: bool,
}

/// Whether a version can mean only one release. Helm takes `1.2` as `1.2.x`.
pub(crate) fn is_exact(version: &str) -> bool {
    let numbers = version.split(['-', '+']).next().unwrap_or_default();
    numbers.split('.').count() == 3
        && Constraint::parse(version).is_some()
        && Constraint::parse_range(version).is_none()
}

impl Packages {
    pub(crate) fn new(machine: Arc<Machine>, web: Arc<Web>) -> Self {
        Self {
            indexes: Answers::new(64 << 20, Index::size),
            tags: Answers::new(4 << 20, |tags| tags.iter().map(|tag| tag.len() as u64 + 32).sum()),
            digests: Answers::new(1 << 20, |_| 0),
            files: Answers::new(8 << 20, |file| file.len() as u64),
            archives: Answers::new(machine.options.cache_disk / 4, Archive::size_on_disk),
            machine,
            web,
        }
    }

    pub(crate) async fn check(&self, access: Access<'_>) -> Result<()> {
        if access.repository.enable_oci {
            return Registry::new(&self.web, access, "")?.check().await;
        }
        self.index(access, Duration::ZERO).await.map(drop)
    }

    pub(crate) async fn charts(&self, access: Access<'_>, max_age: Duration) -> Result<BTreeMap<String, Vec<String>>> {
        let index = self.index(access, max_age).await?;
        blocking(move || index.versions()).await
    }

    /// The highest version of a chart that `wanted` admits. An exact one is taken on trust.
    pub(crate) async fn chart_version(
        &self,
        access: Access<'_>,
        chart: &str,
        wanted: &str,
        max_age: Duration,
    ) -> Result<String> {
        if is_exact(wanted) {
            Ok(wanted.to_owned())
        } else if access.repository.enable_oci {
            choose(wanted, self.tags(access, chart, max_age).await?.iter().map(String::as_str))
        } else {
            choose(wanted, self.releases(access, chart, max_age).await?.iter().map(|it| it.version.as_str()))
        }
    }

    pub(crate) async fn chart(&self, access: Access<'_>, chart: Chart<'_>, max_age: Duration) -> Result<Arc<Archive>> {
        let download = async {
            self.machine.counters.fetches.add_one();
            let packed = if access.repository.enable_oci {
                Registry::new(&self.web, access, chart.name)?.content(chart.version).await?.0
            } else {
                self.download_chart(access, chart, max_age).await?
            };
            Archive::read(packed, Layout::Chart, self.machine.folder()?).await
        };
        let archive = self.archives.get(access, chart, max_age, download).await;
        archive.map_err(|error| error.within(format_args!("cannot pull the chart {} {}", chart.name, chart.version)))
    }

    /// The digest of a tag, or of the highest tag in a range.
    pub(crate) async fn digest(&self, access: Access<'_>, wanted: &str, max_age: Duration) -> Result<String> {
        if registry::is_digest(wanted) {
            return Ok(wanted.to_owned());
        }
        let ask = async {
            self.machine.counters.listings.add_one();
            let mut registry = Registry::new(&self.web, access, "")?;
            match registry.digest(wanted).await {
                Err(error)
                    if error.kind == SourceErrorKind::UnknownRevision && Constraint::parse_range(wanted).is_some() =>
                {
                    let tags = self.tags(access, "", max_age).await?;
                    registry.digest(&choose(wanted, tags.iter().map(String::as_str))?).await
                }
                answer => answer,
            }
        };
        Ok(self.digests.get(access, wanted, max_age, ask).await?.to_string())
    }

    pub(crate) async fn artifact(&self, access: Access<'_>, digest: &str) -> Result<Arc<Archive>> {
        let download = async {
            self.machine.counters.fetches.add_one();
            let (packed, layout) = Registry::new(&self.web, access, "")?.content(digest).await?;
            Archive::read(packed, layout, self.machine.folder()?).await
        };
        self.archives.get(access, digest, Duration::MAX, download).await
    }

    pub(crate) async fn annotations(&self, access: Access<'_>, digest: &str) -> Result<serde_json::Value> {
        let manifest = Registry::new(&self.web, access, "")?.manifest(digest).await?;
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
        Ok(manifest["annotations"].clone())
    }

    /// The file at the repository's URL.
    pub(crate) async fn file(&self, access: Access<'_>, max_age: Duration) -> Result<Arc<Vec<u8>>> {
        let download = async {
            let request = Request::get(web::parse_url(&access.repository.url)?);
            web::read(self.web.send(request, access).await?, MAX_VALUES_BYTES).await
        };
        self.files.get(access, (), max_age, download).await
    }

    async fn download_chart(&self, access: Access<'_>, chart: Chart<'_>, max_age: Duration) -> Result<Vec<u8>> {
        // An old index will do if it has the version.
        let location = match self.locate(access, chart, max_age).await {
            Err(error) if error.kind == SourceErrorKind::UnknownRevision => {
                self.locate(access, chart, Duration::ZERO).await
            }
            found => found,
        };
        let (index, location) = (index_url(access)?, location?);
        if let Some(reference) = location.strip_prefix("oci://") {
            let (path, tag) =
                reference.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((reference, chart.version));
            let credentials =
                if chart.pass_credentials { access.repository.credentials.clone() } else { Credentials::default() };
            let repository = Repository { url: path.to_owned(), credentials, ..access.repository.clone() };
            return Ok(Registry::new(&self.web, Access { repository: &repository, ..access }, "")?
                .content(tag)
                .await?
                .0);
        }
        let url = index.join(&location).map_err(|_| fault!(Invalid, "the index has no valid URL for it"))?;
        let authorization =
            access.authorization()?.filter(|_| chart.pass_credentials || url.origin() == index.origin());
        web::read(self.web.send(Request { authorization, ..Request::get(url) }, access).await?, MAX_FILE_BYTES).await
    }

    async fn locate(&self, access: Access<'_>, chart: Chart<'_>, max_age: Duration) -> Result<String> {
        let releases = self.releases(access, chart.name, max_age).await?;
        let version = choose(chart.version, releases.iter().map(|release| release.version.as_str()))?;
        Ok(releases.iter().find(|release| release.version == version).map(|it| it.url.clone()).unwrap_or_default())
    }

    async fn releases(&self, access: Access<'_>, chart: &str, max_age: Duration) -> Result<Arc<[index::Release]>> {
        let (index, chart) = (self.index(access, max_age).await?, chart.to_owned());
        blocking(move || index.releases(&chart)).await
    }

    async fn index(&self, access: Access<'_>, max_age: Duration) -> Result<Arc<Index>> {
        let download = async {
            self.machine.counters.listings.add_one();
            let request = Request { authorization: access.authorization()?, ..Request::get(index_url(access)?) };
            let text = web::read(self.web.send(request, access).await?, MAX_FILE_BYTES).await?;
            Index::new(String::from_utf8(text).map_err(|_| fault!(Invalid, "its index.yaml is not UTF-8"))?)
        };
        self.indexes.get(access, (), max_age, download).await
    }

    pub(crate) async fn tags(&self, access: Access<'_>, chart: &str, max_age: Duration) -> Result<Arc<Vec<String>>> {
        let list = async {
            self.machine.counters.listings.add_one();
            let tags = Registry::new(&self.web, access, chart)?.tags().await?;
            Ok(tags.iter().map(|tag| tag.replace('_', "+")).collect())
        };
        self.tags.get(access, chart, max_age, list).await
    }
}

fn index_url(access: Access<'_>) -> Result<Url> {
    web::refuse_dot_segments(&access.repository.url)?;
    let mut url = web::parse_url(&access.repository.url)?;
    url.set_path(&format!("{}/index.yaml", url.path().trim_end_matches('/')));
    Ok(url)
}

/// A version that is spelled just so, or else the highest that `wanted` admits.
fn choose<'a>(wanted: &str, versions: impl Iterator<Item = &'a str> + Clone) -> Result<String> {
    let range = Constraint::parse(if wanted.is_empty() { "*" } else { wanted });
    let chosen = versions.clone().find(|version| *version == wanted).or_else(|| range?.highest(versions.clone()));
    let missing = || fault!(UnknownRevision, "no version matches {wanted:?} among {} versions", versions.count());
    chosen.map(str::to_owned).ok_or_else(missing)
}

/// The answers to one kind of question, each kept for the identity that asked.
struct Answers<T> {
    cache: Cache<Digest, Polled<T>>,
    weigh: fn(&T) -> u64,
}

impl<T> Answers<T> {
    fn new(budget: u64, weigh: fn(&T) -> u64) -> Self {
        Self { cache: Cache::new(budget), weigh }
    }

    async fn get(
        &self,
        access: Access<'_>,
        question: impl Hash,
        max_age: Duration,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        let key = Digest::of(&(access.identity(), question));
        let polled = self.cache.get_or_default(key, 0);
        let answer = polled.get(max_age, ask).await?;
        self.cache.reweigh(&key, (self.weigh)(&answer));
        Ok(answer)
    }
}
