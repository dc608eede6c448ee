//! Looks for a [`Twin`] before a controller starts, and for as long as it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tiphys_api::names::{GROUP, label};
use tokio::time::{Instant, sleep};

use super::{Api, lease};
use crate::seam::{Address, ApiError, Failure, Kind, Object, Request, Selection};
use crate::twin::{ArgoPod, Program, Twin};
use crate::workflows::Territory;

/// Between looks while a controller waits for the answer, and while it works.
const WAITING_PERIOD: Duration = Duration::from_secs(2);
const WORKING_PERIOD: Duration = Duration::from_secs(5);
/// Argo's controller counts as stopped after so long, since a pod that is being replaced is absent for a moment.
const ABSENCE: Duration = Duration::from_secs(10);
/// Listing the pods of all namespaces is dear, so a working controller does it at one look in so many.
const LOOKS_PER_WIDE_ONE: usize = 12;

/// What a controller is in charge of.
#[derive(Clone, Debug)]
pub struct Post {
    /// The one of Argo's that it stands in for.
    pub program: Program,
    /// It has Argo's name, and lies in the controller's namespace.
    pub lease: Address,
    /// For Workflows. The others serve all that their namespace configures.
    pub territory: Option<Territory>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    OwnNamespace,
    Cluster,
}

enum Sighting {
    Nothing,
    /// The API server failed.
    Obscured,
    /// Argo's controller has the Lease, and may have died since.
    HeldLease,
    Twin(Twin),
}

/// The Lease as another's, and since when it has had this version.
struct Held {
    version: u64,
    since: Instant,
    was_renewed: bool,
}

pub struct Lookout<'a> {
    api: &'a Api,
    post: &'a Post,
    held: Option<Held>,
    /// The requests that have been allowed, each with the denials that it has had since.
    allowed: BTreeMap<String, u32>,
    said: BTreeSet<String>,
}

impl<'a> Lookout<'a> {
    pub fn new(api: &'a Api, post: &'a Post) -> Self {
        Self { api, post, held: None, allowed: BTreeMap::new(), said: BTreeSet::new() }
    }

    /// The twin that is at work now. A controller that `is_elected` waits for a held Lease anyway.
    pub async fn present(&mut self, is_elected: bool) -> Option<Twin> {
        loop {
            match self.look(Range::Cluster).await {
                Sighting::Twin(twin) => return Some(twin),
                Sighting::Nothing => return None,
                Sighting::HeldLease if is_elected => return None,
                Sighting::HeldLease | Sighting::Obscured => sleep(WAITING_PERIOD).await,
            }
        }
    }

    pub async fn arrival(&mut self) -> Twin {
        let mut looks = 0_usize;
        loop {
            sleep(WORKING_PERIOD).await;
            looks = (looks + 1) % LOOKS_PER_WIDE_ONE;
            if let Sighting::Twin(twin) = self.look(if looks == 0 { Range::Cluster } else { Range::OwnNamespace }).await
            {
                return twin;
            }
        }
    }

    pub async fn departure(&mut self) {
        let mut last_seen = Instant::now();
        while last_seen.elapsed() < ABSENCE {
            sleep(WAITING_PERIOD).await;
            if !matches!(self.look(Range::Cluster).await, Sighting::Nothing) {
                last_seen = Instant::now();
            }
        }
    }

