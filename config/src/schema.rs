//! Declares every key of roctap's own, the bundled plugins and the shipped profiles.
//!
//! To add a key, or a bundled plugin's table, add it to [`KEYS`] and run `cargo xtask generate`.
//! Its variable, its checks, `roctap config` and the reference all follow from that.

use std::ffi::OsStr;

use crate::problem::quote;
use crate::value::Kind;
use crate::{filter, instances, measure, plugin, processes, spelling};

/// One setting.
#[derive(Debug)]
pub struct Key {
    /// `name`, or `table.name`.
    pub name: &'static str,
    /// How its value is read.
    pub kind: Kind,
    /// As it would be written in a variable.
    pub default: Option<&'static str>,
    /// For the reference, in Markdown.
    pub description: &'static str,
    /// What the items of a list, or a single text or number, must also satisfy.
    pub check: fn(&[String]) -> Result<(), String>,
}

macro_rules! keys {
    ($($constant:ident $name:literal: $kind:ident $(= $default:literal)? $(, check $check:expr)?;
       $(#[doc = $line:literal])+)*) => {
        $(
            $(#[doc = $line])+
            pub const $constant: Key = Key {
                name: $name,
                kind: Kind::$kind,
                default: keys!(@first $(Some($default),)? None,),
                description: concat!($($line),+).trim_ascii(),
                check: keys!(@first $($check,)? |_| Ok(()),),
            };
        )*

        /// Every key, in the order in which they are shown. A table's keys are together.
        pub const KEYS: &[Key] = &[$($constant),*];
    };
    (@first $first:expr, $($rest:expr,)*) => { $first };
}

keys! {
    PLUGINS "plugins": List = "api-trace", check plugin::check;
    /// The plugins and tools to load, in order: a bundled plugin's name, a path or a soname.

    OUTPUT "output": Path;
    /// The directory to record into. If it is unset, a new `roctap-{exe}-{pid}` is made.

    DOMAINS "domains": List = "hip,hsa,roctx,rccl,mpi,kernels,copies", check check_domains;
    /// What to record: calls of `hip`, `hsa`, `roctx`, `rccl` and `mpi`, `kernels` and `copies`.

    INCLUDE "include": List = "", check filter::check;
    /// Regular expressions. If there are any, only the functions that match one are recorded.

    EXCLUDE "exclude": List = "", check filter::check;
    /// Regular expressions. A function that matches one is not recorded, even if it is included.

    RANKS "ranks": List = "", check processes::check_ranks;
    /// The ranks to record, such as `0,4-7`, or `0-1023:64` for every 64th. If there are none, all
    /// are. A process that no launcher gave a rank counts as rank 0.

    QUIET "quiet": Switch = "false";
    /// Keeps each process from saying at exit where it recorded, or why it recorded nothing.
    /// `record` turns this on unless it is set. If you turn it on, `record` also leaves out its summary.

    LOG "log": Switch = "false";
    /// Explains on stderr which tools are found, and how they start and end.

    PROCESSES_INCLUDE "processes.include": List = "", check filter::check;
    /// Regular expressions. If there are any, only the programs whose file name or command line
    /// matches one are recorded.

    PROCESSES_EXCLUDE "processes.exclude": List = "", check filter::check;
    /// Regular expressions. A program that matches one is not recorded, though its children may be.

    LATE_TOOLS "host.late_tools": Switch = "true";
    /// Lets a tool join after start-up through `rocprofiler_force_configure`.

    MPI "host.mpi": Switch = "true";
    /// Follows MPI. If it is off, every call goes straight to the library, and a rank comes only
    /// from the launcher's variables.

    START_PAUSED "api_trace.start_paused": Switch = "false";
    /// Every bundled plugin records nothing until the program calls `roctxProfilerResume`, or
    /// `roctap ctl` starts it.

    LAUNCH_STACKS "api_trace.launch_stacks": Switch = "false";
    /// Has the API tracer record the call stack of each kernel launch, so that `roctap report` shows
    /// the lines that launched a kernel.

    WINDOW_DELAY "window.delay_s": Number = "0", check not_negative;
    /// The seconds that pass in each program before it records anything.

    WINDOW_DURATION "window.duration_s": Number = "0", check not_negative;
    /// Recording stops this many seconds after it first starts, and after each `roctap ctl DIR start`.
    /// With 0, there is no limit.

    WINDOW_RANGE "window.range": Text, check instances::check;
    /// Records from the start of instance N of a range or region to the end of instance M, counted
    /// from 0: `NAME#N-M`, `NAME#N` or `NAME#N-`. `NAME` alone records during each instance.

    WINDOW_CTL "window.ctl": Switch;
    /// Whether each process follows `roctap ctl`, for which it needs a thread. If it is unset, those
    /// do that call a runtime, start paused, or have the sampler or the critical trace.

    WINDOW_POLL "window.poll_s": Number = "0", check check_poll;
    /// The seconds between a process's looks for `roctap ctl`'s orders, from 0.001 to 3600. With 0, it
    /// is 0.1 on a local disk, and on any other 1 for each 1,000 ranks, from 1 to 60.

    FLIGHT_MEGABYTES "flight_recorder.megabytes": Integer = "0", check |size| within(size, 0.0, 16384.0);
    /// Keeps only the last so many megabytes of each process, up to 16384. With 0, all is kept.

    KOKKOS "frameworks.kokkos": Switch = "true";
    /// Records Kokkos's regions, sections and labels: as regions with the function tracer, and
    /// otherwise as ROCTx ranges.

    OPENMP "frameworks.openmp": Switch = "true";
    /// Has the function tracer record OpenMP's parallel regions, where the runtime has OMPT.

    THROTTLE_COUNT "tracer.throttle_count": Integer = "10000", check not_negative;
    /// After this many timed calls of a function on a thread, it is throttled if their mean is
    /// under `tracer.throttle_ns`. With 0, nothing is throttled.

    THROTTLE_NS "tracer.throttle_ns": Integer = "10000", check not_negative;
    /// The mean, in nanoseconds, under which a function is throttled.

    MEASURE "tracer.measure": List = "", check measure::check;
    /// What to measure besides wall time: `cpu_time`, `peak_rss`, `page_faults`,
    /// `context_switches`, perf events by the names that `perf` uses, and PAPI's presets.

    SUMMARY_ONLY "tracer.summary_only": Switch = "false";
    /// Keeps the call tree and no timeline, so that the size does not grow with the run's length.

    TRACER_INCLUDE "tracer.include": List = "", check filter::check;
    /// Regular expressions. If there are any, only the program's functions, regions and ranges
    /// that match one are reported.

    TRACER_EXCLUDE "tracer.exclude": List = "", check filter::check;
    /// Regular expressions. A function, region or range that matches one is not reported.

    MAX_DEPTH "tracer.max_depth": Integer = "0", check not_negative;
    /// Calls that are nested deeper than this are not recorded. With 0, there is no limit.

    MIN_DURATION "tracer.min_duration": Duration = "0";
    /// Shorter calls are left out of the timeline, and still counted.

    FREQUENCY "sampler.frequency_hz": Number = "300", check check_rate;
    /// Samples for each second of a thread's user time, from 0.1 to 5000.

    WALL_FREQUENCY "sampler.wall_frequency_hz": Number = "100", check check_rate;
    /// Samples for each second of wall time, from 0.1 to 5000. If it is not given and the clock is
    /// `wall`, a given `sampler.frequency_hz` is used.

    CLOCK "sampler.clock": Text = "cpu", check check_clock;
    /// `cpu` samples running threads. `wall` samples running and blocked threads at the wall rate.
    /// `both` samples each kind at its own rate.

    DELAY "sampler.delay_s": Number = "0", check not_negative;
    /// The seconds that pass in each process before sampling starts.

    SAMPLER_DEPTH "sampler.max_depth": Integer = "128", check |depth| within(depth, 1.0, 4096.0);
    /// The most frames in a stack, from 1 to 4096. The innermost are kept.

    SAMPLER_MEASURE "sampler.measure": List = "", check measure::check;
    /// What each sample carries besides wall time and thread CPU time, by the names of
    /// `tracer.measure`.

    SERIES_FREQUENCY "sampler.series_hz": Number = "10", check |rate| within(rate, 0.0, 1000.0);
    /// Readings a second of the process's memory and CPU use and of each GPU, up to 1000. With 0,
    /// there are none.

    PERF_EVENTS "sampler.perf_events": Switch = "true";
    /// Samples with perf events where they are allowed. If it is off, timers are used.

    KEEP_SUFFIXES "sampler.keep_suffixes": Switch = "false";
    /// Keeps the suffixes that instrumenters add to names, such as `_dyninst`.
}

/// The values of [`DOMAINS`].
pub const DOMAIN_NAMES: [&str; 7] = ["hip", "hsa", "roctx", "rccl", "mpi", "kernels", "copies"];

/// The values of [`CLOCK`], in any case.
const CLOCK_NAMES: [&str; 3] = ["cpu", "wall", "both"];

/// The plugins that come with roctap.
pub const BUNDLED_PLUGINS: [&str; 4] = ["api-trace", "tracer", "sampler", "critical-trace"];

macro_rules! profiles {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../profiles/", $name, ".toml")))),*]
    };
}

/// The name and text of each shipped profile. Its first line says what it is for.
pub const PROFILES: &[(&str, &str)] =
    profiles!["default", "full", "hip", "gpu", "markers", "functions", "sampling", "critical-path"];

/// The largest profile file.
pub const MAX_PROFILE_BYTES: usize = 256 << 10;
/// The longest chain of profiles that extend one another.
pub const MAX_PROFILES: usize = 8;
/// How many parts a key may have, and how deep brackets may nest.
pub const MAX_NESTING: usize = 4;
/// The longest key, with its table.
pub const MAX_KEY_BYTES: usize = 128;
/// Linux refuses to run a program that has a variable of 128 KiB.
pub const MAX_SNAPSHOT_BYTES: usize = 120 << 10;

pub(crate) const VARIABLE_PREFIX: &str = "ROCTAP_";

/// The key of that name, if it is roctap's own.
pub fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// The shipped profile of that name, in any case. A file of the same name needs `./` in front.
pub fn shipped_profile(name: &OsStr) -> Option<(&'static str, &'static str)> {
    PROFILES.iter().copied().find(|(known, _)| name.eq_ignore_ascii_case(known))
}

/// The variable that sets a key, whoever the key belongs to.
pub fn variable(key: &str) -> String {
    VARIABLE_PREFIX.to_owned() + &key.to_ascii_uppercase().replace(['.', '-'], "_")
}

/// The part of a key before its first dot.
pub fn table_of(key: &str) -> Option<&str> {
    key.split_once('.').map(|(table, _)| table)
}

/// The tables whose keys are all declared here. A name may repeat.
pub(crate) fn tables() -> impl Iterator<Item = &'static str> {
    KEYS.iter().filter_map(|key| table_of(key.name))
}

fn not_negative(numbers: &[String]) -> Result<(), String> {
    let negative = numbers.iter().find(|number| number.starts_with('-'));
    negative.map_or(Ok(()), |number| Err(format!("{number} is negative; write 0 or more")))
}

fn within(numbers: &[String], least: f64, most: f64) -> Result<(), String> {
    let is_within = |number: &&String| number.parse().is_ok_and(|it| (least..=most).contains(&it));
    numbers.iter().find(|number| !is_within(number)).map_or(Ok(()), |number| {
        Err(format!("{number} is out of range; write from {least} to {most}"))
    })
}

fn check_rate(rates: &[String]) -> Result<(), String> {
    within(rates, 0.1, 5000.0)
}

fn check_poll(seconds: &[String]) -> Result<(), String> {
    within(seconds, 0.0, 0.0).or_else(|_| within(seconds, 0.001, 3600.0))
}

fn check_clock(names: &[String]) -> Result<(), String> {
    let unknown = names.iter().find(|name| !CLOCK_NAMES.contains(&&*name.to_ascii_lowercase()));
    unknown.map_or(Ok(()), |name| {
        Err(format!("there is no clock {}; write `cpu`, `wall` or `both`", quote(name)))
    })
}

fn check_domains(names: &[String]) -> Result<(), String> {
    let all = DOMAIN_NAMES.join(", ");
    match names.iter().find(|name| !DOMAIN_NAMES.contains(&&*name.to_ascii_lowercase())) {
        None if names.is_empty() => Err(format!("nothing would be recorded; name some of {all}")),
        None => Ok(()),
        Some(name) => Err(format!(
            "there is no domain {}; the nearest is `{}`, of {all}",
            quote(name),
            spelling::nearest(name, DOMAIN_NAMES).unwrap_or_default()
        )),
    }
}
