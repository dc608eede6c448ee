//! The templates whose `main` is the executor itself: resource, data and HTTP.

use std::fs;

use tiphys_api::json::Json;
use tiphys_api::names::container::MAIN;
use tiphys_api::workflow::Outputs;
use tiphys_launcher::Ending;

use super::neighbours::{self, unless_terminated};
use super::report::Reporter;
use super::verdict::Facts;
use super::{PodError, environment};
use crate::{Error, Executor};

/// Where `main` leaves its outputs if the pod has a `wait`, as one that archives its log does.
const OUTPUTS_FILE: &str = "/var/run/argo/outputs.json";

pub(super) async fn resource(executor: &Executor) -> Result<(), PodError> {
    let (reporter, task) = (Reporter::connect()?, environment::task_left_by_init()?);
    let owner = reporter.workflow();
    conclude(&reporter, executor.run_resource_on(&task, &reporter.cluster, Some(&owner))).await
}

pub(super) async fn data(executor: &Executor) -> Result<(), PodError> {
    let (reporter, task) = (Reporter::connect()?, environment::task_left_by_init()?);
    conclude(&reporter, executor.evaluate_data(&task)).await
}

/// This container is the whole pod, and succeeds if it could report the answer, whatever that was.
pub(super) async fn http(executor: &Executor) -> Result<(), PodError> {
    let (reporter, task) = (Reporter::connect()?, environment::task(&environment::template_text()?)?);
    let wrong_kind = || Error::WrongKind { name: task.template.name.clone(), expected: "http" };
    let request = task.template.http.as_deref().ok_or_else(wrong_kind)?;
    let exchange = async {
        reporter.claim().await?;
        Ok(executor.send_http(request).await)
    };
    reporter.finish(&unless_terminated(exchange).await?, &[MAIN]).await
}

/// Empty if `main` failed.
pub(super) fn outputs_left_by_main() -> Outputs {
    fs::read_to_string(OUTPUTS_FILE).ok().and_then(|text| Outputs::from_json_str(&text).ok()).unwrap_or_default()
}

async fn conclude(reporter: &Reporter, work: impl Future<Output = Result<Outputs, Error>>) -> Result<(), PodError> {
    let outcome = unless_terminated(async { Ok(work.await?) }).await;
    let Some(sidecar_names) = environment::sidecars() else {
        return fs::write(OUTPUTS_FILE, outcome?.to_json_string()).map_err(PodError::at(OUTPUTS_FILE));
    };
    let sidecars = neighbours::end_sidecars(&sidecar_names).await?;
    let (facts, outputs) = match &outcome {
        Ok(outputs) => (Facts { mains: &[(MAIN, Ending::Exited(0))], ..Facts::default() }, outputs.clone()),
        Err(error) => (Facts { own_failure: Some((MAIN, error)), ..Facts::default() }, Outputs::default()),
    };
    let facts = Facts { sidecars: &sidecars, ..facts };
    reporter.finish(&facts.result(outputs), &Vec::from_iter(facts.vouched_for())).await?;
    outcome.map(drop)
}
