//! The arguments of `launcher run`, which the controller writes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use tiphys_launcher::TERMINATION_LOG;

use crate::Error;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub command: Vec<OsString>,
    /// The containers that must succeed first.
    pub after: Vec<String>,
    /// How often a failing command is run in all, with a `pause` between.
    pub attempts: u32,
    pub pause: Duration,
    pub keep_stdout: bool,
    pub keep_log: bool,
    /// The paths of the input artifacts that no other pod shares.
    pub inputs: Vec<PathBuf>,
    /// The paths to hand to the executor at the end, and the folders that it can see for itself.
    pub outputs: Vec<String>,
    pub shared: Vec<PathBuf>,
    /// Files to write first, which stand for arguments that are too long for Linux.
    pub files: BTreeMap<PathBuf, String>,
    pub message_file: PathBuf,
}

impl Plan {
    pub(crate) fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Self, Error> {
        let mut plan = Self { attempts: 1, message_file: TERMINATION_LOG.into(), ..Self::default() };
        for flag in arguments.by_ref().take_while(|argument| argument != "--") {
            let flag = flag.to_string_lossy();
            let (name, value) = flag.split_once('=').unwrap_or((&flag, ""));
            plan.set(name, value).ok_or_else(|| Error::Usage(format!("{flag} is not a valid flag of the launcher")))?;
        }
        plan.command = arguments.collect();
        Ok(plan)
    }

    fn set(&mut self, name: &str, value: &str) -> Option<()> {
        match name {
            "--after" => self.after.push(value.into()),
            "--attempts" => self.attempts = value.parse().ok()?,
            "--pause-ms" => self.pause = Duration::from_millis(value.parse().ok()?),
            "--keep-stdout" => self.keep_stdout = true,
            "--keep-log" => self.keep_log = true,
            "--input" => self.inputs.push(value.into()),
            "--output" => self.outputs.push(value.into()),
            "--shared" => self.shared.push(value.into()),
            "--append" => {
                let (file, piece) = value.split_once('=')?;
                self.files.entry(file.into()).or_default().push_str(piece);
            }
            "--message-file" => self.message_file = value.into(),
            _ => return None,
        }
        Some(())
    }
}
