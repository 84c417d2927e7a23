//! Gives each process and thread one track, however many images and streams it has.

use std::collections::HashMap;

use roctap_analysis::Process;
use roctap_analysis::samples::Series;

use super::writer::{Track, Writer};
use crate::shown::{ShownIds, ShownProcesses};

pub struct Processes {
    shown: ShownProcesses,
    /// By the id that is shown.
    tracks: HashMap<u32, ProcessTracks>,
}

pub struct ProcessTracks {
    pub track: Track,
    ids: ShownIds,
    threads: HashMap<u32, Track>,
    series: HashMap<Series, Track>,
}

impl Processes {
    pub fn new(names_hosts: bool) -> Self {
        Self { shown: ShownProcesses::new(names_hosts), tracks: HashMap::new() }
    }

    /// After an `exec` the process keeps the name of its first image with events.
    pub fn tracks_of(&mut self, writer: &mut Writer, process: &Process) -> &mut ProcessTracks {
        let (ids, name) = self.shown.of(process);
        self.tracks.entry(ids.pid).or_insert_with(|| {
            let track = writer.process_track(ids.pid, &name);
            let (threads, series) = Default::default();
            ProcessTracks { track, ids, threads, series }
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
        [self.ids.pid, self.ids.thread(thread)]
    }
}
