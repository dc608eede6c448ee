//! Logouts and failed logins. They are in a Secret, so that every replica knows them and a restart forgets none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::secrets::SecretData;

const KEY: &str = "ledger";
const MAX_FAILURES: u32 = 5;
const LOCKOUT_SECONDS: i64 = 300;
/// Past this many, one entry ends all of a user's older sessions, so that no user can fill the Secret.
const MAX_REVOCATIONS_PER_USER: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Ledger {
    /// By subject.
    revoked: BTreeMap<String, Vec<Revocation>>,
    /// By account. Only one that exists gets an entry, so no flood of names can push one out.
    pub(super) failures: BTreeMap<String, Failures>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Revocation {
    /// `None` is each session that was issued no later.
    pub(super) id: Option<String>,
    pub(super) issued: i64,
    pub(super) expires: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Failures {
    count: u32,
    last: i64,
}

impl Failures {
    /// The seconds that are left of a lockout.
    pub(super) fn lockout(self, now: i64) -> Option<i64> {
        Some(self.last.saturating_add(LOCKOUT_SECONDS) - now).filter(|left| self.count >= MAX_FAILURES && *left > 0)
    }

    pub(super) fn add(&mut self, now: i64) {
        let before = if now.saturating_sub(self.last) < LOCKOUT_SECONDS { self.count } else { 0 };
        *self = Self { count: before.saturating_add(1), last: now };
    }
}

impl Ledger {
    pub(super) fn read(secret: &SecretData) -> Self {
        secret.text(KEY).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Also drops what has lapsed.
    pub(super) fn edit(secret: &mut SecretData, now: i64, change: impl FnOnce(&mut Self)) {
        let mut ledger = Self::read(secret);
        change(&mut ledger);
        ledger.failures.retain(|_, failures| now.saturating_sub(failures.last) < LOCKOUT_SECONDS);
        ledger.revoked.values_mut().for_each(|entries| entries.retain(|entry| entry.expires > now));
        ledger.revoked.retain(|_, entries| !entries.is_empty());
        secret.set(KEY, serde_json::to_string(&ledger).expect("its keys are strings"));
    }

    pub(super) fn revoke(&mut self, subject: &str, revocation: Revocation) {
        let entries = self.revoked.entry(subject.to_owned()).or_default();
        entries.push(revocation);
        if entries.len() > MAX_REVOCATIONS_PER_USER {
            let latest = |field: fn(&Revocation) -> i64| entries.iter().map(field).max().unwrap_or_default();
            *entries =
                vec![Revocation { id: None, issued: latest(|one| one.issued), expires: latest(|one| one.expires) }];
        }
    }

    pub(super) fn is_revoked(&self, subject: &str, id: &str, issued: i64) -> bool {
        let covers = |entry: &Revocation| entry.id.as_ref().map_or(issued <= entry.issued, |own| own == id);
        self.revoked.get(subject).is_some_and(|entries| entries.iter().any(covers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_failures_close_together_lock_for_five_minutes() {
        let mut failures = Failures::default();
        [1_000, 2_000, 2_001, 2_002, 2_003].into_iter().for_each(|now| failures.add(now));
        assert_eq!(failures.lockout(2_003), None);
        failures.add(2_004);
        assert_eq!((failures.lockout(2_104), failures.lockout(2_304)), (Some(200), None));
    }

    #[test]
    fn many_logouts_take_little_room_and_all_stay_in_force() {
        let mut secret = SecretData::default();
        for issued in 0..500 {
            let revocation = Revocation { id: Some(issued.to_string()), issued, expires: 1_000 };
            Ledger::edit(&mut secret, issued, |ledger| ledger.revoke("alice", revocation));
        }
        let ledger = Ledger::read(&secret);
        assert!(ledger.revoked["alice"].len() <= MAX_REVOCATIONS_PER_USER);
        assert!((0..500).all(|issued| ledger.is_revoked("alice", &issued.to_string(), issued)));
        assert!(!ledger.is_revoked("alice", "new", 500) && !ledger.is_revoked("bob", "1", 1));
        Ledger::edit(&mut secret, 1_000, |_| {});
        assert!(Ledger::read(&secret).revoked.is_empty());
    }
}
