//! A map for ids that mostly count up from zero, as those of kernels do.

use rustc_hash::FxHashMap;

/// Ids below this are looked up without a hash.
const SMALL_IDS: u64 = 1 << 14;

pub(crate) struct ById<T> {
    /// For each small id, its position in `entries`.
    small: Vec<Option<u16>>,
    entries: Vec<(u64, T)>,
    large: FxHashMap<u64, T>,
}

impl<T> ById<T> {
    pub fn new() -> Self {
        Self { small: Vec::new(), entries: Vec::new(), large: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn get_or(&mut self, id: u64, new: impl FnOnce() -> T) -> &mut T {
        match self.small.get(id as usize) {
            Some(&Some(at)) => &mut self.entries[usize::from(at)].1,
            _ => self.new_or_large(id, new),
        }
    }

    #[inline(never)]
    fn new_or_large(&mut self, id: u64, new: impl FnOnce() -> T) -> &mut T {
        if id >= SMALL_IDS {
            return self.large.entry(id).or_insert_with(new);
        }
        self.small.resize(self.small.len().max(id as usize + 1), None);
        self.small[id as usize] = Some(self.entries.len() as u16);
        &mut self.entries.push_mut((id, new())).1
    }

    /// In no useful order, though the same ids always give the same.
    pub fn into_entries(self) -> impl Iterator<Item = (u64, T)> {
        self.entries.into_iter().chain(self.large)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_and_large_ids_each_keep_one_value() {
        let (mut counts, ids) = (ById::new(), [0, 7, SMALL_IDS - 1, SMALL_IDS, u64::MAX]);
        for at in 0..ids.len() {
            ids[at..].iter().rev().for_each(|&id| *counts.get_or(id, || 0) += 1);
        }
        let mut found = Vec::from_iter(counts.into_entries());
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(ids.into_iter().zip(1..)));
    }
}
