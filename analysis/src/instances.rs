//! Finds the ranges and regions whose names start with some text, and puts them in order.

use std::collections::BTreeSet;
use std::ops::Range as Span;

use crate::{Frame, FrameEnd, Image, Kind, Range, RangeKind, Visitor};

/// Bounds on the names that are kept for an error to offer.
pub(crate) const MAX_OTHER_NAMES: usize = 10_000;
const MAX_NAME_BYTES: usize = 200;

/// One range or region.
#[derive(Debug)]
pub(crate) struct Instance {
    pub name: String,
    /// The one that opened it.
    pub thread: u32,
    /// A started range is open in the whole process, and any other on its own thread.
    pub is_started: bool,
    /// One that was never closed stays open.
    pub span: Span<u64>,
}

#[derive(Debug)]
pub(crate) struct Search {
    prefix: String,
    /// Otherwise the API tracer has the pushed ranges.
    frames_are_ranges: bool,
    /// A call that outlived its caller comes in parts. The key tells ranges apart and orders them:
    /// the start, the thread, and the part's own number unless there may be more parts.
    parts: Vec<((u64, u32, usize), Instance)>,
    other_names: BTreeSet<String>,
}

impl Search {
    pub fn new(image: &Image, prefix: &str) -> Self {
        let (parts, other_names) = Default::default();
        Self {
            prefix: prefix.into(),
            frames_are_ranges: image.tracer_owns_api(),
            parts,
            other_names,
        }
    }

    /// The instances in the order of their starts, and some of the names that do not match.
    pub fn finish(mut self) -> (Vec<Instance>, BTreeSet<String>) {
        self.parts.sort_by_key(|(key, part)| (*key, part.span.start));
        self.parts.dedup_by(|(key, later), (earlier_key, earlier)| {
            if key == earlier_key {
                earlier.span.end = earlier.span.end.max(later.span.end);
            }
            key == earlier_key
        });
        (self.parts.into_iter().map(|(_, instance)| instance).collect(), self.other_names)
    }

    fn matches(&mut self, name: &str) -> bool {
        let matches = name.starts_with(&self.prefix);
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        if !matches && self.other_names.len() < MAX_OTHER_NAMES && !self.other_names.contains(name)
        {
            self.other_names.insert(name.into());
        }
        matches
    }
}

impl Visitor for Search {
    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let Range { kind, ref name, thread, start_ns, .. } = *range;
        if kind != RangeKind::Mark && self.matches(name) {
            // Of two that start together, the outer one ends last and comes first.
            let key = (start_ns, thread, usize::MAX - self.parts.len());
            let (is_started, span) =
                (kind == RangeKind::Started, start_ns..end_ns.unwrap_or(u64::MAX));
            self.parts.push((key, Instance { name: name.clone(), thread, is_started, span }));
        }
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        let Frame { callee, thread, start_ns, call_start_ns, .. } = *frame;
        let is_range =
            callee.kind == Kind::Region || (callee.kind == Kind::Range && self.frames_are_ranges);
        if is_range && self.matches(&callee.name) {
            let (name, span) = (callee.name.clone(), start_ns..end.time_ns().unwrap_or(u64::MAX));
            let key = (call_start_ns.unwrap_or(start_ns), thread, 0);
            self.parts.push((key, Instance { name, thread, is_started: false, span }));
        }
    }
}
