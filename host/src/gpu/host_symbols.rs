//! Matches the functions that a program registers with HIP to the kernels that are loaded for them.
//!
//! HIP mostly loads a module's code at its first launch. Told not to defer that, it loads the code
//! with the module's first function, and the others are matched as they come.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::index;
use roctap_support::{guard, link_map};

use super::code_objects;
use super::executable::{self, CodeObject, HostSymbol, Item, Kernel};
use super::hsa::{self, Dimensions, Handle, divert};
use crate::sync::{Frozen, Shared};

/// One fat binary: in general, the kernels of one source file.
struct Module {
    binary: u64,
    functions: BTreeMap<Box<[u8]>, Frozen<HostSymbol>>,
    /// Kernels that were loaded before their function was registered, with their executables.
    waiting: BTreeMap<&'static [u8], Vec<(Handle, Frozen<Kernel>)>>,
}

/// By HIP's handle.
static MODULES: Shared<BTreeMap<Handle, Module>> = Shared::new(BTreeMap::new());

pub fn enable() {
    divert! {
        __hipRegisterFatBinary => register_module,
        __hipRegisterFunction => register_function,
        __hipUnregisterFatBinary => unregister_module,
    }
}

unsafe extern "C" fn register_module(wrapper: *const [u64; 2]) -> Handle {
    static IS_REAL: OnceLock<bool> = OnceLock::new();
    // SAFETY: the argument is the program's own.
    let handle = unsafe { hsa::__hipRegisterFatBinary(wrapper) };
    let is_real = || {
        super::runtime::is_runtimes_own(index::__hipRegisterFatBinary, c"__hipRegisterFatBinary")
    };
    guard(|| {
        if handle != 0 && *IS_REAL.get_or_init(is_real) {
            // SAFETY: HIP has accepted the wrapper, which is a magic number and then this address.
            let [_, binary] = unsafe { wrapper.read_unaligned() };
            let new = Module { binary, functions: BTreeMap::new(), waiting: BTreeMap::new() };
            MODULES.with(|modules| _ = modules.entry(handle).or_insert(new));
        }
    });
    handle
}

unsafe extern "C" fn unregister_module(handle: Handle) {
    guard(|| MODULES.with(|modules| modules.remove(&handle)));
    // SAFETY: the argument is the program's own.
    unsafe { hsa::__hipUnregisterFatBinary(handle) }
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn register_function(
    handle: Handle,
    function: u64,
    name: *const c_char,
    device_name: *const c_char,
    thread_limit: u32,
    thread: Dimensions,
    block: Dimensions,
    block_size: Dimensions,
    grid_size: Dimensions,
    workgroup_size: *const i32,
) {
    let note = |module: &mut Module| {
        // SAFETY: HIP takes a name, and pointers that are null or valid.
        let (name, [thread_ids, block_ids, block_dims, grid_dims], workgroup_size) = unsafe {
            let all = [thread, block, block_size, grid_size].map(|at| at.as_ref().copied());
            (CStr::from_ptr(name), all.map(Option::unwrap_or_default), workgroup_size.as_ref())
        };
        let symbol = HostSymbol {
            size: size_of::<HostSymbol>() as u64,
            host_function: rocprofiler_address_t { handle: function },
            modules: rocprofiler_address_t { handle },
            thread_limit,
            thread_ids,
            block_ids,
            block_dims,
            grid_dims,
            workgroup_size: workgroup_size.map_or(0, |&size| size as u64),
            ..Default::default()
        };
        module.functions.insert(name.to_bytes().into(), Frozen(symbol));
        let loaded = module.waiting.remove(name.to_bytes()).unwrap_or_default().into_iter();
        loaded.map(|(executable, kernel)| (executable, join(symbol, &kernel.0))).collect::<Vec<_>>()
    };
    guard(|| {
        let late = MODULES.with(|all| all.get_mut(&handle).filter(|_| !name.is_null()).map(note));
        for (executable, item) in late.into_iter().flatten() {
            code_objects::add(executable, vec![item]);
        }
    });
    // SAFETY: the arguments are the program's own.
    unsafe {
        hsa::__hipRegisterFunction(
            handle,
            function,
            name,
            device_name,
            thread_limit,
            thread,
            block,
            block_size,
            grid_size,
            workgroup_size,
        )
    }
}

/// The kernels of a code object, each followed by its host function if it has one.
pub fn attach(executable: Handle, object: &CodeObject, kernels: Vec<Kernel>) -> Vec<Item> {
    let binaries: Vec<_> = MODULES.with(|all| all.iter().map(|(&at, m)| (m.binary, at)).collect());
    // Code that is loaded where it lies follows the header of its fat binary.
    let enclosing = link_map::in_object_at(object.memory_base as usize, |file| {
        let is_before =
            |&&(at, _): &&(u64, _)| at <= object.memory_base && file.contains(at as usize);
        binaries.iter().filter(is_before).max().map(|&(_, handle)| handle)
    });
    MODULES.with(|all| {
        let mut module = match enclosing {
            Some(handle) => all.get_mut(&handle),
            None => likeliest(all, &kernels),
        };
        let with_function = |kernel| {
            let function =
                module.as_mut().and_then(|module| module.function_of(executable, kernel));
            [Some(Item::Kernel(Frozen(kernel))), function]
        };
        kernels.into_iter().flat_map(with_function).flatten().collect()
    })
}

/// Compressed code is loaded from a copy, so only its names tell whose it is: the module with the
/// most of them, and then with the fewest others.
fn likeliest<'a>(
    all: &'a mut BTreeMap<Handle, Module>,
    kernels: &[Kernel],
) -> Option<&'a mut Module> {
    let names: BTreeSet<_> = kernels.iter().map(name_of).collect();
    // A library may have hundreds of modules, so most are ruled out by their first and last names.
    let is_candidate = |Module { functions, .. }: &&mut Module| {
        let ends = [functions.first_key_value(), functions.last_key_value()];
        ends.into_iter().flatten().any(|(name, _)| names.contains(&**name))
    };
    all.values_mut().filter(is_candidate).max_by_key(|Module { functions, .. }| {
        let shared = functions.keys().filter(|name| names.contains(&***name)).count();
        (shared, Reverse(functions.len()))
    })
}

/// Kernels that have gone no longer wait for a function.
pub fn forget(executable: Handle) {
    MODULES.with(|all| {
        for waiting in all.values_mut().flat_map(|module| module.waiting.values_mut()) {
            waiting.retain(|&(handle, _)| handle != executable);
        }
    });
}

impl Module {
    fn function_of(&mut self, executable: Handle, kernel: Kernel) -> Option<Item> {
        let found = self.functions.get(name_of(&kernel)).map(|symbol| join(symbol.0, &kernel));
        if found.is_none() {
            self.waiting.entry(name_of(&kernel)).or_default().push((executable, Frozen(kernel)));
        }
        found
    }
}

/// A kernel's symbol is that of its descriptor, which has a suffix.
fn name_of(kernel: &Kernel) -> &'static [u8] {
    // SAFETY: a kernel's name is never freed.
    let symbol = unsafe { CStr::from_ptr(kernel.kernel_name) }.to_bytes();
    symbol.strip_suffix(b".kd").unwrap_or(symbol)
}

fn join(function: HostSymbol, kernel: &Kernel) -> Item {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    Item::HostSymbol(Frozen(HostSymbol {
        host_function_id: NEXT_ID.fetch_add(1, Relaxed),
        kernel_id: kernel.kernel_id,
        code_object_id: kernel.code_object_id,
        device_function: executable::keep(name_of(kernel).into()).as_ptr(),
        ..function
    }))
}
