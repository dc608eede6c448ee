//! Asks the engine about containers.
//!
//! Podman has states that Docker does not, such as `stopped`, and bollard refuses a whole answer for one of them.
//! Nothing here needs the state, so such an answer is read again without it.

use std::collections::HashMap;
use std::io;

use bollard::errors::Error as ApiError;
use bollard::models::{ContainerInspectResponse, ContainerSummary};
use bollard::query_parameters::ListContainersOptions;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::engine::describe;
use crate::error::Doing;

pub(super) async fn container(api: &bollard::Docker, name: &str) -> io::Result<ContainerInspectResponse> {
    let answer = match api.inspect_container(name, None).await {
        // Podman fails if the container's process ends during the call. That cannot happen twice.
        Err(ApiError::DockerResponseServerError { status_code: 500, .. }) => api.inspect_container(name, None).await,
        answer => answer,
    };
    read_again(answer, |found| clear(found, "/State/Status")).doing("inspect the container")
}

/// `label` is `name=value`.
pub(super) async fn labelled(api: &bollard::Docker, label: String) -> io::Result<Vec<ContainerSummary>> {
    let filters = HashMap::from([("label".to_owned(), vec![label])]);
    let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
    let answer = api.list_containers(Some(options)).await;
    read_again(answer, |list| list.as_array_mut().into_iter().flatten().for_each(|found| clear(found, "/State")))
        .doing("list containers")
}

fn read_again<T: DeserializeOwned>(answer: Result<T, ApiError>, mend: impl Fn(&mut Value)) -> io::Result<T> {
    let Err(ApiError::JsonDataError { contents, .. }) = answer else { return answer.map_err(describe) };
    let mut value = serde_json::from_str(&contents)?;
    mend(&mut value);
    Ok(serde_json::from_value(value)?)
}

fn clear(value: &mut Value, pointer: &str) {
    if let Some(field) = value.pointer_mut(pointer) {
        *field = Value::Null;
    }
}
