//! Drives the decisions about stored CronWorkflows.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tiphys_api::json::Json;
use tiphys_api::names::label;
use tiphys_api::workflow::{CronWorkflow, ShutdownStrategy};
use tiphys_workflow::cron::{self, Child, Situation, Step};

use super::Host;
use crate::cluster::{Kind, document};
use crate::inputs::batch::Batch;
use crate::local::Runs;
use crate::roll::{Interest, Roll};
use crate::service::Listed;
use crate::workflows::{Change, Key};
use crate::{Code, Error, aside};

/// Timers stand still while a laptop sleeps, and another server may have changed the store.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);
/// Far more steps than one CronWorkflow takes to come to rest.
const MAX_STEPS: usize = 100;

/// The runs whose end a schedule may wait for.
struct Unfinished;

impl Interest<Listed> for Unfinished {
    fn covers(&self, listed: &Listed) -> bool {
        listed.summary.labels.contains_key(label::CRON_WORKFLOW)
    }

    fn matches(&self, listed: &Listed) -> bool {
        !listed.summary.phase.is_completed()
    }
}

impl Host {
    pub(super) async fn keep_schedules(self: Arc<Self>, roll: Arc<Roll<Listed>>) {
        let awake_since = Timestamp::now();
        let mut children = roll.follow(Unfinished, None);
        while !self.alive.borrow().is_closing {
            let (host, seen) = (Arc::clone(&self), Arc::clone(&roll));
            let until = aside(move || async move { host.attend_to_all(&seen, awake_since).await }).await;
            let until = until.inspect_err(|error| tracing::error!("cannot keep schedules: {error}")).ok().flatten();
            let left =
                until.map(|until| Duration::try_from(Timestamp::now().duration_until(until)).unwrap_or_default());
            let child_changed = async {
                match &mut children {
                    Ok(children) => children.next().await.is_ok(),
                    Err(_) => false,
                }
            };
            tokio::select! {
                () = tokio::time::sleep(left.map_or(LONGEST_SLEEP, |left| left.min(LONGEST_SLEEP))) => {}
                () = self.schedules_changed.notified() => {}
                is_following = child_changed => if !is_following {
                    children = roll.follow(Unfinished, None);
                },
            }
        }
    }

    /// Returns when the next is due.
    async fn attend_to_all(
        self: &Arc<Self>,
        roll: &Roll<Listed>,
        since: Timestamp,
    ) -> Result<Option<Timestamp>, Error> {
        let (runs, mut due) = (Runs::open()?, Vec::new());
        for object in runs.resources(Kind::CronWorkflow, None)? {
            let name = document::metadata(&object, "name").to_owned();
            match self.attend_to(&runs, roll, object, since).await {
                Ok(until) => due.extend(until),
                // It has been edited, and will be looked at again.
                Err(error) if error.code() == Code::Aborted => {}
                Err(error) => tracing::error!(cron = name, "{error}"),
            }
        }
        Ok(due.into_iter().min())
    }

    async fn attend_to(
        self: &Arc<Self>,
        runs: &Runs,
        roll: &Roll<Listed>,
        mut object: Value,
        awake_since: Timestamp,
    ) -> Result<Option<Timestamp>, Error> {
        let key = document::key(&object);
        let found = self.look_up(runs, &Batch::of(&key.name, object.clone(), &key.namespace)).await?;
        let library = found.get(&key.namespace).map(|found| found.resources().library).unwrap_or_default();
        let child_key = |child: &Child| Key { name: child.name.to_string(), uid: child.uid.to_string(), ..key.clone() };
        for _ in 0..MAX_STEPS {
            self.refresh()?;
            let (cron, children) = (CronWorkflow::from_json_with_problems(object).0, children(roll, &key));
            let fault = cron::fault(&cron, &library);
            let (fault, now) = (fault.as_deref(), Timestamp::now());
            object = match cron::decide(&Situation { cron: &cron, children: &children, fault, now, awake_since }) {
                Step::Store { cron, remarks } => {
                    let stored = runs.replace_resource(Kind::CronWorkflow, &cron.to_json())?;
                    remarks.iter().for_each(|remark| tracing::info!(cron = key.name, "{}", remark.message));
                    stored
                }
                Step::Start { workflow, replaces } => {
                    for child in &replaces {
                        runs.change(&child_key(child), &|_| Ok(vec![Change::ShutDown(ShutdownStrategy::Terminate)]))?;
                    }
                    match self.submit(runs, *workflow, &found).await {
                        Ok(_) => cron.to_json(),
                        Err(error) if error.code() == Code::Unavailable => return Ok(None),
                        Err(error) => runs.replace_resource(
                            Kind::CronWorkflow,
                            &cron::refused(&cron, &error.to_string()).to_json(),
                        )?,
                    }
                }
                Step::Wait { until, surplus } => {
                    surplus.iter().try_for_each(|child| runs.delete(&child_key(child)))?;
                    return Ok(until);
                }
            };
        }
        Err(Code::Internal.error("its schedule does not come to rest"))
    }
}

fn children(roll: &Roll<Listed>, cron: &Key) -> Vec<Child> {
    let mut children = Vec::new();
    roll.scan(Some(&cron.namespace), None, |listed| {
        let summary = &listed.summary;
        if summary.owner.as_ref() == Some(&cron.uid) {
            let (name, uid) = (summary.key.name.as_str().into(), summary.key.uid.as_str().into());
            children.push(Child { name, uid, phase: summary.phase, finished_at: summary.finished });
        }
        ControlFlow::Continue(())
    });
    children
}
