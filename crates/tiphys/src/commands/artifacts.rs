//! The `--artifacts` flag.

use std::path::Path;

use tiphys_api::workflow::Workflow;
use tiphys_operations::workflows::Workflows;

use crate::exit::{Failure, Verdict};
use crate::print::{Line, Stream, Tone};

pub(super) const FLAG: &str = "--artifacts";
/// A loop may have made thousands.
const MAX_LISTED: usize = 10;

pub(super) fn prepare(folder: &Path) -> Result<(), Failure> {
    std::fs::create_dir_all(folder).map_err(Failure::trying_to(format!("create {}", folder.display())))
}

/// Unpacks a run's output artifacts, and says on standard error where they are.
pub(super) async fn export(workflows: &Workflows, workflow: &Workflow, folder: &Path) -> Result<Verdict, Failure> {
    let exported = workflows.runs(FLAG)?.export_artifacts(workflow, folder).await;
    let mut stderr = Stream::stderr();
    let mut saved = 0;
    for artifact in &exported {
        let path = artifact.path.display();
        match &artifact.outcome {
            Err(error) => stderr.line(&Line::of(Tone::Bad, "error: ").plain(format!("cannot save {path}: {error}"))),
            Ok(()) => {
                saved += 1;
                stderr.lines((saved <= MAX_LISTED).then(|| Line::of(Tone::Faint, "Saved ").plain(path.to_string())));
            }
        }
    }
    if saved > MAX_LISTED {
        stderr.line(&Line::of(Tone::Faint, format!("Saved {} more in {}", saved - MAX_LISTED, folder.display())));
    }
    if exported.is_empty() {
        stderr.line(&Line::of(Tone::Faint, format!("note: {} has no output artifacts", workflow.name())));
    }
    Ok(if saved == exported.len() { Verdict::Success } else { Verdict::Failed })
}
