//! The SSH host keys and the TLS certificates of repositories' servers, which two ConfigMaps hold.

use std::cell::RefCell;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tiphys_api::cd::names::config_map::{KNOWN_HOSTS, TLS_CERTS};
use tiphys_api::cd::names::label;
use tiphys_api::k8s::ConfigMap;
use tiphys_gitops::glob;
use tiphys_gitops::repository::trust::{HostKey, Subject, pem_certificates};

use super::{Error, Existing, Registry, without_empty};
use crate::access::Resource::Certificates;
use crate::cluster::{self, Kind};

const HOSTS_KEY: &str = "ssh_known_hosts";
const MAX_AT_ONCE: usize = 1000;

type Data = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Https,
    Ssh,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub host: String,
    pub protocol: Protocol,
    /// Of the key.
    pub algorithm: String,
    /// A host key in base64, or certificates in PEM.
    pub data: String,
    /// A fingerprint or a subject. It is ignored in what is added.
    pub info: String,
}

/// What is empty matches everything.
#[derive(Clone, Debug, Default)]
pub struct CertificateQuery {
    /// A glob, in which brackets stand for themselves.
    pub host: String,
    pub protocol: Option<Protocol>,
    /// Of a host key.
    pub algorithm: String,
}

impl Protocol {
    pub fn as_str(self) -> &'static str {
        if self == Self::Ssh { "ssh" } else { "https" }
    }

    /// `None` for both.
    pub fn parse(text: &str) -> Result<Option<Self>, Error> {
        match text {
            "" | "*" => Ok(None),
            "ssh" => Ok(Some(Self::Ssh)),
            "https" | "tls" => Ok(Some(Self::Https)),
            _ => Err(Error::Unfit(format!("unknown certificate type {text:?}; it must be ssh or https"))),
        }
    }
}

impl Certificate {
    pub fn of_host_key(key: HostKey<'_>) -> Self {
        let [host, algorithm, data] = [key.host, key.algorithm, key.key].map(str::to_owned);
        let info = key.fingerprint().unwrap_or_else(|| "it is not a key of its type".to_owned());
        Self { host, protocol: Protocol::Ssh, algorithm, data, info }
    }

    pub fn of_pem(host: &str, data: String) -> Self {
        let unreadable = || ("invalid", "it is not an X.509 certificate".to_owned());
        let (algorithm, info) = Subject::of(&data).map_or_else(unreadable, |it| (it.key_algorithm, it.name));
        Self { host: host.to_owned(), protocol: Protocol::Https, algorithm: algorithm.to_owned(), data, info }
    }

    pub fn from_json(object: &Value) -> Result<Self, crate::Error> {
        let [host, protocol, algorithm, data, info] = ["serverName", "certType", "certSubType", "certData", "certInfo"]
            .map(|key| object[key].as_str().unwrap_or_default().to_owned());
        let protocol = Protocol::parse(&protocol)?.ok_or_else(|| Error::Unfit("certType is missing".to_owned()))?;
        let data = BASE64_STANDARD.decode(data).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let data = data.ok_or_else(|| Error::Unfit("certData is not text in base64".to_owned()))?;
        Ok(Self { host, protocol, algorithm, data, info })
    }

    /// As Argo CD's API gives it.
    pub fn to_json(&self) -> Value {
        without_empty(json!({
            "serverName": self.host, "certType": self.protocol.as_str(), "certSubType": self.algorithm,
            "certData": BASE64_STANDARD.encode(&self.data), "certInfo": self.info,
        }))
    }

