//! The callbacks. The user's tool is called outside the regions, so its time is no part of them.

use std::ffi::{CStr, c_char, c_void};
use std::io::{Cursor, Write};
use std::mem::transmute;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::marking::{self, Nest};
use super::{PREFIX, fences, sections};

/// A label. Kokkos vouches that it is a string.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Label(*const c_char);

impl Label {
    fn text(&self) -> &CStr {
        // SAFETY: the type's contract.
        if self.0.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0) } }
    }
}

/// `Kokkos_Profiling_SpaceHandle`, which is passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
struct Space([u8; 64]);

/// Each body may call `$theirs` with the arguments, which does nothing if the user has no such callback.
macro_rules! hooks {
    ($theirs:ident; $($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        /// The hook of that name, which from now on calls `found` too, unless that is null.
        pub fn in_front_of(name: &CStr, found: *mut c_void) -> Option<*mut c_void> {
            let is_fenced = !found.is_null() && fences::precede(name);
            let name = name.to_str().ok()?.strip_prefix(PREFIX)?;
            $(if name == stringify!($name) {
                static THEIRS: AtomicUsize = AtomicUsize::new(0);
                static IS_FENCED: AtomicBool = AtomicBool::new(false);
                extern "C-unwind" fn hook($($argument: $type),*) {
                    type Callback = Option<extern "C-unwind" fn($($type),*)>;
                    // SAFETY: it is null, or what Kokkos would have called in the same way.
                    let callback = unsafe { transmute::<usize, Callback>(THEIRS.load(Relaxed)) };
                    let $theirs = |$($argument: $type),*| {
                        if IS_FENCED.load(Relaxed) {
                            fences::fence_if_wanted();
                        }
                        if let Some(callback) = callback {
                            callback($($argument),*);
                        }
                    };
                    $body
                }
                IS_FENCED.store(is_fenced, Relaxed);
                THEIRS.store(found.addr(), Relaxed);
                return Some(hook as *mut c_void);
            })*
            None
        }
    };
}

/// Kernels and fences all begin and end alike.
macro_rules! with_operations {
    ($($begin:ident $end:ident)*; $theirs:ident; $($others:tt)*) => {
        hooks! {
            $theirs;
            $($begin(label: Label, device: u32, id: *mut u64) {
                $theirs(label, device, id);
                marking::begin(Nest::Operations, label.text());
            }
            $end(id: u64) {
                marking::end(Nest::Operations);
                $theirs(id);
            })*
            $($others)*
        }
    };
}

with_operations! {
    begin_parallel_for end_parallel_for
    begin_parallel_reduce end_parallel_reduce
    begin_parallel_scan end_parallel_scan
    begin_fence end_fence;
    theirs;

    begin_deep_copy(to: Space, to_label: Label, at: usize, from: Space, from_label: Label, source: usize, bytes: u64) {
        theirs(to, to_label, at, from, from_label, source, bytes);
        begin_copy([to_label, from_label]);
    }
    end_deep_copy() {
        marking::end(Nest::Operations);
        theirs();
    }
    push_profile_region(label: Label) {
        theirs(label);
        marking::begin(Nest::Regions, label.text());
    }
    pop_profile_region() {
        marking::end(Nest::Regions);
        theirs();
    }
    profile_event(label: Label) {
        theirs(label);
        marking::mark(label.text());
    }
    create_profile_section(label: Label, id: Option<&mut u32>) {
        let mut their_id = 0;
        theirs(label, Some(&mut their_id));
        if let Some(id) = id {
            *id = sections::create(label.text(), their_id);
        }
    }
    start_profile_section(id: u32) {
        if let Some(section) = sections::find(id) {
            theirs(section.their_id());
            section.start();
        }
    }
    stop_profile_section(id: u32) {
        if let Some(section) = sections::find(id) {
            section.stop();
            theirs(section.their_id());
        }
    }
    destroy_profile_section(id: u32) {
        if let Some(section) = sections::find(id) {
            theirs(section.their_id());
            section.destroy();
        }
    }
    // The switch is the first member of the settings.
    request_tool_settings(count: u32, wants_fences: *mut bool) {
        theirs(count, wants_fences);
        // SAFETY: the settings are Kokkos's.
        if let Some(switch) = unsafe { wants_fences.as_mut() } {
            fences::take_over(switch);
        }
    }
    provide_tool_programming_interface(count: u32, actions: fences::Actions) {
        fences::learn(&actions);
        theirs(count, actions);
    }
}

/// Names a copy as its call is written, with the views' labels.
fn begin_copy(labels: [Label; 2]) {
    const LABEL_BYTES: usize = 200;
    let [to, from] = labels.each_ref().map(|label| {
        let bytes = label.text().to_bytes();
        &bytes[..bytes.len().min(LABEL_BYTES)]
    });
    let mut name = Cursor::new([0; 2 * LABEL_BYTES + 32]);
    for part in [b"Kokkos::deep_copy(", to, b", ", from, b")"] {
        _ = name.write(part);
    }
    marking::begin(
        Nest::Operations,
        CStr::from_bytes_until_nul(name.get_ref()).unwrap_or_default(),
    );
}
