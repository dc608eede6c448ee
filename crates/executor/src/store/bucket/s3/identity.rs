//! Whose keys sign the requests.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsAuthorizer, AwsCredential};
use reqwest::Method;
use tiphys_api::workflow::S3Bucket;

use super::endpoint::amazon_domain;
use crate::store::access::one_line;
use crate::store::bucket::BucketError;
use crate::store::bucket::key::check_name;
use crate::store::bucket::token::{self, Issuer, Lease, Provider};
use crate::store::bucket::transport::{self, Transport, element, retry_config, without_last_slash};
use crate::store::{Access, FieldError, Setting};

const SESSION_NAME: &str = "tiphys";
const CONTAINER_SERVICE: &str = "http://169.254.170.2";

pub(super) enum Identity {
    Anonymous,
    Keys(AwsCredential),
    /// That of the surroundings, or a role that it may assume.
    Ambient {
        role: Option<String>,
    },
}

/// The order is Argo's: keys, then a role, then the surroundings.
pub(super) fn choose(spec: &S3Bucket, access: &Access) -> Result<Identity, FieldError> {
    let key_id = access.secret_line("accessKeySecret", spec.access_key_secret.as_ref())?;
    let secret_key = access.secret_line("secretKeySecret", spec.secret_key_secret.as_ref())?;
    let token = access.secret_line("sessionTokenSecret", spec.session_token_secret.as_ref())?;
    let role = Some(spec.role_arn.clone()).filter(|role| !role.is_empty());
    let filled = |secret: Option<String>| secret.filter(|secret| !secret.is_empty());
    match (filled(key_id), filled(secret_key), filled(token)) {
        (Some(key_id), Some(secret_key), token) => Ok(Identity::Keys(AwsCredential { key_id, secret_key, token })),
        (None, None, None) if spec.use_sdk_creds || access.setting == Setting::Pod => Ok(Identity::Ambient { role }),
        (None, None, None) if role.is_none() => Ok(Identity::Anonymous),
        (None, None, None) => {
            Err(FieldError::new("roleARN", "a local run uses your own credentials only with `useSDKCreds: true`"))
        }
        _ => Err(FieldError::new("accessKeySecret and secretKeySecret", "both are needed, and neither may be empty")),
    }
}

impl Identity {
    pub(super) async fn provider(
        self,
        access: &Access,
        region: &str,
    ) -> Result<Option<Provider<AwsCredential>>, BucketError> {
        Ok(match self {
            Self::Anonymous => None,
            Self::Keys(keys) => Some(fixed(keys)),
            Self::Ambient { role } => Some(assumed(access, region, role).await?),
        })
    }
}

/// The identity of the surroundings, or a role that it may assume.
pub(super) async fn assumed(
    access: &Access,
    region: &str,
    role: Option<String>,
) -> Result<Provider<AwsCredential>, BucketError> {
    // Not the bucket's transport, which may trust nothing but the bucket's own authority.
    let sts = Sts::new(access, region, Transport::new(None).await?)?;
    let own = ambient(access, &sts).await?;
    Ok(match role {
        Some(role) => AssumedRole { sts, own, role }.renewing(),
        None => own,
    })
}

fn fixed(keys: AwsCredential) -> Provider<AwsCredential> {
    Arc::new(StaticCredentialProvider::new(keys))
}

/// The first source that is configured, in the order of Amazon's SDKs.
async fn ambient(access: &Access, sts: &Sts) -> Result<Provider<AwsCredential>, BucketError> {
    if let Some(keys) = keys(|name| access.variable(&name.to_uppercase()))? {
        return Ok(fixed(keys));
    }
    if let (Some(file), Some(role)) = (access.variable("AWS_WEB_IDENTITY_TOKEN_FILE"), access.variable("AWS_ROLE_ARN"))
    {
        let session = access.variable("AWS_ROLE_SESSION_NAME").unwrap_or_else(|| SESSION_NAME.into());
        return Ok(WebIdentity { sts: sts.clone(), file, role, session }.renewing());
    }
    if let Some(keys) = profile(access).await? {
        return Ok(fixed(keys));
    }
    let relative =
        access.variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").map(|path| CONTAINER_SERVICE.to_owned() + &path);
    if let Some(url) = relative.or_else(|| access.variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
        let file = access.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
        let token = access.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
        return Ok(Container { transport: sts.transport.clone(), url, file, token }.renewing());
    }
    instance(access, &sts.transport).await.map_err(BucketError::identity("the EC2 metadata service, the last resort"))
}

/// The environment and the credentials file use the same names, in different cases.
fn keys(lookup: impl Fn(&str) -> Option<String>) -> Result<Option<AwsCredential>, FieldError> {
    let get = |name| lookup(name).map(|value| one_line(name, value.as_bytes())).transpose();
    let (pair, token) = (get("aws_access_key_id")?.zip(get("aws_secret_access_key")?), get("aws_session_token")?);
    Ok(pair.map(|(key_id, secret_key)| AwsCredential { key_id, secret_key, token }))
}

