//! `roctap ctl`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::control::orders::Target;
use crate::control::roll::{Member, Roll, Standing};
use crate::control::status;
use crate::status::{Status, unless_closed};
use crate::terminal::{counted, say};

/// The others are only counted.
const MAX_NAMED: usize = 5;

/// Start or stop the recording of a running job
#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 once every running process has carried the order out, with 3 if the
order stands but one has not or none runs, and with 1 if no order was given.

Examples:
  roctap record --set api_trace.start_paused=true -o run -- ./server &
  sleep 60; roctap ctl run start; sleep 10; roctap ctl run stop
  roctap ctl run status --json")]
pub struct Args {
    /// The recording's directory
    directory: PathBuf,
    /// What to do
    action: Action,
    /// How long to wait for the processes [default: 10, plus twice the time between their looks]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Print each process's state as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Record from now on, whatever has paused it
    Start,
    /// Record nothing until the next `start`
    Stop,
    /// Say which processes are recording
    Status,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.ok_or("write a number of seconds, such as 30")
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let target = Target::find(&self.directory)?;
        let is_status = self.action == Action::Status;
        if !is_status {
            target.give(self.action == Action::Start)?;
        }
        let mut roll = Roll::call(&target)?;
        if !is_status {
            roll.wait(&target, self.timeout)?;
        }
        let mut out = io::stdout().lock();
        let written = match (self.json, is_status) {
            (true, _) => status::write_json(&mut out, &roll),
            (false, true) => status::write_text(&mut out, &roll),
            (false, false) => Ok(()),
        };
        unless_closed(written.and_then(|()| out.flush())).context("cannot write the status")?;
        Ok(if is_status || self.say_outcome(&roll) { Status::Success } else { Status::Unconfirmed })
    }

    /// Gives `true` if the order took effect everywhere.
    fn say_outcome(&self, roll: &Roll) -> bool {
        let processes = |count: usize| counted(count as u64, "process", "processes");
        let done = if self.action == Action::Start { "started" } else { "stopped" };
        let follow = [Standing::Current, Standing::Dormant].map(|it| roll.with(it).count());
        let (following, running) = (follow[0] + follow[1], roll.running().count());
        let failures = [
            (
                Standing::Deaf,
                "cannot be reached: `window.ctl` is off, the main thread has ended, or only \
                 functions are traced, for which `window.ctl` must be on",
            ),
            (
                Standing::Behind,
                "did not answer in time: one may be suspended, be another release's, have changed \
                 its user, or have been killed on another host. Try a longer --timeout",
            ),
        ];
        if running == 0 {
            say(
                "no process is writing to this recording now; any that starts will follow the order",
            );
        } else if following == running {
            say(format_args!("recording {done} in {}", processes(following)));
        } else {
            say(format_args!("recording {done} in only {following} of {}", processes(running)));
        }
        for (standing, why) in failures {
            let count = roll.with(standing).count();
            let named = Vec::from_iter(roll.with(standing).take(MAX_NAMED).map(Member::name));
            if count > 0 {
                let more = if count > MAX_NAMED { ", …" } else { "" };
                say(format_args!("{} ({}{more}) {why}", processes(count), named.join(", ")));
            }
        }
        running > 0 && following == running
    }
}
