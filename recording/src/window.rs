//! When a process recorded and why it did not, as its file's header says, and the orders of
//! `roctap ctl`.
//!
//! All this has a fixed size, so a program may pause and resume for days.

use std::array;
use std::ops::BitOr;

/// The file in a recording's directory whose length is the standing [`Order`].
pub const CONTROL_FILE: &str = "control";

/// How many of its latest windows a header lists.
pub const MAX_LISTED: usize = 24;

const EDGES: usize = 2 * MAX_LISTED;
const FIXED_WORDS: usize = 15;
pub(crate) const WORDS: usize = FIXED_WORDS + EDGES;

/// An order of `roctap ctl`. Each is greater than the one before, and the odd ones start.
///
/// As the length of a file it changes at once, and one system call reads it with no descriptor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order(pub u64);

impl Order {
    /// Whether it says to start. `None` if no order was given.
    pub fn starts(self) -> Option<bool> {
        (self.0 > 0).then_some(self.0 % 2 == 1)
    }

    /// The order to give after this one.
    pub fn next(self, starts: bool) -> Self {
        Self(self.0.saturating_add(if (self.0 % 2 == 1) == starts { 2 } else { 1 }))
    }
}

/// A set of reasons to be paused. A process records while it has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reasons(pub u32);

impl Reasons {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// The program has called `roctxProfilerPause`.
    pub const PROGRAM: Self = Self(1);
    /// It started paused, and nothing has resumed it.
    pub const START: Self = Self(2);
    /// The delay is not over.
    pub const DELAY: Self = Self(4);
    /// The duration is over.
    pub const DURATION: Self = Self(8);
    /// It is outside the chosen instances of a range.
    pub const RANGE: Self = Self(16);
    /// `roctap ctl` has stopped it.
    pub const CTL: Self = Self(32);
    /// Every reason.
    pub const ALL: Self = Self(u32::MAX);

    const TEXTS: [(Self, &str, &str); 6] = [
        (Self::PROGRAM, "roctx", "the program called roctxProfilerPause"),
        (
            Self::START,
            "start_paused",
            "`api_trace.start_paused` is on, and neither roctxProfilerResume nor `roctap ctl` started it",
        ),
        (Self::DELAY, "delay", "`window.delay_s` had not passed"),
        (Self::DURATION, "duration", "`window.duration_s` had passed"),
        (Self::RANGE, "range", "no range that `window.range` chooses had begun"),
        (Self::CTL, "ctl", "`roctap ctl` had stopped it"),
    ];

    /// One word for each.
    pub fn names(self) -> Vec<&'static str> {
        self.texts().map(|(_, name, _)| name).collect()
    }

    /// Why a recording is empty that had these reasons throughout.
    pub fn explain_empty(self) -> String {
        let why = Vec::from_iter(self.texts().map(|(.., why)| why)).join(", and ");
        format!("no event was among those chosen, as the recording stayed paused: {why}")
    }

    fn texts(self) -> impl Iterator<Item = (Self, &'static str, &'static str)> {
        Self::TEXTS.into_iter().filter(move |(reason, ..)| self.0 & reason.0 != 0)
    }
}

impl BitOr for Reasons {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Whether a process looks for orders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Hearing {
    /// It is still starting, or its file is an importer's or an earlier release's.
    #[default]
    Unknown = 0,
    /// It has nothing to record yet, and will look once it has.
    Dormant = 1,
    /// It looks every [`Windows::poll_ns`].
    Listening = 2,
    /// It does not.
    Deaf = 3,
}

/// A span of time in which a process recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// When it opened.
    pub begin_ns: u64,
    /// When it closed. The last may have stayed open.
    pub end_ns: Option<u64>,
}

/// The windows of one process image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windows {
    /// The last order that it has carried out.
    pub order: Order,
    /// Whether it will see the next.
    pub hearing: Hearing,
    /// How often it looks.
    pub poll_ns: u64,
    /// Why it is paused, or was at its end.
    pub reasons: Reasons,
    /// Every reason that it has had.
    pub all_reasons: Reasons,
    /// How often it has started or stopped.
    edges: u64,
    /// The length of the windows that have closed.
    closed_ns: u64,
    first_ns: u64,
    /// Each of the latest edges, at its number modulo the length.
    times_ns: [u64; EDGES],
}

impl Default for Windows {
    fn default() -> Self {
        Self::from_words([0; WORDS])
    }
}

impl Windows {
    /// Notes that from `now_ns` on it has these reasons to be paused.
    pub fn change(&mut self, reasons: Reasons, now_ns: u64) {
        (self.reasons, self.all_reasons) = (reasons, self.all_reasons | reasons);
        if self.is_open() == (reasons == Reasons::NONE) {
            return;
        }
        if self.edges == 0 {
            self.first_ns = now_ns;
        } else if self.is_open() {
            self.closed_ns += now_ns.saturating_sub(self.edge_ns(self.edges - 1));
        }
        self.times_ns[self.edges as usize % EDGES] = now_ns;
        self.edges += 1;
    }

