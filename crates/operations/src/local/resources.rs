//! Templates and CronWorkflows in this machine's store, kept as an API server would keep them.

use jiff::Timestamp;
use serde_json::Value;
use tiphys_store::ResourceKey;
use tiphys_workflow::Reach;

use super::Runs;
use crate::cluster::{Kind, document};
use crate::workflows::Key;
use crate::{Code, Error, identity, names};

impl Runs {
    pub(crate) fn resource(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Value>, Error> {
        Ok(self.store.resources(kind.name(), scope(kind, Some(namespace)), Some(name))?.pop())
    }

    pub(crate) fn resources(&self, kind: Kind, namespace: Option<&str>) -> Result<Vec<Value>, Error> {
        Ok(self.store.resources(kind.name(), scope(kind, namespace), None)?)
    }

    pub(crate) fn create_resource(&self, kind: Kind, mut object: Value, dry_run: bool) -> Result<Value, Error> {
        let name = match document::metadata(&object, "name") {
            "" => identity::generate_name(document::metadata(&object, "generateName")),
            name => name.to_owned(),
        };
        if !names::is_object_name(&name) {
            return Err(Code::InvalidArgument.error(format!("metadata.name: {name:?} is not valid as a name")));
        }
        object["metadata"]["name"] = name.as_str().into();
        object["metadata"]["uid"] = identity::generate_uid().into();
        object["metadata"]["creationTimestamp"] = format!("{:.0}", Timestamp::now()).into();
        let key = document::key(&object);
        let created = match dry_run {
            true => self.resource(kind, &key.namespace, &name)?.is_none().then_some(object),
            false => self.store.add_resource(stored_key(kind, &key), &object)?,
        };
        created
            .ok_or_else(|| Code::AlreadyExists.error(format!("{}.argoproj.io {name:?} already exists", kind.plural())))
    }

    /// Fails with a conflict unless `object` has the stored one's `resourceVersion`.
    pub(crate) fn replace_resource(&self, kind: Kind, object: &Value) -> Result<Value, Error> {
        let key = document::key(object);
        let conflict = || crate::cluster::Error::Conflict(format!("{} has been changed: read it again", key.name));
        Ok(self.store.replace_resource(stored_key(kind, &key), object)?.ok_or_else(conflict)?)
    }

    /// The runs of a CronWorkflow stay, as all runs of this machine do until they are deleted.
    pub(crate) fn delete_resource(&self, kind: Kind, key: &Key) -> Result<(), Error> {
        Ok(self.store.delete_resource(stored_key(kind, key))?)
    }
}

fn scope(kind: Kind, namespace: Option<&str>) -> Option<&str> {
    namespace.filter(|_| kind != Kind::Template(Reach::Cluster))
}

fn stored_key(kind: Kind, key: &Key) -> ResourceKey<'_> {
    ResourceKey { kind: kind.name(), namespace: &key.namespace, name: &key.name }
}
