//! What can be measured for a call besides its wall time, by roctap's, perf's, PAPI's and
//! timemory's names.
//!
//! This only names things. Whether a machine has an event is known once a thread opens it.

mod papi;

use std::fmt;

use crate::problem::quote;
use crate::spelling;

/// The most measurements at once, besides wall time.
pub const MAX: usize = 8;

const MAIN_NAMES: &str = "choose from `cpu_time`, `peak_rss`, `page_faults`, `context_switches` and \
    perf's generic events, such as `cycles`, `instructions` and `cache-misses`, or PAPI's \
    presets, such as `PAPI_TOT_CYC`";

/// One thing to measure. Two names for the same event give equal values, except that a preset of
/// PAPI's keeps its own name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Measurement(u8);

/// Where the running value of a measurement comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Always taken, so there is nothing more to read.
    WallClock,
    /// `CLOCK_THREAD_CPUTIME_ID`.
    ThreadClock,
    /// `CLOCK_PROCESS_CPUTIME_ID`.
    ProcessClock,
    /// `getrusage(RUSAGE_THREAD)`.
    Usage(Usage),
    /// `perf_event_open`.
    Perf(PerfEvent),
    /// A preset of PAPI's that no generic perf event counts, so that it can only be left out.
    Nowhere,
}

/// A field of `struct rusage`, or the sum of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Usage {
    UserTime,
    SystemTime,
    /// Of the whole process.
    PeakRss,
    PageFaults,
    MinorPageFaults,
    MajorPageFaults,
    Switches,
    VoluntarySwitches,
    InvoluntarySwitches,
    BlocksRead,
    BlocksWritten,
}

/// What `perf_event_attr` needs to know of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerfEvent {
    /// Its `type`.
    pub kind: u32,
    /// Its `config`.
    pub config: u64,
    /// It only happens in the kernel, and so counts nothing with `exclude_kernel`.
    pub needs_kernel: bool,
}

/// The first name is the one that reports show.
struct Entry(&'static [&'static str], &'static str, Source);

const fn usage(names: &'static [&str], unit: &'static str, field: Usage) -> Entry {
    Entry(names, unit, Source::Usage(field))
}

const fn perf(names: &'static [&str], kind: u32, config: u64) -> Entry {
    Entry(names, "count", Source::Perf(PerfEvent { kind, config, needs_kernel: false }))
}

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const CACHE: u32 = 3;
const MISS: u64 = 1 << 16;
const STORE: u64 = 1 << 8;
const PREFETCH: u64 = 2 << 8;

macro_rules! table {
    ($($entry:expr,)* ; caches: $($cache:literal = $id:literal),*) => {
        &[$($entry,)* $(
            perf(&[concat!($cache, "-loads")], CACHE, $id),
            perf(&[concat!($cache, "-load-misses")], CACHE, $id | MISS),
            perf(&[concat!($cache, "-stores")], CACHE, $id | STORE),
            perf(&[concat!($cache, "-store-misses")], CACHE, $id | STORE | MISS),
            perf(&[concat!($cache, "-prefetches")], CACHE, $id | PREFETCH),
            perf(&[concat!($cache, "-prefetch-misses")], CACHE, $id | PREFETCH | MISS),
        )*]
    };
}

