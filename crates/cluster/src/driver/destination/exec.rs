//! Credentials from a program, by the protocol of kubectl's plugins.

use std::process::Stdio;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tiphys_api::cd::ExecProviderConfig;
use tiphys_gitops::destination::Cluster;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::connection::Issued;

const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub(super) async fn run(program: &ExecProviderConfig, cluster: &Cluster) -> Result<Issued, String> {
    let name = &program.command;
    let failed =
        |error: std::io::Error| format!("cannot run {name}: {error} {}", program.install_hint).trim().to_owned();
    let mut command = Command::new(name);
    command.args(&program.args).envs(&program.env).env("KUBERNETES_EXEC_INFO", request(program, cluster).to_string());
    // What it says goes to our log, as with kubectl, and not into an app's status, which more people may read.
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::inherit()).kill_on_drop(true);
    let mut child = command.spawn().map_err(failed)?;
    let output = read(child.stdout.take()).await.map_err(failed)?;
    match child.wait().await.map_err(failed)? {
        status if status.success() => parse(&output).ok_or_else(|| format!("{name} did not print an ExecCredential")),
        status => Err(format!("{name} failed with {status}")),
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> std::io::Result<Vec<u8>> {
    let mut output = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
    }
    Ok(output)
}

fn request(program: &ExecProviderConfig, cluster: &Cluster) -> Value {
    let mut spec = json!({"interactive": false});
    if program.provide_cluster_info {
        let tls = &cluster.config.tls_client_config;
        spec["cluster"] = json!({
            "server": cluster.server,
            "tls-server-name": tls.server_name,
            "insecure-skip-tls-verify": tls.insecure,
            "certificate-authority-data": BASE64_STANDARD.encode(&tls.ca_data.0),
            "config": program.config,
        });
    }
    json!({"apiVersion": program.api_version, "kind": "ExecCredential", "spec": spec})
}

fn parse(output: &[u8]) -> Option<Issued> {
    let reply: Value = serde_json::from_slice(output).ok()?;
    let field = |name| reply["status"][name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let issued = Issued {
        token: field("token"),
        identity: field("clientCertificateData").zip(field("clientKeyData")).map(Into::into),
        expires: field("expirationTimestamp").map(|time| time.parse()).transpose().ok()?,
    };
    (issued.token.is_some() || issued.identity.is_some()).then_some(issued)
}
