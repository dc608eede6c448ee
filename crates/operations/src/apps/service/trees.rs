//! Resource trees. All who look at one app share the work of reading its destination.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tiphys_api::cd::{Application, HealthStatusCode};
use tiphys_gitops::tree::Tree;
use tiphys_gitops::why::Explanation;
use tokio::time::sleep;

use super::{AppService, Target, Visit};
use crate::apps::directory::{Brief, Listed};
use crate::apps::{Apps, Depth, Subject, Version};
use crate::{Caller, Error};

/// A change of pods need not change the app, so a watch also looks by the clock.
const BUSY_INTERVAL: Duration = Duration::from_secs(2);
const CALM_INTERVAL: Duration = Duration::from_secs(10);
/// However often the app changes, or is asked about.
const MIN_INTERVAL: Duration = Duration::from_millis(300);

type Slot = Arc<tokio::sync::Mutex<Option<Built>>>;

#[derive(Clone)]
pub(super) struct Built {
    begun: Instant,
    /// The app's.
    version: u64,
    pub(super) tree: Arc<Tree>,
    /// `None` if the app could not be compared.
    why: Option<Arc<Explanation>>,
}

/// By the uid of the app.
#[derive(Default)]
pub(super) struct Trees(Mutex<HashMap<String, Slot>>);

impl Trees {
    /// One that was begun at most `max_age` before the call, for this version of the app or a later one.
    pub(super) async fn of(&self, apps: &Apps, subject: &Subject, max_age: Duration) -> Result<Built, Error> {
        let (asked, Brief { uid, version, .. }) = (Instant::now(), Brief::of_app(&subject.app));
        let slot = self.slot(uid);
        let mut slot = slot.lock().await;
        if let Some(built) = slot.as_ref().filter(|built| built.version >= version && built.begun + max_age >= asked) {
            return Ok(built.clone());
        }
        let begun = Instant::now();
        let inspection = apps.inspect(subject, &Version::compared(&subject.app), Depth::Tree).await?;
        let why = apps.explain(&inspection).await.ok().map(Arc::new);
        Ok(slot.insert(Built { begun, version, tree: Arc::new(inspection.tree), why }).clone())
    }

    /// After a change to one of the app's objects.
    pub(super) fn forget(&self, app: &Application) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(app.metadata.uid.as_deref().unwrap_or_default());
    }

    /// What a watch would be given, if that takes no work.
    fn at_hand(&self, brief: &Brief) -> Option<Arc<Tree>> {
        let slot = self.slot(brief.uid.clone());
        let slot = slot.try_lock().ok()?;
        let is_fresh = |built: &&Built| built.version >= brief.version && built.begun.elapsed() < interval(brief);
        slot.as_ref().filter(is_fresh).map(|built| Arc::clone(&built.tree))
    }

    fn slot(&self, uid: String) -> Slot {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_fresh = |built: &Built| built.begun.elapsed() < CALM_INTERVAL;
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|it| it.iter().any(is_fresh)));
        Arc::clone(slots.entry(uid).or_default())
    }
}

impl AppService {
    pub async fn tree(&self, caller: &Caller, target: &Target) -> Result<Arc<Tree>, Error> {
        Ok(self.look(caller, target, MIN_INTERVAL).await?.1)
    }

    /// It comes from the same reading as the tree, since a page shows both.
    pub async fn why(&self, caller: &Caller, target: &Target) -> Result<Explanation, Error> {
        self.visit(caller, target, "get", async |Visit { service, apps, stored, name, .. }| {
            let built = async { service.trees.of(&apps, &apps.subject(stored.app).await?, MIN_INTERVAL).await };
            match built.await.ok().and_then(|built| built.why) {
                Some(why) => Ok(Arc::unwrap_or_clone(why)),
                None => apps.why(&name).await,
            }
        })
        .await
    }

    /// The tree as it is, and then each time that it differs. It ends with an error when the app goes.
    pub async fn watch_tree(
        &self,
        caller: &Caller,
        target: &Target,
    ) -> Result<BoxStream<'static, Result<Arc<Tree>, Error>>, Error> {
        let (brief, first) = self.look(caller, target, BUSY_INTERVAL).await?;
        let state = (self.clone(), caller.clone(), target.clone(), brief, Arc::clone(&first));
        let later = stream::try_unfold(state, |(service, caller, target, brief, last)| async move {
            let (brief, tree) = service.look_again(&caller, &target, brief).await?;
            let news = (tree != last).then(|| Arc::clone(&tree));
            Ok(Some((news, (service, caller, target, brief, tree))))
        });
        Ok(stream::iter([Ok(first)]).chain(later.try_filter_map(|news| async { Ok(news) })).boxed())
    }

    async fn look_again(&self, caller: &Caller, target: &Target, last: Brief) -> Result<(Brief, Arc<Tree>), Error> {
        let roll = &self.directory.roll;
        sleep(MIN_INTERVAL).await;
        let has_changed = |held: Option<&Listed>| held.is_none_or(|held| held.brief.version > last.version);
        roll.settle(&last.uid, interval(&last), has_changed).await;
        let held = roll.get(&last.uid).filter(|held| self.directory.shows(caller, &held.brief));
        match held.and_then(|held| Some((held.brief.clone(), self.trees.at_hand(&held.brief)?))) {
            Some(found) => Ok(found),
            None => self.look(caller, target, interval(&last)).await,
        }
    }

    async fn look(&self, caller: &Caller, target: &Target, max_age: Duration) -> Result<(Brief, Arc<Tree>), Error> {
        self.visit(caller, target, "get", async move |Visit { service, apps, stored, .. }| {
            let subject = apps.subject(stored.app).await?;
            Ok((Brief::of_app(&subject.app), service.trees.of(&apps, &subject, max_age).await?.tree))
        })
        .await
    }
}

fn interval(app: &Brief) -> Duration {
    let is_calm = app.health != HealthStatusCode::Progressing && app.phase.is_none_or(|phase| phase.is_completed());
    if is_calm { CALM_INTERVAL } else { BUSY_INTERVAL }
}