const TABLE: &[Entry] = table![
    Entry(&["wall_time"], "ns", Source::WallClock),
    Entry(&["cpu_time"], "ns", Source::ThreadClock),
    Entry(&["process_cpu_time"], "ns", Source::ProcessClock),
    usage(&["user_time"], "ns", Usage::UserTime),
    usage(&["system_time"], "ns", Usage::SystemTime),
    usage(&["peak_rss"], "bytes", Usage::PeakRss),
    usage(&["page_faults"], "count", Usage::PageFaults),
    usage(&["minor_page_faults"], "count", Usage::MinorPageFaults),
    usage(&["major_page_faults"], "count", Usage::MajorPageFaults),
    usage(&["context_switches"], "count", Usage::Switches),
    usage(&["voluntary_switches"], "count", Usage::VoluntarySwitches),
    usage(&["involuntary_switches"], "count", Usage::InvoluntarySwitches),
    usage(&["blocks_read"], "count", Usage::BlocksRead),
    usage(&["blocks_written"], "count", Usage::BlocksWritten),
    perf(&["cycles", "cpu-cycles"], HARDWARE, 0),
    perf(&["instructions"], HARDWARE, 1),
    perf(&["cache-references"], HARDWARE, 2),
    perf(&["cache-misses"], HARDWARE, 3),
    perf(&["branches", "branch-instructions"], HARDWARE, 4),
    perf(&["branch-misses"], HARDWARE, 5),
    perf(&["bus-cycles"], HARDWARE, 6),
    perf(&["stalled-cycles-frontend", "idle-cycles-frontend"], HARDWARE, 7),
    perf(&["stalled-cycles-backend", "idle-cycles-backend"], HARDWARE, 8),
    perf(&["ref-cycles"], HARDWARE, 9),
    Entry(&["cpu-clock"], "ns", perf(&[], SOFTWARE, 0).2),
    Entry(&["task-clock"], "ns", perf(&[], SOFTWARE, 1).2),
    perf(&["page-faults", "faults"], SOFTWARE, 2),
    // perf's own event needs a privilege, and `getrusage` counts the same switches.
    usage(&["context-switches", "cs"], "count", Usage::Switches),
    Entry(
        &["cpu-migrations", "migrations"],
        "count",
        Source::Perf(PerfEvent { kind: SOFTWARE, config: 4, needs_kernel: true }),
    ),
    perf(&["minor-faults"], SOFTWARE, 5),
    perf(&["major-faults"], SOFTWARE, 6),
    perf(&["alignment-faults"], SOFTWARE, 7),
    perf(&["emulation-faults"], SOFTWARE, 8),
    ; caches: "L1-dcache" = 0, "L1-icache" = 1, "LLC" = 2, "dTLB" = 3, "iTLB" = 4, "branch" = 5,
              "node" = 6
];

/// The measurement that stands for each of timemory's components. Every report has wall time and
/// counts, and a utilization is CPU time over wall time. Trees are per thread, so `cpu_clock` is too.
const COMPONENTS: &[(&str, &[&str])] = &[
    ("wall_time", &["wall_clock", "real_clock", "virtual_clock", "trip_count", "none"]),
    ("wall_time", &["monotonic_clock", "monotonic_raw_clock"]),
    ("cpu_time", &["cpu_clock", "thread_cpu_clock", "cpu_thread_clock"]),
    ("cpu_time", &["cpu_util", "thread_cpu_util", "cpu_thread_util"]),
    ("cpu_time", &["cpu_utilization", "thread_cpu_utilization", "cpu_thread_utilization"]),
    ("process_cpu_time", &["process_cpu_clock", "process_cpu_util", "process_cpu_utilization"]),
    ("process_cpu_time", &["cpu_process_clock", "cpu_process_util", "cpu_process_utilization"]),
    ("user_time", &["user_clock", "user_mode_time"]),
    ("system_time", &["system_clock", "sys_clock", "kernel_mode_time"]),
    ("peak_rss", &["current_peak_rss"]),
    ("minor_page_faults", &["num_minor_page_faults"]),
    ("major_page_faults", &["num_major_page_faults"]),
    ("voluntary_switches", &["voluntary_context_switch", "vol_ctx_switch"]),
    ("involuntary_switches", &["priority_context_switch", "prio_ctx_switch"]),
    ("blocks_read", &["num_io_in"]),
    ("blocks_written", &["num_io_out"]),
];

impl Measurement {
    /// How many there are.
    pub const COUNT: usize = TABLE.len() + papi::COUNT;

