//! Validation, the run state machine and pod building.
