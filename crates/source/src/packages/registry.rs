//! One repository of an OCI registry.

use reqwest::header::{LINK, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode, Url};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tiphys_gitops::repository::Sensitive;

use crate::error::{Result, fault};
use crate::tree::{Layout, MAX_FILE_BYTES};
use crate::web::{self, Access, Request, Web};

const MANIFEST_TYPES: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const CHART_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
const CONTENT_TYPES: [&str; 4] = [
    "application/vnd.oci.image.layer.v1.tar",
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/vnd.cncf.flux.content.v1.tar+gzip",
];
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const MAX_TAG_PAGES: usize = 1_000;

pub(super) struct Registry<'a> {
    web: &'a Web,
    access: Access<'a>,
    server: Url,
    name: String,
    /// What met the last challenge.
    authorization: Option<Sensitive>,
}

pub(super) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit()))
}

impl<'a> Registry<'a> {
    /// The repository's URL is a host and perhaps a path, which `chart` continues.
    pub(super) fn new(web: &'a Web, access: Access<'a>, chart: &str) -> Result<Self> {
        let location = format!("{}/{chart}", access.repository.url);
        let (host, name) = location.split_once('/').unwrap_or_default();
        web::refuse_dot_segments(&location)?;
        if host.contains(['@', '?', '#', '\\'])
            || !name.chars().all(|it| it.is_ascii_alphanumeric() || "._-/".contains(it))
        {
            return Err(fault!(Invalid, "the repository's URL is not that of an OCI registry, such as host/path"));
        }
        let host = if host == "docker.io" { "registry-1.docker.io" } else { host };
        let server =
            web::parse_url(&format!("{}://{host}", if access.repository.plain_http { "http" } else { "https" }))?;
        Ok(Self { web, access, server, name: name.trim_matches('/').to_owned(), authorization: None })
    }

    pub(super) async fn check(mut self) -> Result<()> {
        web::accept(self.send(Method::GET, "/v2/").await?).map(drop)
    }

    pub(super) async fn tags(&mut self) -> Result<Vec<String>> {
        let (mut tags, mut page) = (Vec::new(), format!("/v2/{}/tags/list", self.name));
        for _ in 0..MAX_TAG_PAGES {
            let response = self.send(Method::GET, &page).await?;
            let next = next_page(&response);
            let listed = web::read_json(response).await?;
            tags.extend(listed["tags"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned));
            let Some(next) = next else { return Ok(tags) };
            page = next;
        }
        Err(fault!(Limit, "the list of tags has more pages than the limit of {MAX_TAG_PAGES}"))
    }

    /// Asks with `HEAD` first, which registries do not count as a pull.
    pub(super) async fn digest(&mut self, tag: &str) -> Result<String> {
        let response = web::accept(self.send(Method::HEAD, &self.manifest_path(tag)?).await?)?;
        match response.headers().get("docker-content-digest").and_then(|digest| digest.to_str().ok()) {
            Some(digest) if is_digest(digest) => Ok(digest.to_owned()),
            _ => Ok(digest_of(&self.manifest(tag).await?)),
        }
    }

    /// The one archive in an artifact.
    pub(super) async fn content(&mut self, reference: &str) -> Result<(Vec<u8>, Layout)> {
        let manifest: Value = serde_json::from_slice(&self.manifest(reference).await?).unwrap_or_default();
        let layers = manifest["layers"].as_array().into_iter().flatten();
        let layers: Vec<_> = layers.filter(|layer| CONTENT_TYPES.iter().any(|it| layer["mediaType"] == *it)).collect();
        let [layer] = layers[..] else {
            let (count, types) = (layers.len(), CONTENT_TYPES.join(", "));
            return Err(fault!(
                Invalid,
                "expected a single OCI content layer, got {count}; its type must be one of {types}"
            ));
        };
        let digest = layer["digest"].as_str().filter(|digest| is_digest(digest));
        let digest = digest.ok_or_else(|| fault!(Invalid, "the OCI layer has no SHA-256 digest"))?;
        let response = self.send(Method::GET, &format!("/v2/{}/blobs/{digest}", self.name)).await?;
        let content = verified(web::read(response, MAX_FILE_BYTES).await?, digest)?;
        Ok((content, if manifest["config"]["mediaType"] == CHART_CONFIG { Layout::Chart } else { Layout::Plain }))
    }

