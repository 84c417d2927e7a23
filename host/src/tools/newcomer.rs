//! Takes one tool through the steps of its start: it is numbered, configured and initialized.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Release;

use roctap_plugin_api::abi::*;
use roctap_support::{clock_ns, say};

use super::discovery::Candidate;
use super::exceptions::call_catching;
use super::{ConfigureFn, TOOLS, Tool, finish};
use crate::log;
use crate::sync::{Frozen, Opaque};

type ConfigureResult = rocprofiler_tool_configure_result_t;

/// The version of the ABI: 10000 × major + 100 × minor + patch.
pub const VERSION: u32 = 10_000;
const VERSION_TEXT: &CStr = c"1.0.0";

/// Plugins come last, because some tools decline unless their priority is 0.
const FIRST_PLUGIN_PRIORITY: u32 = 1000;

/// Numbers a tool, unless its function is already known.
pub fn enrol(candidate: Candidate) -> Option<(&'static Tool, ConfigureFn)> {
    // Starts anywhere, so that no tool comes to rely on its value.
    static FIRST_HANDLE: OnceLock<u32> = OnceLock::new();
    let first_handle =
        *FIRST_HANDLE.get_or_init(|| 1 + clock_ns(libc::CLOCK_BOOTTIME) as u16 as u32);
    let Candidate { configure, route, is_plugin, .. } = candidate;
    let tool = TOOLS.with(|tools| {
        if tools.iter().any(|tool| tool.configure == configure as usize) {
            return None;
        }
        let peers = tools.iter().filter(|tool| tool.is_plugin == is_plugin).count() as u32;
        let handle = first_handle + tools.len() as u32;
        let id = rocprofiler_client_id_t {
            size: size_of::<rocprofiler_client_id_t>(),
            name: std::ptr::null(),
            handle,
        };
        let tool: &Tool = Box::leak(Box::new(Tool {
            priority: if is_plugin { FIRST_PLUGIN_PRIORITY + peers } else { peers },
            configure: configure as usize,
            library: candidate.library.clone(),
            is_plugin,
            handle,
            id: Opaque(Box::into_raw(Box::new(id)).cast()),
            result: OnceLock::new(),
            is_initialized: AtomicBool::new(false),
            finalizer: OnceLock::new(),
            is_gone: AtomicBool::new(false),
            courier: Default::default(),
        }));
        tools.push(tool);
        tools.sort_by_key(|tool| tool.priority);
        Some(tool)
    })?;
    log!("found {tool} through {route}, priority {}", tool.priority);
    candidate.pin();
    Some((tool, configure))
}

pub fn run_configure(tool: &Tool, configure: ConfigureFn) {
    let (text, id) = (VERSION_TEXT.as_ptr() as usize, tool.id.0 as usize);
    let arguments = [VERSION as usize, text, tool.priority as usize, id];
    // SAFETY: the arguments are as the ABI says.
    let Some(result) = (unsafe { call_catching(configure as usize, arguments) }) else {
        return leave_out(tool, "rocprofiler_configure");
    };
    // SAFETY: the result is null or the tool's struct.
    match unsafe { read_result(result as *const ConfigureResult) } {
        Some(result) => _ = tool.result.set(Frozen(result)),
        None => {
            log!("{tool} declined");
            finish::finalize(tool);
        }
    }
}

/// Reads only the members within the struct's own size. A tool that left that at zero means all.
///
/// # Safety
/// `given` is null, or points to a struct that starts with its size.
unsafe fn read_result(given: *const ConfigureResult) -> Option<ConfigureResult> {
    let mut result = ConfigureResult::default();
    // SAFETY: no more is copied than either struct holds.
    unsafe {
        let words = match *given.cast::<usize>().as_ref()? {
            0 => size_of::<ConfigureResult>(),
            bytes => bytes.min(size_of::<ConfigureResult>()),
        } / size_of::<usize>();
        given.cast::<usize>().copy_to_nonoverlapping((&raw mut result).cast(), words);
    }
    Some(result)
}

pub fn run_initialize(tool: &Tool) {
    let Some(Frozen(result)) = tool.result.get().filter(|_| tool.is_live()) else { return };
    if let Some(initialize) = result.initialize {
        // What it returns is ignored, as real tools disagree on which value means success.
        let arguments = [finish::finalize_client as *const () as usize, result.tool_data as usize];
        // SAFETY: the tool supplied the function together with this data.
        if unsafe { call_catching(initialize as usize, arguments) }.is_none() {
            return leave_out(tool, "its initializer");
        }
    }
    tool.is_initialized.store(true, Release);
    log!("initialized {tool}");
}

/// What it has started is stopped, and its finalizer is not run on what it has only half set up.
fn leave_out(tool: &Tool, place: &str) {
    say!("{tool} threw an exception from {place}, and is left out");
    finish::end(tool, false);
}
