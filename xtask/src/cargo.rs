//! Builds the workspace's programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::{Result, output_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Profile {
    Debug,
    Release,
}

pub(crate) fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub(crate) fn target_folder() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| workspace().join("target"), PathBuf::from)
}

pub(crate) fn build_tiphys(profile: Profile) -> Result<PathBuf> {
    program_built_by(&mut build("tiphys", profile))
}

/// The launcher runs in users' images, which may have no C library, so it is linked statically.
pub(crate) fn build_launcher(profile: Profile) -> Result<PathBuf> {
    let mut command = build("tiphys-launcher", profile);
    // Naming the target keeps the flag from procedural macros, which cannot be static.
    command.args(["--target", "host-tuple"]).env("RUSTFLAGS", "-C target-feature=+crt-static");
    program_built_by(command.env_remove("CARGO_ENCODED_RUSTFLAGS"))
}

fn build(package: &str, profile: Profile) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(["build", "--locked", "--message-format", "json-render-diagnostics", "--package", package]);
    command.args((profile == Profile::Release).then_some("--release")).current_dir(workspace());
    command
}

fn program_built_by(command: &mut Command) -> Result<PathBuf> {
    let messages = output_of(command)?;
    let mut programs = messages.lines().filter_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    });
    programs.next_back().ok_or_else(|| format!("{command:?} built no program").into())
}
