//! The results as Markdown tables: the figures, and the ratios beside their targets.

use super::catalog::{self, Against, Metric, Target, Workload};
use super::results::{Contender, Entry, Measurement, Results};

pub(super) fn tables(results: &Results) -> String {
    let shrunk = if results.shrink == 1 { String::new() } else { format!(", at 1/{} of each size", results.shrink) };
    let mut lines = vec![format!("On {}{shrunk}.\n", results.machine)];
    lines.extend(head(&["workload", "contender", "wall time", "CPU time", "memory", "API requests"]));
    for workload in catalog::workloads() {
        let entries = Contender::ALL.into_iter().filter_map(|contender| results.best(workload.name, contender));
        lines.extend(entries.map(figures));
    }
    lines.push(String::new());
    lines.extend(head(&["workload", "Tiphys in", "against", "result", "at most", "met"]));
    for workload in catalog::workloads() {
        lines.extend(workload.targets.iter().filter_map(|target| judge(results, workload, target)));
    }
    lines.join("\n") + "\n"
}

fn head(titles: &[&str]) -> [String; 2] {
    [row(titles), row(&vec!["---"; titles.len()])]
}

fn row(cells: &[&str]) -> String {
    format!("| {} |", cells.join(" | "))
}

fn figures(Entry { workload, contender, requeue_time, measurement, .. }: &Entry) -> String {
    let notes: Vec<_> = [requeue_time, &measurement.stopped_at].into_iter().flatten().map(String::as_str).collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    let [wall, cpu, memory] = Metric::ALL.map(|metric| figure(metric, measurement).unwrap_or_default());
    let requests = measurement.api_server_cpu_seconds.map(|_| measurement.requests.values().sum::<u64>().to_string());
    let contender = format!("{}{notes}", contender.title());
    row(&[&format!("`{workload}`"), &contender, &wall, &cpu, &memory, &requests.unwrap_or_default()])
}

pub(super) fn figure(metric: Metric, measurement: &Measurement) -> Option<String> {
    let bound = if measurement.stopped_at.is_some() { "more than " } else { "" };
    Some(format!("{bound}{}", amount(metric, metric.of(measurement)?)))
}

fn judge(results: &Results, workload: &Workload, &Target { metric, against, limit }: &Target) -> Option<String> {
    let own = &results.best(workload.name, Contender::Tiphys)?.measurement;
    let (title, other) = match against {
        Against::Rival(rival) => (rival.title().to_owned(), Some(&results.best(workload.name, rival)?.measurement)),
        Against::Workload(name) => (format!("`{name}`"), Some(&results.best(name, Contender::Tiphys)?.measurement)),
        Against::Nothing => (String::new(), None),
    };
    let value = metric.of(own)? / other.map_or(Some(1.0), |other| metric.of(other))?;
    let show = |value| if other.is_some() { ratio(value) } else { amount(metric, value) };
    let (may_be_higher, may_be_lower) = (own.stopped_at.is_some(), other.is_some_and(|it| it.stopped_at.is_some()));
    let result = match (may_be_higher, may_be_lower) {
        (false, false) => show(value),
        (true, false) => format!("more than {}", show(value)),
        (false, true) => format!("less than {}", show(value)),
        (true, true) => "unknown".to_owned(),
    };
    let verdict = match limit {
        None => "",
        Some(limit) if value <= limit && !may_be_higher => "yes",
        Some(limit) if value > limit && !may_be_lower => "**no**",
        Some(_) => "unknown",
    };
    let (name, limit) = (format!("`{}`", workload.name), limit.map(show).unwrap_or_default());
    Some(row(&[&name, metric.title(), &title, &result, &limit, verdict]))
}

fn amount(metric: Metric, value: f64) -> String {
    let (unit, size) = match metric {
        Metric::Wall | Metric::Cpu if value < 1.0 => ("ms", 1e-3),
        Metric::Wall | Metric::Cpu => ("s", 1.0),
        Metric::Memory if value < 1024.0 => ("bytes", 1.0),
        Metric::Memory if value < 1024.0 * 1024.0 => ("KiB", 1024.0),
        Metric::Memory => ("MiB", 1024.0 * 1024.0),
    };
    format!("{} {unit}", digits(value / size))
}

fn ratio(value: f64) -> String {
    if value > 0.0 && value < 1.0 { format!("1/{}", digits(1.0 / value)) } else { digits(value) }
}

/// Three that are significant, without zeros at the end of a fraction.
fn digits(value: f64) -> String {
    let scale = [(10.0, 100.0), (100.0, 10.0)].into_iter().find(|(below, _)| value < *below).map_or(1.0, |it| it.1);
    ((value * scale).round() / scale + 0.0).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line that judges a refresh against Argo, whose target is a quarter. A negative time is one at the cap.
    fn judged(tiphys: f64, argo: &[f64]) -> String {
        let entry = |contender, seconds: f64| {
            let stopped_at = (seconds < 0.0).then(|| "0 of 1".to_owned());
            Entry::now(
                "apps-refresh",
                contender,
                None,
                Measurement { stopped_at, ..Measurement::of_time(seconds.abs()) },
            )
        };
        let rivals = argo.iter().map(|seconds| entry(Contender::Argo, *seconds));
        let entries = rivals.chain([entry(Contender::Tiphys, tiphys)]).collect();
        let text = tables(&Results { machine: String::new(), shrink: 1, entries });
        text.rsplit_once("tuned Argo | ").unwrap().1.trim().to_owned()
    }

    #[test]
    fn the_peers_fastest_finished_tuning_counts() {
        assert_eq!(judged(1.0, &[9.0, 4.5, -2.0]), "1/4.5 | 1/4 | yes |");
        assert_eq!(judged(1.0, &[9.0, 3.0]), "1/3 | 1/4 | **no** |");
    }

    #[test]
    fn a_time_at_the_cap_proves_only_what_a_lower_bound_can() {
        assert_eq!(judged(1.0, &[-600.0]), "less than 1/600 | 1/4 | yes |");
        assert_eq!(judged(300.0, &[-600.0]), "less than 1/2 | 1/4 | unknown |");
        assert_eq!(judged(-600.0, &[300.0]), "more than 2 | 1/4 | **no** |");
        assert_eq!(judged(-600.0, &[-6000.0]), "unknown | 1/4 | unknown |");
    }
}
