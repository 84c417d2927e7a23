//! The functions of `roctap/regions.h`, which documents them.

use roctap_support::names::{self, Name};

use super::{Text, ids, lifetime};

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_push(name: Text) {
    super::push(0, || name.name());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_pop(name: Text) {
    super::pop(0, || name.name());
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn roctap_region_push_n(name: *const u8, length: usize) {
    // SAFETY: the program vouches for the text.
    super::push(0, || unsafe { counted_name(name, length) });
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn roctap_region_pop_n(name: *const u8, length: usize) {
    // SAFETY: the program vouches for the text.
    super::pop(0, || unsafe { counted_name(name, length) });
}

/// It ends at a NUL, as the same text would through any other function.
///
/// # Safety
/// `text` is null, or has `length` bytes or a NUL before then.
unsafe fn counted_name(text: *const u8, length: usize) -> Option<&'static Name> {
    // SAFETY: the caller vouches for it.
    (!text.is_null()).then(|| unsafe {
        names::intern(std::slice::from_raw_parts(text, libc::strnlen(text.cast(), length)))
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_push_id(id: u64) {
    super::push(0, || ids::name_of(id));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_pop_id(id: u64) {
    super::pop(0, || ids::name_of(id));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_register(id: u64, name: Text) {
    ids::register(id, name);
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn roctap_region_register_many(
    count: usize,
    ids: *const u64,
    names: *const Text,
) {
    // SAFETY: the program vouches for the arrays.
    unsafe { ids::register_many(count, ids, names) };
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_is_throttled(name: Text) -> bool {
    super::is_throttled(name)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_reset_throttle(name: Text) {
    super::reset_throttle(name);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_set(key: Text, value: Text) -> bool {
    super::set(key, value)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_init() {
    super::init(Text::NULL, Text::NULL);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_finalize() {
    super::finalize();
}

#[unsafe(no_mangle)]
extern "C-unwind" fn roctap_region_is_initialized() -> bool {
    lifetime::is_initialized()
}
