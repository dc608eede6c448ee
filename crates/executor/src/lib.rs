//! What runs before and beside a step: inputs, outputs, progress and artifacts.
