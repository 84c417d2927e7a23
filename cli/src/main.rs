//! The `roctap` command. `docs/reference/commands.md` is its manual.
//!
//! A subcommand's result goes to stdout. Everything else that roctap says goes to stderr.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod allocator;
mod commands;
mod control;
mod critical;
mod formats;
mod input;
mod inspect;
mod launch;
mod merge;
mod report;
mod rocprofv3;
mod self_test;
mod spool;
mod terminal;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use commands::{config, critical_path, doctor, env, export, libdir, new_plugin, record, tools};

/// A profiler and plugin host for AMD ROCm programs
#[derive(Parser)]
#[command(name = "roctap", version, after_help = EXAMPLES)]
enum Command {
    Record(record::Args),
    Report(commands::report::Args),
    CriticalPath(critical_path::Args),
    Export(export::Args),
    Merge(commands::merge::Args),
    Ctl(commands::ctl::Args),
    Env(env::Args),
    Config(config::Args),
    Tools(tools::Args),
    Doctor(doctor::Args),
    NewPlugin(new_plugin::Args),
    Libdir(libdir::Args),
    Completions(commands::completions::Args),
    ManPages(commands::man_pages::Args),
}

const EXAMPLES: &str = "\
Examples:
  roctap record -o run -- ./app
  roctap report run
  roctap critical-path run --what-if gemm=0.5
  roctap export run --format perfetto -o run.pftrace";

fn main() -> ExitCode {
    let result = match parse() {
        Command::Record(args) => return args.run(),
        Command::Report(args) => args.run(),
        Command::CriticalPath(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::Merge(args) => args.run(),
        Command::Ctl(args) => return args.run(),
        Command::Env(args) => args.run(),
        Command::Config(args) => args.run(),
        Command::Tools(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::NewPlugin(args) => args.run(),
        Command::Libdir(args) => args.run(),
        Command::Completions(args) => args.run(Command::command()),
        Command::ManPages(args) => args.run(Command::command()),
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            terminal::say_in(terminal::Tone::Bad, format_args!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// clap's complaints quote arguments as they are, and a wildcard may have put any file's name there.
fn parse() -> Command {
    Command::try_parse().unwrap_or_else(|error| {
        let escaped = std::env::args_os().map(|word| terminal::escape(&word.to_string_lossy()));
        let harmless = Command::try_parse_from(escaped).err();
        harmless.unwrap_or_else(|| clap::Error::new(error.kind())).exit()
    })
}

/// A reader such as `head` has all that it wants.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
