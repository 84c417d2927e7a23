//! The region functions, which turn a program's calls into events for `crate::listeners`.
//!
//! This module is compiled into both `libroctap_regions.so` and the preload. `roctap` and `timemory`
//! are two spellings of what is here. A null argument does nothing, and `errno` is kept. Once the
//! plugins have started, nothing here locks or calls `malloc`, except to set a variable, to say
//! that there are too many ids, or to look once for a real timemory.

mod ids;
mod lifetime;
mod roctap;
mod timemory;

use std::ffi::{CStr, c_char};
use std::ptr;

use roctap_plugin_api::program::*;
use roctap_support::names::{self, Name};

use crate::listeners;

/// A C string argument. Those who call the exports vouch that it is null or a string.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Text(*const c_char);

impl Text {
    const NULL: Self = Self(ptr::null());

    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the type's contract.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    fn name(self) -> Option<&'static Name> {
        self.bytes().map(names::intern)
    }

    /// Asking about a name does not use up the room for them.
    fn known_name(self) -> Option<&'static Name> {
        names::find(self.bytes()?)
    }

    fn or_null_if_empty(self) -> Self {
        if self.bytes().is_some_and(<[u8]>::is_empty) { Self::NULL } else { self }
    }
}

/// `name` is called only if somebody listens.
#[inline(always)]
fn push(flags: u32, name: impl FnOnce() -> Option<&'static Name>) {
    if lifetime::admits_push() {
        tell_of_name(ROCTAP_PROGRAM_PUSH, flags, name);
    }
}

/// It is passed on even after the last finalize, when another thread may still have a region open.
#[inline(always)]
fn pop(flags: u32, name: impl FnOnce() -> Option<&'static Name>) {
    tell_of_name(ROCTAP_PROGRAM_POP, flags, name);
}

fn is_throttled(name: Text) -> bool {
    tell_of_name(ROCTAP_PROGRAM_IS_THROTTLED, 0, || name.known_name())
}

fn reset_throttle(name: Text) {
    tell_of_name(ROCTAP_PROGRAM_RESET_THROTTLE, 0, || name.known_name());
}

fn init(components: Text, label: Text) {
    lifetime::init();
    tell(ROCTAP_PROGRAM_INIT, components.or_null_if_empty(), label.or_null_if_empty());
}

fn finalize() {
    if lifetime::finalize() {
        tell(ROCTAP_PROGRAM_FINALIZE, Text::NULL, Text::NULL);
    }
}

fn set(key: Text, value: Text) -> bool {
    !key.0.is_null() && !value.0.is_null() && tell(ROCTAP_PROGRAM_SET, key, value)
}

#[inline(always)]
fn tell_of_name(kind: u32, flags: u32, name: impl FnOnce() -> Option<&'static Name>) -> bool {
    const _: () = assert!(size_of::<Name>() == size_of::<roctap_name_t>());
    listeners::start();
    let event = || {
        let name = ptr::from_ref(name()?).cast();
        Some(roctap_program_event_t { flags, name, ..roctap_program_event_t::new(kind) })
    };
    listeners::tell(event) != 0
}

fn tell(kind: u32, Text(key): Text, Text(value): Text) -> bool {
    listeners::start();
    let event = roctap_program_event_t { key, value, ..roctap_program_event_t::new(kind) };
    listeners::tell(|| Some(event)) != 0
}
