//! The function tracer's call trees, with names, totals and self times.
//!
//! An image's tables are read (`tables`), joined into one forest (`forest`), given times for their
//! throttled calls (`estimate`), and then filtered and put in order. Nothing here recurses, so a
//! tree may be of any depth. In a finished tree:
//!
//! - a node's total is its self time plus the totals of its children, other than detached ones,
//!   unless the node is [`Role::Folded`];
//! - a call that is still open ends with the image, or at the latest moment that the image records.

mod estimate;
mod flat;
mod forest;
mod tables;
mod totals;
mod tracer;

use std::sync::Arc;

pub use flat::Functions;
pub use roctap_recording::tree::Role;
pub(crate) use tables::{Sites, Tables};
pub use totals::{Measured, Totals};
pub use tracer::Tracer;

use crate::Callee;

/// What one thread called.
#[derive(Clone, Debug)]
pub struct CallTree {
    /// The thread's id, or 0 for what was launched by a thread that has no tree.
    pub thread: u32,
    /// Its last name, or empty.
    pub thread_name: String,
    /// Each before its children, and those with the longest first.
    pub nodes: Vec<Node>,
}

/// The calls of one callee from one chain of callers.
#[derive(Clone, Debug)]
pub struct Node {
    /// What was called.
    pub callee: Arc<Callee>,
    /// 0 at the top.
    pub depth: u32,
    /// Whether it lies beyond the limits of the tracer's tree.
    pub role: Role,
    /// Whether it is a kernel, copy or started range, which is no part of its parent's time.
    pub is_detached: bool,
    /// Whether its time is also in that of an outer call of the same callee.
    pub is_recursive: bool,
    /// Its calls and times.
    pub totals: Totals,
}

impl Node {
    /// The time that its thread spent in it alone. Over a tree, this counts no moment twice.
    pub fn thread_ns(&self) -> u64 {
        if self.is_detached || self.role == Role::Gathering { 0 } else { self.totals.self_ns }
    }
}
