//! The functions of timemory's trace library. `roctap/timemory.h` documents them.
//!
//! A `bool` argument is taken as a byte, since an instrumenter may pass any value for true.

use roctap_plugin_api::program::{ROCTAP_PROGRAM_ENVIRONMENT, ROCTAP_PROGRAM_UNTHROTTLED};

use super::{Text, ids, lifetime};

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_trace_init(components: Text, _read_command_line: u8, cmd: Text) {
    super::init(components, cmd);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_trace_finalize() {
    super::finalize();
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_trace_is_initialized() -> bool {
    lifetime::is_initialized()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_push_trace(name: Text) {
    super::push(0, || name.name());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_pop_trace(name: Text) {
    super::pop(0, || name.name());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_push_trace_hash(id: u64) {
    super::push(0, || ids::name_of(id));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_pop_trace_hash(id: u64) {
    super::pop(0, || ids::name_of(id));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_push_region(name: Text) {
    super::push(ROCTAP_PROGRAM_UNTHROTTLED, || name.name());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_pop_region(name: Text) {
    super::pop(ROCTAP_PROGRAM_UNTHROTTLED, || name.name());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_add_hash_id(id: u64, name: Text) {
    ids::register(id, name);
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn timemory_add_hash_ids(count: u64, ids: *const u64, names: *const Text) {
    // SAFETY: the program vouches for the arrays.
    unsafe { ids::register_many(count as usize, ids, names) };
}

/// Every thread already sees every id.
#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_copy_hash_ids() {}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_is_throttled(name: Text) -> bool {
    super::is_throttled(name)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_reset_throttle(name: Text) {
    super::reset_throttle(name);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_trace_set_env(name: Text, value: Text) {
    // SAFETY: both are strings, and the program has asked for the change.
    let set = || unsafe { libc::setenv(name.0, value.0, 0) };
    if !name.0.is_null() && !value.0.is_null() && roctap_support::guard(set) == Some(0) {
        super::tell(ROCTAP_PROGRAM_ENVIRONMENT, Text::NULL, Text::NULL);
    }
}

/// timemory needs to write its output before `MPI_Finalize`. A recording does not depend on MPI.
#[unsafe(no_mangle)]
extern "C-unwind" fn timemory_trace_set_mpi(use_mpi: u8, is_attached: u8) {
    for (key, switch) in [(c"timemory.use_mpi", use_mpi), (c"timemory.mpi_attached", is_attached)] {
        let value = if switch == 0 { c"false" } else { c"true" };
        super::set(Text(key.as_ptr()), Text(value.as_ptr()));
    }
}
