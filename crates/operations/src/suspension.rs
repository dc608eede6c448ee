//! What a suspended workflow waits for, and whether an answer will do.

use std::collections::BTreeMap;

use tiphys_api::workflow::{NodePhase, NodeStatus, NodeType, Parameter, Workflow};
use tiphys_workflow::run::NodeSetting;

use crate::Selector;
use crate::nodes::{field, template_name};
use crate::workflows::Change;

/// An output of a suspend node that whoever resumes it supplies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Question {
    pub name: String,
    pub description: String,
    /// Any text will do, if empty.
    pub choices: Vec<String>,
    pub default: Option<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResumeError {
    #[error("it is not suspended")]
    NotSuspended,
    #[error("no suspended step matches the selector")]
    NoMatch,
    #[error("no suspended step asks for a value named {0:?}, or it has been set already")]
    Unasked(String),
    #[error("a step can be set to Succeeded, Failed or Error, not to {0}")]
    NotAnEnd(NodePhase),
    #[error("give a phase, a message or an output to set")]
    NothingToSet,
    #[error("the output {0:?} has no default: give it with -p {0}=VALUE")]
    Unanswered(String),
    #[error("{name} must be one of {}, not {value:?}", choices.join(", "))]
    NotAChoice { name: String, value: String, choices: Vec<String> },
}

impl Question {
    /// The value that the output gets from `answer`, or from no answer.
    pub fn accept(&self, answer: Option<&str>) -> Result<String, ResumeError> {
        match answer {
            None => self.default.clone().ok_or_else(|| ResumeError::Unanswered(self.name.clone())),
            Some(value) if self.choices.is_empty() || self.choices.iter().any(|one| one == value) => Ok(value.into()),
            Some(value) => Err(ResumeError::NotAChoice {
                name: self.name.clone(),
                value: value.into(),
                choices: self.choices.clone(),
            }),
        }
    }
}

pub fn is_waiting(node: &NodeStatus) -> bool {
    node.type_ == NodeType::Suspend && node.phase == NodePhase::Running
}

/// Whether a node waits with no end in sight, as far as the workflow's templates tell.
pub fn awaits_person(workflow: &Workflow, node: &NodeStatus) -> bool {
    let templates = workflow.spec.templates.iter().chain(workflow.status.stored_templates.values());
    let mut pauses = templates.filter(|it| it.name == template_name(node)).filter_map(|it| it.suspend.as_ref());
    is_waiting(node) && pauses.next().is_none_or(|pause| pause.duration.is_empty())
}

/// Whether `resume` has anything to do.
pub fn is_suspended(workflow: &Workflow) -> bool {
    workflow.spec.suspend == Some(true) || workflow.status.nodes.values().any(is_waiting)
}

/// By Argo's convention, an input of the same name describes a supplied output.
pub fn questions(node: &NodeStatus) -> Vec<Question> {
    let question = |output: &Parameter| {
        let source = output.value_from.as_ref().filter(|source| source.supplied.is_some())?;
        let input = node.inputs.as_ref().and_then(|inputs| inputs.parameter(&output.name));
        let both = || std::iter::once(output).chain(input);
        Some(Question {
            name: output.name.clone(),
            description: both().find_map(|parameter| parameter.description.clone()).unwrap_or_default(),
            choices: both().map(|parameter| &parameter.enum_).find(|all| !all.is_empty()).cloned().unwrap_or_default(),
            default: source.default.clone().or_else(|| input?.value.clone()),
        })
    };
    node.outputs.iter().flat_map(|outputs| &outputs.parameters).filter_map(question).collect()
}

/// What to ask of a run so that the suspend nodes that `selector` matches go on with `answers`.
pub(crate) fn plan_resume(
    workflow: &Workflow,
    selector: &Selector,
    answers: &BTreeMap<String, String>,
) -> Result<Vec<Change>, ResumeError> {
    let chosen: Vec<_> = waiting(workflow, selector).map(|node| (node, questions(node))).collect();
    let resumes_workflow = selector.is_empty() && workflow.spec.suspend == Some(true);
    if chosen.is_empty() && !resumes_workflow {
        return Err(if selector.is_empty() { ResumeError::NotSuspended } else { ResumeError::NoMatch });
    }
    require_asked(&chosen, answers)?;
    let answer = |question: &Question| {
        Ok((question.name.clone(), question.accept(answers.get(&question.name).map(String::as_str))?))
    };
    let nodes = chosen.iter().map(|(node, asked)| {
        Ok(Change::ResumeNode { node: node.id.clone(), outputs: asked.iter().map(answer).collect::<Result<_, _>>()? })
    });
    nodes.chain(resumes_workflow.then_some(Ok(Change::ResumeWorkflow))).collect()
}

