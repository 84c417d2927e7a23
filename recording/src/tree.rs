//! The records of a thread's call tree.
//!
//! A tree is one stream, its *table*, which starts with [`Record::Tree`]. It has a [`Site`] for each
//! thing that the thread called, and a [`Path`] for each chain of callers that led to one. A path's
//! [`Counters`] change in place, so they are whole whenever the process dies, and the table does
//! not grow with the length of the run. A definition comes before its first use in the table.
//!
//! The thread may also have a *timeline*: another stream that starts with [`Record::Tree`], and
//! whose frames name the table's sites.
//!
//! [`Record::Tree`]: crate::Record::Tree

use std::array;
use std::cell::Cell;

/// The tag of the function tracer's chunks.
pub const TRACER_TAG: [u8; 4] = *b"func";

/// The name of the measurement that holds the sizes of copies.
pub const COPIED_BYTES: &str = "bytes";

/// Site ids are below this.
pub const MAX_SITES: u32 = 1 << 24;

/// What a [`Site`] stands for, and so what its `number` and its text hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SiteKind {
    /// From a later release.
    #[default]
    Unknown = 0,
    /// A compiled function. The number is its offset in its module's file or, with no module, its
    /// address.
    Function = 1,
    /// A region, with its name. An OpenMP parallel region also has a place, as a function does.
    Region = 2,
    /// A pushed ROCTx range, with its message.
    Range = 3,
    /// An API function, as `DOMAIN:function`. A timeline has ordinary entries and exits for it.
    Call = 4,
    /// A kernel. The number is its [`Kernel::id`](crate::Kernel::id).
    Kernel = 5,
    /// A copy. The number is its [`CopyDirection`](crate::CopyDirection).
    Copy = 6,
    /// A ROCTx range that was started and stopped, with its message.
    StartedRange = 7,
}

impl SiteKind {
    /// Whether it runs beside the path that began it, and so is no part of that path's time.
    pub fn is_detached(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::StartedRange)
    }

    fn from_number(number: u64) -> Self {
        use SiteKind::*;
        let kinds = [Function, Region, Range, Call, Kernel, Copy, StartedRange];
        kinds.into_iter().find(|&kind| kind as u64 == number).unwrap_or(Unknown)
    }
}

/// Something that a thread called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// From 1, in this tree.
    pub id: u32,
    /// What it is.
    pub kind: SiteKind,
    /// The [`Module::id`] of a function or of a parallel region, or 0.
    pub module: u32,
    /// See [`SiteKind`].
    pub number: u64,
}

/// A file of code, as it was when the process ran it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Module<'a> {
    /// From 1, in this tree.
    pub id: u32,
    /// The size of the file, or 0 if it was already gone.
    pub file_bytes: u64,
    /// When the file was last changed, in nanoseconds since the Unix epoch, or 0 likewise.
    pub modified_ns: u64,
    /// Empty if it has none.
    pub build_id: &'a [u8],
    /// Absolute.
    pub path: &'a [u8],
}

/// The calls of one site from one chain of callers.
///
/// Two paths may have the same parent and site, and are then to be added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Path {
    /// From 1, in this tree.
    pub id: u32,
    /// The caller's path, or 0 at the top.
    pub parent: u32,
    /// The tree that has `parent`. It is another than this one only for a detached site, which is
    /// counted, in `entered` and `timed`, by the thread that sees it end.
    pub parent_tree: u32,
    /// See [`Site::id`].
    pub site: u32,
    /// Its place in the tree.
    pub role: Role,
}

/// A tree has a limit on its depth and its paths. Beyond that, only a call's direct caller is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Its callees are its children.
    #[default]
    Exact = 0,
    /// Its callees are the children of its site's [`Role::Gathering`] path.
    Folded = 1,
    /// Like [`Role::Folded`], for calls made while an outer call of the same site was open.
    FoldedRecursive = 2,
    /// Has no parent and no calls of its own. The self time of a site's folded paths together is
    /// their time less that of this one's children.
    Gathering = 3,
}

