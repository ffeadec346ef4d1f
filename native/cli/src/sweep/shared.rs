//! Gives the command line the options that every runner takes.

use std::path::Path;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use cufaultinj_sweep::session::{Shared, Spelling};

pub struct SharedArgs(pub Shared);

fn argument(Spelling { name, value, help }: Spelling) -> Arg {
    let argument = Arg::new(name).long(name).help(help);
    let check = move |text: &str| {
        let checked = Shared::default().set(name, text, Path::new(""));
        checked.map(|()| text.to_owned())
    };
    match value {
        None => argument.action(ArgAction::SetTrue),
        Some(value) => (argument.value_name(value).action(ArgAction::Append)).value_parser(check),
    }
}

impl clap::Args for SharedArgs {
    fn augment_args(command: Command) -> Command {
        command.args(Shared::spellings().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SharedArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut shared = Shared::default();
        for Spelling { name, .. } in Shared::spellings() {
            for text in matches.get_raw(name).into_iter().flatten() {
                let set = shared.set(name, &text.to_string_lossy(), Path::new(""));
                set.map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, why))?;
            }
        }
        Ok(SharedArgs(shared))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
