//! A token for Amazon's EKS: a presigned call of `sts:GetCallerIdentity`, which the cluster makes on our behalf.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use data_encoding::HEXLOWER;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::{digest, hmac};
use tiphys_api::cd::{AwsAuthConfig, ExecProviderConfig};
use tiphys_executor::AwsIdentity;

use super::connection::Issued;

/// EKS takes a token for 15 minutes, but temporary keys may have as few as three left.
const LIFE: SignedDuration = SignedDuration::from_mins(3);
const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SIGNED_HEADERS: &str = "host;x-k8s-aws-id";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `variables` are laid over those of this process.
pub(super) async fn token(aws: &AwsAuthConfig, mut variables: BTreeMap<String, String>) -> Result<Issued, String> {
    variables.extend((!aws.profile.is_empty()).then(|| ("AWS_PROFILE".to_owned(), aws.profile.clone())));
    let identity = AwsIdentity::find(&aws.role_arn, variables).await.map_err(|error| error.to_string())?;
    let now = Timestamp::now();
    let token = format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(presign(&identity, &aws.cluster_name, now)));
    Ok(Issued { token: Some(token), identity: None, expires: Some(now + LIFE) })
}

/// What a call of Argo CD's own helper for AWS asks for. That program is not in our image.
pub fn stands_in_for(program: &ExecProviderConfig) -> Option<AwsAuthConfig> {
    let mut words = program.args.iter().map(String::as_str);
    if !Path::new(&program.command).ends_with("argocd-k8s-auth") || words.next() != Some("aws") {
        return None;
    }
    let mut aws = AwsAuthConfig::default();
    while let Some(word) = words.next() {
        let (flag, value) = word.split_once('=').or_else(|| Some((word, words.next()?)))?;
        let field = match flag {
            "--cluster-name" => &mut aws.cluster_name,
            "--role-arn" => &mut aws.role_arn,
            "--profile" => &mut aws.profile,
            _ => return None,
        };
        value.clone_into(field);
    }
    Some(aws)
}

/// Signature Version 4, in the query.
fn presign(identity: &AwsIdentity, cluster: &str, now: Timestamp) -> String {
    let AwsIdentity { key_id, secret_key, token, region, sts_host } = identity;
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let scope = format!("{}/{region}/sts/aws4_request", now.strftime("%Y%m%d"));
    let credential = format!("{key_id}/{scope}");
    let mut fields = BTreeMap::from([
        ("Action", "GetCallerIdentity"),
        ("Version", "2011-06-15"),
        ("X-Amz-Algorithm", ALGORITHM),
        ("X-Amz-Credential", &credential),
        ("X-Amz-Date", &time),
        ("X-Amz-Expires", "60"),
        ("X-Amz-SignedHeaders", SIGNED_HEADERS),
    ]);
    fields.extend(token.as_deref().map(|token| ("X-Amz-Security-Token", token)));
    let pairs = fields.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED)));
    let query = Vec::from_iter(pairs).join("&");

    let hash = |text: &str| HEXLOWER.encode(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let request = format!("GET\n/\n{query}\nhost:{sts_host}\nx-k8s-aws-id:{cluster}\n\n{SIGNED_HEADERS}\n{}", hash(""));
    let signed = format!("{ALGORITHM}\n{time}\n{scope}\n{}", hash(&request));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let signature = scope.split('/').chain([signed.as_str()]).fold(format!("AWS4{secret_key}").into_bytes(), sign);
    format!("https://{sts_host}/?{query}&X-Amz-Signature={}", HEXLOWER.encode(&signature))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_botocore() {
        let identity = AwsIdentity {
            key_id: "AKIDEXAMPLE".into(),
            secret_key: "secret/key+1".into(),
            token: Some("session/token+=".into()),
            region: "eu-west-1".into(),
            sts_host: "sts.eu-west-1.amazonaws.com".into(),
        };
        let url = presign(&identity, "prod", "2026-01-02T03:04:05Z".parse().unwrap());
        assert!(url.starts_with("https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&"), "{url}");
        assert!(url.ends_with("=f04caac087d4cee05da01efe28f4d376948cdd5f2395c45e88f15ee2de3f402e"), "{url}");
    }

    #[test]
    fn only_the_helper_for_aws_is_stood_in_for() {
        let asked = |command: &str, args: &str| {
            let args = args.split(' ').map(Into::into).collect();
            stands_in_for(&ExecProviderConfig { command: command.into(), args, ..Default::default() })
        };
        let aws = asked("/usr/local/bin/argocd-k8s-auth", "aws --cluster-name prod --role-arn=arn:r").unwrap();
        assert_eq!([aws.cluster_name, aws.role_arn], ["prod", "arn:r"]);
        assert_eq!([asked("argocd-k8s-auth", "gcp"), asked("other", "aws")], [None, None]);
    }
}
