//! A file of servers and the tokens for them, in the format of `argocd`'s.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use tiphys_api::manifest;
use tiphys_gitops::repository::Sensitive;

use super::Entrance;
use crate::{Code, Error};

const CURRENT: &str = "current-context";

pub struct Contexts {
    path: PathBuf,
    /// Kept whole, so that what `argocd` wrote survives.
    fields: Map<String, Value>,
}

impl Contexts {
    /// The one that `tiphys login` writes.
    pub fn own_path() -> PathBuf {
        config_home().join("tiphys/config")
    }

    pub fn argocd_path() -> PathBuf {
        let older = env::home_dir().map(|home| home.join(".argocd")).filter(|folder| folder.exists());
        let folder = env::var_os("ARGOCD_CONFIG_DIR").map(PathBuf::from).or(older);
        folder.unwrap_or_else(|| config_home().join("argocd")).join("config")
    }

    /// A file that is not there has none.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            text => text.map_err(Error::file(path))?,
        };
        let fields = match manifest::parse_value(if text.trim().is_empty() { "{}" } else { &text }) {
            Ok(Value::Object(fields)) => fields,
            // The parser's words might quote a token.
            _ => return Err(Code::InvalidArgument.error(format!("{} is not a YAML map of contexts", path.display()))),
        };
        Ok(Self { path: path.to_owned(), fields })
    }

    pub fn current(&self) -> Option<&str> {
        self.fields.get(CURRENT)?.as_str().filter(|name| !name.is_empty())
    }

    /// The name of a context for a server.
    pub fn name_for(&self, address: &str) -> Option<&str> {
        let current = self.entry("contexts", "name", self.current().unwrap_or_default());
        current.filter(|it| it["server"] == address).or(self.entry("contexts", "server", address))?["name"].as_str()
    }

    pub fn has(&self, name: &str) -> bool {
        self.entry("contexts", "name", name).is_some()
    }

    /// `None` for a context that goes straight to Kubernetes, as `argocd login --core` makes it.
    pub fn entrance(&self, name: &str) -> Result<Option<Entrance>, Error> {
        let missing = || Code::NotFound.error(format!("{} has no whole context named {name}", self.path.display()));
        let text = |entry: &Value, key: &str| entry[key].as_str().unwrap_or_default().to_owned();
        let context = self.entry("contexts", "name", name).ok_or_else(missing)?;
        let server = self.entry("servers", "server", &text(context, "server")).ok_or_else(missing)?;
        let user = self.entry("users", "name", &text(context, "user"));
        let [certificate, key] = ["client-certificate-data", "client-certificate-key-data"].map(|key| {
            Sensitive::from(String::from_utf8_lossy(&BASE64_STANDARD.decode(text(server, key)).unwrap_or_default()))
        });
        Ok((server["core"] != true).then(|| Entrance {
            address: text(server, "server"),
            prefix: text(server, "grpc-web-root-path"),
            is_plaintext: server["plain-text"] == true,
            takes_any_certificate: server["insecure"] == true,
            authority: server["certificate-authority"].as_str().map(PathBuf::from),
            identity: (!certificate.is_empty()).then_some([certificate, key]),
            token: user.map(|user| text(user, "auth-token")).unwrap_or_default().into(),
            headers: Vec::new(),
        }))
    }

    /// Makes it the current one.
    pub fn store(&mut self, name: &str, entrance: &Entrance) -> Result<(), Error> {
        let mut server = json!({
            "server": entrance.address, "grpc-web-root-path": entrance.prefix, "plain-text": entrance.is_plaintext,
            "insecure": entrance.takes_any_certificate,
        });
        if let Some(path) = &entrance.authority {
            server["certificate-authority"] = std::path::absolute(path).map_err(Error::file(path))?.to_str().into();
        }
        if let Some([certificate, key]) = &entrance.identity {
            server["client-certificate-data"] = BASE64_STANDARD.encode(certificate.expose()).into();
            server["client-certificate-key-data"] = BASE64_STANDARD.encode(key.expose()).into();
        }
        self.put("servers", "server", &entrance.address, Some(server));
        self.put("users", "name", name, Some(json!({"name": name, "auth-token": entrance.token.expose()})));
        self.put("contexts", "name", name, Some(json!({"name": name, "server": entrance.address, "user": name})));
        self.fields.insert(CURRENT.to_owned(), name.into());
        self.write()
    }

    /// With its token.
    pub fn remove(&mut self, name: &str) -> Result<(), Error> {
        if self.current() == Some(name) {
            self.fields.remove(CURRENT);
        }
        ["users", "contexts"].into_iter().for_each(|list| self.put(list, "name", name, None));
        self.write()
    }

    fn entry(&self, list: &str, key: &str, value: &str) -> Option<&Value> {
        self.fields.get(list)?.as_array()?.iter().find(|entry| entry[key] == value)
    }

    fn put(&mut self, list: &str, key: &str, value: &str, entry: Option<Value>) {
        let others =
            self.fields.get(list).and_then(Value::as_array).into_iter().flatten().filter(|it| it[key] != value);
        self.fields.insert(list.to_owned(), others.cloned().chain(entry).collect());
    }

    /// Whole or not at all, and for its owner alone, as a temporary file is.
    fn write(&self) -> Result<(), Error> {
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let written = fs::create_dir_all(folder).and_then(|()| {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(manifest::to_yaml(&self.fields.clone().into()).as_bytes())?;
            Ok(file.persist(&self.path).map(drop)?)
        });
        written.map_err(Error::file(&self.path))
    }
}

fn config_home() -> PathBuf {
    let given = env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    given.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".config"))
}
