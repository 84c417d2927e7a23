//! The `roctap` command. `docs/reference/commands.md` is its manual.
//!
//! A subcommand's result goes to stdout. Everything else that roctap says goes to stderr.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod allocator;
mod commands;
mod control;
mod critical;
mod diff;
mod formats;
mod input;
mod inspect;
mod launch;
mod merge;
mod report;
mod rocprofv3;
mod self_test;
mod spool;
mod status;
mod terminal;
mod usage;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use commands::{config, critical_path, doctor, env, export, libdir, new_plugin, record, tools};
use status::Status;
use terminal::{Tone, bar};

/// A profiler and plugin host for AMD ROCm programs
#[derive(Parser)]
#[command(name = "roctap", version, after_help = format!("{EXAMPLES}\n\n{}", status::help()))]
enum Command {
    #[command(arg_required_else_help = true)]
    Record(record::Args),
    #[command(arg_required_else_help = true)]
    Report(commands::report::Args),
    #[command(arg_required_else_help = true)]
    CriticalPath(critical_path::Args),
    #[command(arg_required_else_help = true)]
    Diff(commands::diff::Args),
    #[command(arg_required_else_help = true)]
    Export(export::Args),
    #[command(arg_required_else_help = true)]
    Merge(commands::merge::Args),
    #[command(arg_required_else_help = true)]
    Ctl(commands::ctl::Args),
    Env(env::Args),
    Config(config::Args),
    Tools(tools::Args),
    Doctor(doctor::Args),
    #[command(arg_required_else_help = true)]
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
  roctap diff old-run run --fail-above 10%
  roctap export run --format perfetto -o run.pftrace";

fn main() -> ExitCode {
    let result = match usage::parse() {
        Ok(command) => run(command),
        Err(answer) => usage::show(&answer).map(ExitCode::from),
    };
    result.unwrap_or_else(|error| {
        if status::is_closed_pipe(&error) {
            return Status::Success.into();
        }
        terminal::say_in(Tone::Bad, format_args!("{error:#}"));
        Status::Failure.into()
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Record(args) => return Ok(args.run()),
        Command::Report(args) => bar::during(|| args.run())?,
        Command::CriticalPath(args) => bar::during(|| args.run())?,
        Command::Diff(args) => return Ok(bar::during(|| args.run())?.into()),
        Command::Export(args) => bar::during(|| args.run())?,
        Command::Merge(args) => bar::during(|| args.run())?,
        Command::Ctl(args) => return Ok(args.run()?.into()),
        Command::Env(args) => args.run()?,
        Command::Config(args) => args.run()?,
        Command::Tools(args) => args.run()?,
        Command::Doctor(args) => args.run()?,
        Command::NewPlugin(args) => args.run()?,
        Command::Libdir(args) => args.run()?,
        Command::Completions(args) => args.run(Command::command())?,
        Command::ManPages(args) => args.run(Command::command())?,
    }
    Ok(Status::Success.into())
}