/// What to change so that the suspend nodes that `selector` matches have this setting.
pub(crate) fn plan_setting(
    workflow: &Workflow,
    selector: &Selector,
    setting: &NodeSetting,
) -> Result<Vec<Change>, ResumeError> {
    let chosen: Vec<_> = waiting(workflow, selector).map(|node| (node, questions(node))).collect();
    match setting.phase {
        Some(phase) if !phase.is_completed() => return Err(ResumeError::NotAnEnd(phase)),
        _ if *setting == NodeSetting::default() => return Err(ResumeError::NothingToSet),
        _ if chosen.is_empty() => return Err(ResumeError::NoMatch),
        _ => require_asked(&chosen, &setting.outputs)?,
    }
    let answer = |question: &Question| {
        let value = match setting.outputs.get(&question.name) {
            Some(given) => question.accept(Some(given)),
            None => Ok(question.default.clone().filter(|_| setting.phase == Some(NodePhase::Succeeded))?),
        };
        Some(value.map(|value| (question.name.clone(), value)))
    };
    let changes = chosen.iter().map(|(node, asked)| {
        let outputs = asked.iter().filter_map(answer).collect::<Result<_, _>>()?;
        Ok(Change::SetNode { node: node.id.clone(), setting: NodeSetting { outputs, ..setting.clone() } })
    });
    changes.collect()
}

pub(crate) fn asks_for_any(workflow: &Workflow, selector: &Selector, answers: &BTreeMap<String, String>) -> bool {
    waiting(workflow, selector).flat_map(questions).any(|question| answers.contains_key(&question.name))
}

fn require_asked(
    chosen: &[(&NodeStatus, Vec<Question>)],
    answers: &BTreeMap<String, String>,
) -> Result<(), ResumeError> {
    let is_asked = |name: &String| chosen.iter().flat_map(|(_, asked)| asked).any(|question| question.name == *name);
    answers.keys().find(|name| !is_asked(name)).map_or(Ok(()), |name| Err(ResumeError::Unasked(name.clone())))
}

fn waiting<'a>(workflow: &'a Workflow, selector: &Selector) -> impl Iterator<Item = &'a NodeStatus> {
    workflow.status.nodes.values().filter(|node| is_waiting(node) && selector.matches(|name| field(node, name)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tiphys_api::json::Json;

    use super::*;

    fn suspended() -> Workflow {
        let workflow = Workflow::from_json(json!({"status": {"nodes": {
            "a": {"id": "a", "displayName": "approve", "type": "Suspend", "phase": "Running",
                  "inputs": {"parameters": [{"name": "go", "enum": ["yes", "no"]}]},
                  "outputs": {"parameters": [{"name": "go", "valueFrom": {"supplied": {}}},
                                             {"name": "note", "valueFrom": {"supplied": {}, "default": "none"}}]}},
            "b": {"id": "b", "displayName": "pause", "type": "Suspend", "phase": "Running"},
        }}}));
        workflow.unwrap()
    }

    fn plan(selector: &str, answers: &[(&str, &str)]) -> Result<Vec<Change>, ResumeError> {
        let answers = answers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        plan_resume(&suspended(), &selector.parse().unwrap(), &answers)
    }

    #[test]
    fn every_waiting_node_goes_on_with_its_answers_and_defaults() {
        let outputs = [("go".into(), "yes".into()), ("note".into(), "none".into())].into();
        let pause = Change::ResumeNode { node: "b".into(), outputs: BTreeMap::new() };
        assert_eq!(
            plan("", &[("go", "yes")]),
            Ok(vec![Change::ResumeNode { node: "a".into(), outputs }, pause.clone()])
        );
        assert_eq!(plan("displayName=pause", &[]), Ok(vec![pause]));
    }

    #[test]
    fn setting_a_node_takes_defaults_only_when_it_succeeds() {
        let set = |phase, go: &str| {
            let setting = NodeSetting { phase, outputs: [("go".into(), go.into())].into(), ..NodeSetting::default() };
            let changes = plan_setting(&suspended(), &"displayName=approve".parse().unwrap(), &setting)?;
            let [Change::SetNode { setting, .. }] = &changes[..] else { panic!("{changes:?}") };
            Ok(Vec::from_iter(setting.outputs.values().cloned()))
        };
        assert_eq!(set(None, "no"), Ok(vec!["no".to_owned()]));
        assert_eq!(set(Some(NodePhase::Succeeded), "no"), Ok(vec!["no".to_owned(), "none".to_owned()]));
        assert_eq!(set(Some(NodePhase::Running), "no"), Err(ResumeError::NotAnEnd(NodePhase::Running)));
        assert!(matches!(set(None, "maybe"), Err(ResumeError::NotAChoice { .. })));
    }

    #[test]
    fn answers_that_do_not_fit_resume_nothing() {
        assert_eq!(plan("", &[]), Err(ResumeError::Unanswered("go".into())));
        assert_eq!(plan("", &[("og", "yes")]), Err(ResumeError::Unasked("og".into())));
        assert!(matches!(plan("", &[("go", "maybe")]), Err(ResumeError::NotAChoice { .. })));
        assert_eq!(plan("displayName=other", &[]), Err(ResumeError::NoMatch));
    }
}
