//! Where the bearer tokens come from.

use std::time::Duration;

use jiff::Timestamp;
use object_store::client::HttpRequest;
use object_store::gcp::GcpCredential;
use reqwest::Method;
use serde_json::{Value, json};
use tiphys_api::workflow::GcsBucket;

use super::EMULATOR;
use crate::store::access::one_line;
use crate::store::bucket::BucketError;
use crate::store::bucket::token::{self, Issuer, Lease, Provider};
use crate::store::bucket::transport::{self, Transport};
use crate::store::{Access, FieldError, Setting};

const KEY: &str = "serviceAccountKeySecret";
const FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const METADATA_HOST: &str = "169.254.169.254";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub(super) enum Identity {
    Anonymous,
    /// The JSON of a service account, from which the library signs tokens itself.
    Key(String),
    Tokens(Provider<GcpCredential>),
}

pub(super) async fn choose(spec: &GcsBucket, access: &Access, transport: Transport) -> Result<Identity, FieldError> {
    if let Some(key) = access.secret(KEY, spec.service_account_key_secret.as_ref())? {
        // The other types name files to read and servers to send them to, which is not for a workflow to say.
        return service_account(KEY, &serde_json::from_slice(&key).unwrap_or_default());
    }
    if access.setting == Setting::Local {
        return Ok(Identity::Anonymous);
    }
    if let Some(path) = access.variable(FILE) {
        let file: Value = serde_json::from_slice(&token::read_file(FILE, &path).await?).unwrap_or_default();
        return match file["type"].as_str() {
            Some("service_account") => service_account(FILE, &file),
            Some("external_account") => Ok(Identity::Tokens(ExternalAccount { transport, file }.renewing())),
            _ => Err(FieldError::new(FILE, "it is not JSON of the type service_account or external_account")),
        };
    }
    let host = match access.variable("GCE_METADATA_HOST") {
        Some(host) => host,
        None if access.variable(EMULATOR).is_some() => return Ok(Identity::Anonymous),
        None => METADATA_HOST.to_owned(),
    };
    Ok(Identity::Tokens(Metadata { transport, host }.renewing()))
}

/// Keeps only what signs a token: the library reads settings of its own from the same JSON.
fn service_account(field: &'static str, key: &Value) -> Result<Identity, FieldError> {
    let parts = ["type", "client_email", "private_key_id", "private_key"].map(|name| key[name].as_str());
    let [Some("service_account"), Some(email), Some(id), Some(pem)] = parts else {
        return Err(FieldError::new(field, "it is not the JSON key of a service account"));
    };
    Ok(Identity::Key(json!({"client_email": email, "private_key_id": id, "private_key": pem}).to_string()))
}

type Issued = Result<Lease<GcpCredential>, BucketError>;

async fn oauth_token(transport: &Transport, request: &HttpRequest) -> Issued {
    let answer = token::parse_json(&transport.exchange(request).await?)?;
    let bearer = token::required("access_token", answer["access_token"].as_str())?;
    let life = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or_default());
    Ok(Lease {
        credential: GcpCredential { bearer },
        expires: Timestamp::now().checked_add(life).unwrap_or(Timestamp::MAX),
    })
}

/// GKE's Workload Identity, and the account of a virtual machine.
struct Metadata {
    transport: Transport,
    host: String,
}

impl Issuer for Metadata {
    type Credential = GcpCredential;
    const NAME: &'static str = "the GCE metadata server";

    async fn issue(&self) -> Issued {
        let url = format!("http://{}/computeMetadata/v1/instance/service-accounts/default/token", self.host);
        let request = transport::request(Method::GET, &url, &[("metadata-flavor", "Google")], String::new())?;
        oauth_token(&self.transport, &request).await
    }
}

/// Workload identity federation: a token of the cluster is exchanged for one of Google's (AIP-4117).
struct ExternalAccount {
    transport: Transport,
    file: Value,
}

impl Issuer for ExternalAccount {
    type Credential = GcpCredential;
    const NAME: &'static str = "the external account";

    async fn issue(&self) -> Issued {
        let subject = self.subject_token().await?;
        let fields = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("scope", SCOPE),
            ("audience", self.setting("/audience")?),
            ("subject_token_type", self.setting("/subject_token_type")?),
            ("subject_token", &subject),
        ];
        let federated = oauth_token(&self.transport, &transport::form(self.setting("/token_url")?, &fields)?).await?;
        match self.setting("/service_account_impersonation_url") {
            Ok(url) if !url.is_empty() => self.impersonate(url, &federated.credential).await,
            _ => Ok(federated),
        }
    }
}

impl ExternalAccount {
    fn setting(&self, pointer: &str) -> Result<&str, FieldError> {
        let missing = || FieldError::new(FILE, format!("it has no {}", pointer[1..].replace('/', ".")));
        self.file.pointer(pointer).and_then(Value::as_str).ok_or_else(missing)
    }

    async fn subject_token(&self) -> Result<String, BucketError> {
        const SOURCE: &str = "credential_source.file";
        let content = token::read_file(SOURCE, self.setting("/credential_source/file")?).await?;
        if self.setting("/credential_source/format/type").is_ok_and(|format| format == "json") {
            let name = self.setting("/credential_source/format/subject_token_field_name")?;
            token::required("subject token", token::parse_json(&content)?[name].as_str())
        } else {
            Ok(one_line(SOURCE, &content)?)
        }
    }

    async fn impersonate(&self, url: &str, federated: &GcpCredential) -> Issued {
        let authorization = format!("Bearer {}", federated.bearer);
        let headers = [("authorization", authorization.as_str()), ("content-type", "application/json")];
        let request = transport::request(Method::POST, url, &headers, json!({"scope": [SCOPE]}).to_string())?;
        let answer = token::parse_json(&self.transport.exchange(&request).await?)?;
        let bearer = token::required("accessToken", answer["accessToken"].as_str())?;
        Ok(Lease {
            credential: GcpCredential { bearer },
            expires: token::time("expireTime", answer["expireTime"].as_str())?,
        })
    }
}
