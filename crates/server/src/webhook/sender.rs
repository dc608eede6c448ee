//! Which forge a request claims to come from, and whether it does.

use std::collections::HashMap;

use axum::http::HeaderMap;
use data_encoding::HEXLOWER_PERMISSIVE;
use ring::hmac::{self, Algorithm, HMAC_SHA1_FOR_LEGACY_USE_ONLY, HMAC_SHA256};

use super::Refusal;
use super::payload::json_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sender {
    /// Also Forgejo and Gogs.
    Gitea,
    GitHub,
    GitLab,
    BitbucketCloud,
    BitbucketServer,
}

impl Sender {
    /// In the order in which they are told apart: Gitea sends GitHub's headers too.
    pub(crate) const ALL: [Self; 5] =
        [Self::Gitea, Self::GitHub, Self::GitLab, Self::BitbucketCloud, Self::BitbucketServer];

    pub(crate) fn secret_key(self) -> &'static str {
        match self {
            Self::Gitea => "webhook.gogs.secret",
            Self::GitHub => "webhook.github.secret",
            Self::GitLab => "webhook.gitlab.secret",
            Self::BitbucketCloud => "webhook.bitbucket.uuid",
            Self::BitbucketServer => "webhook.bitbucketserver.secret",
        }
    }

    fn event(self, headers: &HeaderMap) -> Option<&str> {
        match self {
            Self::Gitea => header(headers, "x-gitea-event").or(header(headers, "x-gogs-event")),
            Self::GitHub => header(headers, "x-github-event"),
            Self::GitLab => header(headers, "x-gitlab-event"),
            Self::BitbucketCloud => header(headers, "x-hook-uuid").and(header(headers, "x-event-key")),
            Self::BitbucketServer => header(headers, "x-event-key"),
        }
    }
}

pub(super) struct Delivery<'h> {
    pub(super) sender: Sender,
    pub(super) event: &'h str,
    headers: &'h HeaderMap,
}

impl<'h> Delivery<'h> {
    pub(super) fn of(headers: &'h HeaderMap) -> Result<Self, Refusal> {
        let mut known = Sender::ALL.into_iter().filter_map(|sender| Some((sender, sender.event(headers)?)));
        match known.next() {
            Some((sender, event)) => Ok(Self { sender, event, headers }),
            None if headers.contains_key("x-vss-activityid") => Err(Refusal::AzureDevOps),
            None => Err(Refusal::UnknownSender),
        }
    }

    /// Once any forge has a secret all need one, or a forger would only have to claim to be another.
    pub(super) fn verify(&self, body: &[u8], secrets: &HashMap<Sender, Vec<u8>>) -> Result<(), Refusal> {
        let key = self.sender.secret_key();
        match secrets.get(&self.sender) {
            Some(secret) if self.proves(body, secret) => Ok(()),
            Some(_) => Err(Refusal::Forged(key)),
            None if secrets.is_empty() => Ok(()),
            None => Err(Refusal::NoSecret(key)),
        }
    }

    fn proves(&self, body: &[u8], secret: &[u8]) -> bool {
        let header = |name| header(self.headers, name);
        // Of a form, GitHub signs the whole and Gitea the JSON in it.
        let signed = if self.sender == Sender::Gitea { json_of(body) } else { body.into() };
        let is_signed = |algorithm: Algorithm, hex: &str| {
            let tag = HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).unwrap_or_default();
            hmac::verify(&hmac::Key::new(algorithm, secret), &signed, &tag).is_ok()
        };
        let has_hub_signature = || match header("x-hub-signature-256")
            .or(header("x-hub-signature"))
            .and_then(|text| text.split_once('='))
        {
            Some(("sha256", hex)) => is_signed(HMAC_SHA256, hex),
            Some(("sha1", hex)) => is_signed(HMAC_SHA1_FOR_LEGACY_USE_ONLY, hex),
            _ => false,
        };
        let has_token = |name| header(name).is_some_and(|token| is_same(token.as_bytes(), secret));
        match self.sender {
            Sender::Gitea => header("x-gitea-signature")
                .or(header("x-gogs-signature"))
                .is_some_and(|hex| is_signed(HMAC_SHA256, hex)),
            Sender::GitHub | Sender::BitbucketServer => has_hub_signature(),
            Sender::GitLab => has_token("x-gitlab-token"),
            Sender::BitbucketCloud => has_hub_signature() || has_token("x-hook-uuid"),
        }
    }
}

