//! Writes a recording from inside the profiled process.
//!
//! A plugin opens one [`Recorder`] for the process and one [`Stream`] for each thread. Writing a
//! call is a few stores into mapped memory, with no lock, allocation or system call. What cannot
//! be written is counted in the file, and never reported to the program.
//!
//! After `fork` the child must forget (not drop) the streams it inherited and open a new recorder.

mod backing;
mod chunks;
mod definitions;
mod dictionary;
mod fate;
mod identity;
mod leases;
mod mapping;
mod naming;
mod pager;
mod recorder;
mod ring;
mod samples;
mod status;
mod stream;
mod table;
mod timekeeping;
mod unfilled;
mod whereabouts;
mod write_behind;

pub use backing::note_own_descriptors;
pub use fate::leave_mark;
pub use identity::current_process;
pub use recorder::Recorder;
pub use samples::SampleStream;
pub use stream::{Depth, Stream};
pub use table::Table;
