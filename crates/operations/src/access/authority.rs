//! Turns a token into a caller.

use std::sync::Arc;

use tiphys_gitops::rbac::{Policy, Request, Subject};

use super::kubernetes::{Bearer, Bearers, TRUST};
use super::{Caller, Identity};
use crate::cluster::Doorway;
use crate::{Code, ControlPlane, Error};

#[derive(Clone)]
pub struct Authority(Arc<Inner>);

struct Inner {
    plane: Option<ControlPlane>,
    bearers: Bearers,
    policy: Policy,
}

impl Authority {
    pub fn new(doorway: Doorway, plane: Option<ControlPlane>) -> Self {
        Self(Arc::new(Inner { plane, bearers: Bearers::new(doorway), policy: Policy::default() }))
    }

    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller, Error> {
        let token = token.ok_or_else(|| Code::Unauthenticated.error("no session information"))?;
        let bearer = self.bearers().of(token).await?;
        Ok(Caller::bound((*bearer.identity).clone(), Bound { authority: self.clone(), bearer }))
    }

    pub(super) fn bearers(&self) -> &Bearers {
        &self.0.bearers
    }
}

/// What binds a caller.
pub(super) struct Bound {
    pub(super) authority: Authority,
    bearer: Bearer,
}

impl Bound {
    pub(super) fn allows(&self, request: Request<'_>) -> bool {
        let name = Some(format!("kube:{}", self.bearer.identity.name));
        self.authority.0.policy.allows(&Subject { name, ..Subject::default() }, request)
    }

    pub(super) fn resources_inherit_rights(&self) -> bool {
        false
    }

    pub(super) fn is_control_plane(&self, namespace: &str) -> bool {
        self.authority.0.plane.as_ref().is_some_and(|plane| plane.namespace() == namespace)
    }

    pub(super) async fn bearer(&self, _: &Identity, _: Option<&str>) -> Result<Bearer, Error> {
        Ok(self.bearer.clone())
    }

    pub(super) async fn ended(&self) -> Error {
        loop {
            tokio::time::sleep(TRUST).await;
            if let Err(error) = self.authority.bearers().of(&self.bearer.token).await {
                return error;
            }
        }
    }
}
