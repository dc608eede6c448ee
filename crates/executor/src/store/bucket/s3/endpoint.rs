//! The address and region of a bucket.

use reqwest::{Method, Url};
use tiphys_api::workflow::S3Bucket;

use crate::store::FieldError;
use crate::store::bucket::BucketError;
use crate::store::bucket::key::check_name;
use crate::store::bucket::transport::{self, Transport};

pub(super) const DEFAULT_REGION: &str = "us-east-1";
const GLOBAL_HOST: &str = "s3.amazonaws.com";

pub(super) struct Endpoint<'a> {
    spec: &'a S3Bucket,
    url: Url,
    is_virtual_hosted: bool,
}

impl<'a> Endpoint<'a> {
    pub(super) fn of(spec: &'a S3Bucket) -> Result<Self, FieldError> {
        check_name("bucket", &spec.bucket)?;
        if !spec.region.is_empty() {
            check_name("region", &spec.region)?;
        }
        if spec.endpoint.trim_end_matches('/').contains('/') {
            return Err(FieldError::new("endpoint", "it must be HOST or HOST:PORT; `insecure: true` selects HTTP"));
        }
        let scheme = if spec.insecure == Some(true) { "http" } else { "https" };
        let url = transport::endpoint("endpoint", &format!("{scheme}://{}", spec.endpoint))?;
        let host = url.domain().unwrap_or_default();
        let is_virtual_hosted = match spec.addressing_style.as_str() {
            "path" => false,
            "virtual-hosted" if url.domain().is_some() => true,
            "virtual-hosted" => return Err(FieldError::new("addressingStyle", "virtual-hosted needs a host name")),
            // A name with a dot would not match the server's wildcard certificate.
            "" => {
                (is_amazon(host) || host == "storage.googleapis.com" || host.ends_with(".aliyuncs.com"))
                    && spec.bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            }
            other => {
                return Err(FieldError::new("addressingStyle", format!("{other:?} is not path or virtual-hosted")));
            }
        };
        let endpoint = Self { spec, url, is_virtual_hosted };
        transport::endpoint("bucket", &endpoint.bucket_url(DEFAULT_REGION))?;
        Ok(endpoint)
    }

    pub(super) fn is_amazon(&self) -> bool {
        self.url.domain().is_some_and(is_amazon)
    }

    /// Amazon's global endpoint serves one region only, and sends the others' requests away.
    pub(super) fn bucket_url(&self, region: &str) -> String {
        let (scheme, bucket) = (self.url.scheme(), &self.spec.bucket);
        let host = match self.url.authority() {
            GLOBAL_HOST if region != DEFAULT_REGION => format!("s3.{region}.{}", amazon_domain(region)),
            host => host.to_owned(),
        };
        if self.is_virtual_hosted {
            format!("{scheme}://{bucket}.{host}")
        } else {
            format!("{scheme}://{host}/{bucket}")
        }
    }

    /// The region as given, as in the host's name, or as the server says, which it does even to a stranger.
    pub(super) async fn region(&self, transport: &Transport) -> Result<String, BucketError> {
        if let Some(region) = self.stated_region() {
            return Ok(region.to_owned());
        }
        let request = transport::request(Method::HEAD, &self.bucket_url(DEFAULT_REGION), &[], String::new())?;
        let response = transport::retrying(|| async {
            let response = transport.send(request.clone()).await?;
            if response.status().is_server_error() { transport::accept(response).await } else { Ok(response) }
        });
        let response = response.await?;
        let region = response.headers().get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
        let region = region.filter(|region| !region.is_empty()).unwrap_or(DEFAULT_REGION);
        check_name("x-amz-bucket-region", region)?;
        Ok(region.to_owned())
    }

    fn stated_region(&self) -> Option<&str> {
        if !self.spec.region.is_empty() {
            return Some(&self.spec.region);
        }
        let host = self.url.domain().filter(|host| is_amazon(host))?;
        let label = host.rsplit('.').skip_while(|label| *label != "amazonaws").nth(1)?;
        let label = if label == "vpce" { host.rsplit('.').skip_while(|label| *label != "vpce").nth(1)? } else { label };
        let region = label.strip_prefix("s3-").unwrap_or(label);
        (region.matches('-').count() >= 2).then_some(region)
    }
}

fn is_amazon(host: &str) -> bool {
    host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn")
}

pub(super) fn amazon_domain(region: &str) -> &'static str {
    if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(endpoint: &str, bucket: &str, style: &str) -> S3Bucket {
        S3Bucket {
            endpoint: endpoint.into(),
            bucket: bucket.into(),
            addressing_style: style.into(),
            ..Default::default()
        }
    }

    #[test]
    fn the_style_follows_the_host_and_the_name_unless_it_is_given() {
        for (endpoint, bucket, style, url) in [
            ("s3.amazonaws.com", "b", "", "https://b.s3.eu-west-1.amazonaws.com"),
            ("s3.amazonaws.com", "b.c", "", "https://s3.eu-west-1.amazonaws.com/b.c"),
            ("s3.amazonaws.com", "b", "path", "https://s3.eu-west-1.amazonaws.com/b"),
            ("minio:9000", "b", "", "https://minio:9000/b"),
            ("minio:9000", "b", "virtual-hosted", "https://b.minio:9000"),
        ] {
            assert_eq!(Endpoint::of(&spec(endpoint, bucket, style)).unwrap().bucket_url("eu-west-1"), url);
        }
    }

    #[test]
    fn an_amazon_host_may_name_its_region() {
        for (endpoint, region) in [
            ("s3.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("s3-us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("s3.dualstack.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("bucket.vpce-1a-2b.s3.us-east-2.vpce.amazonaws.com", Some("us-east-2")),
            ("s3-accelerate.amazonaws.com", None),
            ("s3.amazonaws.com", None),
        ] {
            assert_eq!(Endpoint::of(&spec(endpoint, "b", "")).unwrap().stated_region(), region, "{endpoint}");
        }
    }
}
