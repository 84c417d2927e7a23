//! The sampler's call stacks, with names, and its background series.
//!
//! [`Samples`] streams the samples that a [`Selection`] keeps, each with a stack that is interned in
//! [`Stacks`]. A [`Profile`] adds them up, and every report and export is built on those two.
//!
//! A stack is given root first, with a frame for each inlined function and these of our own:
//!
//! | Frame | Place | Meaning |
//! | --- | --- | --- |
//! | [`TRUNCATED`] | root | The outermost frames are missing |
//! | [`PROFILER`] | leaf | In roctap's hidden frames, or in the C library on their behalf |
//! | [`VIRTUAL_GPU`] | leaf | The same, of the virtual GPU |
//! | [`KERNEL`] | leaf | In the kernel |
//!
//! Memory grows with the distinct stacks, the threads and the ranges that are selected, and not
//! with the samples. Nothing recurses.

mod counts;
mod naming;
mod overview;
mod profile;
mod reader;
mod sample;
mod selection;
mod stacks;
mod timeline;
mod tree;
mod weights;
mod windows;

pub use counts::{Counts, Rate};
pub(crate) use naming::{Naming, is_system};
pub(crate) use overview::Scan;
pub use overview::{Overview, Series, Spread, Thread};
pub use profile::{Group, Owner, Profile};
pub use reader::Samples;
pub use roctap_recording::samples::{Cut, Quantity, Reading, Sampling, Source, State};
pub use sample::Sample;
pub use selection::{RangeName, Selection, Unselectable};
pub use stacks::{Frame, FrameId, Function, FunctionId, Site, StackId, Stacks};
pub use timeline::{Bucket, Timeline};
pub use tree::{Limits, Row, Tree};
pub use weights::{Weight, Weights};

/// The root of a stack that was cut.
pub const TRUNCATED: &str = "[truncated]";
/// The leaf that stands for roctap's own work.
pub const PROFILER: &str = "[profiler]";
/// The leaf that stands for the work of the virtual GPU.
pub const VIRTUAL_GPU: &str = "[virtual GPU]";
/// The leaf that stands for time in the kernel.
pub const KERNEL: &str = "[kernel]";
/// Code of which nothing is known.
pub const UNKNOWN: &str = "[unknown]";
