//! One box of the timeline: an event, or a block of short ones that follow each other.

use crate::html::names::NameId;

/// What gives a box its colour. `page/data.js` has the same list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Copy,
    Call,
    Communication,
    Range,
    Function,
    Sample,
    Cpu,
    Gap,
}

impl From<roctap_analysis::Kind> for Kind {
    fn from(kind: roctap_analysis::Kind) -> Self {
        use roctap_analysis::Kind as Callee;
        match kind {
            Callee::Function => Self::Function,
            Callee::Region | Callee::Range => Self::Range,
            Callee::Api => Self::Call,
            Callee::Kernel => Self::Kernel,
            Callee::Copy => Self::Copy,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    pub begin_ns: u64,
    pub end_ns: u64,
    /// How many events it stands for, and for how long one of them was under way.
    pub count: u64,
    pub busy_ns: u64,
    /// The name that leads among them, and how much of that time it has at least.
    pub name: NameId,
    pub named_ns: u64,
    pub kind: Kind,
    /// Whether any of them was never seen to end.
    pub is_unfinished: bool,
    /// Whether it is one kernel or copy, and on the critical path.
    pub is_critical: bool,
}

impl Item {
    pub fn event(kind: Kind, name: NameId, begin_ns: u64, end_ns: u64) -> Self {
        let busy_ns = end_ns.saturating_sub(begin_ns);
        Self {
            begin_ns,
            end_ns: begin_ns + busy_ns,
            count: 1,
            busy_ns,
            name,
            named_ns: busy_ns,
            kind,
            is_unfinished: false,
            is_critical: false,
        }
    }

    /// Takes in the next item of its row, if that is shorter than the grain and both begin in one
    /// cell of it. The grain is a power of two or 0, so coarser cells are made of finer ones.
    #[inline]
    pub fn absorb(&mut self, next: &Self, grain_ns: u64) -> bool {
        if next.end_ns - next.begin_ns >= grain_ns || self.begin_ns ^ next.begin_ns >= grain_ns {
            return false;
        }
        if self.name == next.name {
            self.named_ns += next.named_ns;
        } else if next.named_ns > self.named_ns {
            (self.name, self.named_ns, self.kind) = (next.name, next.named_ns, next.kind);
        }
        (self.end_ns, self.is_critical) = (next.end_ns, false);
        self.count += next.count;
        self.busy_ns += next.busy_ns;
        self.is_unfinished |= next.is_unfinished;
        true
    }

    /// Appends it as `readRow` in `page/data.js` expects.
    pub fn encode(&self, last_end_ns: u64, out: &mut Vec<u8>) {
        let is_block = self.count > 1;
        let flags = [(is_block, 0x10), (self.is_unfinished, 0x20), (self.is_critical, 0x40)];
        let flags: u64 = flags.iter().filter(|it| it.0).map(|it| it.1).sum();
        let (gap_ns, length_ns) = (self.begin_ns - last_end_ns, self.end_ns - self.begin_ns);
        let head = [self.kind as u64 | flags, self.name.into(), gap_ns, length_ns];
        let block = is_block.then_some([self.count, self.busy_ns, self.named_ns]);
        head.into_iter().chain(block.into_iter().flatten()).for_each(|it| put_number(it, out));
    }
}

/// Seven bits a byte, the lowest first.
pub fn put_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
