//! All the apps and sets that one commit leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::{iter, mem};

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tiphys_api::cd::names::{config_map, label};
use tiphys_api::cd::{AppProject, ApplicationSet};
use tiphys_api::json::Json;
use tiphys_api::k8s::{ConfigMap, Secret};
use tiphys_api::names;
use tiphys_gitops::resource::{Resource, ResourceKey};
use tiphys_gitops::sets::generation::Generated;

use super::Side;
use super::fate::{Change, Fate};
use super::node::{Declared, Deployed, Id, Kind, Node, Output, Standing};
use super::reading::{Reading, Setting};
use super::roots::Roots;
use crate::inputs::catalog::as_stored;
use crate::rules::{Configuration, Rules};

/// A chart can make up new names for ever.
const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 20_000;
const MAX_PASSES: usize = 6;
const NODES_AT_ONCE: usize = 16;

type Objects = BTreeMap<ResourceKey, Value>;

pub(super) struct World {
    pub(super) rules: Rules,
    /// What the rules were made from.
    pub(super) configuration: Objects,
    pub(super) nodes: BTreeMap<Id, Node>,
    /// Those of the base that would be deleted, each with what its deletion waits for.
    pub(super) gone: BTreeMap<Id, Option<String>>,
    /// What is missing beside the nodes that failed: by subject, the cause.
    pub(super) gaps: BTreeMap<String, String>,
    pub(super) warnings: BTreeSet<String>,
    pub(super) has_unreadable_files: bool,
    /// The part of the configuration that apps deploy.
    deployed_configuration: Objects,
    /// Those of the user's files that another node declares too, each with the root above that node.
    adopted: BTreeMap<Id, Id>,
}

impl World {
    /// Of the base, or given that, of the working tree.
    ///
    /// A pass may find that an app deploys projects, clusters or settings, or one of the user's own files. Then the
    /// next starts from that. It costs little, since renders are cached.
    pub(super) async fn unfold(
        reading: &Reading<'_>,
        roots: &Roots,
        base: Option<&Self>,
    ) -> Result<Self, crate::Error> {
        let side = if base.is_some() { Side::WorkingTree } else { Side::Base };
        let mut learnt = base.map(|base| base.deployed_configuration.clone()).unwrap_or_default();
        // One that a parent managed does not outlive that parent's word for being among the files.
        let managed = base.iter().flat_map(|base| &base.nodes).filter(|(_, node)| node.declared.parent.is_some());
        let mut managed = BTreeSet::from_iter(managed.map(|(id, _)| id.clone()));
        let mut passes = 1;
        loop {
            let mut world = Self::new(roots, side, &learnt)?;
            let declare = |object: &Value| {
                let kind = if object["kind"] == Kind::App.as_str() { Kind::App } else { Kind::Set };
                Declared::new(kind, object, &roots.control_namespace)
            };
            let files = roots.at(side).declarations.iter().map(declare).filter(|root| !managed.contains(&root.id));
            world.walk(reading, side, files.collect(), base).await;
            world.deployed_configuration = world.find_configuration(base);
            if world.adopted.is_empty() && world.deployed_configuration == learnt {
                return Ok(world);
            } else if passes == MAX_PASSES {
                let cause = format!("the apps that deploy it have not settled after {MAX_PASSES} passes");
                world.gaps.insert("the configuration".to_owned(), cause);
                return Ok(world);
            }
            managed.extend(world.adopted.into_keys());
            (learnt, passes) = (world.deployed_configuration, passes + 1);
        }
    }

