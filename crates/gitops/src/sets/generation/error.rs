//! Why a set gave no Applications.

use std::fmt::Display;

use tiphys_api::cd::names::set_reason;

use crate::render::SourceError;

/// The message leads from the generator, through the file or element, to the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct GenerateError {
    message: String,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// A server failed, and may answer the next time.
    Fetching,
    Generating,
    Rendering,
}

impl GenerateError {
    pub(super) fn new(cause: impl Display) -> Self {
        Self { message: cause.to_string(), stage: Stage::Generating }
    }

    /// For the set's condition.
    pub fn reason(&self) -> &'static str {
        match self.stage {
            Stage::Fetching | Stage::Generating => set_reason::GENERATION_ERROR,
            Stage::Rendering => set_reason::RENDER_TEMPLATE_PARAMS_ERROR,
        }
    }

    /// Whether trying again is worth it before anything has changed.
    pub fn is_transient(&self) -> bool {
        self.stage == Stage::Fetching
    }
}

/// Why a step of generation has no result.
pub(super) enum Halt {
    /// For an answer, which has been noted as needed.
    Waiting,
    Failed(GenerateError),
}

pub(super) type Result<T, E = Halt> = std::result::Result<T, E>;

pub(super) fn fail(cause: impl Display) -> Halt {
    Halt::Failed(GenerateError::new(cause))
}

impl Halt {
    /// Puts the place before the cause.
    pub(super) fn within(self, place: impl Display) -> Self {
        self.map(|error| GenerateError { message: format!("{place}: {}", error.message), ..error })
    }

    pub(super) fn while_rendering(self) -> Self {
        self.map(|error| GenerateError { stage: Stage::Rendering, ..error })
    }

    fn map(self, change: impl FnOnce(GenerateError) -> GenerateError) -> Self {
        match self {
            Self::Waiting => Self::Waiting,
            Self::Failed(error) => Self::Failed(change(error)),
        }
    }
}

impl From<&SourceError> for Halt {
    fn from(error: &SourceError) -> Self {
        let stage = if error.is_transient() { Stage::Fetching } else { Stage::Generating };
        Self::Failed(GenerateError { message: error.message.clone(), stage })
    }
}

/// Goes on past a step that waits, so that one round gathers every query. A failure counts only when all before it
/// have results, so the same fault is reported in whatever order the answers come.
pub(super) fn gather<T>(steps: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut results = Some(Vec::new());
    for step in steps {
        match (step, &mut results) {
            (Ok(result), Some(results)) => results.push(result),
            (Ok(_), None) => {}
            (Err(Halt::Waiting), _) => results = None,
            (Err(Halt::Failed(_)), None) => break,
            (Err(failure), Some(_)) => return Err(failure),
        }
    }
    results.ok_or(Halt::Waiting)
}
