//! What a thread was doing at each moment: in which API call, and under which names.
//!
//! Functions, samples and ranges arrive as separate [`Layer`]s, which are merged into one.

use std::cell::Cell;
use std::iter;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::graph::NONE;
use super::names::NameId;

/// A position in [`Scopes`], or [`NONE`] outside any.
pub(super) type ScopeId = u32;

/// Where two layers name a moment, the greater is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Rank {
    Range,
    Sample,
    Function,
}

/// A name, and the scopes that it is inside. Those have smaller ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub name: NameId,
    pub within: [ScopeId; 2],
    rank: Rank,
}

#[derive(Debug, Default)]
pub(super) struct Scopes {
    pub all: Vec<Scope>,
    ids: FxHashMap<Scope, ScopeId>,
}

impl Scopes {
    pub fn inside(&mut self, parent: ScopeId, name: NameId, rank: Rank) -> ScopeId {
        self.id(Scope { name, within: [parent, NONE], rank })
    }

    fn both(&mut self, a: ScopeId, b: ScopeId) -> ScopeId {
        match (self.all.get(a as usize), self.all.get(b as usize)) {
            (Some(first), Some(second)) => {
                let shown = if second.rank > first.rank { *second } else { *first };
                self.id(Scope { within: [a, b], ..shown })
            }
            _ => a.min(b),
        }
    }

    fn id(&mut self, scope: Scope) -> ScopeId {
        *self.ids.entry(scope).or_insert_with(|| {
            self.all.push(scope);
            self.all.len() as ScopeId - 1
        })
    }
}

/// From this time on, the thread is in this scope.
#[derive(Clone, Copy, Debug)]
struct Change {
    time_ns: u64,
    scope: ScopeId,
    /// The name that gains an event by it, or [`NONE`].
    entered: NameId,
}

/// The scopes of one thread over time, from one source.
#[derive(Debug, Default)]
pub(super) struct Layer {
    changes: Vec<Change>,
    open: Vec<ScopeId>,
}

impl Layer {
    pub fn enter(&mut self, scopes: &mut Scopes, name: NameId, rank: Rank, time_ns: u64) {
        let scope = scopes.inside(self.innermost(), name, rank);
        self.open.push(scope);
        self.set(time_ns, scope, name);
    }

    pub fn leave(&mut self, time_ns: Option<u64>) {
        self.open.pop();
        if let Some(time_ns) = time_ns {
            self.set(time_ns, self.innermost(), NONE);
        }
    }

    /// A time before the last is taken as the last.
    pub fn set(&mut self, time_ns: u64, scope: ScopeId, entered: NameId) {
        self.changes.push(Change { time_ns: time_ns.max(self.last_ns()), scope, entered });
    }

    pub fn last_ns(&self) -> u64 {
        self.changes.last().map_or(0, |change| change.time_ns)
    }

    fn innermost(&self) -> ScopeId {
        self.open.last().copied().unwrap_or(NONE)
    }

    pub fn merge(self, other: Self, scopes: &mut Scopes) -> Self {
        if self.changes.is_empty() || other.changes.is_empty() {
            return if other.changes.is_empty() { self } else { other };
        }
        let mut sources = [self, other].map(|layer| layer.changes.into_iter().peekable());
        let mut current = [NONE; 2];
        let next = || {
            let [a, b] = sources.each_mut().map(|it| it.peek().map_or(u64::MAX, |it| it.time_ns));
            let source = usize::from(b < a);
            let change = sources[source].next()?;
            current[source] = change.scope;
            Some(Change { scope: scopes.both(current[0], current[1]), ..change })
        };
        Self { changes: iter::from_fn(next).collect(), open: Vec::new() }
    }
}

/// An API call that is inside no other.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallSpan {
    pub begin_ns: u64,
    pub end_ns: u64,
    pub correlation_id: u64,
    pub name: NameId,
}

