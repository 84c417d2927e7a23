//! The functions of timemory's trace library. `roctap/timemory.h` documents them.
//!
//! While no plugin listens, a real timemory that these displace gets the calls and makes its own
//! output. A `bool` argument is taken as a byte, since an instrumenter may pass any value for true.

use std::sync::atomic::AtomicUsize;

use roctap_plugin_api::program::{ROCTAP_PROGRAM_ENVIRONMENT, ROCTAP_PROGRAM_UNTHROTTLED};
use roctap_support::c_name;

use super::{Text, ids, lifetime};
use crate::listeners;

macro_rules! export {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) $(-> $result)? {
            type Function = extern "C-unwind" fn($($type),*) $(-> $result)?;
            static CACHE: AtomicUsize = AtomicUsize::new(0);
            match listeners::timemorys_own(c_name!($name), &CACHE) {
                // SAFETY: timemory's function of this name has this type.
                Some(own) => (unsafe { std::mem::transmute::<usize, Function>(own) })($($argument),*),
                None => $body,
            }
        }
    )*};
}

export! {
    fn timemory_trace_init(components: Text, read_command_line: u8, cmd: Text) {
        super::init(components, cmd)
    }

    fn timemory_trace_finalize() {
        super::finalize()
    }

    fn timemory_trace_is_initialized() -> bool {
        lifetime::is_initialized()
    }

    fn timemory_push_trace(name: Text) {
        super::push(0, || name.name())
    }

    fn timemory_pop_trace(name: Text) {
        super::pop(0, || name.name())
    }

    fn timemory_push_trace_hash(id: u64) {
        super::push(0, || ids::name_of(id))
    }

    fn timemory_pop_trace_hash(id: u64) {
        super::pop(0, || ids::name_of(id))
    }

    fn timemory_push_region(name: Text) {
        super::push(ROCTAP_PROGRAM_UNTHROTTLED, || name.name())
    }

    fn timemory_pop_region(name: Text) {
        super::pop(ROCTAP_PROGRAM_UNTHROTTLED, || name.name())
    }

    fn timemory_add_hash_id(id: u64, name: Text) {
        ids::register(id, name)
    }

    fn timemory_add_hash_ids(count: u64, ids: *const u64, names: *const Text) {
        // SAFETY: the program vouches for the arrays.
        unsafe { ids::register_many(count as usize, ids, names) }
    }

    // Every thread already sees every id.
    fn timemory_copy_hash_ids() {}

    fn timemory_is_throttled(name: Text) -> bool {
        super::is_throttled(name)
    }

    fn timemory_reset_throttle(name: Text) {
        super::reset_throttle(name)
    }

    fn timemory_trace_set_env(name: Text, value: Text) {
        // SAFETY: both are strings, and the program has asked for the change.
        let set = || unsafe { libc::setenv(name.0, value.0, 0) };
        if !name.0.is_null() && !value.0.is_null() && roctap_support::guard(set) == Some(0) {
            super::tell(ROCTAP_PROGRAM_ENVIRONMENT, Text::NULL, Text::NULL);
        }
    }

    // timemory has to write its output before `MPI_Finalize`. A recording does not depend on MPI.
    fn timemory_trace_set_mpi(use_mpi: u8, is_attached: u8) {
        let text = |switch| Text(if switch == 0 { c"false" } else { c"true" }.as_ptr());
        super::set(Text(c"timemory.use_mpi".as_ptr()), text(use_mpi));
        super::set(Text(c"timemory.mpi_attached".as_ptr()), text(is_attached));
    }
}
