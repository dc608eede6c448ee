//! A set's status, as Argo CD's clients read it. What has not changed keeps its time, so that it needs no write.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tiphys_api::cd::names::{set_condition as type_, set_reason as reason};
use tiphys_api::cd::{
    Application, ApplicationSetApplicationStatus, ApplicationSetCondition as Condition,
    ApplicationSetConditionStatus as Truth, ApplicationSetStatus, HealthStatus, HealthStatusCode, ResourceStatus,
};
use tiphys_api::k8s::Time;
use tiphys_api::names::GROUP;

use super::plan::{Facts, Fault, HELD, Rollout, size_before_hold};

const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub enum Verdict<'a> {
    /// Work is under way, so the conditions stay as they are.
    Open,
    NotGenerated(&'a Fault),
    NotPlanned(&'a Fault),
    /// With no fault, the apps are up to date.
    Generated(&'a [Fault]),
}

/// `rollout` is `None` where the set was not planned, and then stays as it is.
pub fn status(
    facts: Facts<'_>,
    verdict: Verdict<'_>,
    rollout: Option<Option<&Rollout>>,
    now: Timestamp,
) -> ApplicationSetStatus {
    let (old, now) = (&facts.set.status, Time(Timestamp::from_second(now.as_second()).unwrap_or(now)));
    let mut new = old.clone();
    let mut conditions: BTreeMap<_, _> = old.conditions.iter().map(|it| (it.type_.clone(), it.clone())).collect();
    let mut said = conditions_of(verdict);
    // Only a plan can tell that a held deletion is over.
    let is_held = conditions.get(type_::RESOURCES_UP_TO_DATE).and_then(size_before_hold).is_some();
    if is_held && !matches!(verdict, Verdict::Generated(_)) {
        said.retain(|condition| condition.type_ != type_::RESOURCES_UP_TO_DATE);
    }
    if let Some(rollout) = rollout {
        conditions.remove(type_::ROLLOUT_PROGRESSING);
        said.extend(rollout.map(rollout_condition));
        new.application_status = rollout.map(|it| places(it, &old.application_status, &now)).unwrap_or_default();
    }
    for mut condition in said {
        let same = old.conditions.iter().find(|it| (&it.type_, it.status) == (&condition.type_, condition.status));
        condition.last_transition_time = same.map_or(Some(now.clone()), |it| it.last_transition_time.clone());
        conditions.insert(condition.type_.clone(), condition);
    }
    new.conditions = conditions.into_values().collect();
    new.health = health(&new.conditions);
    let most = Some(facts.settings.max_listed).filter(|&most| most > 0).unwrap_or(usize::MAX);
    new.resources = facts.owned().take(most).map(resource).collect();
    new.resources_count = facts.owned().count().try_into().unwrap_or(i64::MAX);
    new
}

fn conditions_of(verdict: Verdict<'_>) -> Vec<Condition> {
    let generated = "Successfully generated parameters for all Applications";
    let generated = condition(type_::PARAMETERS_GENERATED, true, reason::PARAMETERS_GENERATED, generated);
    let (fault, message, parameters) = match verdict {
        Verdict::Open => return Vec::new(),
        Verdict::Generated([]) => {
            let up_to_date = |type_, holds| {
                condition(type_, holds, reason::UP_TO_DATE, "All applications have been generated successfully")
            };
            return vec![
                up_to_date(type_::ERROR_OCCURRED, false),
                up_to_date(type_::RESOURCES_UP_TO_DATE, true),
                generated,
            ];
        }
        Verdict::Generated([fault, others @ ..]) if others.is_empty() || fault.reason == HELD => {
            (fault, fault.message.clone(), generated)
        }
        Verdict::Generated([fault, others @ ..]) => {
            (fault, format!("{} (and {} more)", fault.message, others.len()), generated)
        }
        Verdict::NotPlanned(fault) => (fault, fault.message.clone(), generated),
        Verdict::NotGenerated(fault) => {
            let failed = condition(type_::PARAMETERS_GENERATED, false, reason::ERROR_OCCURRED, &fault.message);
            (fault, fault.message.clone(), failed)
        }
    };
    vec![
        condition(type_::ERROR_OCCURRED, true, fault.reason, &message),
        condition(type_::RESOURCES_UP_TO_DATE, false, reason::ERROR_OCCURRED, &message),
        parameters,
    ]
}

fn rollout_condition(rollout: &Rollout) -> Condition {
    let Some(step) = rollout.step else {
        return condition(
            type_::ROLLOUT_PROGRESSING,
            false,
            reason::ROLLOUT_COMPLETE,
            "ApplicationSet Rollout has completed",
        );
    };
    let message = format!("ApplicationSet is performing rollout of step {}", step + 1);
    condition(type_::ROLLOUT_PROGRESSING, true, reason::MODIFIED, &message)
}

fn condition(type_: &str, holds: bool, reason: &str, message: &str) -> Condition {
    Condition {
        type_: type_.to_owned(),
        status: if holds { Truth::True } else { Truth::False },
        reason: reason.to_owned(),
        message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
        last_transition_time: None,
    }
}

fn places(
    rollout: &Rollout,
    old: &[ApplicationSetApplicationStatus],
    now: &Time,
) -> Vec<ApplicationSetApplicationStatus> {
    let old: BTreeMap<_, _> = old.iter().map(|entry| (&entry.application, entry)).collect();
    let entries = rollout.apps.iter().map(|(name, place)| {
        let same = old.get(name).filter(|entry| entry.status == place.code);
        ApplicationSetApplicationStatus {
            application: name.clone(),
            status: place.code,
            step: place.step.map_or_else(|| "-1".to_owned(), |step| (step + 1).to_string()),
            message: place.message.to_owned(),
            target_revisions: place.revisions.clone(),
            last_transition_time: same.map_or(Some(now.clone()), |entry| entry.last_transition_time.clone()),
        }
    });
    entries.collect()
}

fn health(conditions: &[Condition]) -> Option<HealthStatus> {
    let by_urgency = [
        (type_::ERROR_OCCURRED, HealthStatusCode::Degraded),
        (type_::ROLLOUT_PROGRESSING, HealthStatusCode::Progressing),
        (type_::RESOURCES_UP_TO_DATE, HealthStatusCode::Healthy),
    ];
    by_urgency.into_iter().find_map(|(type_, code)| {
        let holding = conditions.iter().find(|it| it.type_ == type_ && it.status == Truth::True)?;
        Some(HealthStatus::new(code, &holding.message))
    })
}

fn resource(app: &Application) -> ResourceStatus {
    ResourceStatus {
        group: GROUP.to_owned(),
        version: "v1alpha1".to_owned(),
        kind: Application::KIND.to_owned(),
        namespace: app.namespace().to_owned(),
        name: app.name().to_owned(),
        status: app.status.sync.status,
        health: app.status.health.status.map(|code| HealthStatus::new(code, "")),
        ..ResourceStatus::default()
    }
}
