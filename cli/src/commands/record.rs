//! `roctap record`.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};

use roctap_analysis::{Recording, Summary};
use roctap_config::schema::QUIET;
use roctap_config::{Origin, Settings, plugin};
use roctap_recording::QUIET_VARIABLE;
use roctap_recording::read::process_files;

use crate::launch::{Options, child};
use crate::report::notes;
use crate::terminal::{counted, say, shell_word};

// The statuses of `env` and the shell, which programs avoid for their own failures.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Run a program and record it and its children
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  roctap record -o run -- ./app --its-flag
  roctap record --profile hip --set 'exclude=^hipGetDevice' -- ./app
  roctap record --virtual-gpu -- python train.py")]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> ExitCode {
        let program = Path::new(&self.command[0]);
        let setup = match self.options.prepare(program) {
            Ok(setup) => setup,
            Err(error) => {
                say(format_args!("{error:#}"));
                return OWN_FAILURE.into();
            }
        };
        let mut command = Command::new(program);
        command.args(&self.command[1..]).envs(setup.variables);
        if setup.settings.origin(&QUIET) == Origin::Default {
            command.env(QUIET_VARIABLE, "1");
        }
        match child::run(command) {
            Ok(status) => {
                describe(&setup.directory.path, &setup.settings);
                child::imitate(status)
            }
            Err(error) => {
                setup.directory.remove_if_new();
                cannot_run(program, &error).into()
            }
        }
    }
}

fn cannot_run(program: &Path, error: &io::Error) -> u8 {
    let (status, cure) = match error.kind() {
        io::ErrorKind::NotFound => (NOT_FOUND, "check PATH, or give a path such as ./app"),
        _ => (CANNOT_RUN, "check that it is an executable file"),
    };
    say(format_args!("cannot run {}: {error}; {cure}", program.display()));
    status
}

/// Says what the run left. No failure here may change the exit status.
fn describe(directory: &Path, settings: &Settings) {
    if !settings.plugins().iter().any(|item| plugin::bundled_file(item).is_some())
        && process_files(directory).is_ok_and(|files| files.is_empty())
    {
        return say(
            "nothing was recorded, as `plugins` does not name api-trace, tracer, sampler or critical-trace",
        );
    }
    let summary = match Recording::open(directory) {
        Ok(recording) => Summary::of(&recording),
        Err(error) => return say(error),
    };
    let quoted = shell_word(directory.as_os_str());
    let directory = String::from_utf8_lossy(&quoted);
    let processes = summary.sum(|entry| entry.has_events.into());
    if processes > 0 {
        say(format_args!(
            "recorded {} from {} in {directory}",
            notes::contents(&summary),
            counted(processes, "process", "processes"),
        ));
        if summary.simulated() {
            say(notes::SIMULATED);
        }
    }
    notes::explain(&summary).into_iter().for_each(say);
    if processes > 0 {
        say(format_args!("next: roctap report {directory}"));
        if summary.has_links() {
            say(format_args!("next: roctap critical-path {directory}"));
        }
    }
}