    /// The name that reports show.
    pub fn name(self) -> &'static str {
        self.preset().map_or_else(|| TABLE[self.index()].0[0], |(name, _)| name)
    }

    /// `ns`, `bytes` or `count`.
    pub fn unit(self) -> &'static str {
        TABLE.get(self.index()).map_or("count", |entry| entry.1)
    }

    /// How to read it.
    pub fn source(self) -> Source {
        match self.preset() {
            Some((_, event)) => event.and_then(find).map_or(Source::Nowhere, Self::source),
            None => TABLE[self.index()].2,
        }
    }

    /// The presets are numbered after the table.
    fn preset(self) -> Option<(&'static str, Option<&'static str>)> {
        papi::presets().nth(self.index().checked_sub(TABLE.len())?)
    }

    /// A number below [`Self::COUNT`], which may change between versions.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl fmt::Debug for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn find(name: &str) -> Option<Measurement> {
    const { assert!(Measurement::COUNT <= u8::MAX as usize) };
    let preset = || papi::presets().position(|(known, _)| known.eq_ignore_ascii_case(name));
    let own = TABLE.iter().position(|entry| is_among(name, entry.0));
    Some(Measurement(own.or_else(|| Some(TABLE.len() + preset()?))? as u8))
}

fn find_component(name: &str) -> Option<Measurement> {
    find(COMPONENTS.iter().find(|(_, names)| is_among(name, names))?.0)
}

/// Wall time and repeats add nothing.
fn add(chosen: &mut Vec<Measurement>, measurement: Measurement) {
    let source = measurement.source();
    let is_same = |other: &Measurement| {
        *other == measurement || matches!(source, Source::Perf(_)) && other.source() == source
    };
    if source != Source::WallClock && !chosen.iter().any(is_same) {
        chosen.push(measurement);
    }
}

/// The measurement of that name, in any case.
pub fn parse(name: &str) -> Result<Measurement, String> {
    find(name).ok_or_else(|| {
        let names = TABLE.iter().flat_map(|entry| entry.0).copied();
        let names = names.chain(papi::presets().map(|(preset, _)| preset));
        let names = names.filter(|known| spelling::resembles(name, known));
        let meant = find_component(name).map(Measurement::name);
        let cure = match meant.or_else(|| spelling::nearest(name, names)) {
            Some(meant) => format!("the nearest is `{meant}`"),
            None => MAIN_NAMES.into(),
        };
        format!("there is no measurement {}; {cure}", quote(name))
    })
}

/// What a list adds to wall time: up to [`MAX`] measurements, in order and without repeats.
pub fn parse_all(names: &[String]) -> Result<Vec<Measurement>, String> {
    let mut chosen = Vec::new();
    for name in names {
        add(&mut chosen, parse(name)?);
    }
    if chosen.len() > MAX {
        return Err(format!("{} measurements are too many; choose up to {MAX}", chosen.len()));
    }
    Ok(chosen)
}

/// Checks the value of a key that lists measurements.
pub fn check(names: &[String]) -> Result<(), String> {
    parse_all(names).map(drop)
}

