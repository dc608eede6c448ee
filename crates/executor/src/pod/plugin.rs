//! Plugin templates: asking the sidecars of the pod, by Argo's HTTP contract.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tiphys_api::duration;
use tiphys_api::json::Json;
use tiphys_api::names::container::MAIN;
use tiphys_api::names::path::VAR_RUN_ARGO;
use tiphys_api::workflow::{NodePhase, NodeResult};
use tokio::time::{Instant, sleep};

use super::neighbours::unless_terminated;
use super::report::Reporter;
use super::{PodError, environment};
use crate::Executor;
use crate::http::{Body, Client, HttpError, Request, read_body, within};

const NAMES: &str = "ARGO_PLUGIN_NAMES";
const ADDRESSES: &str = "ARGO_PLUGIN_ADDRESSES";
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a plugin may refuse connections or answer 503. It starts with the pod, so it may not be listening yet.
const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const MAX_QUOTED_CHARS: usize = 1000;

struct Plugin {
    name: String,
    url: String,
    token: Vec<u8>,
}

/// Gives each plugin the token by which it knows the executor from whoever else can reach its port.
pub(super) fn write_tokens() -> Result<(), PodError> {
    for name in list(NAMES)? {
        let (mut random, path) = ([0; 32], token_path(&name));
        fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
        let written = fs::create_dir_all(Path::new(VAR_RUN_ARGO).join(&name))
            .and_then(|()| fs::write(&path, BASE64_URL_SAFE_NO_PAD.encode(random)));
        written.map_err(PodError::at(&path))?;
    }
    Ok(())
}

/// Like that of an HTTP template, this container succeeds if it could report the answer, whatever that was.
pub(super) async fn run(executor: &Executor) -> Result<(), PodError> {
    let (reporter, task) = (Reporter::connect()?, environment::task(&environment::template_text()?)?);
    let plugins = list(NAMES)?.into_iter().zip(list(ADDRESSES)?).map(|(name, address)| {
        let token = fs::read(token_path(&name)).map_err(PodError::at(token_path(&name)))?;
        Ok(Plugin { name, url: format!("{address}/api/v1/template.execute"), token })
    });
    let plugins = plugins.collect::<Result<Vec<_>, PodError>>()?;
    let workflow = reporter.workflow();
    let metadata = json!({"name": workflow.name, "namespace": reporter.cluster.namespace(), "uid": workflow.uid});
    let body = json!({"workflow": {"metadata": metadata}, "template": task.template.to_json()}).to_string();
    let exchange = async {
        reporter.claim().await?;
        let mut reported = String::new();
        loop {
            match ask_each(&executor.http, &plugins, &body).await {
                Ok((result, None)) if result.message.is_empty() && !reported.is_empty() => {
                    return reporter.remark("").await.map(|()| result);
                }
                Ok((result, None)) => return Ok(result),
                Ok((result, Some(pause))) => {
                    if result.message != reported {
                        reporter.remark(&result.message).await?;
                        reported = result.message;
                    }
                    sleep(pause).await;
                }
                Err(message) => return Ok(NodeResult { phase: Some(NodePhase::Failed), message, ..<_>::default() }),
            }
        }
    };
    reporter.finish(&unless_terminated(exchange).await?, &[MAIN]).await
}

/// The answer of the first plugin that takes the template, and when to ask again.
async fn ask_each(client: &Client, plugins: &[Plugin], body: &str) -> Result<(NodeResult, Option<Duration>), String> {
    for plugin in plugins {
        let answer = plugin.call(client, body).await.and_then(read_reply);
        if let Some(answer) = answer.map_err(|why| format!("plugin {}: {why}", plugin.name))? {
            return Ok(answer);
        }
    }
    Err("no plugin executed the template".to_owned())
}

fn read_reply(mut reply: Value) -> Result<Option<(NodeResult, Option<Duration>)>, String> {
    let Some(node) = reply.get_mut("node").map(Value::take).filter(|node| !node.is_null()) else { return Ok(None) };
    let (result, _) = NodeResult::from_json_with_unknown(node).map_err(|error| format!("node: {error}"))?;
    if result.phase.is_some_and(NodePhase::is_fulfilled) {
        return Ok(Some((result, None)));
    }
    let requeue = reply["requeue"].as_str().map(duration::parse_go).transpose();
    let requeue = requeue.map_err(|error| format!("requeue: {error}"))?.filter(|it| it.is_positive());
    let pause = requeue.ok_or("its answer has neither a phase that ends the node nor a time to ask again (requeue)")?;
    Ok(Some((result, Some(pause.unsigned_abs().max(FIRST_PAUSE)))))
}

impl Plugin {
    /// Null if it does not have the method.
    async fn call(&self, client: &Client, body: &str) -> Result<Value, String> {
        let (give_up_at, mut pause) = (Instant::now() + PATIENCE, FIRST_PAUSE);
        loop {
            let (why, may_pass) = match within(CALL_TIMEOUT, self.post(client, body)).await.flatten() {
                Ok((StatusCode::OK, reply)) => {
                    return serde_json::from_slice(&reply).map_err(|error| format!("its answer is not JSON: {error}"));
                }
                Ok((StatusCode::NOT_FOUND, _)) => return Ok(Value::Null),
                Ok((status, reply)) => {
                    let quoted: String = String::from_utf8_lossy(&reply).chars().take(MAX_QUOTED_CHARS).collect();
                    (format!("{status}: {quoted}"), status == StatusCode::SERVICE_UNAVAILABLE)
                }
                Err(error) => (error.to_string(), error.is_transient()),
            };
            if !may_pass || Instant::now() >= give_up_at {
                return Err(why);
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn post(&self, client: &Client, body: &str) -> Result<(StatusCode, Vec<u8>), HttpError> {
        let mut request =
            Request { body: Body::Bytes(body.to_owned().into()), ..Request::new(Method::POST, &self.url)? };
        request.add_header("Content-Type", b"application/json")?;
        request.add_header("Authorization", &[b"Bearer ", &self.token[..]].concat())?;
        let response = client.send(request).await?;
        Ok((response.status(), read_body(response).await?))
    }
}

fn token_path(plugin: &str) -> PathBuf {
    Path::new(VAR_RUN_ARGO).join(plugin).join("token")
}

fn list(name: &'static str) -> Result<Vec<String>, PodError> {
    serde_json::from_str(&environment::required(name)?).map_err(|it| PodError::Invalid { name, cause: it.to_string() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_passed_over_final_or_repeated_and_never_left_hanging() {
        let pause = |reply| read_reply(reply).map(|answer| answer.map(|(_, pause)| pause));
        assert_eq!(pause(json!({})), Ok(None));
        assert_eq!(pause(json!([1])), Ok(None));
        assert_eq!(pause(json!({"node": {"phase": "Failed"}, "requeue": "1s"})), Ok(Some(None)));
        assert_eq!(
            pause(json!({"node": {"phase": "Running"}, "requeue": "2m"})),
            Ok(Some(Some(Duration::from_secs(120))))
        );
        assert!(pause(json!({"node": {"phase": "Running"}})).unwrap_err().contains("requeue"));
        assert!(pause(json!({"node": {"phase": "Done"}})).unwrap_err().starts_with("node: "));
    }
}