/// Whether a request proves to be from the forge that a webhook client of Workflows names.
pub(crate) fn is_from(forge: &str, secret: &[u8], headers: &HeaderMap, body: &[u8]) -> bool {
    let sender = match forge {
        "github" => Sender::GitHub,
        "gitlab" => Sender::GitLab,
        "bitbucket" => Sender::BitbucketCloud,
        "bitbucketserver" => Sender::BitbucketServer,
        _ => return false,
    };
    sender.event(headers).is_some_and(|event| Delivery { sender, event, headers }.proves(body, secret))
}

/// In a time that does not depend on where they differ.
fn is_same(given: &[u8], secret: &[u8]) -> bool {
    let key = hmac::Key::new(HMAC_SHA256, secret);
    hmac::verify(&key, given, hmac::sign(&key, secret).as_ref()).is_ok()
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in GitHub's page on validating deliveries.
    const SECRET: &str = "It's a Secret to Everybody";
    const BODY: &[u8] = b"Hello, World!";
    const TAG: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    fn verify(headers: &[(&'static str, &str)], body: &[u8], secrets: &[(Sender, &str)]) -> Result<(), Refusal> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let secrets = secrets.iter().map(|&(sender, secret)| (sender, secret.into())).collect();
        Delivery::of(&headers)?.verify(body, &secrets)
    }

    #[test]
    fn each_forge_is_believed_only_with_its_own_proof() {
        let named = format!("sha256={TAG}");
        for (sender, event, proof) in [
            (Sender::GitHub, "x-github-event", ("x-hub-signature-256", &*named)),
            (Sender::Gitea, "x-gitea-event", ("x-gitea-signature", TAG)),
            (Sender::Gitea, "x-gogs-event", ("x-gogs-signature", TAG)),
            (Sender::BitbucketServer, "x-event-key", ("x-hub-signature", &named)),
            (Sender::GitLab, "x-gitlab-event", ("x-gitlab-token", SECRET)),
            (Sender::BitbucketCloud, "x-event-key", ("x-hook-uuid", SECRET)),
        ] {
            let (headers, forged) = ([(event, "push"), proof], Err(Refusal::Forged(sender.secret_key())));
            assert_eq!(verify(&headers, BODY, &[(sender, SECRET)]), Ok(()));
            assert_eq!(verify(&headers, BODY, &[(sender, "another")]), forged);
            assert!(verify(&headers[..1], BODY, &[(sender, SECRET)]).is_err());
            if proof.1 != SECRET {
                assert_eq!(verify(&headers, b"Hello, World?", &[(sender, SECRET)]), forged);
            }
        }
    }

    #[test]
    fn gitea_signs_the_field_of_a_form() {
        let headers = [("x-gitea-event", "push"), ("x-gitea-signature", TAG)];
        assert_eq!(verify(&headers, b"payload=Hello%2C+World%21", &[(Sender::Gitea, SECRET)]), Ok(()));
    }

    #[test]
    fn bitbucket_cloud_may_sign_in_place_of_naming_its_uuid() {
        let headers =
            [("x-event-key", "repo:push"), ("x-hook-uuid", "1"), ("x-hub-signature", &format!("sha256={TAG}"))];
        let secrets = [(Sender::BitbucketCloud, SECRET)];
        assert!(verify(&headers, BODY, &secrets).is_ok() && verify(&headers, b"other", &secrets).is_err());
    }

    #[test]
    fn claiming_to_be_a_forge_without_a_secret_works_only_if_none_has_one() {
        let headers = [("x-gitlab-event", "Push Hook")];
        assert_eq!(verify(&headers, BODY, &[]), Ok(()));
        assert_eq!(
            verify(&headers, BODY, &[(Sender::GitHub, SECRET)]),
            Err(Refusal::NoSecret("webhook.gitlab.secret"))
        );
    }
}
