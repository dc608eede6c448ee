//! What our controller would make of an app that another controller looks after.

use std::sync::Arc;

use tiphys_api::cd::{Application, ApplicationStatus};
use tiphys_gitops::project::{Refusal, check_security};

use super::{Apps, Depth, Version};
use crate::rules::Rules;

pub(crate) struct Opinion {
    pub(crate) status: ApplicationStatus,
    /// Why no sync would run, though the app compares.
    pub(crate) refusal: Option<Refusal>,
    pub(crate) blind_spot: Option<String>,
}

impl Apps {
    /// At the revisions that the app's status speaks of, so that a new commit makes no difference.
    pub(crate) async fn second_opinion(&self, app: &Application, rules: &Arc<Rules>) -> Result<Opinion, crate::Error> {
        let (subject, version) = (self.admit(app.clone(), Arc::clone(rules))?, Version::compared(app));
        // An inspection would keep only the text of a failure. A render that succeeds is cached for it.
        self.render(&subject, &version, &subject.discover().await?).await?;
        let inspection = self.inspect(&subject, &version, Depth::Objects).await?;
        Ok(Opinion {
            status: inspection.status(),
            refusal: check_security(&subject.project, &rules.settings, app.spec.all_sources()).err(),
            blind_spot: inspection.blind_spot(),
        })
    }
}