    /// The entries that it would be stored as. Nothing in them can break out of its line or its key.
    fn checked(&self) -> Result<Vec<Self>, Error> {
        let (host, is_ssh) = (&self.host, self.protocol == Protocol::Ssh);
        let is_fit = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it) || (is_ssh && "[]:".contains(it));
        if host.is_empty() || host.starts_with('.') || host.len() > 253 || !host.chars().all(is_fit) {
            return Err(Error::Unfit(format!("invalid hostname in request: {host:?}")));
        }
        if is_ssh {
            // A comment may follow the key.
            let key = self.data.split_whitespace().next().unwrap_or_default();
            let key = HostKey { host, algorithm: &self.algorithm, key };
            let is_key = key.fingerprint().is_some() && key.algorithm.chars().all(|it| it.is_ascii_graphic());
            let fault = || Error::Unfit(format!("the key for {host} is not a key of type {:?}", self.algorithm));
            return is_key.then(|| vec![Self::of_host_key(key)]).ok_or_else(fault);
        }
        let all: Vec<_> = pem_certificates(&self.data).collect();
        if all.is_empty() || all.iter().any(|pem| Subject::of(pem).is_none()) {
            return Err(Error::Unfit(format!("the data for {host} is not a list of X.509 certificates in PEM")));
        }
        Ok(all.into_iter().map(|pem| Self::of_pem(host, pem)).collect())
    }

    /// Whether one takes the place of the other.
    fn rivals(&self, other: &Self) -> bool {
        self.host == other.host && (self.protocol == Protocol::Https || self.algorithm == other.algorithm)
    }
}

impl CertificateQuery {
    fn matches(&self, entry: &Certificate) -> bool {
        let plain = |text: &str| text.replace('[', "<").replace(']', ">");
        let has_algorithm = ["", "*", &entry.algorithm].contains(&self.algorithm.as_str());
        (self.host.is_empty() || glob::matches(&plain(&self.host), &plain(&entry.host))) && has_algorithm
    }

    fn protocols(&self) -> impl Iterator<Item = Protocol> {
        [Protocol::Ssh, Protocol::Https].into_iter().filter(|it| self.protocol.is_none_or(|wanted| wanted == *it))
    }
}

impl Registry {
    pub async fn certificates(&self, query: &CertificateQuery) -> Result<Vec<Certificate>, crate::Error> {
        self.permit(Certificates, "get", "", "")?;
        if let Some(remote) = self.remote() {
            return remote.certificates(http::Method::GET, query).await;
        }
        let mut found = Vec::new();
        for protocol in query.protocols() {
            found.extend(self.trusted(protocol).await?.into_iter().filter(|entry| query.matches(entry)));
        }
        Ok(found)
    }

    /// Returns those that were not there already. One that is refused keeps all from being added.
    pub async fn add_certificates(
        &self,
        given: &[Certificate],
        existing: Existing,
    ) -> Result<Vec<Certificate>, crate::Error> {
        self.permit(Certificates, "create", "", "")?;
        let new = given.iter().map(Certificate::checked).collect::<Result<Vec<_>, _>>()?.concat();
        if new.len() > MAX_AT_ONCE {
            return Err(Error::Unfit(format!("there are more certificates than the limit of {MAX_AT_ONCE}")).into());
        }
        if let Some(remote) = self.remote() {
            return remote.add_certificates(given, existing).await;
        }
        let mut batches = Vec::new();
        for protocol in CertificateQuery::default().protocols() {
            let batch: Vec<_> = new.iter().filter(|entry| entry.protocol == protocol).cloned().collect();
            if !batch.is_empty() {
                novel(&self.trusted(protocol).await?, &batch, existing)?;
                batches.push((protocol, batch));
            }
        }
        let mut added = Vec::new();
        for (protocol, batch) in batches {
            self.require_map(protocol).await?;
            let change = |data: &mut Data| {
                let added = novel(&read(protocol, data), &batch, existing)?;
                remove(protocol, data, |old| added.iter().any(|new| new.rivals(old)));
                added.iter().for_each(|entry| append(data, entry));
                Ok(added)
            };
            added.extend(self.edit_trusted(protocol, change).await?);
        }
        Ok(added)
    }

    /// Returns those that went.
    pub async fn remove_certificates(&self, query: &CertificateQuery) -> Result<Vec<Certificate>, crate::Error> {
        self.permit(Certificates, "delete", "", "")?;
        if query.host.is_empty() {
            return Err(Error::Unfit("a pattern of host names is needed; * is all".to_owned()).into());
        }
        if let Some(remote) = self.remote() {
            return remote.certificates(http::Method::DELETE, query).await;
        }
        let mut removed = Vec::new();
        for protocol in query.protocols() {
            if self.trusted(protocol).await?.iter().any(|entry| query.matches(entry)) {
                removed.extend(
                    self.edit_trusted(protocol, |data| Ok(remove(protocol, data, |it| query.matches(it)))).await?,
                );
            }
        }
        Ok(removed)
    }

