//! Takes the tables that a runtime hands over, and tells tools that the runtime is there.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::offset_of;

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{HSA_CORE, index};
use roctap_support::{clock, link_map, say, say_once};

use super::hooks::{self, Registration};
use super::tables;
use crate::sync::Opaque;
use crate::tracing::context;
use crate::tracing::event::Event;
use crate::tracing::kind::Kind;
use crate::tracing::origin::Origin;
use crate::{Result, gpu, log, tools};

/// What a runtime says of itself.
pub struct Library<'a> {
    pub name: &'a CStr,
    pub version: u64,
    pub instance: u64,
}

/// The major version of HSA's tables from ROCm 6.0 on. Those before have slots in other places.
const HSA_MAJOR: u32 = 2;

thread_local! {
    static IS_FETCHING: Cell<bool> = const { Cell::new(false) };
}

/// # Safety
/// `addresses` are the live tables that the ABI gives for the library's name, or null.
pub unsafe fn register(library: Library, addresses: &[*mut c_void]) -> Result {
    // SAFETY: the caller vouches for them.
    let result = unsafe { take(library, addresses) };
    // After one refusal, such as of rocDecode's table, rocprofiler-register would offer no others.
    if IS_FETCHING.get() { Ok(()) } else { result }
}

/// # Safety
/// As for [`register`].
unsafe fn take(library: Library, addresses: &[*mut c_void]) -> Result {
    let (ids, runtime): (&[_], _) = match library.name.to_bytes() {
        b"hip" => (&[ROCPROFILER_HIP_RUNTIME_TABLE], Some(ROCPROFILER_RUNTIME_INITIALIZATION_HIP)),
        b"hip_compiler" => (&[ROCPROFILER_HIP_COMPILER_TABLE], None),
        b"hsa" => (&[ROCPROFILER_HSA_TABLE], Some(ROCPROFILER_RUNTIME_INITIALIZATION_HSA)),
        b"rccl" => (&[ROCPROFILER_RCCL_TABLE], Some(ROCPROFILER_RUNTIME_INITIALIZATION_RCCL)),
        b"roctx" => (
            &[
                ROCPROFILER_MARKER_CORE_TABLE,
                ROCPROFILER_MARKER_CONTROL_TABLE,
                ROCPROFILER_MARKER_NAME_TABLE,
            ],
            Some(ROCPROFILER_RUNTIME_INITIALIZATION_MARKER),
        ),
        _ => return Err(ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT),
    };
    let given = || ids.iter().copied().zip(addresses.iter().copied());
    if given().any(|(_, address)| address.is_null() || !address.cast::<u64>().is_aligned()) {
        return Err(ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT);
    }
    log!("received the {} table", library.name.to_string_lossy());
    tools::start_all();
    let mut is_fresh = false;
    for (id, address) in given() {
        // SAFETY: the runtime passes its live tables, and each but HSA's starts with its size.
        is_fresh |= unsafe {
            match id {
                ROCPROFILER_HSA_TABLE => register_hsa(address.cast())?,
                _ => tables::register(hooks::parts_of(id)[0], address, *address.cast())?.is_fresh,
            }
        };
    }
    // One table may come by two routes, and a tool that wrapped it twice would call itself.
    if is_fresh {
        let Library { version, instance, .. } = library;
        runtime.inspect(|&runtime| report_runtime(runtime, version, instance));
        for (id, address) in given() {
            hooks::announce(Registration { id, version, instance, address: Opaque(address) });
        }
    }
    Ok(())
}

/// Asks rocprofiler-register for the tables that it kept to itself while there was no tool.
pub fn fetch_withheld() {
    let Some(address) = link_map::find(c"rocprofiler_register_invoke_nonpropagated_registrations")
    else {
        return;
    };
    let has_hsa = || tables::runtime_function(index::hsa_init) != 0;
    let (had_hsa, was_fetching) = (has_hsa(), IS_FETCHING.replace(true));
    // SAFETY: the function takes no argument, and gives a status that changes nothing here.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn() -> i32>(address)() };
    IS_FETCHING.set(was_fetching);
    if !had_hsa && has_hsa() && context::is_subscribed(Kind::Kernels) {
        say!(
            "a tool joined after HSA had started, so kernels on the queues made before are not \
             traced; set ROCPROFILER_REGISTER_FORCE_LOAD=1 to trace them"
        );
    }
}

