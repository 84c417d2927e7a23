//! Every flag of rocprofv3, what it takes, and what becomes of it here.

/// What follows a flag.
#[derive(Clone, Copy)]
pub enum Takes {
    /// Nothing, or a truth value.
    Switch,
    /// One word, which `--help` calls this.
    One(&'static str),
    /// Any number of words.
    Words(&'static str),
}

#[derive(Clone, Copy)]
pub enum Fate {
    /// It is honoured, and `--help` says this of it.
    Shown(&'static str),
    /// It is honoured, or asks for what roctap does anyway.
    Hidden,
    /// The run goes on without it, after a warning that ends with this.
    Ignored(&'static str),
    /// It is what the run is for, so nothing is run.
    Refused(&'static str),
}

use Fate::{Hidden, Ignored, Refused, Shown};
use Takes::{One, Switch, Words};

const VALUE: Takes = One("VALUE");
const VALUES: Takes = Words("VALUE");

const NO_COUNTERS: Fate = Refused(
    "roctap collects no GPU counters. Run rocprofv3 for those, or leave it out to trace alone",
);
const NO_THREAD_TRACE: Fate =
    Refused("roctap has no GPU thread trace. Run rocprofv3 for that, or leave it out");
const NO_PC_SAMPLES: Fate = Refused(
    "roctap does not sample the GPU. Run rocprofv3 for that; `--profile sampling` samples the CPU",
);
const NO_ATTACHING: Fate = Refused(
    "roctap cannot attach to a process. Start it with `--set api_trace.start_paused=true`, and \
     use `roctap ctl`",
);
const NO_SUMMARY: Fate = Ignored(
    "roctap prints a summary of its own; `roctap report` has the tables, and --stats writes them",
);
const NO_SDK: Fate = Ignored("roctap loads its own libraries, which `roctap libdir` shows");

/// Flags with spaces between them, each as `NAME` or `NAME/SHORT`.
const GROUPS: &[(&str, Takes, Fate)] = &[
    ("runtime-trace/r", Switch, Shown("HIP's runtime calls, ROCTx, RCCL, kernels and copies")),
    ("sys-trace/s", Switch, Shown("Those, HSA calls, and the HIP calls that the compiler adds")),
    ("hip-trace", Switch, Shown("HIP calls")),
    ("hsa-trace", Switch, Shown("HSA calls")),
    ("marker-trace", Switch, Shown("ROCTx ranges and marks")),
    ("rccl-trace", Switch, Shown("RCCL calls")),
    ("kernel-trace", Switch, Shown("Kernels")),
    ("memory-copy-trace", Switch, Shown("Copies")),
    ("stats", Switch, Shown("Also write the statistics, as CSV files")),
    ("kernel-include-regex", One("REGEX"), Shown("Put only the kernels that match in the files")),
    ("kernel-exclude-regex", One("REGEX"), Shown("Leave the kernels that match out of the files")),
    ("output-format/f", Words("FORMAT"), Shown("Any of csv, pftrace and rocpd [default: rocpd]")),
    (
        "output-directory/d",
        One("DIR"),
        Shown("Put the files and the recording here. -o then gives the files' prefix"),
    ),
    (
        "hip-runtime-trace hip-compiler-trace hsa-core-trace hsa-amd-trace hsa-image-trace \
         hsa-finalizer-trace kokkos-trace mangled-kernels/M truncate-kernels/T selected-regions \
         group-by-queue disable-signal-handlers",
        Switch,
        Hidden,
    ),
    ("output-file profile-mpi-ranks collection-period-unit log-level agent-index/A", VALUE, Hidden),
    ("collection-period/P preload", VALUES, Hidden),
    (
        "memory-allocation-trace",
        Switch,
        Ignored("no such file is written; `roctap report` shows the GPU's memory in use"),
    ),
    (
        "scratch-memory-trace",
        Switch,
        Ignored("no such file is written; --kernel-trace has each kernel's scratch size"),
    ),
    (
        "rocdecode-trace rocjpeg-trace rocshmem-trace hipfile-trace kfd-trace \
         kfd-page-migration-trace kfd-page-mapping-trace kfd-queue-trace kfd-dropped-events-trace",
        Switch,
        Ignored("roctap does not trace that; run rocprofv3 for it"),
    ),
    (
        "hip-graph-trace hip-event-trace",
        Switch,
        Ignored("no such rows are written; `--profile critical-path` follows graphs and events"),
    ),
    ("ompt-trace", VALUES, Ignored("`--profile functions` records OpenMP's parallel regions")),
    (
        "kernel-rename",
        Switch,
        Ignored(
            "kernels keep their names; `roctap export --format hatchet` puts them under ranges",
        ),
    ),
    (
        "kernel-iteration-range",
        VALUES,
        Ignored("every launch is kept; `--set window.range=NAME#N-M` records some iterations"),
    ),
    ("selected-regions-ref-count", Switch, Ignored("pauses do not nest; call them in pairs")),
    ("summary/S summary-per-domain/D", Switch, NO_SUMMARY),
    ("summary-output-file summary-units/u", VALUE, NO_SUMMARY),
    ("summary-groups", VALUES, NO_SUMMARY),
    ("output-config", Switch, Ignored("`roctap config` prints the settings")),
    (
        "perfetto-backend perfetto-buffer-size perfetto-buffer-fill-policy perfetto-shmem-size-hint",
        VALUE,
        Ignored("the trace is written after the run, and has no buffer to fill; leave it out"),
    ),
    (
        "mpi-world-rank-variable mpi-world-size-variable",
        VALUE,
        Ignored("ranks come from the launcher's usual variables, or from RANK and WORLD_SIZE"),
    ),
    (
        "minimum-output-data",
        VALUE,
        Ignored("every file that has an event is written; `processes.exclude` leaves programs out"),
    ),
    ("process-sync", Switch, Ignored("files are written after the program ends; leave it out")),
    ("rocm-root sdk-soversion sdk-version", VALUE, NO_SDK),
    ("readlink realpath suppress-marker-preload", Switch, NO_SDK),
    ("pmc spm", VALUES, NO_COUNTERS),
    (
        "extra-counters/E replay-mode spm-sample-interval spm-sample-interval-unit",
        VALUE,
        NO_COUNTERS,
    ),
    ("list-avail/L kernel-replay-beta-enabled spm-beta-enabled", Switch, NO_COUNTERS),
    ("pc-sampling-beta-enabled", Switch, NO_PC_SAMPLES),
    ("pc-sampling-unit pc-sampling-method pc-sampling-interval", VALUE, NO_PC_SAMPLES),
    ("att advanced-thread-trace att-serialize-all", Switch, NO_THREAD_TRACE),
    (
        "att-library-path att-target-cu att-simd-select att-buffer-size att-shader-engine-mask \
         att-perfcounters att-perfcounter-ctrl att-activity att-gpu-index att-consecutive-kernels",
        VALUES,
        NO_THREAD_TRACE,
    ),
    ("pid/p attach attach-duration-msec", VALUE, NO_ATTACHING),
    ("attach-children attach-sync-output", Switch, NO_ATTACHING),
    (
        "input/i",
        VALUE,
        Refused(
            "roctap does not read that file. Give its tracing options as flags, or use --profile",
        ),
    ),
    ("benchmark-mode", VALUE, Refused("it measures rocprofv3 itself; leave it out")),
    ("echo", Switch, Refused("`roctap env` prints the variables that a program would get")),
    ("version/v", Switch, Refused("`roctap --version` prints roctap's")),
];

#[derive(Clone, Copy)]
pub struct Flag {
    pub name: &'static str,
    pub short: Option<char>,
    pub takes: Takes,
    pub fate: Fate,
}

pub fn all() -> impl Iterator<Item = Flag> {
    GROUPS.iter().flat_map(|&(names, takes, fate)| {
        names.split(' ').map(move |word| {
            let (name, short) = word.split_once('/').unwrap_or((word, ""));
            Flag { name, short: short.chars().next(), takes, fate }
        })
    })
}
