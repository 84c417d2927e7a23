//! Turns a recording into calls, ranges, kernels, copies, call trees and statistics.
//!
//! A [`Recording`] yields one [`Image`] at a time, or one on each of a few threads. Opening an image
//! reads it once to fill its [`Catalog`] of names, and [`Image::visit`] then streams its events to a
//! [`Visitor`], as often as needed. [`Summary`] is the visitor behind the report. What the function
//! tracer counted is in the image's [`trees`], with names from [`symbols`]. The sampler's stacks are
//! in [`samples`]. What concerns several ranks, their clocks included, is in [`job`].
//!
//! Memory does not grow with the number of calls or kernels. It grows by a few words for each chunk, with
//! the paths of the call trees, with the kernels that never finish, and with the ROCTx ranges that are
//! never closed or are stopped on another thread. Damaged input gives wrong values at worst, never a panic.

#![forbid(unsafe_code)]

mod batch;
mod beside;
mod both;
mod by_id;
mod callee;
mod calls;
mod catalog;
pub mod critical;
mod damaged;
pub mod diff;
pub mod entries;
mod event;
pub mod findings;
mod finished;
mod first_pass;
mod frames;
mod image;
mod instances;
pub mod job;
pub mod kernel;
mod links;
mod membership;
pub mod memory;
pub mod names;
mod operation;
mod parallel;
mod polls;
mod ranges;
mod recording;
pub mod samples;
mod statistics;
mod stream;
pub mod summary;
pub mod symbols;
pub mod trees;

pub use batch::Batch;
pub use callee::{Callee, Kind};
pub use catalog::Catalog;
pub use damaged::Damaged;
pub use event::{Call, Frame, FrameEnd, Outcome, Range, RangeKind, Visitor, copy_name};
pub use image::Image;
pub use kernel::KernelChoice;
pub use kernel::KernelSymbol;
pub use membership::{Membership, Placement};
pub use operation::{Api, Operation};
pub use recording::{Note, Recording, Unreadable};
pub use roctap_recording::links::{Act, GpuStream, Link};
pub use roctap_recording::read::progress;
pub use roctap_recording::{Agent, Copy, CopyDirection, Dispatch, Launch, Process};
pub use statistics::{Statistics, Table};
pub use summary::Summary;
