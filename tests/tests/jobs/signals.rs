//! Whoever sends a signal, and to whomever, the program gets it once.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use libc::{SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use roctap_tests::{Place, Running, program, release, start_on_terminal};

use crate::{send, until};

/// `roctap record` around a program that names its signals.
struct Job {
    running: Running,
    roctap: i32,
    app: i32,
    heard: String,
}

fn app() -> String {
    program("jobs/signalled.c").compile().unwrap().display().to_string()
}

fn stat_field(pid: i32, index: usize) -> String {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit(") ").next().unwrap().split(' ').nth(index).unwrap().into()
}

fn is_stopped(pid: i32) -> bool {
    stat_field(pid, 0) == "T"
}

impl Job {
    fn start(place: &Place) -> Self {
        Self::of(Running::start(place.record(&[], app().as_ref(), &[]).stdin(Stdio::null())))
    }

    fn of(mut running: Running) -> Self {
        let heard = running.wait_for_stdout("\n");
        let app = heard.trim_end().strip_prefix("ready ").unwrap().parse().unwrap();
        Self { running, roctap: stat_field(app, 1).parse().unwrap(), app, heard }
    }

    /// Asserts that this is the next line.
    #[track_caller]
    fn hears(&mut self, line: &str) {
        self.heard += &format!("{line}\n");
        until(|| self.running.wait_for_stdout("").len() >= self.heard.len());
        assert!(
            self.running.wait_for_stdout("").starts_with(&self.heard),
            "{line}: {:?}",
            self.running.wait_for_stdout("")
        );
    }

    /// Asserts that roctap has nothing more to pass on. It takes this signal after all the others.
    #[track_caller]
    fn hears_no_more(&mut self) {
        send(libc::SIGRTMAX(), self.roctap);
        self.hears("RT");
    }

    fn witness(&self) -> i32 {
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.roctap));
        let children = children.unwrap();
        children
            .split_whitespace()
            .map(|it| it.parse().unwrap())
            .find(|&it| it != self.app)
            .unwrap()
    }
}

#[test]
fn a_signal_to_the_group_or_to_every_process_is_not_repeated() {
    let place = Place::new();
    let mut job = Job::start(&place);
    let (group, all) = (vec![-job.roctap], vec![job.witness(), job.app, job.roctap]);
    for (signal, name) in [(SIGINT, "INT"), (SIGHUP, "HUP"), (SIGUSR1, "USR1"), (SIGALRM, "ALRM")] {
        for targets in [&group, &vec![job.roctap], &all] {
            targets.iter().for_each(|&target| send(signal, target));
            job.hears(name);
            job.hears_no_more();
        }
    }

    // Held back until the program has had its own, with which a repeat could otherwise merge.
    send(SIGSTOP, job.roctap);
    until(|| is_stopped(job.roctap));
    send(SIGUSR2, -job.roctap);
    job.hears("USR2");
    send(SIGCONT, job.roctap);
    job.hears("CONT");
    job.hears_no_more();

    // No search for roctap by name finds the witness, which leaves nothing behind.
    let witness = format!("/proc/{}", job.witness());
    until(|| fs::read_link(format!("{witness}/exe")).is_err());
    assert_eq!(fs::read(format!("{witness}/cmdline")).unwrap(), b"");
    send(SIGTERM, -job.roctap);
    job.hears("TERM");
    let finished = job.running.wait();
    assert_eq!((finished.status.code(), finished.stdout), (Some(7), job.heard));
    assert!(finished.stderr.contains("nothing was traced") && !fs::exists(witness).unwrap());
}

#[test]
fn roctap_stops_with_the_program_only_when_both_were_meant() {
    let place = Place::new();
    let mut job = Job::start(&place);
    send(SIGTSTP, job.roctap);
    until(|| is_stopped(job.roctap) && is_stopped(job.app));
    send(SIGCONT, job.roctap);
    job.hears("CONT");

    send(SIGSTOP, job.app);
    until(|| is_stopped(job.app));
    send(SIGCONT, job.app);
    job.hears("CONT");
    job.hears_no_more();

    // With the witness stopped, and then gone.
    send(SIGSTOP, -job.roctap);
    until(|| is_stopped(job.roctap) && is_stopped(job.app));
    send(SIGCONT, job.roctap);
    job.hears("CONT");
    send(libc::SIGKILL, job.witness());
    send(SIGTERM, job.roctap);
    assert_eq!(job.running.wait().status.code(), Some(7));
}

#[test]
fn ctrl_z_bg_fg_and_ctrl_c_work_in_a_shell() {
    let place = Place::new();
    let script = "set -m; \"$0\" record -- \"$@\"; echo \"status $?\"; read line; bg > /dev/null; \
        read line; fg > /dev/null; echo \"status $?\"";
    let roctap = release().join("roctap");
    let start = |arguments: &[&str]| {
        // bash takes its terminal from stderr.
        let mut shell = place.command("sh", &["-c", "exec bash -c \"$@\" 2>&0", "sh", script]);
        let (running, keyboard) = start_on_terminal(shell.arg(&roctap).arg(app()).args(arguments));
        (Job::of(running), keyboard)
    };
    let (mut job, mut keyboard) = start(&[]);
    keyboard.write_all(b"\x1a").unwrap();
    job.hears("status 148");
    assert!(is_stopped(job.app));
    keyboard.write_all(b"\n").unwrap();
    job.hears("CONT");
    job.hears_no_more();
    keyboard.write_all(b"\n").unwrap();
    until(|| stat_field(job.app, 5) == job.roctap.to_string());
    keyboard.write_all(b"\x03").unwrap();
    job.running.wait_for_stdout("INT\n");
    send(SIGTERM, job.roctap);
    // Some versions of `fg` also continue a job that runs.
    let stdout = job.running.wait().stdout;
    let rest = stdout.strip_prefix(&job.heard).unwrap();
    assert_eq!(rest.replacen("CONT\n", "", 1), "INT\nTERM\nstatus 7\n");

    // A program that handles Ctrl-Z and goes on is still the foreground job.
    let (mut job, mut keyboard) = start(&["handling"]);
    keyboard.write_all(b"\x1a").unwrap();
    job.hears("TSTP");
    job.hears_no_more();
    send(SIGTERM, job.roctap);
    job.hears("TERM");
    job.hears("status 7");
    keyboard.write_all(b"\n\n").unwrap();
    job.running.wait();
}
