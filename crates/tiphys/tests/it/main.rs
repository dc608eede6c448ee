//! Tests that drive the `tiphys` program as a user does.

mod appsets;
mod cases;
mod cluster;
mod corpus;
mod examples;
mod full_disk;
mod install;
mod interrupts;
mod limits;
mod lint;
mod lint_gitops;
mod preview;
mod running;
mod saved_files;
mod server;
mod stored;
mod support;
mod terminal;
mod why;
