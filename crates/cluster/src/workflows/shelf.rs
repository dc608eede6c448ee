//! The templates and ConfigMaps that the watches have shown.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tiphys_api::json::Json;
use tiphys_api::k8s::ConfigMap;
use tiphys_api::workflow::WorkflowSpec;
use tiphys_workflow::{Library, Reach};

use crate::seam::{Address, Change, Kind, Object};

#[derive(Default)]
pub(super) struct Shelf {
    /// By namespace. That of ClusterWorkflowTemplates is empty.
    own: HashMap<String, Library>,
    /// What each namespace can see, made on demand.
    views: HashMap<String, Arc<Library>>,
    /// The UID and version of each object.
    index: BTreeMap<Address, (String, u64)>,
}

impl Shelf {
    pub(super) fn changed(&mut self, kind: Kind, change: &Change) {
        match change {
            Change::Applied(object) => {
                let address = kind.at(object.namespace(), object.name());
                self.remove(&address);
                match add(self.own.entry(address.namespace.clone()).or_default(), kind, object) {
                    Ok(()) => drop(self.index.insert(address, (object.uid().to_owned(), object.version()))),
                    Err(why) => tracing::warn!("{address} cannot be used: {why}"),
                }
            }
            Change::Deleted(object) => self.remove(&kind.at(object.namespace(), object.name())),
            Change::Listed(uids) => {
                let gone = self.index.iter().filter(|(address, (uid, _))| address.kind == kind && !uids.contains(uid));
                for address in gone.map(|(address, _)| address.clone()).collect::<Vec<_>>() {
                    self.remove(&address);
                }
            }
        }
    }

    /// The same snapshot until something in it changes.
    pub(super) fn view(&mut self, namespace: &str) -> Arc<Library> {
        if let Some(view) = self.views.get(namespace) {
            return Arc::clone(view);
        }
        let mut library = Library::default();
        ["", namespace].into_iter().filter_map(|name| self.own.get(name)).for_each(|part| library.extend(part));
        Arc::clone(self.views.entry(namespace.to_owned()).or_insert(Arc::new(library)))
    }

    /// Whether it has this version of the object, or a later one.
    pub(super) fn has(&self, address: &Address, version: u64) -> bool {
        self.index.get(address).is_some_and(|&(_, held)| held >= version)
    }

    fn remove(&mut self, address: &Address) {
        self.index.remove(address);
        self.views.retain(|namespace, _| !address.namespace.is_empty() && *namespace != address.namespace);
        let Some(library) = self.own.get_mut(&address.namespace) else { return };
        match address.kind {
            Kind::CONFIG_MAP => library.remove_config_map(&address.name),
            kind => library.remove_template(Reach::of(kind == Kind::CLUSTER_TEMPLATE), &address.name),
        }
    }
}

/// What a workflow read for itself when it was admitted, which the watches may show late or never.
#[derive(Default)]
pub(super) struct Fetched(Vec<(Address, u64, Library)>);

impl Fetched {
    pub(super) fn add(&mut self, address: Address, object: &Object) -> Result<(), String> {
        let mut library = Library::default();
        add(&mut library, address.kind, object)?;
        self.0.push((address, object.version(), library));
        Ok(())
    }

    /// The shelf's view, with whatever of this is newer.
    pub(super) fn over(&mut self, shelf: &mut Shelf, namespace: &str) -> Arc<Library> {
        self.0.retain(|(address, version, _)| !shelf.has(address, *version));
        let mut library = shelf.view(namespace);
        self.0.iter().for_each(|(_, _, part)| Arc::make_mut(&mut library).extend(part));
        library
    }
}

fn add(library: &mut Library, kind: Kind, object: &Object) -> Result<(), String> {
    if kind == Kind::CONFIG_MAP {
        library.add_config_map(object.salvage::<ConfigMap>());
    } else {
        let spec = WorkflowSpec::from_json(object.field("spec")?).map_err(|error| format!("spec: {error}"))?;
        library.add_template(Reach::of(kind == Kind::CLUSTER_TEMPLATE), object.name(), spec);
    }
    Ok(())
}
