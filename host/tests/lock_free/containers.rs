//! The stack, the pool, the address map and the trie.

use std::mem::ManuallyDrop;
use std::ptr;

use loom::thread;

use crate::atomics::weakened;
use crate::{Plain, check, forever};

#[path = "../../src/sync"]
#[allow(dead_code)]
mod host {
    use crate::atomics;
    pub mod address_map;
    pub mod pool;
    pub mod stack;
}

#[path = "../../../support/src"]
#[allow(dead_code)]
mod support {
    use crate::atomics::AtomicPtr;
    pub mod trie;

    mod arena {
        pub fn keep<T>(value: T) -> Option<&'static mut T> {
            Some(Box::leak(Box::new(value)))
        }
    }
}

use host::address_map::AddressMap;
use host::pool::Pool;
use host::stack::Stack;
use support::trie::Trie;

fn filled(value: usize) -> Plain {
    let plain = Plain::default();
    plain.set(value);
    plain
}

#[test]
fn a_stack_gives_each_node_once_and_whole_though_it_leaves_and_returns() {
    check(|| {
        let stack = forever(Stack::new());
        assert!(stack.pop().is_none());
        stack.push(Stack::node(filled(1)));
        let other = thread::spawn(move || {
            let popped = stack.pop();
            stack.push(Stack::node(filled(2)));
            popped.into_iter().for_each(|node| stack.push(node));
        });
        let mut found = Vec::from_iter(stack.pop().map(|node| node.get()));
        stack.drain(|node| found.push(node.get()));
        other.join().unwrap();
        stack.drain(|node| found.push(node.get()));
        found.sort();
        assert_eq!(found, [1, 2]);
    });
}

#[test]
fn a_pool_lends_no_value_twice_though_it_leaves_and_returns() {
    /// Three fill a slab.
    #[derive(Default)]
    #[repr(align(64))]
    struct Value(Plain, Option<[u8; 20 << 10]>);
    check(|| {
        let pool = forever(Pool::<Value>::new());
        // A failed check must not give a value back as it unwinds.
        let borrow = move || {
            let value = ManuallyDrop::new(pool.take().unwrap());
            value.0.set(value.0.get() + 1);
            assert!(value.1.is_none());
            value
        };
        drop(ManuallyDrop::into_inner(borrow()));
        let other = thread::spawn(move || {
            let (first, second) = (borrow(), borrow());
            drop(ManuallyDrop::into_inner(first));
            second
        });
        let (own, others) = (borrow(), other.join().unwrap());
        let mut all = [own, others, borrow()].map(|value| value.as_ptr());
        all.sort();
        assert!(all[0] != all[1] && all[1] != all[2]);
    });
}

#[test]
fn a_map_has_one_value_for_a_key_that_two_threads_add() {
    check(|| {
        let map = forever(AddressMap::<Plain, 1>::new());
        assert!(map.get(1).is_none());
        let other = thread::spawn(move || [2, 1].map(|key| map.get_or_insert(key)));
        let own = map.get_or_insert(1);
        assert_eq!(own.get(), 0);
        let [second, first] = other.join().unwrap();
        assert!(ptr::eq(own, first) && ptr::eq(map.get(2).unwrap(), second));
        assert!(!ptr::eq(first, second));
    });
}

#[test]
fn a_map_gives_a_released_entry_to_one_claimant_as_it_was_left() {
    check(|| {
        let map = forever(AddressMap::<Plain, 1>::new());
        map.claim(1).set(1);
        let claim = move |key| {
            let value = map.claim(key);
            assert_eq!(value.get(), 0);
            value.set(key as usize);
        };
        let other = thread::spawn(move || claim(2));
        map.release(1, |value| value.set(0));
        claim(3);
        other.join().unwrap();
        assert_eq!([1, 2, 3].map(|key| map.get(key).map(Plain::get)), [None, Some(2), Some(3)]);
    });
}

#[test]
fn a_trie_has_each_value_once_though_their_hashes_are_equal() {
    check(|| {
        let trie = forever(Trie::<Plain>::new());
        assert!(trie.find(7, |_| true).is_none());
        let add = move |value| {
            trie.find_or_add(7, |it| it.get() == value, || Some(filled(value))).unwrap()
        };
        let other = thread::spawn(move || [add(2), add(1)]);
        let (own, [second, first]) = ([add(1), add(2)], other.join().unwrap());
        assert!(ptr::eq(own[0], first) && ptr::eq(own[1], second));
        assert_eq!(own.map(Plain::get), [1, 2]);
    });
}

macro_rules! fails_if_relaxed {
    ($($name:ident: $check:ident,)*) => {$(
        #[test]
        #[should_panic(expected = "Causality violation")]
        fn $name() {
            weakened($check);
        }
    )*};
}

fails_if_relaxed! {
    a_relaxed_stack_fails: a_stack_gives_each_node_once_and_whole_though_it_leaves_and_returns,
    a_relaxed_pool_fails: a_pool_lends_no_value_twice_though_it_leaves_and_returns,
    a_relaxed_map_fails: a_map_gives_a_released_entry_to_one_claimant_as_it_was_left,
    a_relaxed_trie_fails: a_trie_has_each_value_once_though_their_hashes_are_equal,
}
