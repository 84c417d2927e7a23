//! Asks the runtime what a frozen executable holds.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_plugin_api::abi::*;

use super::hsa::{self, GetInfo, Handle, SUCCESS, Status, attribute};
use super::kernel_descriptor::KernelDescriptor;
use super::{agents, host_symbols};
use crate::sync::{Frozen, Shared};

pub type CodeObject = rocprofiler_callback_tracing_code_object_load_data_t;
pub type Kernel = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
pub type HostSymbol = rocprofiler_callback_tracing_code_object_host_kernel_symbol_register_data_t;

/// A callback's payload. The text that it points to is never freed, since tools keep it.
pub enum Item {
    CodeObject(Frozen<CodeObject>),
    Kernel(Frozen<Kernel>),
    HostSymbol(Frozen<HostSymbol>),
}

impl Item {
    pub fn kernel(&self) -> Option<&Kernel> {
        if let Self::Kernel(kernel) = self { Some(&kernel.0) } else { None }
    }

    pub fn payload(&self) -> (rocprofiler_code_object_operation_t, *const c_void) {
        match self {
            Self::CodeObject(Frozen(data)) => {
                (ROCPROFILER_CODE_OBJECT_LOAD, ptr::from_ref(data).cast())
            }
            Self::Kernel(Frozen(data)) => {
                (ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, ptr::from_ref(data).cast())
            }
            Self::HostSymbol(Frozen(data)) => {
                (ROCPROFILER_CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER, ptr::from_ref(data).cast())
            }
        }
    }
}

/// `hsa_ven_amd_loader_1_01_pfn_t`.
#[derive(Default)]
#[repr(C)]
struct Loader {
    query_host_address: Option<unsafe extern "C" fn(u64, *mut *const KernelDescriptor) -> Status>,
    _unused: [usize; 2],
    iterate_code_objects: Option<unsafe extern "C" fn(Handle, hsa::Visitor, *mut c_void) -> Status>,
    code_object_info: Option<GetInfo>,
}

/// Attributes of a loaded code object.
mod object {
    pub const AGENT: u32 = 3;
    pub const STORAGE_TYPE: u32 = 4;
    pub const MEMORY_BASE: u32 = 5;
    pub const MEMORY_SIZE: u32 = 6;
    pub const FILE: u32 = 7;
    pub const LOAD_DELTA: u32 = 8;
    pub const LOAD_BASE: u32 = 9;
    pub const LOAD_SIZE: u32 = 10;
    pub const URI_LENGTH: u32 = 11;
    pub const URI: u32 = 12;
}

/// Attributes of a symbol.
mod symbol {
    pub const TYPE: u32 = 0;
    pub const TYPE_KERNEL: u32 = 1;
    pub const NAME_LENGTH: u32 = 1;
    pub const NAME: u32 = 2;
    pub const KERNARG_SIZE: u32 = 11;
    pub const KERNARG_ALIGNMENT: u32 = 12;
    pub const GROUP_SIZE: u32 = 13;
    pub const PRIVATE_SIZE: u32 = 14;
    pub const KERNEL_OBJECT: u32 = 22;
}

/// Each code object followed by its kernels and their host functions, with new ids.
///
/// # Safety
/// `executable` is a frozen executable of the running HSA runtime.
pub unsafe fn inspect(executable: Handle) -> Vec<Item> {
    const LOADER_EXTENSION: u16 = 0x201;
    let (mut loader, mut objects, mut items) = (Loader::default(), Vec::new(), Vec::new());
    // SAFETY: the table has that layout, and each visitor is given a vector of handles. Symbols
    // are asked about afterwards, because the runtime holds a lock while it iterates.
    unsafe {
        let table = (&raw mut loader).cast();
        hsa::hsa_system_get_major_extension_table(LOADER_EXTENSION, 1, size_of::<Loader>(), table);
        let (Some(iterate), Some(info)) = (loader.iterate_code_objects, loader.code_object_info)
        else {
            return items;
        };
        iterate(executable, collect, (&raw mut objects).cast());
        for handle in objects {
            let object = describe_object(info, handle);
            items.push(Item::CodeObject(Frozen(object)));
            let mut symbols: Vec<Handle> = Vec::new();
            let (agent, data) = (object.hsa_agent.handle, (&raw mut symbols).cast());
            hsa::hsa_executable_iterate_agent_symbols(executable, agent, collect_symbol, data);
            let kernels =
                symbols.into_iter().filter_map(|symbol| describe_kernel(&loader, &object, symbol));
            items.extend(host_symbols::attach(executable, &object, kernels.collect()));
        }
    }
    items
}

unsafe extern "C" fn collect(_executable: Handle, found: Handle, all: *mut c_void) -> Status {
    // SAFETY: `inspect` passes a vector of handles.
    unsafe { &mut *all.cast::<Vec<Handle>>() }.push(found);
    SUCCESS
}

