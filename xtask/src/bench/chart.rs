//! Tiphys beside tuned Argo and the floor, as bars. Each group has a linear scale of its own, which its longest bar fills.

use super::catalog::{self, Metric};
use super::report::figure;
use super::results::{Contender, Measurement, Results};
use crate::Result;

const CONTENDERS: [(Contender, &str); 3] =
    [(Contender::Tiphys, "#0b6bcb"), (Contender::Argo, "#e8833a"), (Contender::Floor, "#9aa4af")];
const MARGIN: usize = 16;
const COLUMN: usize = 290;
/// It leaves room in the column for the figure.
const LONGEST_BAR: f64 = 170.0;
const LINE: usize = 16;

pub(super) fn svg(results: &Results) -> Result<String> {
    let mut shapes = Vec::new();
    for (place, (contender, colour)) in CONTENDERS.into_iter().enumerate() {
        shapes.push(bar(MARGIN + 110 * place, MARGIN, 12.0, colour, contender.title()));
    }
    for (column, metric) in Metric::ALL.into_iter().enumerate() {
        shapes.push(text(MARGIN + COLUMN * column, MARGIN + 2 * LINE, r##"fill="#59636e""##, metric.title()));
    }
    let top = MARGIN + 7 * LINE / 2;
    let mut y = top;
    for workload in catalog::workloads() {
        let of = |(contender, colour)| Some((&results.best(workload.name, contender)?.measurement, colour));
        let is_timed = |contender| of(contender).is_some_and(|(it, _)| it.wall_seconds.is_some());
        if !CONTENDERS[..2].iter().copied().all(is_timed) {
            continue;
        }
        shapes.push(text(MARGIN, y, r#"font-weight="600""#, workload.title));
        let group: Vec<_> = CONTENDERS.into_iter().filter_map(of).collect();
        for (column, metric) in Metric::ALL.into_iter().enumerate() {
            shapes.extend(bars(MARGIN + COLUMN * column, y + LINE + 2, metric, &group));
        }
        y += LINE * (group.len() + 2);
    }
    if y == top {
        return Err("no workload has been timed on both Tiphys and Argo".into());
    }
    let shrunk = if results.shrink == 1 { String::new() } else { format!(" At 1/{} of each size.", results.shrink) };
    let foot = format!("Shorter is better. On {}.{shrunk}", results.machine);
    shapes.push(text(MARGIN, y, r##"fill="#59636e""##, &foot));
    let (width, height) = (2 * MARGIN + Metric::ALL.len() * COLUMN, y + LINE + MARGIN);
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">
<title>Wall time, CPU time and memory of Tiphys and of tuned Argo</title>
<rect width="{width}" height="{height}" rx="6" fill="#fff"/>
{}
</svg>
"##,
        shapes.join("\n")
    ))
}

fn bars(x: usize, y: usize, metric: Metric, group: &[(&Measurement, &str)]) -> Vec<String> {
    let longest = group.iter().filter_map(|(it, _)| metric.of(it)).fold(f64::MIN_POSITIVE, f64::max);
    let drawn = group.iter().enumerate().filter_map(|(place, (measurement, colour))| {
        let length = (metric.of(measurement)? / longest * LONGEST_BAR).max(1.0);
        Some(bar(x, y + LINE * place, length, colour, &figure(metric, measurement)?))
    });
    drawn.collect()
}

fn bar(x: usize, y: usize, length: f64, colour: &str, label: &str) -> String {
    let label = text(x + length as usize + 6, y, "", label);
    format!(r#"<rect x="{x}" y="{y}" width="{length:.1}" height="12" fill="{colour}"/>{label}"#)
}

/// `y` is the top of the line.
fn text(x: usize, y: usize, style: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x}" y="{}" {style}>{words}</text>"#, y + 10)
}

#[cfg(test)]
mod tests {
    use super::super::results::Entry;
    use super::*;

    #[test]
    fn bars_are_in_proportion_and_a_workload_without_argo_is_left_out() {
        let times =
            [("apps", Contender::Tiphys, 10.0), ("apps", Contender::Argo, 100.0), ("chain", Contender::Tiphys, 7.0)];
        let entries =
            times.map(|(name, contender, time)| Entry::now(name, contender, None, Measurement::of_time(time)));
        let chart = svg(&Results { machine: "<two> cores".into(), shrink: 1, entries: entries.into() }).unwrap();
        for part in [r#"width="17.0""#, r#"width="170.0""#, ">100 s<", "&lt;two>"] {
            assert!(chart.contains(part), "{part} is not in {chart}");
        }
        assert!(!chart.contains("chain"));
    }
}
