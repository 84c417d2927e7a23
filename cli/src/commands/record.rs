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
use crate::rocprofv3;
use crate::status::Status;
use crate::terminal::{Tone, bar, say_in};

/// Run a program and record it and its children
#[derive(clap::Args)]
#[command(override_usage = "roctap record [OPTIONS] -- <CMD>...")]
#[command(after_help = "\
Examples:
  roctap record -o run -- ./app --its-flag
  roctap record --profile hip --set 'exclude=^hipGetDevice' -- ./app
  mpirun -np 8 roctap record -o run --set ranks=0,4-7 -- ./app
  roctap record --kernel-trace --stats --output-format csv -d out -- ./app
  roctap record --virtual-gpu -- python train.py")]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    flags: rocprofv3::Flags,
    /// The program and its arguments
    #[arg(required_unless_present = rocprofv3::REFUSED, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(mut self) -> ExitCode {
        ending::survive_size_limit();
        let refuse = |error: anyhow::Error| {
            say_in(Tone::Bad, format_args!("{error:#}"));
            Status::CannotRecord.into()
        };
        let (request, program) = match (self.flags.request(&mut self.options), self.command.first())
        {
            (Ok(request), Some(program)) => (request, Path::new(program)),
            (Err(error), _) => return refuse(error),
            (_, None) => return refuse(anyhow::anyhow!("there is no program; give it after `--`")),
        };
        // A mistyped name must not cost the old recording.
        if self.options.force
            && let Err(error) = check_runnable(program.as_os_str())
        {
            return cannot_run(program, &error).into();
        }
        let prepared = match &request {
            Some(request) => request.prepare(&self.options, program),
            None => self.options.prepare(program),
        };
        let setup = match prepared {
            Ok(setup) => setup,
            Err(error) => return refuse(error),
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
                    bar::during(|| {
                        request.inspect(|request| request.write_files(&setup, pid));
                        outcome::describe(&setup);
                    });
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

fn cannot_run(program: &Path, error: &io::Error) -> Status {
    let (status, cure) = match error.kind() {
        io::ErrorKind::NotFound => (Status::NotFound, "check PATH, or give a path such as ./app"),
        _ => (Status::CannotRun, "check that it is an executable file"),
    };
    say_in(Tone::Bad, format_args!("cannot run {}: {error}; {cure}", program.display()));
    status
}