/// A sum of values, with what is needed for their mean and deviation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Spread<Word = u64> {
    /// How many values there are.
    pub count: Word,
    /// Their sum.
    pub total: Word,
    /// The least, with its bits inverted, so that zero stands for none.
    pub inverted_min: Word,
    /// The greatest.
    pub max: Word,
    /// The sum of their squares, low word first.
    pub squares: [Word; 2],
}

/// What a [`Path`] has counted.
///
/// The time spent on the path is `timed.total + shifted_ns`, plus that of an open call, plus that of
/// the calls that were not timed, which can only be estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Counters<Word = u64> {
    /// Calls that began here and were not timed.
    pub skipped: Word,
    /// Calls that began here and were timed. Those not yet in `timed` are open.
    pub entered: Word,
    /// With [`OPEN`] set, since when a timed call has been open here. Otherwise when the last ended.
    pub moment_ns: Word,
    /// The whole durations of the timed calls that began here and have ended.
    pub timed: Spread<Word>,
    /// How often a call that began elsewhere went on here, since its caller had ended or the
    /// process had forked.
    pub continued: Word,
    /// The time that such calls spent here, less what calls from here spent elsewhere or have not
    /// yet added to `timed`. It wraps, as an `i64` does.
    pub shifted_ns: Word,
    /// How many of the calls that were here untimed have a sample: a timed call that ended their run.
    pub sampled: Word,
    /// Their time here, by those samples.
    pub sampled_ns: Word,
    /// How often a call on this path led to its site being throttled.
    pub throttlings: Word,
    /// How often one led to the end of that, since the site had become slow.
    pub resumptions: Word,
    /// How many of `continued` were not timed.
    pub continued_skipped: Word,
    /// How many of `skipped` have not returned. Only API calls are counted here.
    pub open_skipped: Word,
}

/// See [`Counters::moment_ns`].
pub const OPEN: u64 = 1 << 63;

/// The settings that the function tracer followed. The highest revision in a file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tracing {
    /// Rises when the program changes a setting.
    pub revision: u64,
    /// Zero if nothing is throttled.
    pub throttle_count: u64,
    /// The mean below which a function is throttled.
    pub throttle_ns: u64,
    /// Whether the tracer's streams have the calls, kernels and copies. Otherwise the API tracer's
    /// have them all, and the timelines have only functions and regions.
    pub owns_api: bool,
    /// Whether there are no timelines, and no records of single kernels and copies.
    pub is_summary_only: bool,
}

/// A text among the settings of a [`Tracing::revision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TracingText {
    /// A pattern of `tracer.include`, which is left for the reader to apply.
    Include = 1,
    /// A pattern of `tracer.exclude`, likewise.
    Exclude = 2,
    /// What the program calls itself.
    Label = 3,
}

impl Site {
    pub(crate) fn to_numbers(self) -> [u64; 4] {
        [self.id.into(), self.kind as u64, self.module.into(), self.number]
    }

    pub(crate) fn from_numbers([id, kind, module, number]: [u64; 4]) -> Self {
        Self { id: id as u32, kind: SiteKind::from_number(kind), module: module as u32, number }
    }
}

impl Path {
    pub(crate) fn to_numbers(self) -> [u64; 6] {
        let Self { id, parent, parent_tree, site, role } = self;
        [Counters::WORDS as u32, id, parent, parent_tree, site, role as u32].map(u64::from)
    }

    pub(crate) fn from_numbers(numbers: [u64; 6]) -> Self {
        let [_, id, parent, parent_tree, site, role] = numbers.map(|number| number as u32);
        let roles = [Role::Folded, Role::FoldedRecursive, Role::Gathering];
        let role = roles.into_iter().find(|&known| known as u32 == role).unwrap_or_default();
        Self { id, parent, parent_tree, site, role }
    }
}

