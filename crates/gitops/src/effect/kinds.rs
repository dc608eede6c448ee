//! Finding a kind that the driver's discovery does not know, perhaps because this very sync has defined it.

use std::task::Poll;

use jiff::{SignedDuration, Timestamp};

use super::link::Subject;
use super::{Address, Answer, Effect, Pass, Refusal, after, doubled};
use crate::discovery::Discovery;
use crate::resource::ResourceKey;

/// A server that is down is asked this often, which takes about five seconds.
const MAX_ROUNDS: u32 = 11;

/// What the cluster last said of one API version.
#[derive(Default)]
pub(super) struct Inquiry {
    served: Discovery,
    failure: Option<Refusal>,
    answered_at: Option<Timestamp>,
    rounds: u32,
    is_in_flight: bool,
}

impl Inquiry {
    pub(super) fn answered(&mut self, answer: Answer, now: Timestamp) {
        (self.is_in_flight, self.answered_at, self.rounds) = (false, Some(now), self.rounds.saturating_add(1));
        self.failure = answer.map(|list| self.served.add_list(&list)).err().filter(|refusal| refusal.code != 404);
    }
}

impl Pass<'_> {
    /// Asks the cluster for an unknown kind until an answer from `deadline` or later still lacks it.
    pub(crate) fn locate(
        &mut self,
        api_version: &str,
        key: &ResourceKey,
        deadline: Timestamp,
    ) -> Poll<Result<Address, Refusal>> {
        let discovery = self.facts.context.discovery;
        if let Some(kind) = discovery.find(api_version, &key.kind) {
            return Poll::Ready(Address::new(kind, key));
        }
        if !is_api_version(api_version) {
            return Poll::Ready(Err(Refusal::own(format!(
                "{api_version:?} cannot be the apiVersion of a {}",
                key.kind
            ))));
        }
        let inquiry = self.link.inquiries.entry(api_version.to_owned()).or_default();
        if let Some(kind) = inquiry.served.find(api_version, &key.kind) {
            return Poll::Ready(Address::new(kind, key));
        }
        let may_recover = inquiry.rounds < MAX_ROUNDS && inquiry.failure.as_ref().is_some_and(Refusal::is_transient);
        if !may_recover && inquiry.answered_at.is_some_and(|time| time >= deadline) {
            return Poll::Ready(Err(inquiry.failure.clone().unwrap_or_else(|| unserved(discovery, api_version, key))));
        }
        let pause = doubled(SignedDuration::from_millis(10), inquiry.rounds, SignedDuration::from_secs(1));
        match inquiry.answered_at.map(|time| after(time, pause)).filter(|due| *due > self.now) {
            _ if inquiry.is_in_flight => {}
            Some(due) => self.link.wake_at(due),
            None => {
                inquiry.is_in_flight = true;
                let api_version = api_version.to_owned();
                self.link.send(Subject::Kinds(api_version.clone()), Effect::Discover { api_version });
            }
        }
        Poll::Pending
    }
}

/// It becomes part of a path.
fn is_api_version(text: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
    };
    text.splitn(2, '/').all(is_name)
}

fn unserved(discovery: &Discovery, api_version: &str, key: &ResourceKey) -> Refusal {
    let ResourceKey { group, kind, namespace, name } = key;
    let (what, advice) = match discovery.preferred(group, kind) {
        Some(served) => (
            format!("version {:?} of ", api_version.rsplit('/').next().unwrap_or_default()),
            format!("Version {:?} of {group}/{kind} is installed", served.version),
        ),
        None => (String::new(), format!("Make sure the {kind:?} CRD is installed")),
    };
    let message = format!(
        "The Kubernetes API could not find {what}{group}/{kind} for requested resource {namespace}/{name}. \
         {advice} on the destination cluster."
    );
    Refusal { code: 404, reason: "NotFound".to_owned(), message }
}
