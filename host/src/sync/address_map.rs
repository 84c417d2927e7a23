//! A map from a runtime's handles to values, which a per-event path can read without a lock.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomics::{AtomicPtr, AtomicU64};

/// The key of an entry that has been released.
const VACANT: u64 = u64::MAX;

struct Entry<V: 'static> {
    key: AtomicU64,
    value: V,
    next: Option<&'static Entry<V>>,
}

/// Entries are never freed, and a value is updated in place through its atomics. Runtimes reuse
/// addresses, so the map grows only with the number of objects alive at once. Where keys are not
/// reused, [`Self::claim`] and [`Self::release`] reuse the entries.
pub struct AddressMap<V: 'static, const BUCKETS: usize>([AtomicPtr<Entry<V>>; BUCKETS]);

impl<V: Default + Sync, const BUCKETS: usize> AddressMap<V, BUCKETS> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; BUCKETS])
    }

    pub fn get(&self, key: u64) -> Option<&'static V> {
        Self::search(self.bucket(key).load(Acquire), key).map(|entry| &entry.value)
    }

    /// Allocates only the first time that it sees a key.
    pub fn get_or_insert(&self, key: u64) -> &'static V {
        self.insert_unless(key, |first| Self::search(first, key))
    }

    /// Adds a key that is not there, and that no other thread is adding. Its value is the default,
    /// or as a release left it.
    pub fn claim(&self, key: u64) -> &'static V {
        let take =
            |entry: &&Entry<V>| entry.key.compare_exchange(VACANT, key, Acquire, Relaxed).is_ok();
        self.insert_unless(key, |first| Self::chain(first).find(take))
    }

    /// Removes a key, once `empty` has readied its value for another.
    pub fn release<R>(&self, key: u64, empty: impl FnOnce(&V) -> R) -> Option<R> {
        let entry = Self::search(self.bucket(key).load(Acquire), key)?;
        let result = empty(&entry.value);
        let _ = entry.key.compare_exchange(key, VACANT, Release, Relaxed);
        Some(result)
    }

    fn insert_unless(
        &self,
        key: u64,
        find: impl Fn(*const Entry<V>) -> Option<&'static Entry<V>>,
    ) -> &'static V {
        let bucket = self.bucket(key);
        loop {
            let first = bucket.load(Acquire);
            if let Some(entry) = find(first) {
                return &entry.value;
            }
            let next = Self::chain(first).next();
            let entry =
                Box::into_raw(Box::new(Entry { key: key.into(), value: V::default(), next }));
            if bucket.compare_exchange(first, entry, Release, Acquire).is_ok() {
                // SAFETY: the entry is never freed from now on.
                return unsafe { &(*entry).value };
            }
            // SAFETY: the entry was never shared.
            drop(unsafe { Box::from_raw(entry) });
        }
    }

    fn bucket(&self, key: u64) -> &AtomicPtr<Entry<V>> {
        &self.0[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % BUCKETS]
    }

    fn chain(first: *const Entry<V>) -> impl Iterator<Item = &'static Entry<V>> {
        // SAFETY: a bucket holds null or a leaked entry.
        std::iter::successors(unsafe { first.as_ref() }, |entry| entry.next)
    }

    fn search(first: *const Entry<V>, key: u64) -> Option<&'static Entry<V>> {
        Self::chain(first).find(|entry| entry.key.load(Acquire) == key)
    }
}