    fn new(roots: &Roots, side: Side, learnt: &Objects) -> Result<Self, crate::Error> {
        let (found, namespace) = (roots.at(side), &roots.control_namespace);
        let (mut configuration, mut given, mut gaps) = (Objects::new(), Configuration::default(), found.faults.clone());
        for object in found.configuration.iter().chain(learnt.values()).chain(&roots.given) {
            let mut key = ResourceKey::of(object);
            if key.namespace.is_empty() {
                key.namespace.clone_from(namespace);
            }
            configuration.insert(key, object.clone());
        }
        for (key, object) in &mut configuration {
            let is_readable = match key.kind.as_str() {
                "Secret" => Secret::from_json(object.clone()).map(as_stored).map(|secret| {
                    *object = secret.to_json();
                    given.secrets.push(secret);
                }),
                "ConfigMap" => ConfigMap::from_json(object.clone()).map(|map| given.config_maps.push(map)),
                _ => AppProject::from_json(object.clone()).map(|project| given.projects.push(project)),
            };
            if let Err(error) = is_readable {
                let cause = if key.is_secret() { "a value is of the wrong type".to_owned() } else { error.to_string() };
                gaps.insert(format!("{} {}", key.kind, key.name), cause);
            }
        }
        let mut rules = Rules::new(namespace, given)?;
        for global in rules.settings.global_projects.clone() {
            rules.assume_project(&global.project_name);
        }
        let problems = rules.clusters.problems().iter().map(ToString::to_string);
        let warnings = problems.chain(rules.repositories.problems().iter().map(ToString::to_string)).collect();
        Ok(Self {
            rules,
            configuration,
            nodes: BTreeMap::new(),
            gone: BTreeMap::new(),
            gaps,
            warnings,
            has_unreadable_files: !found.faults.is_empty(),
            deployed_configuration: Objects::new(),
            adopted: BTreeMap::new(),
        })
    }

    /// A level at a time. What is declared comes before what is left behind, since an app may move between parents.
    async fn walk(&mut self, reading: &Reading<'_>, side: Side, mut level: Vec<Declared>, base: Option<&Self>) {
        loop {
            if level.is_empty() && !base.is_some_and(|base| self.settle_missing(base, &mut level)) {
                return;
            }
            let fresh = self.admit(mem::take(&mut level));
            let setting = Setting { side, rules: &self.rules, objects: &self.configuration };
            let room = MAX_NODES.saturating_sub(self.nodes.len());
            let evaluate = async |(index, declared): (usize, Declared)| {
                let output = if declared.depth >= MAX_DEPTH {
                    Err(format!("it is nested deeper than the limit of {MAX_DEPTH} apps and sets"))
                } else if index >= room {
                    Err(format!("it is past the limit of {MAX_NODES} apps and sets"))
                } else {
                    Box::pin(reading.evaluate(&declared, setting)).await
                };
                Node { declared, output }
            };
            let nodes = stream::iter(fresh.into_iter().enumerate()).map(evaluate).buffered(NODES_AT_ONCE);
            for node in nodes.collect::<Vec<_>>().await {
                level.extend(self.children(&node, base));
                self.gone.remove(&node.declared.id);
                self.nodes.insert(node.declared.id.clone(), node);
            }
        }
    }

    /// Those not met before. So a cycle ends where it closes.
    fn admit(&mut self, level: Vec<Declared>) -> Vec<Declared> {
        let mut fresh = BTreeMap::<Id, Declared>::new();
        for declared in level {
            let id = &declared.id;
            let Some(first) = self.nodes.get(id).map(|node| &node.declared).or(fresh.get(id)) else {
                self.rules.assume_project(declared.manifest["spec"]["project"].as_str().unwrap_or("default"));
                fresh.insert(id.clone(), declared);
                continue;
            };
            let above = |id: &&Id| self.nodes.get(*id)?.declared.declarer();
            let ancestors = Vec::from_iter(iter::successors(declared.parent.as_ref(), above));
            let is_file = first.parent.is_none() && first.standing == Standing::Current;
            if let Some(&root) = ancestors.last().filter(|_| is_file) {
                if iter::successors(Some(root), |root| self.adopted.get(*root)).all(|root| root != id) {
                    self.adopted.entry(id.clone()).or_insert_with(|| root.clone());
                }
            } else if !ancestors.contains(&id) {
                let [one, other] =
                    [first, &declared].map(|it| it.parent.as_ref().map_or("a file".into(), Id::to_string));
                self.warnings.insert(format!("{id} is declared by {one} and again by {other}; the first is previewed"));
            }
        }
        fresh.into_values().collect()
    }

    /// Decides the fate of the highest nodes of the base that have not turned up. False if there are none.
    fn settle_missing(&mut self, base: &Self, staying: &mut Vec<Declared>) -> bool {
        let all = base.nodes.values().map(|node| &node.declared);
        let missing =
            Vec::from_iter(all.filter(|it| !self.nodes.contains_key(&it.id) && !self.gone.contains_key(&it.id)));
        let Some(depth) = missing.iter().map(|declared| declared.depth).min() else { return false };
        for declared in missing.into_iter().filter(|declared| declared.depth == depth) {
            match (Change { base, head: self }).fate_of_node(declared) {
                Fate::Goes { wait } => _ = self.gone.insert(declared.id.clone(), wait),
                Fate::Stays(reason) => staying.push(Declared { standing: Standing::Left(reason), ..declared.clone() }),
                Fate::Unknown => staying.push(Declared { standing: Standing::Presumed, ..declared.clone() }),
            }
        }
        true
    }

