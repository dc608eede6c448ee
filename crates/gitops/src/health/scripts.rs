//! Health checks in Lua: which script a kind has, and what its answer means.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::cd::HealthStatusCode;

use super::Health;
use crate::glob;
use crate::lua::{self, Libraries, Script};
use crate::settings::Settings;

/// The message goes into the Application, which must stay small enough to store.
const MAX_MESSAGE: usize = 16 << 10;

/// A script that does not compile is kept as its error, which the objects of its kinds then report.
pub(super) type Compiled = Result<Script, lua::Error>;

/// By `group/Kind`, or `Kind` in the core group, or a glob of that.
#[derive(Debug, Default)]
pub(super) struct Scripts {
    by_key: BTreeMap<String, Compiled>,
    globs: Vec<String>,
}

impl Scripts {
    pub(super) fn from_settings(settings: &Settings) -> Self {
        let mut scripts = Self::default();
        for (key, custom) in settings.overrides.iter().filter(|(_, custom)| !custom.health_lua.is_empty()) {
            let libraries = if custom.use_open_libs { Libraries::Open } else { Libraries::Basic };
            scripts.insert(key.clone(), Script::compile(&custom.health_lua, libraries));
        }
        scripts
    }

    fn insert(&mut self, key: String, script: Compiled) {
        if key.contains(['*', '?', '[', '{']) {
            self.globs.push(key.clone());
        }
        self.by_key.insert(key, script);
    }

    /// Of several globs, the longest is taken as the most specific.
    pub(super) fn find(&self, group: &str, kind: &str) -> Option<&Compiled> {
        if self.by_key.is_empty() {
            return None;
        }
        let key = if group.is_empty() { kind.to_owned() } else { format!("{group}/{kind}") };
        self.by_key.get(&key).or_else(|| {
            let matching = self.globs.iter().filter(|pattern| glob::matches(pattern, &key));
            self.by_key.get(matching.max_by_key(|pattern| (pattern.len(), *pattern))?)
        })
    }
}

/// The scripts of a folder in the layout of Argo CD's `resource_customizations`, compiled. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct ScriptFolder(pub(super) Arc<Scripts>);

impl ScriptFolder {
    /// Takes the text of each `health.lua` by the path of its folder, such as `cert-manager.io/Certificate`, in which a
    /// `_` is a wildcard. Fails with the path of a script that does not compile.
    pub fn new(sources: BTreeMap<String, String>) -> Result<Self, (String, lua::Error)> {
        let mut scripts = Scripts::default();
        for (path, source) in sources {
            let key = path.replace('_', "*");
            scripts.insert(key, Ok(Script::compile(&source, Libraries::Open).map_err(|error| (path, error))?));
        }
        Ok(Self(Arc::new(scripts)))
    }
}

/// `None` if the script returns nothing, or an empty table.
pub(super) fn run(script: &Compiled, object: &Value, now: Timestamp) -> Result<Option<Health>, lua::Error> {
    let answer = match script.as_ref().map_err(Clone::clone)?.run(&[("obj", object)], now) {
        Ok(Value::Null) => return Ok(None),
        Ok(Value::Object(fields)) if fields.is_empty() => return Ok(None),
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return Err(lua::Error::Raised("the script must return a table with a status".to_owned())),
        Err(lua::Error::Raised(message)) => return Err(lua::Error::Raised(shortened(message))),
        Err(error) => return Err(error),
    };
    let field = |name: &str| answer.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    let Some(status) = field("status").and_then(Value::as_str).and_then(HealthStatusCode::parse) else {
        return Ok(Some(Health::new(HealthStatusCode::Unknown, "Lua returned an invalid health status")));
    };
    let message = field("message").map(|message| message.as_str().map_or_else(|| message.to_string(), str::to_owned));
    Ok(Some(Health::new(status, shortened(message.unwrap_or_default()))))
}

fn shortened(mut message: String) -> String {
    if message.len() > MAX_MESSAGE {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        message.push('…');
    }
    message
}