unsafe extern "C" fn collect_symbol(
    executable: Handle,
    _agent: Handle,
    found: Handle,
    all: *mut c_void,
) -> Status {
    // SAFETY: `inspect` passes a vector of handles.
    unsafe { collect(executable, found, all) }
}

/// # Safety
/// `handle` is a loaded code object, and `info` the loader's function for those.
unsafe fn describe_object(info: GetInfo, handle: Handle) -> CodeObject {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    // SAFETY: no attribute of a code object but its URI is wider than 64 bits.
    let get = |which| unsafe { attribute::<u64>(info, handle, which) };
    let storage_type = get(object::STORAGE_TYPE) as u32;
    let is_file = storage_type == ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_FILE;
    let agent = get(object::AGENT);
    CodeObject {
        size: size_of::<CodeObject>() as u64,
        code_object_id: NEXT_ID.fetch_add(1, Relaxed),
        // SAFETY: the runtime has just named the agent.
        agent_id: unsafe { agents::of_hsa(agent) }.map(|agent| agent.id).unwrap_or_default(),
        hsa_agent: hsa_agent_t { handle: agent },
        // SAFETY: the first attribute is the length of the second.
        uri: unsafe { text(info, handle, object::URI_LENGTH, object::URI) }.as_ptr(),
        load_base: get(object::LOAD_BASE),
        load_size: get(object::LOAD_SIZE),
        load_delta: get(object::LOAD_DELTA) as i64,
        storage_type,
        // In C this shares its place with `storage_file`.
        memory_base: get(if is_file { object::FILE } else { object::MEMORY_BASE }),
        memory_size: if is_file { 0 } else { get(object::MEMORY_SIZE) },
    }
}

/// # Safety
/// `handle` is a symbol of the executable that holds `object`.
unsafe fn describe_kernel(loader: &Loader, object: &CodeObject, handle: Handle) -> Option<Kernel> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    // SAFETY: none of the attributes asked for this way is wider than 64 bits.
    let get =
        |which| unsafe { attribute::<u64>(hsa::hsa_executable_symbol_get_info, handle, which) };
    if get(symbol::TYPE) as u32 != symbol::TYPE_KERNEL {
        return None;
    }
    let kernel_object = get(symbol::KERNEL_OBJECT);
    if kernel_object.wrapping_sub(object.load_base) >= object.load_size {
        return None;
    }
    let mut on_host = ptr::null();
    // SAFETY: the descriptor itself may be in memory that the host cannot read, so this reads the
    // loader's copy. The name's length is asked for first, and the runtime named the agent.
    let (descriptor, name, agent) = unsafe {
        loader.query_host_address.map(|query| query(kernel_object, &mut on_host));
        (
            if on_host.is_null() { KernelDescriptor::default() } else { on_host.read_unaligned() },
            text(hsa::hsa_executable_symbol_get_info, handle, symbol::NAME_LENGTH, symbol::NAME),
            agents::of_hsa(object.hsa_agent.handle),
        )
    };
    let registers = descriptor.registers(agent.map_or(0, |agent| agent.gfx_target_version));
    Some(Kernel {
        size: size_of::<Kernel>() as u64,
        kernel_id: NEXT_ID.fetch_add(1, Relaxed),
        code_object_id: object.code_object_id,
        kernel_name: name.as_ptr(),
        kernel_object,
        kernarg_segment_size: get(symbol::KERNARG_SIZE) as u32,
        kernarg_segment_alignment: get(symbol::KERNARG_ALIGNMENT) as u32,
        group_segment_size: get(symbol::GROUP_SIZE) as u32,
        private_segment_size: get(symbol::PRIVATE_SIZE) as u32,
        sgpr_count: registers.scalar,
        arch_vgpr_count: registers.vector,
        accum_vgpr_count: registers.accumulation,
        kernel_code_entry_byte_offset: descriptor.entry_offset,
        kernel_address: rocprofiler_address_t {
            handle: kernel_object.wrapping_add_signed(descriptor.entry_offset),
        },
    })
}

/// # Safety
/// `length` is the 32-bit attribute that gives the length of the attribute `which`.
unsafe fn text(info: GetInfo, handle: Handle, length: u32, which: u32) -> &'static CStr {
    // SAFETY: the buffer has that length, and one byte more for a runtime that adds a NUL.
    keep(unsafe {
        let mut bytes = vec![0u8; attribute::<u32>(info, handle, length) as usize + 1];
        info(handle, which, bytes.as_mut_ptr().cast());
        bytes
    })
}

/// Text that is never freed. It is kept once, however often a program loads the same code.
pub fn keep(mut bytes: Vec<u8>) -> &'static CStr {
    static KNOWN: Shared<BTreeSet<&CStr>> = Shared::new(BTreeSet::new());
    bytes.retain(|&byte| byte != 0);
    let text = CString::new(bytes).unwrap_or_default();
    KNOWN.with(|known| {
        let kept = known.get(&*text).copied().unwrap_or_else(|| Box::leak(text.into()));
        known.insert(kept);
        kept
    })
}