impl Tracing {
    pub(crate) fn to_numbers(self) -> [u64; 5] {
        let Self { revision, throttle_count, throttle_ns, owns_api, is_summary_only } = self;
        [revision, throttle_count, throttle_ns, owns_api.into(), is_summary_only.into()]
    }

    pub(crate) fn from_numbers(numbers: [u64; 5]) -> Self {
        let [revision, throttle_count, throttle_ns, owns_api, is_summary_only] = numbers;
        let (owns_api, is_summary_only) = (owns_api != 0, is_summary_only != 0);
        Self { revision, throttle_count, throttle_ns, owns_api, is_summary_only }
    }
}

impl TracingText {
    pub(crate) fn from_number(number: u64) -> Option<Self> {
        [Self::Include, Self::Exclude, Self::Label].into_iter().find(|&text| text as u64 == number)
    }
}

impl Spread {
    pub(crate) const WORDS: usize = size_of::<Self>() / 8;

    /// The least value, or zero if there is none.
    pub fn min(&self) -> u64 {
        if self.count == 0 { 0 } else { (!self.inverted_min).min(self.max) }
    }

    /// See [`Self::squares`].
    pub fn sum_of_squares(&self) -> u128 {
        u128::from(self.squares[1]) << 64 | u128::from(self.squares[0])
    }

    pub(crate) fn from_words([count, total, inverted_min, max, squares @ ..]: [u64; 6]) -> Self {
        Self { count, total, inverted_min, max, squares }
    }
}

impl Spread<Cell<u64>> {
    /// Counts one value.
    #[inline(always)]
    pub fn add(&self, value: u64) {
        let [low, high] = &self.squares;
        let squares = u128::from(high.get()) << 64 | u128::from(low.get());
        let squares = squares.wrapping_add(u128::from(value) * u128::from(value));
        low.set(squares as u64);
        high.set((squares >> 64) as u64);
        self.inverted_min.update(|inverted| inverted.max(!value));
        self.max.update(|max| max.max(value));
        self.total.update(|total| total.wrapping_add(value));
        self.count.update(|count| count.wrapping_add(1));
    }

    /// Makes the words agree again, after a value was added in part or has ceased to be counted.
    pub fn trim(&self) {
        let (count, max) = (self.count.get(), self.max.get());
        let [least, most] =
            [max.min(!self.inverted_min.get()), max].map(|it| count.saturating_mul(it));
        self.total.update(|total| total.clamp(least, most));
        if count == 0 {
            let [low, high] = &self.squares;
            [&self.inverted_min, &self.max, low, high].iter().for_each(|word| word.set(0));
        }
    }
}

impl Counters {
    pub(crate) const WORDS: usize = size_of::<Self>() / 8;

    /// How many calls began on the path.
    pub fn calls(&self) -> u64 {
        self.skipped.saturating_add(self.entered)
    }

    pub(crate) fn from_words(words: [u64; Self::WORDS]) -> Self {
        let [skipped, entered, moment_ns, rest @ .., open_skipped] = words;
        let [timed @ .., continued, shifted_ns, _, _, _, _, _] = rest;
        let [.., sampled, sampled_ns, throttlings, resumptions, continued_skipped] = rest;
        let timed = Spread::from_words(timed);
        Self {
            skipped,
            entered,
            moment_ns,
            timed,
            continued,
            shifted_ns,
            sampled,
            sampled_ns,
            throttlings,
            resumptions,
            continued_skipped,
            open_skipped,
        }
    }
}

/// Splits a record's text into what comes before its last `words` words, and the first `N` of them.
pub(crate) fn split_words<const N: usize>(text: &[u8], words: u64) -> Option<(&[u8], [u64; N])> {
    let bytes = usize::try_from(words).ok()?.checked_mul(8)?;
    let (before, tail) = text.split_at(text.len().checked_sub(bytes)?);
    let word = |at| tail.as_chunks().0.get(at).copied().map_or(0, u64::from_le_bytes);
    Some((before, array::from_fn(word)))
}