    pub(super) async fn manifest(&mut self, reference: &str) -> Result<Vec<u8>> {
        let response = self.send(Method::GET, &self.manifest_path(reference)?).await?;
        let manifest = web::read(response, MAX_MANIFEST_BYTES).await?;
        if is_digest(reference) { verified(manifest, reference) } else { Ok(manifest) }
    }

    fn manifest_path(&self, reference: &str) -> Result<String> {
        // A tag cannot hold the `+` of a version.
        let reference = reference.replace('+', "_");
        let is_tag = reference.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && reference.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
        if !is_tag && !is_digest(&reference) {
            return Err(fault!(UnknownRevision, "{reference:?} is not an OCI tag or digest"));
        }
        Ok(format!("/v2/{}/manifests/{reference}", self.name))
    }

    async fn send(&mut self, method: Method, path: &str) -> Result<Response> {
        let url = self.server.join(path).ok().filter(|url| url.origin() == self.server.origin());
        let url = url.ok_or_else(|| fault!(Invalid, "the registry names a page on another server"))?;
        let authorization = self.authorization.clone();
        let request = Request { method, accept: MANIFEST_TYPES, authorization, ..Request::get(url) };
        let response = self.web.send(request.clone(), self.access).await?;
        // A server that we were only redirected to may not ask for our password.
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.server.origin() {
            return Ok(response);
        }
        let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        self.authorization = self.meet(challenge.unwrap_or_default()).await?;
        self.web.send(Request { authorization: self.authorization.clone(), ..request }, self.access).await
    }

    async fn meet(&self, challenge: &str) -> Result<Option<Sensitive>> {
        let authorization = self.access.authorization()?;
        let Some((_, parameters)) =
            challenge.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(authorization);
        };
        let parameter = |name: &str| {
            let mut values = parameters.split(',').filter_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='));
            values.next().map(|value| value.trim_matches('"'))
        };
        let service = parameter("realm").and_then(|realm| Url::parse(realm).ok());
        let mut service = service
            .filter(|service| service.scheme() == "https" || service.scheme() == self.server.scheme())
            .ok_or_else(|| fault!(Denied, "the registry names no token service that is safe to use"))?;
        let scope = (!self.name.is_empty()).then(|| ("scope", format!("repository:{}:pull", self.name)));
        service.query_pairs_mut().extend_pairs(parameter("service").map(|it| ("service", it))).extend_pairs(scope);
        let grant = self.web.send(Request { authorization, ..Request::get(service) }, self.access).await?;
        let grant = web::read_json(grant).await?;
        let token = grant["token"].as_str().or(grant["access_token"].as_str());
        Ok(Some(web::bearer(
            &token.ok_or_else(|| fault!(Denied, "the registry's token service gave no token"))?.into(),
        )))
    }
}

/// From a header such as `Link: </v2/app/tags/list?last=b>; rel="next"`.
fn next_page(response: &Response) -> Option<String> {
    let (target, _) = response.headers().get(LINK)?.to_str().ok()?.strip_prefix('<')?.split_once('>')?;
    Some(response.url().join(target).ok()?.into())
}

fn digest_of(content: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(content))
}

fn verified(content: Vec<u8>, digest: &str) -> Result<Vec<u8>> {
    let is_intact = digest_of(&content).eq_ignore_ascii_case(digest);
    is_intact.then_some(content).ok_or_else(|| fault!(Invalid, "what the registry sent does not match {digest}"))
}
