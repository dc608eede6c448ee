//! Registry logins, as `docker login` stores them.

use std::process::Stdio;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use bollard::auth::DockerCredentials;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// The key under which Docker keeps the login for images that name no registry.
const DEFAULT_REGISTRY: &str = "https://index.docker.io/v1/";
const HELPER_TIMEOUT: Duration = Duration::from_secs(30);

/// The login for the registry of `image`. With none, the pull is anonymous, and says so if that is not enough.
pub(super) async fn for_image(config: &Value, image: &str) -> Option<DockerCredentials> {
    let registry = registry_of(image);
    let helper = config["credHelpers"][registry].as_str().or(config["credsStore"].as_str());
    let from_helper = match helper {
        Some(helper) => tokio::time::timeout(HELPER_TIMEOUT, ask_helper(helper, registry)).await.ok().flatten(),
        None => None,
    };
    let found = from_helper.or_else(|| stored(config, registry))?;
    Some(DockerCredentials { serveraddress: Some(registry.to_owned()), ..found })
}

fn registry_of(image: &str) -> &str {
    match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) | None => DEFAULT_REGISTRY,
        Some((first, _)) if first == "localhost" || first.contains(['.', ':']) => first,
        Some(_) => DEFAULT_REGISTRY,
    }
}

fn stored(config: &Value, registry: &str) -> Option<DockerCredentials> {
    fn host(key: &str) -> Option<&str> {
        key.split_once("://").map_or(key, |(_, rest)| rest).split('/').next()
    }
    let (_, entry) = config["auths"].as_object()?.iter().find(|(key, _)| host(key) == host(registry))?;
    if let Some(token) = entry["identitytoken"].as_str() {
        return Some(login("<token>", token));
    }
    let pair = String::from_utf8(BASE64.decode(entry["auth"].as_str()?).ok()?).ok()?;
    pair.split_once(':').map(|(user, secret)| login(user, secret))
}

async fn ask_helper(helper: &str, registry: &str) -> Option<DockerCredentials> {
    let mut command = Command::new(format!("docker-credential-{helper}"));
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().ok()?;
    child.stdin.take()?.write_all(registry.as_bytes()).await.ok()?;
    let answer: Value = serde_json::from_slice(&child.wait_with_output().await.ok()?.stdout).ok()?;
    Some(login(answer["Username"].as_str()?, answer["Secret"].as_str()?))
}

fn login(user: &str, secret: &str) -> DockerCredentials {
    match user {
        "<token>" => DockerCredentials { identitytoken: Some(secret.into()), ..Default::default() },
        _ => DockerCredentials { username: Some(user.into()), password: Some(secret.into()), ..Default::default() },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_login_goes_only_to_its_own_registry() {
        let config = json!({"auths": {
            DEFAULT_REGISTRY: {"auth": BASE64.encode("hub:one")},
            "https://registry.example:5000": {"auth": BASE64.encode("own:two:parts")},
        }});
        let password = async |image| for_image(&config, image).await.and_then(|login| login.password);

        assert_eq!(password("busybox:1").await.as_deref(), Some("one"));
        assert_eq!(password("team/tool").await.as_deref(), Some("one"));
        assert_eq!(password("registry.example:5000/tool").await.as_deref(), Some("two:parts"));
        assert_eq!(password("registry.example/tool").await, None);
    }
}
