//! What roctap's injected libraries need to live in another program's process unnoticed.
//!
//! Each library links its own copy. Nothing here is part of a public interface.

pub mod arena;
pub mod clock;
mod fallback;
mod fork;
mod guard;
pub mod helper;
pub mod launch;
pub mod link_map;
pub mod names;
pub mod private;
pub mod signals;
pub mod stack;
mod stderr;
pub mod text;
mod thread;
mod thread_word;
pub mod trie;
pub mod valgrind;
mod waiting;
mod worker;

// `trie` takes this from here, so that its tests can put `loom`'s in its place.
use std::sync::atomic::AtomicPtr;

pub use clock::clock_ns;
pub use fallback::MallocWithReserve;
pub use fork::ClearedByFork;
pub use guard::guard;
pub use signals::{with_sampling_blocked, with_signals_blocked};
pub use stderr::{takes_turn_to_say, without_signal, write_line, write_text};
pub use thread::{ThreadKey, has_main_thread_ended, thread_id};
pub use waiting::{futex, wait_until};
pub use worker::{Job, Moment, Worker, observe_threads};

/// How many plugins the host lets listen to the program, and so how many words the preload keeps
/// for each thread.
pub const MAX_PROGRAM_LISTENERS: usize = 8;

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;

    /// It is not in the trie's file, which `loom` compiles too.
    #[test]
    fn values_with_one_hash_stay_apart() {
        static TRIE: trie::Trie<u32> = trie::Trie::new();
        let add = |value| TRIE.find_or_add(7, |&it| it == value, || Some(value)).unwrap();
        for first in (0..100).map(add).collect::<Vec<_>>() {
            assert!(ptr::eq(first, add(*first)));
        }
        assert_eq!(TRIE.find(7, |&it| it == 99), Some(&99));
        assert_eq!(TRIE.find(7, |&it| it == 100), None);
        assert_eq!(TRIE.find(8, |_| true), None);
    }
}
