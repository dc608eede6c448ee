//! The limits of semaphores.

use super::Service;
use crate::limits::{LimitName, Limits};
use crate::{Caller, Error};

#[derive(Clone, Copy, Debug)]
pub enum LimitVerb {
    Get,
    Create(i32),
    Update(i32),
    Delete,
}

impl Service {
    /// Returns the limit as it then is.
    pub async fn limit(&self, caller: &Caller, name: LimitName, verb: LimitVerb) -> Result<Option<i32>, Error> {
        self.carry_out(caller, async move |service, caller| {
            let cluster = service.cluster_of(caller, Some(service.namespace(&name.namespace)?)).await?;
            let limits = Limits::new(cluster.ok_or(Error::OnlyInCluster("a stored limit"))?, caller.clone());
            match verb {
                LimitVerb::Get => limits.get(&name).await.map(Some),
                LimitVerb::Create(limit) => limits.create(&name, limit).await.map(|()| Some(limit)),
                LimitVerb::Update(limit) => limits.update(&name, limit).await.map(|()| Some(limit)),
                LimitVerb::Delete => limits.delete(&name).await.map(|()| None),
            }
        })
        .await
    }
}
