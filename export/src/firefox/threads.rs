//! The threads of one image, and their samples. The process appears with its first thread.

use std::collections::HashMap;

use fxprof_processed_profile::{
    CpuDelta, ProcessHandle, Profile, ThreadHandle, Timestamp, WeightType,
};
use roctap_analysis::Image;
use roctap_analysis::job::Alignment;
use roctap_analysis::samples::{Sample, Stacks, Weight};

use super::frames::Frames;

/// A run of equal samples is spread over its time, in at most this many rows.
const MAX_ROWS_OF_RUN: u64 = 4096;

const NS_PER_US: u64 = 1000;
const NS_PER_MS: u64 = 1_000_000;

pub(super) struct Threads<'a> {
    pub profile: &'a mut Profile,
    image: &'a Image,
    clock: Alignment,
    origin_ns: u64,
    names_host: bool,
    weight: &'a Weight,
    process: Option<ProcessHandle>,
    /// The threads that have had each id, in order, with when each was first seen.
    by_id: HashMap<u32, Vec<(u64, ThreadHandle)>>,
    current: Option<Current>,
}

/// The thread whose samples are arriving.
struct Current {
    serial: u32,
    handle: ThreadHandle,
    /// What rounding to the format's units has left over for the next row.
    weight_left: u64,
    cpu_left_ns: u64,
}

impl<'a> Threads<'a> {
    /// Times will count from `origin_ns` after the Unix epoch, from which `clock` counts.
    pub fn new(
        profile: &'a mut Profile,
        image: &'a Image,
        clock: Alignment,
        origin_ns: u64,
        names_host: bool,
        weight: &'a Weight,
    ) -> Self {
        let (process, by_id, current) = Default::default();
        Self { profile, image, clock, origin_ns, names_host, weight, process, by_id, current }
    }

    pub fn add(&mut self, sample: &Sample, stacks: &Stacks, frames: &mut Frames) {
        let (thread, first_ns) = (sample.thread, sample.first_ns());
        let known = self.current.take().filter(|current| current.serial == thread.serial);
        let mut current = known.unwrap_or_else(|| {
            let start_ns = sample.time_ns.saturating_sub(sample.weights.wall_ns).min(first_ns);
            let handle = self.start(thread.id, &thread.name, start_ns);
            Current { serial: thread.serial, handle, weight_left: 0, cpu_left_ns: 0 }
        });
        let stack = frames.stack(self.profile, current.handle, sample, stacks);
        let unit = if self.weight.unit() == "ns" { NS_PER_MS } else { 1 };
        let rows = sample.weights.samples.clamp(1, MAX_ROWS_OF_RUN);
        let row_ns = sample.spacing_ns.saturating_mul(sample.weights.samples.div_ceil(rows)).max(1);
        for start_ns in (first_ns..=sample.time_ns).step_by(row_ns as usize) {
            let Some(part) = sample.part(start_ns..start_ns.saturating_add(row_ns)) else {
                continue;
            };
            let value = part.weights.get(self.weight).unwrap_or(0);
            let weight = whole_units(&mut current.weight_left, value, unit);
            let cpu_us = whole_units(&mut current.cpu_left_ns, part.weights.cpu_ns, NS_PER_US);
            let (time, cpu) = (self.time(part.time_ns), CpuDelta::from_micros(cpu_us));
            self.profile.add_sample(
                current.handle,
                time,
                stack,
                cpu,
                weight.try_into().unwrap_or(i32::MAX),
            );
        }
        self.current = Some(current);
    }

    pub fn time(&self, time_ns: u64) -> Timestamp {
        let since_ns = self.clock.apply(time_ns).saturating_sub(self.origin_ns);
        Timestamp::from_nanos_since_reference(since_ns)
    }

    /// The thread that had this id at that time. It is added if it has no sample.
    pub fn thread_at(&mut self, id: u32, time_ns: u64) -> ThreadHandle {
        match self.by_id.get(&id) {
            Some(all) => {
                all.iter().rfind(|(start_ns, _)| *start_ns <= time_ns).unwrap_or(&all[0]).1
            }
            None => {
                let handle =
                    self.start(id, self.image.catalog.thread_name(id).unwrap_or_default(), time_ns);
                // The viewer's command line hangs on a thread with no row at all.
                self.profile.add_sample(handle, self.time(time_ns), None, CpuDelta::ZERO, 0);
                handle
            }
        }
    }

    pub fn process(&mut self) -> ProcessHandle {
        let process = &self.image.process;
        let start = self.time(process.start_ns);
        *self.process.get_or_insert_with(|| {
            let program = process.program_name();
            let rank = process.rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
            let host =
                if self.names_host { format!(" on {}", process.host) } else { String::new() };
            self.profile.add_process(&format!("{program}{rank}{host}"), process.pid, start)
        })
    }

    fn start(&mut self, id: u32, name: &str, start_ns: u64) -> ThreadHandle {
        let (process, start) = (self.process(), self.time(start_ns));
        let namesakes = self.by_id.entry(id).or_default();
        let is_main = id == self.image.process.pid && namesakes.is_empty();
        let handle = self.profile.add_thread(process, id, start, is_main);
        namesakes.push((start_ns, handle));
        if !name.is_empty() {
            self.profile.set_thread_name(handle, name);
        }
        let kind = match self.weight.unit() {
            "ns" => WeightType::TracingMs,
            "bytes" => WeightType::Bytes,
            _ => WeightType::Samples,
        };
        self.profile.set_thread_samples_weight_type(handle, kind);
        handle
    }
}

/// Adds `value` to what is `left`, and takes out as many units as that holds.
fn whole_units(left: &mut u64, value: u64, unit: u64) -> u64 {
    let sum = left.saturating_add(value);
    *left = sum % unit;
    sum / unit
}
