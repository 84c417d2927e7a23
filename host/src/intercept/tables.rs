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

/// Takes over a table. Gives the number of its instance.
///
/// # Safety
/// `address` is an aligned, writable table of that kind, `bytes` long, that is never freed.
pub unsafe fn register(table: Table, address: *mut c_void, bytes: usize) -> Result<usize> {
    let offsets = table.operations().iter().map(|operation| operation.table_offset);
    // SAFETY: the slot is inside the table, and the runtime reads it as one word.
    let cell = |offset| unsafe { AtomicUsize::from_ptr(address.byte_add(offset).cast()) };
    let cells: Vec<&'static AtomicUsize> =
        offsets.take_while(|offset| offset + 8 <= bytes).map(cell).collect();
    TABLES.with(|tables| {
        let mut same_kind = tables.instances.iter_mut().filter(|known| known.table == table);
        let mut count = 0;
        let number = match same_kind.find(|known| {
            count += 1;
            known.is(&cells)
        }) {
            // HSA resets its table and registers it again after `hsa_shut_down`.
            Some(known) => {
                known.slots.iter_mut().for_each(|slot| slot.expected = slot.cell.load(Relaxed));
                known.number
            }
            None if count == INSTANCES => {
                say!("a further {} table is not traced: at most {INSTANCES} can be", table.name);
                return Err(ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES);
            }
            None => {
                tables.instances.push(Instance::new(table, count, cells));
                count
            }
        };
        tables.refresh();
        Ok(number)
    })
}

/// Routes these operations through their entries, in present and future tables.
pub fn wrap(indices: impl Iterator<Item = usize>) {
    TABLES.with(|tables| {
        indices.for_each(|index| tables.is_wanted[index] = true);
        tables.refresh();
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
            Slot { cell, original, expected: original }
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
            let is_known =
                slot.original == 0 || [slot.original, slot.expected].contains(&cell.load(Relaxed));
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
