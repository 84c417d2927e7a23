//! The containers on real threads. They are not in the containers' files, which `loom` compiles too.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::pool::SLAB_BYTES;
use super::{AddressMap, Pool, Stack};

#[test]
fn racing_threads_agree_on_one_value_for_each_key() {
    let map = AddressMap::<AtomicU64, 4>::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..500).for_each(|key| _ = map.get_or_insert(key * 64).fetch_add(key, Relaxed))
            });
        }
    });
    assert!((0..500).all(|key| map.get(key * 64).unwrap().load(Relaxed) == 4 * key));
    assert!(map.get(1).is_none());
}

#[test]
fn no_value_is_lent_twice_and_the_pool_stops_growing() {
    static POOL: Pool<[u64; 32]> = Pool::new();
    let borrow = |me: u64| {
        let mut seen = BTreeSet::new();
        for round in 0..100_000 {
            let mut held = [(); 3].map(|()| POOL.take().unwrap());
            (0..).zip(&mut held).for_each(|(at, value)| value.fill(me + round * 3 + at));
            for (at, value) in (0..).zip(held) {
                assert_eq!(*value, [me + round * 3 + at; 32]);
                seen.insert(value.as_ptr() as usize);
            }
        }
        seen
    };
    let seen: BTreeSet<_> = std::thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|me| scope.spawn(move || borrow(me << 32)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    // Each thread may have found the pool empty at the start.
    assert!(seen.len() <= 4 * SLAB_BYTES / size_of::<[u64; 32]>());
}

#[test]
fn each_producers_nodes_arrive_once_and_in_order() {
    const EACH: usize = 50_000;
    let (full, spare) = (Stack::new(), Stack::new());
    let mut next = [0; 3];
    std::thread::scope(|scope| {
        for producer in 0..3 {
            let (full, spare) = (&full, &spare);
            scope.spawn(move || {
                for number in 0..EACH {
                    let mut node = spare.pop().unwrap_or_else(|| Stack::node((0, 0)));
                    **node = (producer, number);
                    full.push(node);
                }
            });
        }
        while next != [EACH; 3] {
            full.drain(|node| {
                let (producer, number) = **node;
                assert_eq!(number, next[producer]);
                next[producer] += 1;
                spare.push(node);
            });
        }
    });
    assert!(full.pop().is_none());
}