    fn children(&mut self, node: &Node, base: Option<&Self>) -> Vec<Declared> {
        let parent = &node.declared;
        let mut children = match &node.output {
            Ok(Output::App(deployed)) => self.children_of_app(&parent.id, deployed),
            Ok(Output::Set(set, generated)) => self.children_of_set(&parent.id, set, generated),
            Err(_) => Vec::new(),
        };
        for child in &mut children {
            (child.parent, child.depth) = (Some(parent.id.clone()), parent.depth + 1);
            if let Some(base) = base {
                Change { base, head: self }.hold_back(child, node);
            }
        }
        children
    }

    fn children_of_app(&mut self, id: &Id, deployed: &Deployed) -> Vec<Declared> {
        let namespace = &self.rules.namespace;
        let declare = |(key, object): (&ResourceKey, &Resource)| {
            let declared = Declared::new(Id::of(key, namespace)?.kind, &object.to_json(), namespace);
            Some(Declared { object: Some(object.clone()), ..declared })
        };
        let children = Vec::from_iter(deployed.objects.iter().filter_map(declare));
        if children.is_empty() || deployed.cluster.is_in_cluster() {
            return children;
        }
        let cause = format!("they go to the cluster {}, and so to another control plane", deployed.cluster.name);
        self.gaps.insert(format!("the apps and sets of {id}"), cause);
        Vec::new()
    }

    fn children_of_set(&mut self, id: &Id, set: &ApplicationSet, generated: &Generated) -> Vec<Declared> {
        self.warnings.extend(generated.warnings.iter().map(|warning| format!("{id}: {warning}")));
        let reads_clusters = set.spec.all_generators().iter().any(|generator| generator.clusters.is_some());
        if reads_clusters && self.rules.clusters.registered().all(|cluster| cluster.secret_name.is_empty()) {
            let cause = "its generator sees only in-cluster; give the cluster Secrets with --with";
            self.gaps.insert(format!("the clusters of {id}"), cause.to_owned());
        }
        let repeated = BTreeSet::from_iter(generated.duplicates().into_iter().map(|duplicate| duplicate.name));
        self.gaps.extend(repeated.iter().map(|name| (format!("app {name}"), format!("{id} generates it twice"))));
        let is_rolled_out =
            self.rules.settings.sets.enables_rolling_sync && set.to_json()["spec"]["strategy"]["type"] == "RollingSync";
        let apps = generated.apps.iter().filter(|app| !repeated.contains(app.name()));
        apps.map(|app| Declared { is_rolled_out, ..Declared::new(Kind::App, &app.to_json(), &self.rules.namespace) })
            .collect()
    }

    /// What the apps deploy of it, and what they deployed in the base and would not remove.
    fn find_configuration(&self, base: Option<&Self>) -> Objects {
        let left = base.into_iter().flat_map(|base| {
            let change = Change { base, head: self };
            let stays = move |(id, object): &(&Id, &Resource)| !matches!(change.fate_of(id, object), Fate::Goes { .. });
            base.configuring().filter(stays)
        });
        left.chain(self.configuring()).map(|(_, object)| (object.key().clone(), object.to_json())).collect()
    }

    fn configuring(&self) -> impl Iterator<Item = (&Id, &Resource)> {
        let configures = |object: &&Resource| {
            let key = object.key();
            let is_settings = [config_map::SETTINGS, config_map::PARAMETERS].contains(&object.name());
            key.namespace == self.rules.namespace
                && (key.is(names::GROUP, "AppProject")
                    || (key.is_secret() && object.label(label::SECRET_TYPE).is_some())
                    || (key.is("", "ConfigMap") && is_settings))
        };
        let at_home = self.apps().filter(|(_, deployed)| deployed.cluster.is_in_cluster());
        at_home.flat_map(move |(id, deployed)| deployed.objects.values().filter(configures).map(move |it| (id, it)))
    }

    /// Those that could be rendered.
    pub(super) fn apps(&self) -> impl Iterator<Item = (&Id, &Deployed)> {
        self.nodes.iter().filter_map(|(id, node)| Some((id, node.deployed()?)))
    }

    pub(super) fn app(&self, id: &Id) -> Option<&Deployed> {
        self.nodes.get(id)?.deployed()
    }
}