/// Some of a thread's time that has one name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub begin_ns: u64,
    pub end_ns: u64,
    /// That of the call, or else of the scope, or else of the thread.
    pub name: NameId,
    pub scope: ScopeId,
    pub correlation_id: u64,
}

#[derive(Debug, Default)]
pub(super) struct Activity {
    /// The thread's own.
    pub name: NameId,
    /// In order, and apart.
    pub calls: Vec<CallSpan>,
    pub layer: Layer,
    /// Where the last span began, among the calls and the changes. The next is mostly near.
    pub hints: Cell<[usize; 2]>,
}

pub(super) struct Pieces<'a> {
    activity: &'a Activity,
    scopes: &'a Scopes,
    /// What is left to fill.
    span: Range<u64>,
    /// How many calls and changes are behind.
    ended: usize,
    past: usize,
}

impl Iterator for Pieces<'_> {
    type Item = Piece;

    #[inline]
    fn next(&mut self) -> Option<Piece> {
        let (Activity { calls, layer: Layer { changes, .. }, name, .. }, begin_ns) =
            (self.activity, self.span.start);
        if self.span.is_empty() {
            return None;
        }
        while calls.get(self.ended).is_some_and(|call| call.end_ns <= begin_ns) {
            self.ended += 1;
        }
        while changes.get(self.past).is_some_and(|change| change.time_ns <= begin_ns) {
            self.past += 1;
        }
        let scope = changes[..self.past].last().map_or(NONE, |change| change.scope);
        let outside = self.scopes.all.get(scope as usize).map_or(*name, |scope| scope.name);
        let (name, correlation_id, until_ns) = match calls.get(self.ended) {
            Some(call) if call.begin_ns <= begin_ns => {
                (call.name, call.correlation_id, call.end_ns)
            }
            next => (outside, 0, next.map_or(u64::MAX, |call| call.begin_ns)),
        };
        let change_ns = changes.get(self.past).map_or(u64::MAX, |change| change.time_ns);
        self.span.start = self.span.end.min(until_ns).min(change_ns);
        Some(Piece { begin_ns, end_ns: self.span.start, name, scope, correlation_id })
    }
}

/// The partition point, which is looked for first just after `hint`.
fn point_near<T>(items: &[T], hint: usize, is_before: impl Fn(&T) -> bool) -> usize {
    const NEAR: usize = 16;
    if items[..hint].last().is_none_or(&is_before) {
        let near = items[hint..].iter().take(NEAR).take_while(|it| is_before(it)).count();
        if near < NEAR {
            return hint + near;
        }
    }
    items.partition_point(is_before)
}

impl Activity {
    /// Fills `span`, in order.
    pub fn pieces<'a>(&'a self, span: Range<u64>, scopes: &'a Scopes) -> Pieces<'a> {
        let ([ended, past], changes) = (self.hints.get(), &self.layer.changes);
        let ended = point_near(&self.calls, ended, |call| call.end_ns <= span.start);
        let past = point_near(changes, past, |change| change.time_ns <= span.start);
        self.hints.set([ended, past]);
        Pieces { activity: self, scopes, span, ended, past }
    }

    pub fn times(&mut self) -> impl Iterator<Item = &mut u64> {
        let calls = self.calls.iter_mut().flat_map(|it| [&mut it.begin_ns, &mut it.end_ns]);
        calls.chain(self.layer.changes.iter_mut().map(|change| &mut change.time_ns))
    }

    /// The name of each call, function, range and sample that begins in `span`.
    pub fn entered(&self, span: Range<u64>) -> impl Iterator<Item = NameId> {
        let calls = self.calls.iter().map(|call| (call.begin_ns, call.name));
        let changes = self.layer.changes.iter().map(|change| (change.time_ns, change.entered));
        let inside =
            move |&(time_ns, name): &(u64, NameId)| name != NONE && span.contains(&time_ns);
        calls.chain(changes).filter(inside).map(|(_, name)| name)
    }
}
