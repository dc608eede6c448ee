//! `tiphys completion`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::exit::{Failure, Verdict};
use crate::print::Stream;

#[derive(Debug, Args)]
#[command(after_help = "\
To turn it on, add one of these to your shell's start-up file:
  source <(tiphys completion bash)
  source <(tiphys completion zsh)
  tiphys completion fish | source")]
pub(crate) struct Completion {
    shell: Shell,
}

impl Completion {
    pub(crate) fn execute(self) -> Result<Verdict, Failure> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tiphys", &mut script);
        let mut stdout = Stream::stdout();
        stdout.write(script);
        stdout.finish().map(|()| Verdict::Success)
    }
}