    /// Those of a child that is forked at `now_ns`.
    pub fn inherited(&self, now_ns: u64) -> Self {
        let Self { order, hearing, poll_ns, reasons, .. } = *self;
        let mut new = Self { order, hearing, poll_ns, ..Self::default() };
        new.change(reasons, now_ns);
        new
    }

    /// Whether it was ever paused.
    pub fn has_pauses(&self) -> bool {
        self.all_reasons != Reasons::NONE
    }

    /// Whether it was paused from its start to its end, or until now.
    pub fn stayed_paused(&self) -> bool {
        self.has_pauses() && self.edges == 0
    }

    /// How many windows have opened.
    pub fn count(&self) -> u64 {
        self.edges.div_ceil(2)
    }

    /// When the first opened.
    pub fn first_ns(&self) -> Option<u64> {
        (self.edges > 0).then_some(self.first_ns)
    }

    /// The same, if a setting or an order has had a say in its windows, and not only the program.
    pub fn chosen_start_ns(&self) -> Option<u64> {
        self.first_ns().filter(|_| self.all_reasons.0 & !Reasons::PROGRAM.0 != 0)
    }

    /// The length of those that have closed.
    pub fn closed_ns(&self) -> u64 {
        self.closed_ns
    }

    /// The latest, up to [`MAX_LISTED`], in order.
    pub fn listed(&self) -> impl Iterator<Item = Window> {
        (self.count().saturating_sub(MAX_LISTED as u64)..self.count()).map(|number| {
            let begin_ns = self.edge_ns(2 * number);
            let has_closed = 2 * number + 1 < self.edges;
            Window {
                begin_ns,
                end_ns: has_closed.then(|| self.edge_ns(2 * number + 1).max(begin_ns)),
            }
        })
    }

    fn is_open(&self) -> bool {
        self.edges % 2 == 1
    }

    fn edge_ns(&self, edge: u64) -> u64 {
        self.times_ns[edge as usize % EDGES]
    }

    pub(crate) fn to_words(self) -> [u64; WORDS] {
        let Self { order, hearing, poll_ns, edges, closed_ns, first_ns, .. } = self;
        let [reasons, all] = [self.reasons, self.all_reasons].map(|it| it.0.into());
        let fixed = [order.0, hearing as u64, poll_ns, reasons, all, edges, closed_ns, first_ns];
        let mut words = [0; WORDS];
        words[..fixed.len()].copy_from_slice(&fixed);
        words[FIXED_WORDS..].copy_from_slice(&self.times_ns);
        words
    }

    pub(crate) fn from_words(words: [u64; WORDS]) -> Self {
        let [order, hearing, poll_ns, reasons, all, edges, closed_ns, first_ns, ..] = words;
        let known = [Hearing::Dormant, Hearing::Listening, Hearing::Deaf];
        Self {
            order: Order(order),
            hearing: known.into_iter().find(|&it| it as u64 == hearing).unwrap_or_default(),
            poll_ns,
            reasons: Reasons(reasons as u32),
            all_reasons: Reasons(all as u32),
            edges,
            closed_ns,
            first_ns,
            times_ns: array::from_fn(|edge| words[FIXED_WORDS + edge]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_rise_and_say_what_was_asked() {
        let mut order = Order::default();
        assert_eq!(order.starts(), None);
        for starts in [false, false, true, true, false, true] {
            let next = order.next(starts);
            assert!(next > order && next.starts() == Some(starts));
            order = next;
        }
    }

    #[test]
    fn the_latest_windows_are_listed_and_all_are_counted() {
        let mut windows = Windows::default();
        windows.change(Reasons::DELAY, 1);
        assert!(windows.stayed_paused() && windows.first_ns().is_none());
        for number in 1..=100 {
            windows.change(Reasons::NONE, 100 * number);
            windows.change(Reasons::PROGRAM, 100 * number + 7);
            windows.change(Reasons::PROGRAM | Reasons::CTL, 100 * number + 9);
        }
        windows.change(Reasons::NONE, 20_000);
        let windows = Windows::from_words(windows.to_words());
        assert_eq!(
            (windows.count(), windows.first_ns(), windows.closed_ns()),
            (101, Some(100), 700)
        );
        let closed = (78..=100).map(|it| Window { begin_ns: 100 * it, end_ns: Some(100 * it + 7) });
        assert!(windows.listed().eq(closed.chain([Window { begin_ns: 20_000, end_ns: None }])));
        assert_eq!(windows.all_reasons.names(), ["roctx", "delay", "ctl"]);
    }
}
