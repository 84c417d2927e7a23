//! The names and places of one graph, each held once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Place, Work};

/// A position in [`Names`].
pub(super) type NameId = u32;

/// A position in [`Places`].
pub(super) type PlaceId = u32;

/// Why there is a gap. Its number is its [`NameId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Launch,
    Queueing,
    BlockingCopy,
    WakeUp,
    ThreadStart,
    Untraced,
}

impl Cause {
    pub const NAMES: [&str; 6] =
        ["launch latency", "queueing", "blocking copy", "wake-up", "thread start", "untraced wait"];

    pub fn name(self) -> NameId {
        self as NameId
    }
}

/// One text is two names if two kinds of work have it.
#[derive(Debug)]
pub(super) struct Names {
    all: Vec<(Arc<str>, Work)>,
    ids: [FxHashMap<Arc<str>, NameId>; 5],
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { all: Vec::new(), ids: Default::default() };
        for cause in Cause::NAMES {
            names.id(cause, Work::Gap);
        }
        names
    }
}

impl Names {
    pub fn id(&mut self, text: &str, work: Work) -> NameId {
        let ids = &mut self.ids[work as usize];
        if let Some(&id) = ids.get(text) {
            return id;
        }
        let (text, id) = (Arc::<str>::from(text), self.all.len() as NameId);
        ids.insert(text.clone(), id);
        self.all.push((text, work));
        id
    }

    pub fn get(&self, id: NameId) -> (&str, Work) {
        let (text, work) = &self.all[id as usize];
        (text, *work)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// In the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Work)> {
        self.all.iter().map(|(text, work)| (&**text, *work))
    }
}

#[derive(Debug, Default)]
pub(super) struct Places {
    pub all: Vec<Place>,
    ids: FxHashMap<Place, PlaceId>,
}

impl Places {
    pub fn id(&mut self, place: Place) -> PlaceId {
        *self.ids.entry(place).or_insert_with_key(|place| {
            self.all.push(place.clone());
            self.all.len() as PlaceId - 1
        })
    }

    /// The GPU of a queue or a copy engine.
    pub fn gpu(&self, id: PlaceId) -> Option<u32> {
        match self.all.get(id as usize)? {
            Place::Thread { .. } | Place::Of(..) => None,
            Place::Queue { gpu, .. } | Place::Copies { gpu } => Some(*gpu),
        }
    }
}
