//! `tiphys lint`.

use std::path::PathBuf;

use serde_json::{Value, json};
use tiphys_operations::inputs::Diagnostic;
use tiphys_operations::lint::{self, Outcome};

use crate::diagnostics;
use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Syntax, Tone};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Files, or folders to search for .yaml, .yml and .json files; - reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A file or folder of templates that references may resolve to
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    #[command(flatten)]
    report: Report,
    /// Taken because `argo lint` has it: no cluster is ever asked
    #[arg(long, hide = true)]
    offline: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Report {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// How to print the problems
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Print no colors
    #[arg(long)]
    no_color: bool,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    /// With a snippet of the file
    #[default]
    Pretty,
    /// One line each, for editors and grep
    Simple,
    /// One object, for programs
    Json,
}

pub(crate) fn run(args: &Args) -> Result<Verdict, Failure> {
    args.report.show(&lint::check(&args.paths, &args.with))
}

impl Report {
    pub(crate) fn show(&self, outcome: &Outcome) -> Result<Verdict, Failure> {
        let errors = outcome.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        let tally = Tally { errors, warnings: outcome.diagnostics.len() - errors };

        let mut stdout = Stream::stdout().without_color_if(self.no_color);
        match self.output {
            Format::Pretty => {
                diagnostics::write(&mut stdout, &outcome.diagnostics);
                stdout.line(&summary(outcome, tally));
            }
            Format::Simple => stdout.lines(outcome.diagnostics.iter().map(|it| Line::of(Tone::Plain, it.to_string()))),
            Format::Json => stdout.write(Syntax::Json.render(&to_json(outcome, tally))),
        }
        let has_failed = tally.errors > 0 || (self.strict && tally.warnings > 0);
        stdout.finish().map(|()| if has_failed { Verdict::Refused } else { Verdict::Success })
    }
}

#[derive(Clone, Copy)]
struct Tally {
    errors: usize,
    warnings: usize,
}

fn summary(outcome: &Outcome, Tally { errors, warnings }: Tally) -> Line {
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let found = match (errors, warnings) {
        (0, 0) => Line::of(Tone::Good, "no problems"),
        (0, _) => Line::of(Tone::Warning, counted(warnings, "warning")),
        (_, 0) => Line::of(Tone::Bad, counted(errors, "error")),
        _ => Line::of(Tone::Bad, format!("{} and {}", counted(errors, "error"), counted(warnings, "warning"))),
    };
    let checked = format!("Checked {} in {}", counted(outcome.checked, "resource"), counted(outcome.files, "file"));
    let skipped =
        if outcome.skipped == 0 { String::new() } else { format!(", skipped {} of other kinds", outcome.skipped) };
    Line::of(Tone::Plain, format!("{checked}{skipped}: ")).then(found)
}

fn to_json(outcome: &Outcome, tally: Tally) -> Value {
    let problem = |diagnostic: &Diagnostic| {
        let place = diagnostic.place.as_ref();
        let position = place.and_then(|place| place.position());
        json!({
            "severity": diagnostic.severity.as_str(),
            "message": diagnostic.message,
            "file": place.map(|place| &place.source.name),
            "line": position.map(|position| position.line),
            "column": position.map(|position| position.column),
            "field": (!diagnostic.path.is_root()).then(|| diagnostic.path.to_string()),
            "suggestion": diagnostic.suggestion,
        })
    };
    json!({
        "files": outcome.files,
        "checked": outcome.checked,
        "skipped": outcome.skipped,
        "errors": tally.errors,
        "warnings": tally.warnings,
        "problems": outcome.diagnostics.iter().map(problem).collect::<Value>(),
    })
}
