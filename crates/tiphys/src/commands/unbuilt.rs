//! Flags of `argocd` that are refused by name, with the reason.

use std::ffi::OsStr;
use std::marker::PhantomData;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

pub(super) trait Flags {
    /// Long names with spaces between them, and why they are refused.
    const REFUSED: &[(&str, &str)];
}

/// Flatten it into a verb's flags. Parsing fails if one is given, so it holds nothing.
#[derive(Debug)]
pub(super) struct Unbuilt<T>(PhantomData<T>);

impl<T: Flags> Args for Unbuilt<T> {
    fn augment_args(command: Command) -> Command {
        let flags = T::REFUSED.iter().flat_map(|&(names, why)| names.split(' ').map(move |name| (name, why)));
        command.args(flags.map(|(name, why)| {
            let flag = Arg::new(name).long(name).hide(true).global(true);
            flag.num_args(0..=1).default_missing_value("").value_parser(Refusal { name, why })
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T> FromArgMatches for Unbuilt<T> {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(PhantomData))
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

#[derive(Clone)]
struct Refusal {
    name: &'static str,
    why: &'static str,
}

impl TypedValueParser for Refusal {
    type Value = ();

    /// The value is not repeated, since it may be a token.
    fn parse_ref(&self, command: &Command, _: Option<&Arg>, _: &OsStr) -> Result<(), clap::Error> {
        let message = format!("--{} is not supported: {}\n", self.name, self.why);
        Err(clap::Error::raw(ErrorKind::UnknownArgument, message).with_cmd(command))
    }
}
