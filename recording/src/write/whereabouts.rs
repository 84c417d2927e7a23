//! Writes when and where an image runs: its clock pairs and its placement, and how its children ended.
//!
//! They have a stream of their own, which belongs to no thread. Only [`Whereabouts::read_variables`]
//! allocates and nothing waits, so the rest may run in a signal handler.

use std::io::{Cursor, Write};
use std::mem;

use roctap_support::clock_ns;

use super::Recorder;
use super::chunks::Chunks;
use crate::ending::Sighting;
use crate::job::JobRecord;

/// The runtimes show a program only the GPUs that these name.
const GPU_VARIABLES: [&str; 4] =
    ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// Longer texts are cut.
const MAX_TEXT_BYTES: usize = 2048;

/// A bit for each of the most CPUs that Linux supports.
type Cpus = [u64; 8192 / 64];

/// One moment as `CLOCK_BOOTTIME` and as Unix time: the tightest of a few tries.
pub(super) fn clock_pair() -> (u64, u64) {
    let attempt = |_| {
        let before_ns = clock_ns(libc::CLOCK_BOOTTIME);
        let unix_ns = clock_ns(libc::CLOCK_REALTIME);
        let gap_ns = clock_ns(libc::CLOCK_BOOTTIME).saturating_sub(before_ns);
        (gap_ns, before_ns + gap_ns / 2, unix_ns)
    };
    (0..5).map(attempt).min().map_or((0, 0), |(_, time_ns, unix_ns)| (time_ns, unix_ns))
}

pub(super) struct Whereabouts {
    chunks: Chunks,
    /// What was last written, and what was last read. Here, since a handler's stack may be small.
    cpus: [Cpus; 2],
    cpu_list: [u8; MAX_TEXT_BYTES],
    visible_gpus: String,
}

// SAFETY: its pointers lead into a mapping that it owns, which belongs to no thread.
unsafe impl Send for Whereabouts {}

impl Whereabouts {
    /// This makes no chunk yet.
    pub fn new(recorder: &'static Recorder, stream: u32) -> Box<Self> {
        Box::new(Self {
            chunks: Chunks::for_process(recorder, stream),
            cpus: [[0; _]; 2],
            cpu_list: [0; _],
            visible_gpus: String::new(),
        })
    }

    /// Has the next placement written if they have changed.
    pub fn read_variables(&mut self) {
        let pair = |name| Some(format!("{name}={}", std::env::var_os(name)?.display()));
        let mut text = GPU_VARIABLES.into_iter().filter_map(pair).collect::<Vec<_>>().join(" ");
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        if mem::replace(&mut self.visible_gpus, text) != self.visible_gpus {
            self.cpus[0].fill(0);
        }
    }

    pub fn write_clocks(&mut self) {
        let (time_ns, unix_ns) = clock_pair();
        write(&mut self.chunks, JobRecord::Clocks { time_ns, unix_ns });
    }

    pub fn write_childs_ending(&mut self, pid: u32, sighting: Sighting) {
        write(&mut self.chunks, JobRecord::Child { pid, sighting });
    }

    /// Writes nothing if it is as it was.
    pub fn write_placement(&mut self) {
        let [known, now] = &mut self.cpus;
        let (main_thread, bytes) = (std::process::id(), size_of::<Cpus>());
        // SAFETY: the kernel writes at most that many bytes.
        unsafe { libc::syscall(libc::SYS_sched_getaffinity, main_thread, bytes, now.as_mut_ptr()) };
        if known != now {
            known.copy_from_slice(now);
            let (cpus, visible_gpus) =
                (list(now, &mut self.cpu_list), self.visible_gpus.as_bytes());
            let time_ns = clock_ns(libc::CLOCK_BOOTTIME);
            write(&mut self.chunks, JobRecord::Placement { time_ns, cpus, visible_gpus });
        }
    }
}

/// What the disk refuses is no event of the program's, and so is not counted as lost.
fn write(chunks: &mut Chunks, record: JobRecord) {
    let record = record.encode();
    let _ = chunks.make_room(record.bytes()) && chunks.append(&record);
}

/// Such as `0-3,8`. A run that does not fit is left out.
fn list<'a>(cpus: &Cpus, room: &'a mut [u8]) -> &'a [u8] {
    let has = |cpu: usize| cpus.get(cpu / 64).is_some_and(|word| word >> (cpu % 64) & 1 == 1);
    let end = 64 * cpus.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
    let (mut text, mut length) = (Cursor::new(&mut *room), 0);
    for first in (0..end).filter(|&cpu| has(cpu) && (cpu == 0 || !has(cpu - 1))) {
        let comma = if length == 0 { "" } else { "," };
        let written = match (first..).take_while(|&cpu| has(cpu)).count() {
            1 => write!(text, "{comma}{first}"),
            count => write!(text, "{comma}{first}-{}", first + count - 1),
        };
        if written.is_ok() {
            length = text.position() as usize;
        }
    }
    &room[..length]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_are_listed_as_the_kernel_lists_them() {
        let mut cpus: Cpus = [0; _];
        for cpu in [0, 1, 2, 3, 8, 63, 64, 8191] {
            cpus[cpu / 64] |= 1 << (cpu % 64);
        }
        assert_eq!(list(&cpus, &mut [0; 64]), b"0-3,8,63-64,8191");
        assert_eq!(list(&cpus, &mut [0; 9]), b"0-3,8");
    }
}