async fn profile(access: &Access) -> Result<Option<AwsCredential>, FieldError> {
    let at_home = || access.variable("HOME").map(|home| format!("{home}/.aws/credentials"));
    let text = match access.variable("AWS_SHARED_CREDENTIALS_FILE").or_else(at_home) {
        Some(path) if tokio::fs::try_exists(&path).await.unwrap_or_default() => {
            String::from_utf8_lossy(&token::read_file("the AWS credentials file", &path).await?).into_owned()
        }
        _ => String::new(),
    };
    let chosen = access.variable("AWS_PROFILE");
    let heading = format!("[{}]", chosen.as_deref().unwrap_or("default"));
    let found = keys(|name| {
        let section = text.lines().map(str::trim).skip_while(|line| *line != heading).skip(1);
        let mut pairs = section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
        pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    })?;
    match (found, chosen) {
        // To go on would be to act as someone else.
        (None, Some(_)) => Err(FieldError::new(
            "AWS_PROFILE",
            "the credentials file has no keys for it; `aws configure export-credentials --format env` gives some",
        )),
        (found, _) => Ok(found),
    }
}

async fn instance(access: &Access, transport: &Transport) -> Result<Provider<AwsCredential>, BucketError> {
    const DISABLED: &str = "AWS_EC2_METADATA_DISABLED";
    const ENDPOINT: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT";
    if access.variable(DISABLED).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(FieldError::new(DISABLED, "it is set").into());
    }
    // The library offers its provider only as part of a client.
    let mut builder = AmazonS3Builder::new().with_bucket_name("unused");
    if let Some(endpoint) = access.variable(ENDPOINT) {
        let endpoint = transport::endpoint(ENDPOINT, &endpoint)?;
        builder = builder.with_config(AmazonS3ConfigKey::MetadataEndpoint, without_last_slash(&endpoint));
    }
    let provider =
        builder.with_retry(retry_config()).with_http_connector(transport.clone()).build()?.credentials().clone();
    provider.get_credential().await?;
    Ok(provider)
}

/// Amazon's token service.
#[derive(Clone)]
struct Sts {
    transport: Transport,
    url: String,
    region: String,
}

impl Sts {
    fn new(access: &Access, bucket_region: &str, transport: Transport) -> Result<Self, FieldError> {
        let region = access.variable("AWS_REGION").unwrap_or_else(|| bucket_region.to_owned());
        check_name("AWS_REGION", &region)?;
        let regional = || format!("https://sts.{region}.{}", amazon_domain(&region));
        let url = access.variable("AWS_ENDPOINT_URL_STS").unwrap_or_else(regional);
        Ok(Self { transport, url: transport::endpoint("AWS_ENDPOINT_URL_STS", &url)?.into(), region })
    }

    async fn ask(&self, fields: &[(&str, &str)], signer: Option<&AwsCredential>) -> Issued {
        let mut request = transport::form(&self.url, &[fields, &[("Version", "2011-06-15")]].concat())?;
        if let Some(signer) = signer {
            AwsAuthorizer::new(signer, "sts", &self.region).try_authorize(&mut request, None)?;
        }
        let answer = self.transport.exchange(&request).await?;
        let answer = String::from_utf8_lossy(&answer);
        lease("SessionToken", |name| element(&answer, name))
    }
}

type Issued = Result<Lease<AwsCredential>, BucketError>;

fn lease<'a>(token_name: &'static str, part: impl Fn(&str) -> Option<&'a str>) -> Issued {
    let get = |name| token::required(name, part(name));
    let credential = AwsCredential {
        key_id: get("AccessKeyId")?,
        secret_key: get("SecretAccessKey")?,
        token: Some(get(token_name)?),
    };
    Ok(Lease { credential, expires: token::time("Expiration", part("Expiration"))? })
}

/// IAM roles for service accounts. The library has this too, but puts the token in a URL, where proxies log it.
struct WebIdentity {
    sts: Sts,
    file: String,
    role: String,
    session: String,
}

impl Issuer for WebIdentity {
    type Credential = AwsCredential;
    const NAME: &'static str = "the web identity token";

    async fn issue(&self) -> Issued {
        const FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
        let token = one_line(FILE, &token::read_file(FILE, &self.file).await?)?;
        let fields = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("RoleArn", &self.role),
            ("RoleSessionName", &self.session),
            ("WebIdentityToken", &token),
        ];
        self.sts.ask(&fields, None).await
    }
}

struct AssumedRole {
    sts: Sts,
    own: Provider<AwsCredential>,
    role: String,
}

impl Issuer for AssumedRole {
    type Credential = AwsCredential;
    const NAME: &'static str = "roleARN";

    async fn issue(&self) -> Issued {
        let own = self.own.get_credential().await?;
        let fields = [("Action", "AssumeRole"), ("RoleArn", &self.role), ("RoleSessionName", SESSION_NAME)];
        self.sts.ask(&fields, Some(&own)).await
    }
}

/// EKS Pod Identity, and the task roles of ECS.
struct Container {
    transport: Transport,
    url: String,
    file: Option<String>,
    token: Option<String>,
}

impl Issuer for Container {
    type Credential = AwsCredential;
    const NAME: &'static str = "the container credentials service";

    async fn issue(&self) -> Issued {
        const FILE: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
        let token = match &self.file {
            Some(path) => Some(one_line(FILE, &token::read_file(FILE, path).await?)?),
            None => self.token.clone(),
        };
        let header = token.as_deref().map(|token| ("authorization", token));
        let request = transport::request(Method::GET, &self.url, header.as_slice(), String::new())?;
        let answer = token::parse_json(&self.transport.exchange(&request).await?)?;
        lease("Token", |name| answer[name].as_str())
    }
}
