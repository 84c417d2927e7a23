//! What tuning needs to know of a kernel: how it was launched, what it takes of a compute unit, and how
//! its durations are spread.
//!
//! [`Summary::kernel_details`](crate::Summary::kernel_details) has a [`Detail`] for each name. Its
//! memory does not grow with the number of launches, and nothing in it depends on the reading threads.
//! [`LaunchSites`] has the lines that launched it, in memory that grows with the distinct stacks.

mod choice;
mod detail;
mod durations;
mod occupancy;
mod shape;
mod sites;
mod stacks;
mod symbol;

pub use choice::KernelChoice;
pub(crate) use detail::Tally;
pub use detail::{Detail, MAX_SHAPES, Share};
pub use occupancy::{Limit, Occupancy};
pub use shape::{Registers, Shape};
pub use sites::{LaunchSite, LaunchSites, Launches, StackFrame};
pub use symbol::KernelSymbol;
