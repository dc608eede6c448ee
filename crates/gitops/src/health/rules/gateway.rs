//! The Gateway API. Every kind reports the same three conditions: for itself, or once for each thing that it joins.

use tiphys_api::cd::HealthStatusCode::{Degraded, Healthy, Progressing};

use super::{Field, Health, unreported};
use crate::health::field::{Conditions, Sign};

const TROUBLE: [Sign; 6] = [
    ("ResolvedRefs", "False", Degraded),
    ("Accepted", "False", Degraded),
    ("ResolvedRefs", "Unknown", Progressing),
    ("Accepted", "Unknown", Progressing),
    ("Programmed", "False", Progressing),
    ("Programmed", "Unknown", Progressing),
];

/// What one controller says of an object, or of a part of it.
struct Report<'a> {
    /// Empty for the object itself.
    subject: String,
    conditions: Conditions<'a>,
}

pub(super) fn class(object: Field) -> Health {
    verdict(object, [own_report(object)])
}

pub(super) fn gateway(object: Field) -> Health {
    let own = own_report(object);
    if own.conditions.iter().next().is_none() || own.conditions.predate(object.generation()) {
        return unreported(object);
    }
    verdict(object, [own].into_iter().chain(reports(object, "status.listeners", "Listener", "name")))
}

/// Controllers leave behind their reports on parents that the route no longer names, so those on an earlier spec are
/// passed over.
pub(super) fn route(object: Field) -> Health {
    let reports = reports(object, "status.parents", "Parent", "parentRef.name");
    verdict(object, reports.filter(|report| !report.conditions.predate(object.generation())))
}

pub(super) fn policy(object: Field) -> Health {
    verdict(object, reports(object, "status.ancestors", "Ancestor", "ancestorRef.name"))
}

fn own_report(object: Field<'_>) -> Report<'_> {
    Report { subject: String::new(), conditions: object.conditions() }
}

fn reports<'a>(object: Field<'a>, list: &str, role: &'a str, name: &'a str) -> impl Iterator<Item = Report<'a>> {
    object.items(list).map(move |entry| Report {
        subject: format!("{role} {}: ", entry.text(name)),
        conditions: entry.conditions_at("conditions"),
    })
}

/// The worst of the reports. One without conditions says nothing.
fn verdict<'a>(object: Field, reports: impl IntoIterator<Item = Report<'a>>) -> Health {
    let said = reports.into_iter().filter(|report| report.conditions.iter().next().is_some());
    let verdicts = said.map(|Report { subject, conditions }| {
        let stale = conditions.predate(object.generation()).then(|| unreported(object));
        match stale.or_else(|| conditions.judge(&TROUBLE)) {
            Some(trouble) => Health::new(trouble.status, subject + &trouble.message),
            None => Health::new(Healthy, format!("{} is healthy", object.text("kind"))),
        }
    });
    verdicts.min_by_key(|health| health.status).unwrap_or_else(|| unreported(object))
}