    async fn trusted(&self, protocol: Protocol) -> Result<Vec<Certificate>, crate::Error> {
        let map: Option<ConfigMap> = self.plane.object(Kind::ConfigMap, map_name(protocol)).await?;
        Ok(read(protocol, &map.and_then(|map| map.data).unwrap_or_default()))
    }

    async fn require_map(&self, protocol: Protocol) -> Result<(), cluster::Error> {
        let metadata = json!({"name": map_name(protocol), "labels": {label::PART_OF: "argocd"}});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let maps = self.plane.collection(Kind::ConfigMap)?;
        if maps.get(map_name(protocol), cluster::Part::Metadata).await?.is_some() {
            return Ok(());
        }
        match maps.create(&map, false).await {
            Ok(_) | Err(cluster::Error::Exists(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn edit_trusted(
        &self,
        protocol: Protocol,
        change: impl Fn(&mut Data) -> Result<Vec<Certificate>, Error>,
    ) -> Result<Vec<Certificate>, crate::Error> {
        let changed = RefCell::default();
        let edit = async |map: &mut ConfigMap| {
            changed.replace(change(map.data.get_or_insert_default())?);
            Ok(())
        };
        self.plane.collection(Kind::ConfigMap)?.edit(map_name(protocol), edit).await?;
        Ok(changed.into_inner())
    }
}

fn map_name(protocol: Protocol) -> &'static str {
    if protocol == Protocol::Ssh { KNOWN_HOSTS } else { TLS_CERTS }
}

fn read(protocol: Protocol, data: &Data) -> Vec<Certificate> {
    if protocol == Protocol::Ssh {
        let lines = data.get(HOSTS_KEY).into_iter().flat_map(|text| text.lines());
        return lines.filter_map(HostKey::parse).map(Certificate::of_host_key).collect();
    }
    data.iter().flat_map(|(host, text)| pem_certificates(text).map(|pem| Certificate::of_pem(host, pem))).collect()
}

/// Those of `batch` that differ from what their hosts have.
fn novel(stored: &[Certificate], batch: &[Certificate], existing: Existing) -> Result<Vec<Certificate>, Error> {
    let mut novel = Vec::new();
    for entry in batch {
        let rivals = |all: &[Certificate]| -> std::collections::BTreeSet<String> {
            all.iter().filter(|it| it.rivals(entry)).map(|it| it.data.split_whitespace().collect()).collect()
        };
        let old = rivals(stored);
        if old == rivals(batch) || novel.contains(entry) {
            continue;
        } else if !old.is_empty() && existing == Existing::Refuse {
            let (what, host) = (if entry.protocol == Protocol::Ssh { "key" } else { "certificate" }, &entry.host);
            return Err(Error::Unfit(format!(
                "another {what} for '{host}' already exists, and upsert was not specified"
            )));
        }
        novel.push(entry.clone());
    }
    Ok(novel)
}

/// Comments, and lines that are not understood, stay.
fn remove(protocol: Protocol, data: &mut Data, goes: impl Fn(&Certificate) -> bool) -> Vec<Certificate> {
    let (gone, kept): (Vec<_>, Vec<_>) = read(protocol, data).into_iter().partition(&goes);
    if protocol == Protocol::Https {
        let is_touched = |host: &str| gone.iter().any(|entry| entry.host == host);
        data.retain(|host, _| !is_touched(host));
        kept.iter().filter(|entry| is_touched(&entry.host)).for_each(|entry| append(data, entry));
    } else if let Some(text) = data.get_mut(HOSTS_KEY).filter(|_| !gone.is_empty()) {
        let stays = |line: &&str| !HostKey::parse(line).is_some_and(|key| goes(&Certificate::of_host_key(key)));
        *text = text.split_inclusive('\n').filter(stays).collect();
    }
    gone
}

fn append(data: &mut Data, Certificate { host, protocol, algorithm, data: key, .. }: &Certificate) {
    let (place, lines) = match protocol {
        Protocol::Ssh => (HOSTS_KEY, format!("{host} {algorithm} {key}\n")),
        Protocol::Https => (host.as_str(), key.clone()),
    };
    let text = data.entry(place.to_owned()).or_default();
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    text.push_str(&lines);
}