    async fn look(&mut self, range: Range) -> Sighting {
        let sighting = match self.pod(range).await {
            Ok(Some(pod)) => Ok(Sighting::Twin(Twin::Pod(Box::new(pod)))),
            Ok(None) => self.lease().await,
            Err(error) => Err(error),
        };
        sighting.unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot look for Argo's {} just now", self.post.program.name());
            Sighting::Obscured
        })
    }

    async fn pod(&mut self, range: Range) -> Result<Option<ArgoPod>, ApiError> {
        let Post { program, lease, territory } = self.post;
        let near = self.pods(&lease.namespace, Vec::new()).await?;
        let Some(ours) = territory else { return Ok(near.into_iter().next()) };
        for pod in near {
            if self.territory_of(&pod).await?.is_some_and(|theirs| theirs.overlaps(ours)) {
                return Ok(Some(pod));
            }
        }
        if range == Range::OwnNamespace {
            return Ok(None);
        }
        let far = self.pods("", vec![format!("{}={}", program.label_key(), program.name())]).await?;
        for pod in far.into_iter().filter(|pod| pod.launch.address.namespace != lease.namespace) {
            let Some(theirs) = self.territory_of(&pod).await?.filter(|theirs| theirs.overlaps(ours)) else { continue };
            // Anybody may name a pod so in a namespace of their own, and that must not stop everybody's workflows.
            if theirs.covers(ours) && self.may_write_workflows(&pod, ours).await? {
                return Ok(Some(pod));
            }
            let (name, remedy) = (program.name(), pod.launch.remedy());
            self.say_once(format!(
                "Argo's {name} in {} may run some of the same workflows: give it an instanceID, or stop it with `{remedy}`",
                pod.launch.address
            ));
        }
        Ok(None)
    }

    /// The pods of Argo's program in a namespace, or in all.
    async fn pods(&mut self, namespace: &str, mut labels: Vec<String>) -> Result<Vec<ArgoPod>, ApiError> {
        labels.push(format!("!{}", label::WORKFLOW));
        let request = Request::List(Selection { kind: Kind::POD, namespace: namespace.to_owned(), labels, name: None });
        let is_confined = self.post.territory.as_ref().is_some_and(|ours| ours.namespace.is_some());
        let listed = match self.api.execute(request.clone()).await {
            // It was installed so as not to see other namespaces.
            Err(error) if error.failure == Failure::Forbidden && is_confined && namespace.is_empty() => None,
            reply => self.unless_refused(&request, reply)?,
        };
        let pods = listed.map(|list| list.items()).unwrap_or_default();
        let of_argo = pods.iter().filter_map(ArgoPod::recognise);
        Ok(of_argo.filter(|pod| pod.program == self.post.program).collect())
    }

    /// `None` if its config may not be read.
    async fn territory_of(&mut self, pod: &ArgoPod) -> Result<Option<Territory>, ApiError> {
        let request = Request::Get(pod.config_map());
        let configured = match self.api.execute(request.clone()).await {
            Err(error) if error.failure == Failure::NotFound => Some(Territory::default()),
            reply => self.unless_refused(&request, reply)?.as_ref().map(Territory::configured_by),
        };
        Ok(configured.map(|configured| pod.territory(configured)))
    }

    async fn may_write_workflows(&mut self, pod: &ArgoPod, of: &Territory) -> Result<bool, ApiError> {
        let namespace = &pod.launch.address.namespace;
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{namespace}:{}", pod.launch.service_account),
            "groups": ["system:serviceaccounts", format!("system:serviceaccounts:{namespace}"), "system:authenticated"],
            "resourceAttributes": {"group": GROUP, "resource": "workflows", "verb": "update", "namespace": of.namespace},
        }});
        let request = Request::Create(Kind::ACCESS_REVIEW.at("", ""), review);
        let reply = self.api.execute(request.clone()).await;
        let status = self.unless_refused(&request, reply)?.and_then(|review| review.field("status").ok());
        Ok(status.is_some_and(|status| status["allowed"] == true))
    }

    async fn lease(&mut self) -> Result<Sighting, ApiError> {
        let Post { program, lease: address, .. } = self.post;
        if *program == Program::Apps {
            return Ok(Sighting::Nothing);
        }
        let request = Request::Get(address.clone());
        let found = match self.api.execute(request.clone()).await {
            Err(error) if error.failure == Failure::NotFound => None,
            reply => self.unless_refused(&request, reply)?,
        };
        let (earlier, now) = (self.held.take(), Instant::now());
        let Some(found) = found.filter(lease::is_held_by_stranger) else { return Ok(Sighting::Nothing) };
        let spec = found.field("spec").unwrap_or_default();
        let seconds = spec["leaseDurationSeconds"].as_u64().and_then(|it| u32::try_from(it).ok()).unwrap_or_default();
        let held = self.held.insert(match earlier {
            Some(held) if held.version == found.version() => held,
            earlier => Held { version: found.version(), since: now, was_renewed: earlier.is_some() },
        });
        // The holder's clock only spares the wait for one that is long dead. If it is wrong, the next renewal tells.
        let renewed_at = spec["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        let is_old = renewed_at
            .is_none_or(|time| Timestamp::now().duration_since(time) > SignedDuration::from_secs(seconds.into()));
        Ok(match held.was_renewed {
            _ if now - held.since > Duration::from_secs(seconds.into()) => Sighting::Nothing,
            true => Sighting::Twin(Twin::Holder {
                program: *program,
                lease: address.clone(),
                identity: lease::holder(&found),
            }),
            false if is_old => Sighting::Nothing,
            false => Sighting::HeldLease,
        })
    }

    /// A controller that may not look still starts. One that could look before doubts a denial for a while.
    fn unless_refused(
        &mut self,
        request: &Request,
        reply: Result<Object, ApiError>,
    ) -> Result<Option<Object>, ApiError> {
        let key = format!("{request:?}");
        match reply {
            Ok(object) => {
                self.allowed.insert(key, 0);
                Ok(Some(object))
            }
            Err(error) if error.failure == Failure::Unavailable => Err(error),
            Err(error) => {
                if let Some(denials) = self.allowed.get_mut(&key).filter(|denials| error.may_pass(**denials)) {
                    *denials += 1;
                    return Err(error);
                }
                let name = self.post.program.name();
                self.say_once(format!("cannot {request}, so Argo's {name} may be running unseen: {error}"));
                Ok(None)
            }
        }
    }

    fn say_once(&mut self, warning: String) {
        if !self.said.contains(&warning) {
            tracing::warn!("{warning}");
            self.said.insert(warning);
        }
    }
}