/// What a list of timemory's components adds to wall time, and the words that are left out: those
/// that nothing here measures, and any past [`MAX`]. roctap's own names are understood too.
pub fn from_timemory(components: &str) -> (Vec<Measurement>, Vec<String>) {
    let (mut chosen, mut left_out) = (Vec::new(), Vec::new());
    let is_separator = |c: char| c.is_ascii_whitespace() || "\"',;:".contains(c);
    for word in components.split(is_separator).filter(|word| !word.is_empty()) {
        let found = find_component(word).or_else(|| find(word));
        found.into_iter().for_each(|measurement| add(&mut chosen, measurement));
        // In timemory, `fallthrough` only says where else to look for components.
        if chosen.len() > MAX || found.is_none() && !word.eq_ignore_ascii_case("fallthrough") {
            chosen.truncate(MAX);
            left_out.push(word.to_owned());
        }
    }
    (chosen, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(names: &str) -> Result<String, String> {
        let names: Vec<_> = names.split(' ').map(String::from).collect();
        parse_all(&names).map(|chosen| format!("{chosen:?}"))
    }

    #[test]
    fn every_name_leads_to_its_own_entry() {
        for (index, entry) in TABLE.iter().enumerate() {
            for name in entry.0 {
                assert_eq!(parse(&name.to_uppercase()).map(Measurement::index), Ok(index));
            }
        }
        for (own, names) in COMPONENTS {
            assert!(names.iter().all(|name| find_component(name) == Some(parse(own).unwrap())));
        }
    }

    /// The numbers are those that `perf stat -vv` shows.
    #[test]
    fn events_have_the_numbers_of_perf() {
        for (name, kind, config, unit) in [
            ("cpu-cycles", 0, 0, "count"),
            ("branch-misses", 0, 5, "count"),
            ("task-clock", 1, 1, "ns"),
            ("minor-faults", 1, 5, "count"),
            ("L1-dcache-load-misses", 3, 0x10000, "count"),
            ("LLC-stores", 3, 0x102, "count"),
            ("dTLB-prefetch-misses", 3, 0x10203, "count"),
        ] {
            let found = parse(name).unwrap();
            let event = PerfEvent { kind, config, needs_kernel: false };
            assert_eq!((found.source(), found.unit()), (Source::Perf(event), unit), "{name}");
        }
    }

    #[test]
    fn a_preset_keeps_its_name_and_has_perfs_event_or_none() {
        assert_eq!(papi::presets().count(), papi::COUNT);
        for (at, (name, event)) in papi::presets().enumerate() {
            let found = parse(&name.to_lowercase()).unwrap();
            assert_eq!(
                (found.index(), found.name(), found.unit()),
                (TABLE.len() + at, name, "count")
            );
            assert_eq!(
                found.source(),
                event.map_or(Source::Nowhere, |it| parse(it).unwrap().source())
            );
        }
        assert_eq!(
            listed("PAPI_TOT_CYC cycles instructions PAPI_TOT_INS PAPI_FP_OPS PAPI_L2_DCM")
                .unwrap(),
            "[PAPI_TOT_CYC, instructions, PAPI_FP_OPS, PAPI_L2_DCM]"
        );
    }

    #[test]
    fn a_list_loses_wall_time_and_repeats_and_has_a_limit() {
        assert_eq!(listed("wall_time cycles peak_rss cpu-cycles").unwrap(), "[cycles, peak_rss]");
        let eight = "cpu_time peak_rss page_faults cycles instructions branches faults cs";
        assert!(listed(&format!("{eight} wall_time cycles")).is_ok());
        assert_eq!(
            listed(&format!("{eight} task-clock")).unwrap_err(),
            "9 measurements are too many; choose up to 8"
        );
    }

    #[test]
    fn a_wrong_name_is_told_the_nearest() {
        for (typed, meant) in [
            ("cpu-time", "cpu_time"),
            ("instuctions", "instructions"),
            ("PAPI_TOT_CYCLES", "PAPI_TOT_CYC"),
            ("tot_ins", "PAPI_TOT_INS"),
            ("rss", "peak_rss"),
            ("task_clock", "task-clock"),
            ("thread_cpu_clock", "cpu_time"),
        ] {
            let message = format!("there is no measurement `{typed}`; the nearest is `{meant}`");
            assert_eq!(parse(typed), Err(message));
        }
    }

    #[test]
    fn a_name_that_is_near_none_is_told_the_main_ones() {
        for typed in ["bogus", "r01c2", "metrics", "e"] {
            assert_eq!(
                parse(typed),
                Err(format!("there is no measurement `{typed}`; {MAIN_NAMES}"))
            );
        }
        assert!(MAIN_NAMES.split('`').skip(1).step_by(2).all(|name| parse(name).is_ok()));
    }

    #[test]
    fn components_are_read_as_timemory_reads_them() {
        let read = |list| format!("{:?}", from_timemory(list));
        assert_eq!(read(""), "([], [])");
        assert_eq!(
            read("'WALL_CLOCK', cpu_clock;Peak_RSS:thread_cpu_clock \"papi_vector\",fallthrough"),
            r#"([cpu_time, peak_rss], ["papi_vector"])"#
        );
        let (chosen, left_out) = from_timemory(
            "cpu_clock user_clock sys_clock peak_rss num_io_in num_io_out vol_ctx_switch \
             prio_ctx_switch num_minor_page_faults wall_clock peak_rss",
        );
        assert_eq!((chosen.len(), left_out), (MAX, vec!["num_minor_page_faults".into()]));
    }
}
