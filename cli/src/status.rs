//! Every exit status of `roctap`. Scripts rely on them, so add to them and never change one.

use std::io;
use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    Success = 0,
    Failure = 1,
    Usage = 2,
    Unconfirmed = 3,
    Regressed = 4,
    // Those of `env` and the shell, which programs avoid for their own failures.
    CannotRecord = 125,
    CannotRun = 126,
    NotFound = 127,
}

const MEANINGS: [(Status, &str); 8] = [
    (Status::Success, "Success, or the reader of the output has stopped reading"),
    (Status::Failure, "Failure; for doctor, an error among its findings"),
    (Status::Usage, "The command line is wrong"),
    (Status::Unconfirmed, "ctl: the order stands, but not every process has confirmed it"),
    (Status::Regressed, "diff: something has grown by more than --fail-above"),
    (Status::CannotRecord, "record: roctap itself failed, and the program was not started"),
    (Status::CannotRun, "record: the program cannot be run"),
    (Status::NotFound, "record: the program was not found"),
];

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// For `roctap --help`.
pub fn help() -> String {
    let lines = MEANINGS.map(|(status, meaning)| format!("  {:<4} {meaning}\n", status as u8));
    format!("Exit status:\n{}  Otherwise, record exits as its program did.", lines.concat())
}

/// A reader such as `head` has all that it wants.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// For a command whose status must still be given when its reader has gone.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| (error.kind() == io::ErrorKind::BrokenPipe).then_some(()).ok_or(error))
}
