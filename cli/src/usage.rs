//! Parses the command line, and shows the help or the complaint that it may lead to.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Error, Parser, ValueEnum};

use crate::Command;
use crate::formats::Format;
use crate::inspect::check_runnable;
use crate::status::Status;
use crate::terminal::{escape, shell_word};

/// clap's complaints quote arguments as they are, and a wildcard may have put any file's name there.
pub fn parse() -> Result<Command, Error> {
    Command::try_parse().map_err(|error| {
        let escaped = env::args_os().map(|word| escape(&word.to_string_lossy()));
        let mut harmless =
            Command::try_parse_from(escaped).err().unwrap_or(Error::new(error.kind()));
        if let Some(tip) = env::args_os().nth(1).and_then(|first| tip(&harmless, first)) {
            harmless.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
        }
        harmless
    })
}

/// For one who has left out the subcommand, as other profilers have none, or the format.
fn tip(error: &Error, first: OsString) -> Option<StyledStr> {
    let is_of_first = |kind| error.get(kind).is_some_and(|it| *it.to_string() == *first);
    let (path, word) = (Path::new(&first), shell_word(&first));
    let tip = match error.kind() {
        ErrorKind::InvalidSubcommand if !is_of_first(ContextKind::InvalidSubcommand) => {
            return None;
        }
        ErrorKind::InvalidSubcommand if check_runnable(&first).is_ok() => {
            format!("to profile a program, run `roctap record -- {word}`")
        }
        ErrorKind::InvalidSubcommand if path.exists() => {
            format!("to see what a recording or a trace holds, run `roctap report {word}`")
        }
        ErrorKind::UnknownArgument if is_of_first(ContextKind::InvalidArg) => {
            "options follow a subcommand, as in `roctap record -o run -- ./app`".into()
        }
        ErrorKind::MissingRequiredArgument
            if error.get(ContextKind::InvalidArg)?.to_string().contains("--format") =>
        {
            let formats = Format::value_variants().iter().filter_map(Format::to_possible_value);
            let names = Vec::from_iter(formats.map(|it| it.get_name().to_owned()));
            format!("the formats are {}", names.join(", "))
        }
        _ => return None,
    };
    Some(escape(&tip).into())
}

/// Help that was asked for is a result like any other, so it is a failure if it cannot be written.
pub fn show(answer: &Error) -> Result<Status> {
    let written = answer.print();
    if answer.use_stderr() {
        return Ok(Status::Usage);
    }
    written.and_then(|()| io::stdout().flush()).context("cannot write the help")?;
    Ok(Status::Success)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// The words of each `roctap` command in a line of shell.
    fn commands(line: &str) -> Vec<Vec<String>> {
        let starts = line.match_indices("roctap ").map(|(at, _)| &line[at..]);
        let texts = starts.filter_map(|rest| rest.split([';', '|', ')', '&', '>']).next());
        texts.map(|text| shlex::split(text).unwrap_or_else(|| panic!("{line}"))).collect()
    }

    #[test]
    fn every_command_has_examples_that_parse_and_fit() {
        let top = Command::command();
        for command in top.get_subcommands().filter(|it| !it.is_hide_set()).chain([&top]) {
            let name = command.get_name();
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let (_, examples) = help.split_once("Examples:\n").unwrap_or_else(|| panic!("{name}"));
            let lines = Vec::from_iter(examples.lines().take_while(|line| !line.is_empty()));
            assert!(lines.iter().all(|line| line.len() <= 80), "{name}");
            let examples = Vec::from_iter(lines.into_iter().flat_map(commands));
            assert!(examples.iter().any(|words| words[..2].contains(&name.into())), "{name}");
            for words in examples {
                Command::try_parse_from(&words)
                    .unwrap_or_else(|error| panic!("{words:?}: {error}"));
            }
        }
    }
}
