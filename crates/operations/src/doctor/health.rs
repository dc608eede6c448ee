//! The kinds that Argo CD judges and Tiphys does not.

use std::collections::{BTreeMap, BTreeSet};

use tiphys_api::cd::Application;
use tiphys_gitops::glob;
use tiphys_gitops::health::Checks;

use super::{Gravity, Report, Subject};

const JUDGED_BY_ARGO: &str = include_str!("health_kinds.txt");
/// How many apps a finding names.
const NAMED_APPS: usize = 3;

/// Goes by what Argo CD lists, so that an app that cannot be rendered here counts too.
pub(super) fn check<'a>(apps: impl Iterator<Item = &'a Application>, checks: &Checks, report: &mut Report) {
    let mut users = BTreeMap::<_, BTreeSet<_>>::new();
    for app in apps {
        for object in &app.status.resources {
            users.entry((object.group.as_str(), object.kind.as_str())).or_default().insert(app.name());
        }
    }
    for ((group, kind), apps) in users {
        if checks.judges(group, kind) || !is_judged_by_argo(group, kind) {
            continue;
        }
        let named = apps.iter().take(NAMED_APPS).copied().collect::<Vec<_>>().join(", ");
        let more = apps.len().checked_sub(NAMED_APPS).filter(|more| *more > 0);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        let message = format!(
            "this kind would lose its health check, so no sync would wait for it (in {named}{more}): give the controller \
             Argo CD's scripts with --health-scripts, or put a script in argocd-cm"
        );
        report.add(Gravity::Different, &Subject::new(&format!("{kind}.{group}"), "", ""), "", message);
    }
}

fn is_judged_by_argo(group: &str, kind: &str) -> bool {
    let mut rows = JUDGED_BY_ARGO.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
    rows.any(|(groups, kinds)| glob::matches(groups, group) && kinds.split(' ').any(|it| glob::matches(it, kind)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_known_by_its_name_or_by_a_pattern() {
        assert!(
            is_judged_by_argo("flagger.app", "Canary") && is_judged_by_argo("sql.cnrm.cloud.google.com", "SQLUser")
        );
        assert!(!is_judged_by_argo("flagger.app", "MetricTemplate") && !is_judged_by_argo("", "ConfigMap"));
    }
}
