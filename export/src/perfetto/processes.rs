//! Gives each process and thread one track, however many images and streams it has.

use std::collections::HashMap;

use roctap_analysis::Process;
use roctap_analysis::samples::Series;

use super::writer::{Track, Writer};
use crate::FIRST_SUBSTITUTE_PID;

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
    series: HashMap<Series, Track>,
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
            let (process, (threads, series)) = (process.clone(), Default::default());
            namesakes.push(ProcessTracks { track, process, shown_pid, threads, series });
            namesakes.len() - 1
        });
        &mut namesakes[index]
    }
}

impl ProcessTracks {
    pub fn thread(&mut self, writer: &mut Writer, thread: u32, name: &str) -> Track {
        let [pid, tid] = self.shown_ids(thread);
        *self.threads.entry(thread).or_insert_with(|| writer.thread_track(pid, tid, name))
    }

    pub fn series(&mut self, writer: &mut Writer, series: Series) -> Track {
        let new = || writer.counter_track(self.track, &series.to_string(), series.unit());
        *self.series.entry(series).or_insert_with(new)
    }

    /// The ids of the process and of one of its threads in the trace.
    pub fn shown_ids(&self, thread: u32) -> [u32; 2] {
        [self.shown_pid, if thread == self.process.pid { self.shown_pid } else { thread }]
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
