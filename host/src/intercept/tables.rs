//! The registered tables, and what each of their slots should hold.
//!
//! A call goes slot → entry → diversion → runtime. The entry is there only once a tool has asked
//! for the operation, and a diversion only where GPU tracing needs one.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use roctap_plugin_api::abi::*;
use roctap_plugin_api::operations::{COUNT, Table};
use roctap_support::say;

use super::wrappers::{self, INSTANCES, NEXT};
use crate::Result;
use crate::sync::Shared;

struct Slot {
    cell: &'static AtomicUsize,
    /// The runtime's own function.
    original: usize,
    /// What the host last saw or put there. Anything else is another interceptor's.
    expected: usize,
    /// What was there after tools last had their turn at the table.
    replacement: usize,
}

struct Instance {
    table: Table,
    number: usize,
    /// By operation id, as far as the table's own size goes.
    slots: Vec<Slot>,
}

struct Tables {
    instances: Vec<Instance>,
    is_wanted: [bool; COUNT],
    diversions: [usize; COUNT],
}

static TABLES: Shared<Tables> = Shared::new(Tables {
    instances: Vec::new(),
    is_wanted: [false; COUNT],
    diversions: [0; COUNT],
});

/// The originals of the first instance of each table.
static RUNTIME: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];

/// The runtime's own function for an operation, which is never traced. Zero if it has none.
pub fn runtime_function(index: usize) -> usize {
    RUNTIME[index].load(Acquire)
}

pub struct Registered {
    pub instance: usize,
    /// Whether the table is new, or holds only the runtime's own functions again.
    pub is_fresh: bool,
}

/// Takes over a table.
///
/// # Safety
/// `address` is an aligned, writable table of that kind, `bytes` long, that is never freed.
pub unsafe fn register(table: Table, address: *mut c_void, bytes: usize) -> Result<Registered> {
    let offsets = table.operations().iter().map(|operation| operation.table_offset);
    // SAFETY: the slot is inside the table, and the runtime reads it as one word.
    let cell = |offset| unsafe { AtomicUsize::from_ptr(address.byte_add(offset).cast()) };
    let cells: Vec<&'static AtomicUsize> =
        offsets.take_while(|offset| offset + 8 <= bytes).map(cell).collect();
    TABLES.with(|tables| {
        let mut same_kind = tables.instances.iter_mut().filter(|known| known.table == table);
        let mut count = 0;
        let registered = match same_kind.find(|known| {
            count += 1;
            known.is(&cells)
        }) {
            // HSA resets its table and registers it again after `hsa_shut_down`.
            Some(known) => {
                let is_reset =
                    |slot: &Slot| slot.original == 0 || slot.cell.load(Relaxed) == slot.original;
                for slot in known.slots.iter_mut().filter(|slot| is_reset(slot)) {
                    slot.expected = slot.original;
                }
                Registered { instance: known.number, is_fresh: known.slots.iter().all(is_reset) }
            }
            None if count == INSTANCES => {
                say!("a further {} table is not traced: at most {INSTANCES} can be", table.name);
                return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
            }
            None => {
                tables.instances.push(Instance::new(table, count, cells));
                Registered { instance: count, is_fresh: true }
            }
        };
        tables.refresh();
        Ok(registered)
    })
}

/// Routes these operations through their entries, in present and future tables.
pub fn wrap(indices: impl Iterator<Item = usize>) {
    TABLES.with(|tables| {
        indices.for_each(|index| tables.is_wanted[index] = true);
        tables.refresh();
    });
}

/// Remembers what tools have put in the slots, so that a table is still known if it comes again.
pub fn note_replacements() {
    TABLES.with(|tables| {
        let slots = tables.instances.iter_mut().flat_map(|instance| &mut instance.slots);
        slots.for_each(|slot| slot.replacement = slot.cell.load(Relaxed));
    });
}

/// Sends operations of the first instance to functions that go on to [`runtime_function`].
///
/// # Safety
/// Each address is a function with the signature of the operation with that index.
pub unsafe fn divert(diversions: &[(usize, *const ())]) {
    TABLES.with(|tables| {
        diversions
            .iter()
            .for_each(|&(index, function)| tables.diversions[index] = function as usize);
        tables.refresh();
    });
}

impl Instance {
    fn new(table: Table, number: usize, cells: Vec<&'static AtomicUsize>) -> Self {
        let slot = |cell: &'static AtomicUsize| {
            let original = cell.load(Relaxed);
            Slot { cell, original, expected: original, replacement: original }
        };
        let slots: Vec<_> = cells.into_iter().map(slot).collect();
        if number == 0 {
            RUNTIME[table.first..]
                .iter()
                .zip(&slots)
                .for_each(|(to, slot)| to.store(slot.original, Release));
        }
        Self { table, number, slots }
    }

    fn is(&self, cells: &[&AtomicUsize]) -> bool {
        let is_same = |(slot, &cell): (&Slot, &&AtomicUsize)| {
            let is_known = slot.original == 0
                || [slot.original, slot.expected, slot.replacement].contains(&cell.load(Relaxed));
            std::ptr::eq(slot.cell, cell) && is_known
        };
        self.slots.len() == cells.len() && self.slots.iter().zip(cells).all(is_same)
    }
}

impl Tables {
    fn refresh(&mut self) {
        for Instance { table, number, slots } in &mut self.instances {
            for (id, slot) in slots.iter_mut().enumerate().filter(|(_, slot)| slot.original != 0) {
                let index = table.first + id;
                let is_diverted = *number == 0 && self.diversions[index] != 0;
                let next = if is_diverted { self.diversions[index] } else { slot.original };
                NEXT[index][*number].store(next, Release);
                let new =
                    if self.is_wanted[index] { wrappers::entry(table, id, *number) } else { next };
                if new != slot.expected
                    && slot.cell.compare_exchange(slot.expected, new, Release, Relaxed).is_ok()
                {
                    slot.expected = new;
                }
            }
        }
    }
}
