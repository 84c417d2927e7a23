//! Finds tools, and takes each through configure, initialize and finalize.

mod choice;
mod discovery;
mod elf;
mod exceptions;
pub mod farewells;
mod finish;
mod newcomer;
mod rivals;
mod start;
pub mod thread_hooks;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicBool, AtomicI32};

use roctap_plugin_api::abi::rocprofiler_tool_configure_result_t;

pub use exceptions::{call_back, shield};
pub use finish::finish_process;
pub use newcomer::VERSION;
pub use start::{force, on_hsa_table, start_all, start_plugins, starting_tool, unless_started};

use crate::sync::{Frozen, Opaque, Shared};
use crate::tracing::courier::Courier;

pub type ConfigureFn = roctap_plugin_api::abi::functions::rocprofiler_configure;

/// The values of `rocprofiler_is_initialized` and `rocprofiler_is_finalized`.
const NOT_YET: i32 = 0;
const UNDER_WAY: i32 = -1;
const DONE: i32 = 1;

static INITIALIZED: AtomicI32 = AtomicI32::new(NOT_YET);
static FINALIZED: AtomicI32 = AtomicI32::new(NOT_YET);

/// Every tool that has been configured, in priority order, including those that declined.
static TOOLS: Shared<Vec<&'static Tool>> = Shared::new(Vec::new());

pub fn initialization_status() -> i32 {
    INITIALIZED.load(Acquire)
}

pub fn finalization_status() -> i32 {
    FINALIZED.load(Acquire)
}

pub struct Tool {
    pub priority: u32,
    /// The address of its `rocprofiler_configure`, which is what makes it one tool.
    configure: usize,
    library: String,
    pub is_plugin: bool,
    handle: u32,
    /// The tool writes its name here, and keeps the pointer to finalize itself with.
    id: Opaque,
    /// Set if it accepted, once `configure` has returned.
    result: OnceLock<Frozen<rocprofiler_tool_configure_result_t>>,
    /// Set once its `initialize` has returned.
    is_initialized: AtomicBool,
    /// The process and thread that finalize it. Set when that begins.
    finalizer: OnceLock<(u32, u32)>,
    /// Set when its buffers must stop too, as its finalizer has returned.
    is_gone: AtomicBool,
    pub courier: Courier,
}

impl Tool {
    pub fn is_live(&self) -> bool {
        self.finalizer.get().is_none()
    }

    pub fn is_running(&self) -> bool {
        self.is_initialized.load(Acquire) && self.is_live()
    }

    pub fn is_gone(&self) -> bool {
        self.is_gone.load(Acquire)
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Eq for Tool {}

impl Hash for Tool {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.handle.hash(state);
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the tool in {}", self.library)
    }
}
