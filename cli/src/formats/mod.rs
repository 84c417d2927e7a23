//! The formats of `roctap export`: what each holds, and which writer makes it.

mod writing;

pub use writing::Export;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// One file with a timeline, for ui.perfetto.dev
    Perfetto,
    /// The timeline as Chrome's trace event JSON, for the tools that read only that
    Chrome,
    /// A directory of CSV files, with rocprofv3's names and columns
    Csv,
    /// A directory with only rocprofv3's statistics files
    Stats,
    /// A SQLite database with the tables and views of rocprofv3's
    Rocpd,
    /// One line for each sampled stack, for flame graphs
    Folded,
    /// The sampled stacks with all their weights, for pprof
    Pprof,
    /// The samples in time, for profiler.firefox.com
    Firefox,
    /// A call tree with inclusive and exclusive times, for Hatchet's `from_literal`
    Hatchet,
    /// Every region, call, kernel and copy with its parent, as omnitrace's JSON
    CallChain,
    /// A directory of tables, partitioned by rank, for DuckDB or Spark
    Parquet,
}

use Format::*;

impl Format {
    /// Why the options that choose samples do not apply, unless they do.
    pub fn without_choice(self) -> Option<&'static str> {
        match self {
            CallChain => {
                Some("a call chain has no samples, so leave out the options that choose them")
            }
            Chrome | Stats | Rocpd => {
                Some("this format has no samples, so leave out the options that choose them")
            }
            Parquet => Some(
                "Parquet has all the samples; leave out the options that choose them, and choose in SQL",
            ),
            Perfetto | Csv | Folded | Pprof | Firefox | Hatchet => None,
        }
    }

    pub fn is_directory(self) -> bool {
        matches!(self, Csv | Stats | Parquet)
    }

    /// Whether its calls are the timeline's, which lacks the throttled ones.
    pub fn is_from_timeline(self) -> bool {
        matches!(self, Perfetto | Chrome | Csv | Stats | Rocpd | CallChain)
    }

    /// About how often its writer reads the recording, for the progress bar.
    pub fn passes(self) -> u64 {
        if matches!(self, Perfetto | Chrome | CallChain) { 3 } else { 2 }
    }

    /// Whether the times of several hosts are put on one clock.
    pub fn aligns_clocks(self) -> bool {
        matches!(self, Perfetto | Chrome | Csv | Rocpd | Firefox | CallChain)
    }
}
