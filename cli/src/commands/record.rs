//! `roctap record`.

use std::ffi::OsString;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::{Command, ExitCode};

use roctap_config::Origin;
use roctap_config::schema::QUIET;
use roctap_recording::QUIET_VARIABLE;
use roctap_support::clock_ns;

use crate::inspect::check_runnable;
use crate::launch::{Options, child, ending, outcome, review};
use crate::terminal::say;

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
  mpirun -np 8 roctap record -o run --set ranks=0,4-7 -- ./app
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
        ending::survive_size_limit();
        let program = Path::new(&self.command[0]);
        // A mistyped name must not cost the old recording.
        if self.options.force
            && let Err(error) = check_runnable(program.as_os_str())
        {
            return cannot_run(program, &error).into();
        }
        let setup = match self.options.prepare(program) {
            Ok(setup) => setup,
            Err(error) => {
                say(format_args!("{error:#}"));
                return OWN_FAILURE.into();
            }
        };
        review::warn_of_barrier(program, &setup);
        let mut command = Command::new(program);
        command.args(&self.command[1..]).envs(setup.variables.iter().cloned());
        if setup.settings.origin(&QUIET) == Origin::Default {
            command.env(QUIET_VARIABLE, "1");
        }
        let start_ns = clock_ns(libc::CLOCK_BOOTTIME);
        match child::run(command) {
            Ok((pid, status)) => {
                ending::imitate_if_interrupted(status);
                let _ = panic::catch_unwind(AssertUnwindSafe(|| {
                    outcome::note_ending(&setup.directory.absolute, pid, start_ns, status);
                    outcome::describe(&setup);
                }));
                ending::imitate(status).into()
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
