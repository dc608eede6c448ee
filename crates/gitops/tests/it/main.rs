#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as the tests do")]

mod actions;
mod comparing;
mod destination;
mod generation;
mod health;
mod lua;
mod project;
mod settings;
mod sync;
mod windows;
