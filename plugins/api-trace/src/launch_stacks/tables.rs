//! What all threads share: which stacks and modules are in the file, and the stacks of recent calls.
//!
//! The pages of both tables cost nothing until they are used.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Ids have this many bits, and are never zero.
const ID_BITS: u32 = 16;
const SLOTS: usize = 1 << ID_BITS;

/// So a full table costs a launch no more than this many loads.
const MAX_PROBES: usize = 64;

/// Digests, each at its id.
static KNOWN: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; _];

/// Each is a correlation id above its stack's id. A later call may take its place.
static CALLS: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; _];

/// The id of what these words describe, and whether it is new. `None` if there is no room for it.
pub fn identify(words: impl IntoIterator<Item = u64>) -> Option<(u32, bool)> {
    identify_in(&KNOWN, words)
}

fn identify_in(table: &[AtomicU64], words: impl IntoIterator<Item = u64>) -> Option<(u32, bool)> {
    // Two stacks are taken for one only if 64 well-mixed bits are equal.
    let mix = |digest: u64, word: u64| {
        let product = u128::from(digest ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    let digest = words.into_iter().fold(0xbf58_476d_1ce4_e5b9, mix).max(1);
    let first = digest as usize % table.len();
    let mut ids = (first..first + MAX_PROBES).map(|at| at % table.len()).filter(|&id| id != 0);
    ids.find_map(|id| {
        let found = match table[id].load(Relaxed) {
            0 => table[id].compare_exchange(0, digest, Relaxed, Relaxed).unwrap_or_else(|it| it),
            other => other,
        };
        (found == 0 || found == digest).then_some((id as u32, found == 0))
    })
}

/// The child of a `fork` has a file of its own.
pub fn forget() {
    let used = KNOWN.iter().chain(&CALLS).filter(|slot| slot.load(Relaxed) != 0);
    used.for_each(|slot| slot.store(0, Relaxed));
}

pub fn note_call(correlation_id: u64, stack: u32) {
    CALLS[correlation_id as usize % SLOTS]
        .store(correlation_id << ID_BITS | u64::from(stack), Relaxed);
}

pub fn stack_of_call(correlation_id: u64) -> Option<u32> {
    let stack = CALLS[correlation_id as usize % SLOTS].load(Relaxed) ^ correlation_id << ID_BITS;
    (1..SLOTS as u64).contains(&stack).then_some(stack as u32)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_stack_keeps_one_id_until_the_table_is_full() {
        let table = [const { AtomicU64::new(0) }; MAX_PROBES];
        let all = || Vec::from_iter((0..100).map(|n| identify_in(&table, [7, n])));
        let (first, again) = (all(), all());
        let ids = BTreeSet::from_iter(first[..63].iter().copied());
        assert_eq!(ids, BTreeSet::from_iter((1..64).map(|id| Some((id, true)))));
        assert_eq!(first[63..], [None; 37]);
        assert_eq!(again, Vec::from_iter(first.iter().map(|it| it.map(|(id, _)| (id, false)))));
    }

    #[test]
    fn a_call_is_not_given_the_stack_of_the_one_that_took_its_place() {
        let later = 5 + SLOTS as u64;
        note_call(5, 9);
        assert_eq!([5, 6, later].map(stack_of_call), [Some(9), None, None]);
        note_call(later, 3);
        assert_eq!([5, later].map(stack_of_call), [None, Some(3)]);
    }
}