/// Gives whether the runtime has just started, as it may more than once.
///
/// # Safety
/// `root` is the runtime's live table of tables.
unsafe fn register_hsa(root: *mut HsaApiTable) -> Result<bool> {
    let offsets = [
        offset_of!(HsaApiTable, core_),
        offset_of!(HsaApiTable, amd_ext_),
        offset_of!(HsaApiTable, image_ext_),
        offset_of!(HsaApiTable, finalizer_ext_),
    ];
    // SAFETY: the caller vouches for it.
    unsafe { check_hsa_versions(root) }?;
    let mut is_fresh = false;
    for (&part, offset) in hooks::parts_of(ROCPROFILER_HSA_TABLE).iter().zip(offsets) {
        // SAFETY: every known version of the root has these four members, and each is null or a table
        // that gives its size as its minor version.
        let registered = unsafe {
            let table = root.byte_add(offset).cast::<*mut ApiTableVersion>().read();
            let Some(version) = table.as_ref().filter(|version| version.major_id == HSA_MAJOR)
            else {
                continue;
            };
            tables::register(part, table.cast(), version.minor_id as usize)?
        };
        if part == HSA_CORE && registered.is_fresh {
            is_fresh = true;
            if registered.instance == 0 {
                // SAFETY: the caller vouches for it.
                unsafe { gpu::on_runtime_start(root) };
            }
        }
    }
    tools::on_hsa_table();
    Ok(is_fresh)
}

/// A function that is called through the wrong slot would crash the program.
///
/// # Safety
/// `root` is the runtime's live table of tables, of any version.
unsafe fn check_hsa_versions(root: *const HsaApiTable) -> Result {
    // SAFETY: every table starts with its version, and versions 2 and 3 of the root have these two.
    let unknown = unsafe {
        match (*root.cast::<ApiTableVersion>()).major_id {
            2 | 3 => [("core", (*root).core_), ("extension", (*root).amd_ext_)]
                .into_iter()
                .filter_map(|(name, table)| Some((name, table.as_ref()?.major_id)))
                .find(|&(_, major)| major != HSA_MAJOR),
            major => Some(("root", major)),
        }
    };
    let Some((name, major)) = unknown else { return Ok(()) };

    let cure = if major < HSA_MAJOR { "use ROCm 6.0 or later" } else { "use a newer roctap" };
    say_once!(
        "HSA calls, kernels and copies are not traced: the runtime's {name} table has version \
             {major}, whose layout is not known; {cure}"
    );
    Err(ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI)
}

fn report_runtime(
    operation: rocprofiler_runtime_initialization_operation_t,
    version: u64,
    instance: u64,
) {
    type Payload = rocprofiler_callback_tracing_runtime_initialization_data_t;
    type Record = rocprofiler_buffer_tracing_runtime_initialization_record_t;
    let Some(mut event) = Event::begin(Kind::Runtimes, operation, || Some(Origin::uncorrelated()))
    else {
        return;
    };
    let mut payload = Payload { size: size_of::<Payload>() as u64, version, instance };
    event.notify(operation, ROCPROFILER_CALLBACK_PHASE_NONE, &mut payload);
    let (thread_id, timestamp) = (event.origin().thread_id, clock::now_ns());
    event.append(operation, |correlation_id| Record {
        size: size_of::<Record>() as u64,
        kind: ROCPROFILER_BUFFER_TRACING_RUNTIME_INITIALIZATION,
        operation,
        correlation_id,
        thread_id,
        timestamp,
        version,
        instance,
    });
}
