//! Tells tools of the code objects and kernels that the runtime loads and unloads.
//!
//! What is loaded is remembered, so a context that starts later is told of it then.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_plugin_api::abi::*;

use super::executable::{self, Item};
use super::host_symbols;
use super::hsa::{self, Handle, SUCCESS, Status, divert};
use crate::sync::{AddressMap, Shared};
use crate::thread;
use crate::tools::Tool;
use crate::tracing::kind::Kind;
use crate::tracing::listeners::{Callback, Listener};

struct Executable {
    handle: Handle,
    /// Each code object, followed by its kernels and their host functions.
    items: Arc<[Item]>,
    notices: Vec<Arc<Notice>>,
}

/// One context's knowledge of one executable.
struct Notice {
    listener: Listener<Callback>,
    items: Arc<[Item]>,
    /// For each item, the word that the tool keeps from load to unload.
    user_data: Box<[AtomicU64]>,
}

static LOADED: Shared<Vec<Executable>> = Shared::new(Vec::new());
static KERNEL_IDS: AddressMap<AtomicU64, 8192> = AddressMap::new();

pub fn enable() {
    divert! { hsa_executable_freeze => freeze, hsa_executable_destroy => destroy }
}

/// The id of the kernel whose descriptor a packet names, or zero if it was loaded unseen.
pub fn kernel_id(kernel_object: u64) -> u64 {
    KERNEL_IDS.get(kernel_object).map_or(0, |id| id.load(Relaxed))
}

/// The symbol of a kernel that is loaded.
pub fn kernel_name(id: u64) -> Option<String> {
    LOADED.with(|loaded| {
        let mut kernels = loaded.iter().flat_map(|it| it.items.iter()).filter_map(Item::kernel);
        let name = kernels.find(|kernel| kernel.kernel_id == id)?.kernel_name;
        // SAFETY: a kernel's name is NUL-terminated, and lasts as long as its item.
        Some(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
    })
}

unsafe extern "C" fn freeze(handle: Handle, options: *const c_char) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { hsa::hsa_executable_freeze(handle, options) };
    if status == SUCCESS {
        thread::as_tool(|| {
            // SAFETY: the runtime has just accepted the executable.
            let items = unsafe { executable::inspect(handle) };
            for kernel in items.iter().filter_map(Item::kernel) {
                KERNEL_IDS.get_or_insert(kernel.kernel_object).store(kernel.kernel_id, Relaxed);
            }
            // Announced from this thread, so that tools know the names before a kernel can run.
            add(handle, items);
        });
    }
    status
}

unsafe extern "C" fn destroy(handle: Handle) -> Status {
    thread::as_tool(|| {
        // A tool must hear of a kernel's last run before it forgets the kernel's name.
        super::hand_over_kernels();
        unload(|executable| executable.handle == handle);
        host_symbols::forget(handle);
    });
    // SAFETY: the argument is the program's own.
    unsafe { hsa::hsa_executable_destroy(handle) }
}

/// Tells tools of what an executable holds, and remembers it until that is destroyed.
pub fn add(handle: Handle, items: Vec<Item>) {
    announce_with(Some(Executable { handle, items: items.into(), notices: Vec::new() }));
}

/// Tells each started context of whatever it has not yet heard of.
pub fn announce() {
    announce_with(None);
}

fn announce_with(just_loaded: Option<Executable>) {
    let mut new = Vec::new();
    LOADED.with(|loaded| {
        loaded.extend(just_loaded);
        let callbacks =
            Kind::CodeObjects.listeners().map_or(&[][..], |listeners| &listeners.callbacks);
        for Executable { items, notices, .. } in loaded {
            for &listener in callbacks {
                if notices.iter().all(|notice| notice.listener != listener) {
                    let user_data = items.iter().map(|_| AtomicU64::new(0)).collect();
                    notices.push(Arc::new(Notice { listener, items: items.clone(), user_data }));
                    new.extend(notices.last().cloned());
                }
            }
        }
    });
    thread::as_tool(|| {
        for notice in new {
            (0..notice.items.len())
                .for_each(|item| notice.deliver(item, ROCPROFILER_CALLBACK_PHASE_LOAD));
        }
    });
}

pub fn unload_all() {
    unload(|_| true);
}

fn unload(is_chosen: impl Fn(&Executable) -> bool) {
    let gone: Vec<_> =
        LOADED.with(|loaded| loaded.extract_if(.., |executable| is_chosen(executable)).collect());
    gone.iter()
        .rev()
        .flat_map(|executable| &executable.notices)
        .for_each(|notice| notice.retract());
}

/// Tells the chosen tools that everything is unloaded, since they will not be there when it is.
pub fn withdraw(is_chosen: impl Fn(&Tool) -> bool) {
    let mut notices = Vec::new();
    LOADED.with(|loaded| {
        for executable in loaded.iter_mut().rev() {
            notices.extend(
                executable.notices.extract_if(.., |notice| is_chosen(notice.listener.context.tool)),
            );
        }
    });
    notices.iter().for_each(|notice| notice.retract());
}

impl Notice {
    /// A code object goes before its kernels: tools flush their buffers at the first, and forget
    /// names at the second. As with AMD's host, a host function has no unloading of its own.
    fn retract(&self) {
        (0..self.items.len())
            .filter(|&item| !matches!(self.items[item], Item::HostSymbol(_)))
            .for_each(|item| self.deliver(item, ROCPROFILER_CALLBACK_PHASE_UNLOAD));
    }

    fn deliver(&self, item: usize, phase: rocprofiler_callback_phase_t) {
        let (operation, payload): (_, *const c_void) = self.items[item].payload();
        if self.listener.wants(operation) {
            let record = rocprofiler_callback_tracing_record_t {
                thread_id: thread::current().id.get(),
                kind: ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
                operation: operation as i32,
                phase,
                payload: payload.cast_mut(),
                ..Default::default()
            };
            self.listener.call(record, self.user_data[item].as_ptr().cast());
        }
    }
}
