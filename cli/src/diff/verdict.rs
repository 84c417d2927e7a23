//! Puts a gate's verdict into words, for the log of a build.

use roctap_analysis::diff::{Doubt, Flaw, Gate, Row, Section, Verdict};
use roctap_analysis::names::shorten_all;

use super::{Inputs, text};
use crate::report::grid::time;
use crate::status::Status;
use crate::terminal::{Screen, Tone, counted, escape, say_in};

/// The others are only counted, unless all are asked for.
const MAX_NAMED: usize = 10;

/// A doubt outweighs a regression, which may come from the same cause.
pub fn status(verdict: &Verdict) -> Status {
    match (verdict.doubts.is_empty(), verdict.regressions.is_empty()) {
        (false, _) => Status::Failure,
        (true, false) => Status::Regressed,
        (true, true) => Status::Success,
    }
}

pub fn say(gate: &Gate, verdict: &Verdict, inputs: &Inputs, shows_all: bool) {
    let most = if shows_all { usize::MAX } else { MAX_NAMED };
    let columns = Screen::stderr().columns.filter(|_| !shows_all).unwrap_or(usize::MAX);
    let names =
        Vec::from_iter(verdict.regressions.iter().take(most).map(|it| escape(&it.key.name)));
    let short = shorten_all(names.iter().map(|name| (&**name, columns / 2)));
    for (row, name) in verdict.regressions.iter().zip(short) {
        say_in(
            Tone::Bad,
            format_args!("slower in {}: {name}, {}", row.key.section.name(), growth(row)),
        );
    }
    for doubt in &verdict.doubts {
        say_in(Tone::Bad, format_args!("cannot judge the change: {}", explain(doubt, inputs)));
    }
    let (percent, judged) = (gate.percent, counted(verdict.judged, "row", "rows"));
    let floor = match [Section::Kernels, Section::Api].map(|it| time(gate.floor_ns(it))) {
        [device, host] if device == host => device,
        [device, host] => format!("{device} on the GPU or {host} on the host"),
    };
    let mut rule = format!("of {judged} grew by over {percent}% and by at least {floor}");
    if verdict.excused > 0 {
        rule += &format!("; {} grew by too little to tell from noise", verdict.excused);
    }
    if verdict.regressions.len() > most {
        rule += "; --all or --json names them all";
    }
    match status(verdict) {
        Status::Success => say_in(Tone::Good, format_args!("passed: none {rule}")),
        Status::Regressed => {
            say_in(Tone::Bad, format_args!("failed: {} {rule}", verdict.regressions.len()));
        }
        _ => {}
    }
}

fn growth(row: &Row) -> String {
    let [before, after] = row.amounts().map(|amount| time(amount.total_ns));
    format!("from {before} to {after} ({})", text::percent(row))
}

pub fn explain(doubt: &Doubt, inputs: &Inputs) -> String {
    match doubt {
        Doubt::Flawed(side, flaw) => {
            let why = match flaw {
                Flaw::Empty => "has no event; `roctap doctor` says what can be traced",
                Flaw::Incomplete => "is incomplete; compare runs that have come to their end",
                Flaw::LostEvents => "has lost events; mend the cause in the note, and record again",
                Flaw::Damaged => "is damaged; copy it or record it again",
                Flaw::Dropped => "is only the end of its run; record without the flight recorder",
                Flaw::OpenKernels => "has kernels that never finished; synchronise before the exit",
            };
            format!("{} {why}", inputs[*side])
        }
        Doubt::Failed(side) => {
            format!(
                "a process of {} exited with an error, so it may have stopped early",
                inputs[*side]
            )
        }
        Doubt::Lacks(side, section) => format!(
            "{} has no rows of `{}`; record them, or choose others with --gate",
            inputs[*side],
            section.name()
        ),
        Doubt::Unmatched(text) => format!("no gated row has `{text}` in its name; check --only"),
        Doubt::NothingInCommon => {
            "no gated name is in both runs; compare runs of one program with the same settings"
                .into()
        }
    }
}
