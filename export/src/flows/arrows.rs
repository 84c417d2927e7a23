//! Which arrows leave each call, in memory that has a fixed limit.
//!
//! A call must list its arrows when it begins, and its kernels and copies may be anywhere in the
//! recording. So the pairs of a correlation id and a flow id are sorted first: in memory up to a limit,
//! and past it in a file, which is then read a page at a time.

use std::io;
use std::ops::Range;

use super::spill::{Pair, Spill};

const HELD_PAIRS: usize = 1 << 17;
const PAGE_PAIRS: usize = 1 << 11;

/// Takes the arrows in any order.
#[derive(Default)]
pub struct Sorter {
    held: Vec<Pair>,
    spill: Option<Spill>,
    runs: Vec<Range<usize>>,
}

impl Sorter {
    #[inline]
    pub fn add(&mut self, correlation_id: u64, flow_id: u64) {
        self.held.push((correlation_id, flow_id));
    }

    /// To be called now and then.
    pub fn make_room(&mut self) -> io::Result<()> {
        if self.held.len() >= HELD_PAIRS {
            self.spill = Some(self.spill_held()?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Arrows> {
        if self.spill.is_none() {
            self.held.sort();
            return Ok(Arrows { page: self.held, ..Arrows::default() });
        }
        let (unsorted, mut sorted, mut page_ends) = (self.spill_held()?, Spill::new()?, Vec::new());
        let count = unsorted.count;
        unsorted.merge(self.runs, |pair| {
            sorted.push(pair)?;
            if sorted.count.is_multiple_of(PAGE_PAIRS) || sorted.count == count {
                page_ends.push(pair.0);
            }
            Ok(())
        })?;
        let page = sorted.read(0..PAGE_PAIRS)?;
        Ok(Arrows { page, sorted: Some(sorted), page_ends, ..Arrows::default() })
    }

    fn spill_held(&mut self) -> io::Result<Spill> {
        let mut spill = self.spill.take().map_or_else(Spill::new, Ok)?;
        // This sort is quick on a few runs that are in order already.
        self.held.sort();
        self.runs.push(spill.count..spill.count + self.held.len());
        self.held.drain(..).try_for_each(|pair| spill.push(pair))?;
        Ok(spill)
    }
}

/// The arrows in order. Those that cannot be read are left out, and [`Self::finish`] reports it.
#[derive(Default)]
pub struct Arrows {
    page: Vec<Pair>,
    page_number: usize,
    /// The latest correlation id that was asked for, and where in the page that search ended.
    latest: Option<u64>,
    at: usize,
    sorted: Option<Spill>,
    /// The last correlation id in each page of that.
    page_ends: Vec<u64>,
    failure: Option<io::Error>,
}

impl Arrows {
    /// Gives `each` the flow ids that leave a call. A graph launch has one for each of its kernels.
    #[inline]
    pub fn of_call(&mut self, correlation_id: u64, mut each: impl FnMut(u64)) {
        // A thread's ids rise, so most searches end where the last one did.
        let is_here = self.latest.is_some_and(|latest| latest < correlation_id)
            && self.page.get(self.at).is_some_and(|next| next.0 >= correlation_id);
        if !is_here {
            self.seek(correlation_id);
        }
        self.latest = Some(correlation_id);
        while let Some(&(cause, flow_id)) = self.page.get(self.at)
            && cause == correlation_id
        {
            each(flow_id);
            self.at += 1;
            if self.at == self.page.len() {
                self.turn_to(self.page_number + 1);
            }
        }
    }

    pub fn finish(self) -> io::Result<()> {
        self.failure.map_or(Ok(()), Err)
    }

    fn seek(&mut self, correlation_id: u64) {
        self.turn_to(self.page_ends.partition_point(|&end| end < correlation_id));
        self.at = self.page.partition_point(|&(cause, _)| cause < correlation_id);
    }

    /// Past the last page, it stays where it is.
    fn turn_to(&mut self, number: usize) {
        let is_another = number != self.page_number && number < self.page_ends.len();
        let Some(sorted) = self.sorted.as_mut().filter(|_| is_another) else { return };
        let start = number * PAGE_PAIRS;
        match sorted.read(start..sorted.count.min(start + PAGE_PAIRS)) {
            Ok(page) => (self.page, self.page_number, self.at) = (page, number, 0),
            Err(error) => self.failure = Some(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_gets_its_own_arrows_in_whatever_order_they_come_and_it_asks() {
        // Call n has n % 4 arrows, but for a graph launch that spans pages.
        const GRAPH: u64 = 1001;
        let flows_of =
            |call| (0..if call == GRAPH { 5000 } else { call % 4 }).map(move |n| call << 16 | n);
        for (calls, runs) in [(2_000, 0), (200_000, 2)] {
            let mut sorter = Sorter::default();
            for call in (0..calls).filter(|it| it % 3 > 0).chain((0..calls).step_by(3)) {
                flows_of(call).for_each(|id| sorter.add(call, id));
                sorter.make_room().unwrap();
            }
            assert_eq!(sorter.runs.len(), runs);
            let mut arrows = sorter.finish().unwrap();
            let jumps = (0..200).map(|it| it * 7919 % calls);
            for call in (0..calls).chain([GRAPH, GRAPH, calls - 1, calls, 3]).chain(jumps) {
                let mut found = Vec::new();
                arrows.of_call(call, |id| found.push(id));
                assert!(found.into_iter().eq(flows_of(call).filter(|_| call < calls)), "{call}");
            }
            arrows.finish().unwrap();
        }
    }
}
