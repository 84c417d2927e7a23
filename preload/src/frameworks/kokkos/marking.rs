//! Records a label as a region or, if no plugin wants regions, as a ROCTx range.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::ptr;
use std::sync::OnceLock;

use roctap_plugin_api::program::{ROCTAP_PROGRAM_POP, ROCTAP_PROGRAM_PUSH};
use roctap_support::link_map;
use roctap_support::names::{self, Name};

use crate::frameworks::tell;
use crate::{listeners, originals};

/// Regions that are nested deeper are not recorded.
const MAX_DEPTH: usize = 64;

/// What is open on a thread. Each end is that of the latest of its own nest.
#[derive(Clone, Copy)]
pub enum Nest {
    Regions,
    /// Kernels, copies and fences.
    Operations,
}

/// Kokkos does not say which one ends, and a pop needs the name.
struct Open {
    depth: Cell<usize>,
    names: [Cell<Option<&'static Name>>; MAX_DEPTH],
}

thread_local! {
    static OPEN: [Open; 2] =
        const { [const { Open { depth: Cell::new(0), names: [const { Cell::new(None) }; _] } }; _] };
}

/// This library's own exports, through which tools hear of a range.
struct Roctx {
    push: extern "C-unwind" fn(*const c_char) -> c_int,
    pop: extern "C-unwind" fn() -> c_int,
    start: extern "C-unwind" fn(*const c_char) -> u64,
    stop: extern "C-unwind" fn(u64),
    mark: extern "C-unwind" fn(*const c_char),
}

static ROCTX: OnceLock<Option<Roctx>> = OnceLock::new();
static USES_RANGES: OnceLock<bool> = OnceLock::new();

/// Chooses between the two for good, so that each end is of the same kind as its beginning.
pub fn prepare() {
    fn own<F>(name: &CStr) -> Option<F> {
        // SAFETY: each field below has the type of its function.
        originals::own(name).map(|address| unsafe { link_map::as_function(address) })
    }
    USES_RANGES.get_or_init(|| !listeners::want_regions());
    ROCTX.get_or_init(|| {
        let (push, pop) = (own(c"roctxRangePushA")?, own(c"roctxRangePop")?);
        let (start, stop) = (own(c"roctxRangeStartA")?, own(c"roctxRangeStop")?);
        Some(Roctx { push, pop, start, stop, mark: own(c"roctxMarkA")? })
    });
}

fn ranges() -> Option<&'static Roctx> {
    ROCTX.get()?.as_ref().filter(|_| USES_RANGES.get() == Some(&true))
}

pub fn begin(nest: Nest, label: &CStr) {
    OPEN.with(|open| {
        let Open { depth, names } = &open[nest as usize];
        match (names.get(depth.replace(depth.get() + 1)), ranges()) {
            (_, Some(roctx)) => _ = (roctx.push)(label.as_ptr()),
            (Some(slot), None) => {
                let name = names::intern(label.to_bytes());
                slot.set(Some(name));
                tell(ROCTAP_PROGRAM_PUSH, name, ptr::null());
            }
            (None, None) => {}
        }
    });
}

/// An end that has no beginning is ignored.
pub fn end(nest: Nest) {
    OPEN.with(|open| {
        let Open { depth, names } = &open[nest as usize];
        let Some(latest) = depth.get().checked_sub(1) else { return };
        depth.set(latest);
        if let Some(roctx) = ranges() {
            (roctx.pop)();
        } else if let Some(name) = names.get(latest).and_then(Cell::get) {
            tell(ROCTAP_PROGRAM_POP, name, ptr::null());
        }
    });
}

/// Begins what need not nest, and gives what [`stop`] wants.
pub fn start(name: &'static Name) -> u64 {
    let Some(roctx) = ranges() else {
        tell(ROCTAP_PROGRAM_PUSH, name, ptr::null());
        return 0;
    };
    // A NUL follows a name's text.
    (roctx.start)(name.bytes().as_ptr().cast())
}

pub fn stop(name: &'static Name, started: u64) {
    match ranges() {
        Some(roctx) => (roctx.stop)(started),
        None => tell(ROCTAP_PROGRAM_POP, name, ptr::null()),
    }
}

pub fn mark(label: &CStr) {
    if let Some(Some(roctx)) = ROCTX.get() {
        (roctx.mark)(label.as_ptr());
    }
}
