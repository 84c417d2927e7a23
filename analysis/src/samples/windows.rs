//! The spans of time in which the selected ranges of one image were open.
//!
//! A pushed range or a region is open on its own thread, and a started range in the whole process.
//! One that was never closed stays open.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range as Span;

use super::RangeName;
use crate::{Frame, FrameEnd, Image, Kind, Range, RangeKind, Unreadable, Visitor};

/// Bounds on the names that are kept for an error to offer.
const MAX_OTHER_NAMES: usize = 10_000;
const MAX_NAME_BYTES: usize = 200;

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

/// A range or, where a call outlived its caller, a part of one.
struct Part {
    /// What tells ranges apart, and orders them: the start, the thread, and the part's own number
    /// unless there may be more parts.
    instance: (u64, u32, usize),
    is_started: bool,
    span: Span<u64>,
}

struct Search<'a> {
    prefix: &'a str,
    /// Otherwise the API tracer has the pushed ranges.
    frames_are_ranges: bool,
    parts: Vec<Part>,
    other_names: &'a mut BTreeSet<String>,
}

impl Windows {
    /// Adds some of the names that do not match to `other_names`.
    pub fn of(
        image: &Image,
        wanted: &RangeName,
        other_names: &mut BTreeSet<String>,
    ) -> Result<Self, Unreadable> {
        let (prefix, frames_are_ranges) = (&*wanted.prefix, image.tracer_owns_api());
        let mut search = Search { prefix, frames_are_ranges, parts: Vec::new(), other_names };
        image.visit(&mut search)?;
        search.parts.sort_unstable_by_key(|part| part.instance);

        let mut windows = Self::default();
        for parts in search.parts.chunk_by(|a, b| a.instance == b.instance) {
            let is_wanted = wanted.instance.is_none_or(|number| number == windows.instances);
            windows.instances += 1;
            for Part { instance: (_, thread, _), is_started, span } in
                parts.iter().filter(|_| is_wanted)
            {
                windows.anywhere.push(span.clone());
                match is_started {
                    true => windows.started.push(span.clone()),
                    false => windows.pushed.entry(*thread).or_default().push(span.clone()),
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

impl Search<'_> {
    fn matches(&mut self, name: &str) -> bool {
        let matches = name.starts_with(self.prefix);
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        if !matches && self.other_names.len() < MAX_OTHER_NAMES && !self.other_names.contains(name)
        {
            self.other_names.insert(name.into());
        }
        matches
    }
}

impl Visitor for Search<'_> {
    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        if range.kind != RangeKind::Mark && self.matches(&range.name) {
            self.parts.push(Part {
                instance: (range.start_ns, range.thread, self.parts.len() + 1),
                is_started: range.kind == RangeKind::Started,
                span: range.start_ns..end_ns.unwrap_or(u64::MAX),
            });
        }
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let kind = frame.callee.kind;
        let is_range = kind == Kind::Region || (kind == Kind::Range && self.frames_are_ranges);
        if is_range && self.matches(&frame.callee.name) {
            let end_ns = match end {
                FrameEnd::Ended(ns) | FrameEnd::Suspended(ns) | FrameEnd::Lost(ns) => ns,
                FrameEnd::Unfinished => u64::MAX,
            };
            self.parts.push(Part {
                instance: (frame.call_start_ns.unwrap_or(frame.start_ns), frame.thread, 0),
                is_started: false,
                span: frame.start_ns..end_ns,
            });
        }
    }
}
