//! Gives each process and thread one track, however many images and streams it has.

use std::collections::HashMap;

use roctap_analysis::Process;

use super::writer::{Track, Writer};

/// Linux gives out no process id this high.
const FIRST_SUBSTITUTE_PID: u32 = 1 << 22;

/// Perfetto knows a process only by its id, so one that repeats, as across hosts, gets another.
#[derive(Default)]
pub struct Processes {
    by_real_pid: HashMap<u32, Vec<ProcessTracks>>,
    substitutes: u32,
}

pub struct ProcessTracks {
    pub track: Track,
    process: Process,
    shown_pid: u32,
    threads: HashMap<u32, Track>,
}

impl Processes {
    /// After an `exec` the process keeps the name of its first image with events.
    pub fn tracks_of(&mut self, writer: &mut Writer, process: &Process) -> &mut ProcessTracks {
        let namesakes = self.by_real_pid.entry(process.pid).or_default();
        let known = namesakes.iter().position(|other| other.process.same_process(process));
        let index = known.unwrap_or_else(|| {
            let mut shown_pid = process.pid;
            if !namesakes.is_empty() {
                shown_pid = FIRST_SUBSTITUTE_PID + self.substitutes;
                self.substitutes += 1;
            }
            let track = writer.process_track(shown_pid, &name(process, shown_pid));
            let (process, threads) = (process.clone(), HashMap::new());
            namesakes.push(ProcessTracks { track, process, shown_pid, threads });
            namesakes.len() - 1
        });
        &mut namesakes[index]
    }
}

impl ProcessTracks {
    pub fn thread(&mut self, writer: &mut Writer, thread: u32, name: &str) -> Track {
        let tid = if thread == self.process.pid { self.shown_pid } else { thread };
        *self
            .threads
            .entry(thread)
            .or_insert_with(|| writer.thread_track(self.shown_pid, tid, name))
    }
}

fn name(process: &Process, shown_pid: u32) -> String {
    let program = process.program.rsplit('/').next().unwrap_or_default();
    let remarks = [
        process.rank.map(|rank| format!("rank {rank}")),
        (shown_pid != process.pid).then(|| format!("pid {} on {}", process.pid, process.host)),
        process.simulated.then(|| "simulated".into()),
    ];
    match remarks.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        remarks if remarks.is_empty() => program.into(),
        remarks => format!("{program} ({remarks})"),
    }
}
