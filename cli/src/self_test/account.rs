//! What the workload is, and its own account of what it did.

use std::ffi::CStr;

use serde::{Deserialize, Serialize};

/// With HIP's default of four queues for each GPU, some of their streams share one.
pub const THREADS: usize = 6;
pub const ROUNDS: usize = 2;
pub const FILLS_PER_ROUND: usize = 20;
/// Enough that HIP copies it on a copy engine, if it uses those at all.
pub const BYTES: usize = 2 << 20;
/// The range around each round.
pub const ROUND: &CStr = c"self-test round";

/// It is saved before each step that could end the process.
#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    pub hip_version: Option<u32>,
    /// The name of the HSA runtime's file, which ends in its version.
    pub hsa_file: Option<String>,
    /// A description of each GPU that the driver shows.
    pub gpus: Vec<String>,
    /// Empty unless all the work was done.
    pub threads: Vec<Thread>,
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub id: u32,
    pub calls: Vec<Made>,
    /// For each round, the time between HIP's events around its fills.
    pub elapsed_ms: Vec<f32>,
}

/// A HIP call.
#[derive(Serialize, Deserialize)]
pub struct Made {
    pub name: String,
    /// HIP's number for the thread's GPU.
    pub gpu: u32,
    pub before_ns: u64,
    pub after_ns: u64,
}
