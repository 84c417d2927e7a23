//! Pairs the entries and exits of one timeline's frames, and joins the parts of a suspended call.

use crate::trees::Sites;
use crate::{Frame, FrameEnd, Visitor};

/// For a timeline that has lost its first chunk. Its frames must not take the names of tree 0.
const NO_TREE: u32 = u32::MAX;

/// A frame that the patterns leave out is tracked and not shown.
struct OpenFrame<'a> {
    frame: Option<Frame<'a>>,
    call_start_ns: Option<u64>,
    depth: u32,
}

/// The open frames of one stream, outermost first.
pub(crate) struct FrameStack<'a> {
    thread: u32,
    tree: u32,
    sites: &'a Sites,
    open: Vec<OpenFrame<'a>>,
    /// When the calls began that wait to be continued.
    suspended: Vec<Option<u64>>,
}

impl<'a> FrameStack<'a> {
    pub fn new(thread: u32, sites: &'a Sites) -> Self {
        Self { thread, tree: NO_TREE, sites, open: Vec::new(), suspended: Vec::new() }
    }

    pub fn set_tree(&mut self, tree: u32) {
        self.tree = tree;
    }

    pub fn enter(
        &mut self,
        site: u32,
        depth: u32,
        start_ns: u64,
        is_continued: bool,
        visitor: &mut impl Visitor,
    ) {
        self.lose(|open| open >= depth, start_ns, visitor);
        let call_start_ns =
            if is_continued { self.suspended.pop().flatten() } else { Some(start_ns) };
        let call_start_ns = call_start_ns.map(|ns| ns.min(start_ns));
        let frame = self.sites.kept(self.tree, site).map(|callee| Frame {
            callee,
            thread: self.thread,
            start_ns,
            is_continued,
            call_start_ns,
        });
        if let Some(frame) = &frame {
            visitor.frame_entered(frame);
        }
        self.open.push(OpenFrame { frame, call_start_ns, depth });
    }

    /// An exit with no entry at its depth is ignored.
    pub fn exit(&mut self, depth: u32, time_ns: u64, suspends: bool, visitor: &mut impl Visitor) {
        self.lose(|open| open > depth, time_ns, visitor);
        let Some(open) = self.open.pop_if(|top| top.depth == depth) else { return };
        if suspends {
            self.suspended.push(open.call_start_ns);
        }
        if let Some(frame) = open.frame {
            let end = if suspends { FrameEnd::Suspended } else { FrameEnd::Ended };
            visitor.frame_ended(&frame, end(time_ns.max(frame.start_ns)));
        }
    }

    pub fn finish(self, visitor: &mut impl Visitor) {
        for frame in self.open.iter().rev().filter_map(|open| open.frame) {
            visitor.frame_ended(&frame, FrameEnd::Unfinished);
        }
    }

    fn lose(&mut self, is_over: impl Fn(u32) -> bool, time_ns: u64, visitor: &mut impl Visitor) {
        while let Some(open) = self.open.pop_if(|top| is_over(top.depth)) {
            if let Some(frame) = open.frame {
                visitor.frame_ended(&frame, FrameEnd::Lost(time_ns.max(frame.start_ns)));
            }
        }
    }
}
