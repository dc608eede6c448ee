//! A run's copies of its templates are in its status, which whoever may update the Workflow may write. Under
//! restrictions, they are believed only as far as nobody else can have changed them.

use std::collections::BTreeMap;

use tiphys_api::workflow::{Template, Workflow, WorkflowSpec};
use tiphys_workflow::Library;

use super::config::Config;
use super::policy;

#[derive(Default)]
pub(super) enum Custody {
    /// Nothing vouches for them.
    #[default]
    Broken,
    /// It was unfinished when this leader began, so the copies are an earlier leader's.
    Inherited,
    /// Those of the run that an edit or a conflict has interrupted.
    Kept(Box<WorkflowSpec>, BTreeMap<String, Template>),
}

impl Custody {
    pub(super) fn of(Workflow { status, .. }: &Workflow) -> Self {
        let spec = status.stored_workflow_template_spec.clone();
        spec.map_or(Self::Broken, |spec| Self::Kept(spec, status.stored_templates.clone()))
    }

    /// Puts back what the run had, or else takes the templates as they are now.
    pub(super) fn restore(&self, config: &Config, workflow: &mut Workflow, library: &Library) -> Result<(), String> {
        let (spec, templates) = match self {
            _ if config.referencing.is_none() => return Ok(()),
            Self::Inherited => return Ok(()),
            Self::Kept(spec, templates) => (spec.clone(), templates.clone()),
            Self::Broken => {
                let gone =
                    "its template is gone, and `templateReferencing` allows no retry from the workflow's own copy";
                (Box::new(policy::joined(config, &workflow.spec, library).ok_or(gone)??), BTreeMap::new())
            }
        };
        (workflow.status.stored_workflow_template_spec, workflow.status.stored_templates) = (Some(spec), templates);
        Ok(())
    }
}
