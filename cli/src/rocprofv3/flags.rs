//! Has clap parse the [table](super::table) as rocprofv3's own parser would.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use clap::builder::ValueParser;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};

use super::table::{self, Fate, Flag, Takes};

/// The group of the flags that are refused, which is said whether or not there is a program.
pub const REFUSED: &str = "refused-flags";

const HEADING: &str = "rocprofv3's flags, which also write its files (put -- before CMD)";
const MISSING_DASHES: &str = "if this is the program, put `--` before it";

const FORMATS: [&str; 5] = ["csv", "pftrace", "rocpd", "json", "otf2"];

/// Those that were given. Where one is repeated, the last counts.
#[derive(Default)]
pub struct Flags(BTreeMap<&'static str, Vec<OsString>>);

impl Flags {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn words(&self, name: &str) -> &[OsString] {
        debug_assert!(table::all().any(|flag| flag.name == name), "{name}");
        self.0.get(name).map_or(&[], |words| words)
    }

    /// An empty one is as good as none, as when a script's variable is unset.
    pub(super) fn word(&self, name: &str) -> Option<&OsStr> {
        self.words(name).last().map(|word| &**word).filter(|word| !word.is_empty())
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.word(name).map(|word| word.to_string_lossy().into())
    }

    pub(super) fn switch(&self, name: &str) -> Option<bool> {
        self.word(name).map(|word| word == "true")
    }

    pub(super) fn is_on(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }

    /// In the table's order, less the switches that were turned off.
    pub(super) fn in_use(&self) -> impl Iterator<Item = Flag> {
        table::all().filter(|flag| match flag.takes {
            Takes::Switch => self.is_on(flag.name),
            _ => self.0.contains_key(flag.name),
        })
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = table::all().filter(|flag| matches.contains_id(flag.name)).map(|flag| {
            let words = matches.get_many::<OsString>(flag.name).into_iter().flatten();
            (flag.name, words.cloned().collect())
        });
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|more| self.0.extend(more.0))
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let refused = table::all().filter(|flag| matches!(flag.fate, Fate::Refused(_)));
        let group = ArgGroup::new(REFUSED).multiple(true).args(refused.map(|flag| flag.name));
        command.args(table::all().map(argument)).group(group)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn argument(Flag { name, short, takes, fate }: Flag) -> Arg {
    let arg = Arg::new(name).long(name).short(short).help_heading(HEADING);
    let arg =
        arg.action(ArgAction::Set).overrides_with(name).value_parser(ValueParser::os_string());
    let arg = match takes {
        Takes::Switch => {
            arg.value_name("BOOL").num_args(0..=1).default_missing_value("true").value_parser(truth)
        }
        Takes::One(what) => arg.value_name(what),
        Takes::Words(what @ "FORMAT") => {
            arg.value_name(what).num_args(1..).value_delimiter(',').value_parser(format)
        }
        Takes::Words(what) => arg.value_name(what).num_args(0..),
    };
    match fate {
        Fate::Shown(help) => arg.help(help),
        _ => arg.hide(true),
    }
}

fn truth(word: &str) -> Result<OsString, String> {
    match &*word.to_ascii_lowercase() {
        "y" | "yes" | "t" | "true" | "on" | "1" => Ok("true".into()),
        "n" | "no" | "f" | "false" | "off" | "0" => Ok("false".into()),
        _ => Err(format!("write true, false or nothing; {MISSING_DASHES}")),
    }
}

fn format(word: &str) -> Result<OsString, String> {
    let known = FORMATS.into_iter().find(|known| known.eq_ignore_ascii_case(word));
    known.map(OsString::from).ok_or_else(|| {
        format!("write csv, pftrace or rocpd, and use `roctap export` for others; {MISSING_DASHES}")
    })
}

#[cfg(test)]
impl Flags {
    pub(super) fn of(line: &str) -> Self {
        use clap::{Args, FromArgMatches};
        let command = Self::augment_args(Command::new("record").no_binary_name(true));
        Self::from_arg_matches(&command.try_get_matches_from(line.split(' ')).unwrap()).unwrap()
    }
}
