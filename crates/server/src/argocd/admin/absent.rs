//! The methods of features that are not built. A list of what cannot exist is empty; any other call says why it fails.

use serde_json::json;
use tiphys_operations::Code;

use super::{Call, Reply, Service, list};
use crate::{Failure, Shared};

/// Each is a signature, and a REST binding.
type Methods<const N: usize> = [(&'static str, &'static str); N];

const WRITE_REPOSITORIES: Methods<6> = [
    ("ListWriteRepositories(RepoQuery) Empty", "GET /api/v1/write-repositories"),
    ("GetWrite(RepoQuery) Empty", "GET /api/v1/write-repositories/{repo}"),
    ("CreateWriteRepository(RepoCreateRequest) Empty", "POST /api/v1/write-repositories repo"),
    ("UpdateWriteRepository(RepoUpdateRequest) Empty", "PUT /api/v1/write-repositories/{repo.repo} repo"),
    ("DeleteWriteRepository(RepoQuery) Empty", "DELETE /api/v1/write-repositories/{repo}"),
    ("ValidateWriteAccess(RepoAccessQuery) Empty", "POST /api/v1/write-repositories/{repo}/validate repo"),
];
const WRITE_CREDENTIALS: Methods<4> = [
    ("ListWriteRepositoryCredentials(RepoCredsQuery) Empty", "GET /api/v1/write-repocreds"),
    ("CreateWriteRepositoryCredentials(RepoCredsCreateRequest) Empty", "POST /api/v1/write-repocreds creds"),
    ("UpdateWriteRepositoryCredentials(RepoCredsUpdateRequest) Empty", "PUT /api/v1/write-repocreds/{creds.url} creds"),
    ("DeleteWriteRepositoryCredentials(RepoCredsQuery) Empty", "DELETE /api/v1/write-repocreds/{url}"),
];
const GPG_KEYS: Methods<4> = [
    ("List(KeyQuery) Empty", "GET /api/v1/gpgkeys"),
    ("Get(KeyQuery) Empty", "GET /api/v1/gpgkeys/{keyID}"),
    ("Create(KeyRequest) Empty", "POST /api/v1/gpgkeys publickey"),
    ("Delete(KeyQuery) Empty", "DELETE /api/v1/gpgkeys"),
];
const NOTIFICATIONS: Methods<3> = [
    ("ListServices(Empty) Empty", "GET /api/v1/notifications/services"),
    ("ListTemplates(Empty) Empty", "GET /api/v1/notifications/templates"),
    ("ListTriggers(Empty) Empty", "GET /api/v1/notifications/triggers"),
];

pub(super) fn with_write_repositories(service: Service) -> Service {
    answering(service, WRITE_REPOSITORIES, no_hydrator)
}

pub(super) fn with_write_credentials(service: Service) -> Service {
    answering(service, WRITE_CREDENTIALS, no_hydrator)
}

pub(super) fn gpg_keys() -> Service {
    let messages = "KeyQuery: 1 keyID\nKeyRequest: 1 publickey GnuPGPublicKey, 2 upsert bool\n";
    let [all, others @ ..] = GPG_KEYS;
    let service = answering(Service::new("gpgkey.GPGKeyService", messages), [all], |_, _| async { list([]) });
    answering(service, others, |_, _| async {
        refusal("GPG keys are not supported, since signatures are not verified")
    })
}

pub(super) fn notifications() -> Service {
    answering(Service::new("notification.NotificationService", ""), NOTIFICATIONS, |_, _| async {
        Ok(json!({"items": []}))
    })
}

fn answering<F: Future<Output = Reply> + 'static, const N: usize>(
    service: Service,
    methods: Methods<N>,
    handler: fn(Shared, Call) -> F,
) -> Service {
    methods.into_iter().fold(service, |service, (signature, rest)| service.unary(signature, &[rest], handler))
}

async fn no_hydrator(_: Shared, _: Call) -> Reply {
    refusal("repositories to write to are not supported, since the source hydrator is not")
}

fn refusal(why: &str) -> Reply {
    Err(Failure::new(Code::Unimplemented, why))
}
