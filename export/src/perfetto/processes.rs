//! Gives each process and thread one track, however many images and streams it has.

use std::collections::{HashMap, HashSet};

use roctap_analysis::Process;
use roctap_analysis::samples::Series;

use super::writer::{Track, Writer};
use crate::FIRST_SUBSTITUTE_PID;

/// Perfetto knows a process only by its id, so one that repeats, as across hosts, gets another.
pub struct Processes {
    /// By what the images of one process have in common.
    tracks: HashMap<(u32, u64, String, String), ProcessTracks>,
    real_pids: HashSet<u32>,
    substitutes: u32,
    names_hosts: bool,
}

pub struct ProcessTracks {
    pub track: Track,
    real_pid: u32,
    shown_pid: u32,
    threads: HashMap<u32, Track>,
    series: HashMap<Series, Track>,
}

impl Processes {
    pub fn new(names_hosts: bool) -> Self {
        Self { tracks: HashMap::new(), real_pids: HashSet::new(), substitutes: 0, names_hosts }
    }

    /// After an `exec` the process keeps the name of its first image with events.
    pub fn tracks_of(&mut self, writer: &mut Writer, process: &Process) -> &mut ProcessTracks {
        let key = (process.pid, process.start_ticks, process.host.clone(), process.boot_id.clone());
        self.tracks.entry(key).or_insert_with(|| {
            let mut shown_pid = process.pid;
            if !self.real_pids.insert(process.pid) {
                shown_pid = FIRST_SUBSTITUTE_PID + self.substitutes;
                self.substitutes += 1;
            }
            let track =
                writer.process_track(shown_pid, &name(process, shown_pid, self.names_hosts));
            let (threads, series) = Default::default();
            ProcessTracks { track, real_pid: process.pid, shown_pid, threads, series }
        })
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
        [self.shown_pid, if thread == self.real_pid { self.shown_pid } else { thread }]
    }
}

fn name(process: &Process, shown_pid: u32, names_host: bool) -> String {
    let program = process.program.rsplit('/').next().unwrap_or_default();
    let remarks = [
        process.rank.map(|rank| format!("rank {rank}")),
        match shown_pid == process.pid {
            true => names_host.then(|| format!("on {}", process.host)),
            false => Some(format!("pid {} on {}", process.pid, process.host)),
        },
        process.simulated.then(|| "simulated".into()),
    ];
    match remarks.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        remarks if remarks.is_empty() => program.into(),
        remarks => format!("{program} ({remarks})"),
    }
}
