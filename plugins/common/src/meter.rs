//! Reads one thread's measurements other than wall time.
//!
//! A plugin calls [`watch_forks`] as it starts, before it registers fork handlers of its own. All
//! else may run in a signal handler: it takes no lock and has no cancellation point, and only a
//! complaint allocates. The caller keeps `errno`. In a forked child, open a new meter.

mod attributes;
mod counter;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fmt, mem};

use roctap_config::measure::{self, Measurement, Source, Usage};
use roctap_support::{clock_ns, guard, say};

pub use attributes::Attributes;
use counter::Counter;
pub use counter::{event_id, watch_forks};

/// The most measurements in one meter.
pub const MAX: usize = measure::MAX;

enum Dial {
    Absent,
    Clock(libc::clockid_t),
    Usage(Usage),
    Counter(Counter),
}

/// The measurements of the thread that opened it. Any thread may drop it.
pub struct Meter([Dial; MAX]);

impl Meter {
    /// Opens the first [`MAX`] measurements, and says once per process why one cannot be had.
    pub fn open(measurements: &[Measurement]) -> Self {
        let open = |measurement: &Measurement| match measurement.source() {
            Source::WallClock => Dial::Absent,
            Source::ThreadClock => Dial::Clock(libc::CLOCK_THREAD_CPUTIME_ID),
            Source::ProcessClock => Dial::Clock(libc::CLOCK_PROCESS_CPUTIME_ID),
            Source::Usage(field) => Dial::Usage(field),
            Source::Nowhere => {
                let cure = "choose an event that `perf list` shows";
                leave_out(*measurement, format_args!("no generic perf event counts it; {cure}"));
                Dial::Absent
            }
            Source::Perf(event) => {
                Counter::open(*measurement, event).map_or(Dial::Absent, Dial::Counter)
            }
        };
        Self(std::array::from_fn(|index| measurements.get(index).map_or(Dial::Absent, open)))
    }

    /// Whether the measurement at `index` is being taken. A perf event may fail later, and its
    /// value then stands still.
    pub fn is_available(&self, index: usize) -> bool {
        match self.0.get(index) {
            None | Some(Dial::Absent) => false,
            Some(Dial::Counter(counter)) => counter.is_counting(),
            Some(_) => true,
        }
    }

    /// The running values, in the order and the units of the measurements. None ever goes down.
    pub fn read(&self) -> [u64; MAX] {
        let mut usage = None;
        self.0.each_ref().map(|dial| match dial {
            Dial::Absent => 0,
            Dial::Clock(clock) => clock_ns(*clock),
            Dial::Usage(field) => value_of(*field, usage.get_or_insert_with(thread_usage)),
            Dial::Counter(counter) => counter.read(),
        })
    }
}

/// Says why, once in a process.
fn leave_out(measurement: Measurement, why: impl fmt::Display) {
    static SAID: [AtomicBool; Measurement::COUNT] = [const { AtomicBool::new(false) }; _];
    if !SAID[measurement.index()].swap(true, Relaxed) {
        guard(|| say!("`{}` is not measured: {why}", measurement.name()));
    }
}

fn thread_usage() -> libc::rusage {
    // SAFETY: the struct is plain integers, and is valid for writing.
    unsafe {
        let mut usage = mem::zeroed();
        libc::syscall(libc::SYS_getrusage, libc::RUSAGE_THREAD, &raw mut usage);
        usage
    }
}

fn value_of(field: Usage, usage: &libc::rusage) -> u64 {
    let ns = |time: libc::timeval| time.tv_sec * 1_000_000_000 + time.tv_usec * 1000;
    let value = match field {
        Usage::UserTime => ns(usage.ru_utime),
        Usage::SystemTime => ns(usage.ru_stime),
        Usage::PeakRss => usage.ru_maxrss * 1024,
        Usage::PageFaults => usage.ru_minflt + usage.ru_majflt,
        Usage::MinorPageFaults => usage.ru_minflt,
        Usage::MajorPageFaults => usage.ru_majflt,
        Usage::Switches => usage.ru_nvcsw + usage.ru_nivcsw,
        Usage::VoluntarySwitches => usage.ru_nvcsw,
        Usage::InvoluntarySwitches => usage.ru_nivcsw,
        Usage::BlocksRead => usage.ru_inblock,
        Usage::BlocksWritten => usage.ru_oublock,
    };
    value as u64
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::thread;
    use std::time::Duration;

    use super::*;

    fn meter(names: &[&str]) -> Meter {
        Meter::open(&Vec::from_iter(names.iter().map(|name| measure::parse(name).unwrap())))
    }

    fn growth(meter: &Meter, work: impl FnOnce()) -> [u64; MAX] {
        let before = meter.read();
        work();
        let after = meter.read();
        std::array::from_fn(|index| after[index] - before[index])
    }

    fn spin(ns: u64) {
        let end = clock_ns(libc::CLOCK_THREAD_CPUTIME_ID) + ns;
        while clock_ns(libc::CLOCK_THREAD_CPUTIME_ID) < end {}
    }

    #[test]
    fn a_thread_is_measured_without_the_others() {
        const MS: u64 = 1_000_000;
        let meter = meter(&["cpu_time", "process_cpu_time", "context_switches", "wall_time"]);
        assert_eq!(
            [0, 2, 3, 4, MAX].map(|i| meter.is_available(i)),
            [true, true, false, false, false]
        );
        let [own, all, switches, ..] = growth(&meter, || {
            spin(2 * MS);
            thread::spawn(|| spin(100 * MS)).join().unwrap();
            (0..5).for_each(|_| thread::sleep(Duration::from_millis(2)));
        });
        assert!((2 * MS..100 * MS).contains(&own) && all >= 100 * MS, "{own} of {all}");
        assert!(switches >= 5);
    }

    #[test]
    fn new_memory_shows_in_bytes_and_faults() {
        const MIB: u64 = 1 << 20;
        let meter = meter(&["peak_rss", "page_faults"]);
        let size = meter.read()[0] + 16 * MIB;
        let [grown, faults, ..] = growth(&meter, || drop(black_box(vec![1_u8; size as usize])));
        assert!((15 * MIB..size + 64 * MIB).contains(&grown) && faults >= 8, "{grown}, {faults}");
    }
}
