//! The spans of time in which the selected ranges of one image were open.
//!
//! A pushed range or a region is open on its own thread, and a started range in the whole process.
//! One that was never closed stays open.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range as Span;

use super::RangeName;
use crate::instances::{Instance, MAX_OTHER_NAMES, Search};
use crate::{Image, Unreadable};

/// Every list that it gives is in order, and its spans do not overlap.
#[derive(Debug, Default)]
pub(super) struct Windows {
    /// How many ranges have the name, whichever of them was asked for.
    pub instances: usize,
    /// When one was open anywhere.
    pub anywhere: Vec<Span<u64>>,
    started: Vec<Span<u64>>,
    pushed: HashMap<u32, Vec<Span<u64>>>,
}

impl Windows {
    /// Adds some of the names that do not match to `other_names`.
    pub fn of(
        image: &Image,
        wanted: &RangeName,
        other_names: &mut BTreeSet<String>,
    ) -> Result<Self, Unreadable> {
        let mut search = Search::new(image, &wanted.prefix);
        image.visit(&mut search)?;
        let (instances, names) = search.finish();
        other_names
            .extend(names.into_iter().take(MAX_OTHER_NAMES.saturating_sub(other_names.len())));

        let mut windows = Self { instances: instances.len(), ..Self::default() };
        for (number, Instance { thread, is_started, span, .. }) in instances.into_iter().enumerate()
        {
            if wanted.instance.is_none_or(|wanted| wanted == number) {
                windows.anywhere.push(span.clone());
                match is_started {
                    true => windows.started.push(span),
                    false => windows.pushed.entry(thread).or_default().push(span),
                }
            }
        }
        [&mut windows.anywhere, &mut windows.started].into_iter().for_each(unite);
        Ok(windows)
    }

    /// When one was open on a thread.
    pub fn of_thread(&self, thread: u32) -> Cow<'_, [Span<u64>]> {
        let Some(pushed) = self.pushed.get(&thread) else { return Cow::Borrowed(&self.started) };
        let mut spans = [&self.started[..], pushed].concat();
        unite(&mut spans);
        spans.into()
    }
}

fn unite(spans: &mut Vec<Span<u64>>) {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
}
