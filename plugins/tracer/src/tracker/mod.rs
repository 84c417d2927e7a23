//! One thread's open calls, call tree and timeline.
//!
//! [`Tracker::apply`] takes any event, and `quick` takes the usual ones in fewer steps. Neither
//! panics, and only through [`Careful`] does either allocate, lock or change `errno`. A signal
//! handler may jump out of the middle of either, which can spoil one call's figures and no more.

mod closing;
mod drawing;
mod edges;
mod frames;
mod measuring;
mod opening;
mod placing;
mod quick;
mod recovery;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::rc::Rc;

use roctap_plugin_common::careful::Careful;
use roctap_recording::Record;
use roctap_recording::tree::SiteKind;
use roctap_recording::write::{Recorder, Stream};

use self::edges::Edges;
pub use self::edges::Known;
pub use self::frames::Frame;
use self::frames::Frames;
use self::measuring::Measuring;
use crate::event::{Callee, Event, Name};
use crate::plan::{self, Plan};
use crate::throttle::{Dice, Limits};
use crate::tree::{Position, Site, Tree};
use crate::{generation, liveness, modules};

/// A program that never pops would otherwise fill the memory. Further pushes are only counted.
const MAX_OPEN_REGIONS: u32 = 1 << 16;

/// How many recent readings of the clock its cost is averaged over.
const CLOCK_READINGS: u64 = 32;

/// The pushes that had no room, by the kind and the key of the latest.
#[derive(Clone, Copy, Default)]
struct Unstacked {
    count: u64,
    latest: (u32, usize),
}

impl Unstacked {
    fn add(&mut self, kind: u32, key: usize) {
        *self = Self { count: self.count + 1, latest: (kind, key) };
    }

    /// Gives `true` for a pop that belongs to one.
    fn take(&mut self, kind: u32, key: Option<usize>) -> bool {
        let is_it = self.count > 0 && (kind, key.unwrap_or(self.latest.1)) == self.latest;
        self.count -= u64::from(is_it);
        is_it
    }
}

pub struct Tracker {
    frames: Frames,
    edges: Box<Edges>,
    /// What [`generation::current`] gave when the fields that follow from the plan were set.
    generation: u64,
    /// Whether a timed call needs nothing but the clock, and is drawn at its entry.
    times_quickly: bool,
    timeline: Option<Stream>,
    plan: &'static Plan,
    unloads: u64,
    measuring: Option<Measuring>,
    dice: Dice,
    /// Counts ranges too.
    open_regions: u32,
    unstacked: Unstacked,
    /// `CLOCK_READINGS` times what one costs, in nanoseconds.
    clock_cost: u64,
    /// The exact path under which the open folded frames are.
    folded_under: Option<u32>,
    tree: Tree,
    careful: Rc<Careful>,
    recorder: &'static Recorder,
}

/// The time of an event, which is read only if it is needed.
pub struct Now<'a> {
    read: &'a dyn Fn() -> u64,
    known_ns: Cell<u64>,
}

impl<'a> Now<'a> {
    pub fn new(read: &'a dyn Fn() -> u64) -> Self {
        Self { read, known_ns: Cell::new(0) }
    }

    fn get(&self) -> u64 {
        if self.known_ns.get() == 0 { self.afresh() } else { self.known_ns.get() }
    }

    /// For the start of a call, which is not to be charged for what the tracker has done since.
    fn afresh(&self) -> u64 {
        self.known_ns.update(|known_ns| (self.read)().max(known_ns).max(1));
        self.known_ns.get()
    }
}

impl Tracker {
    /// To be called under `careful`.
    pub fn new(
        recorder: &'static Recorder,
        plan: &'static Plan,
        careful: Rc<Careful>,
    ) -> Option<Self> {
        let tree = Tree::new(recorder)?;
        let mut timeline = (!plan.is_summary_only).then(|| Stream::for_frames(recorder));
        if let Some(stream) = &mut timeline {
            stream.write(&Record::Tree { id: tree.table.id(), is_timeline: true });
        }
        let mut new = Self {
            frames: Frames::new(tree.root())?,
            edges: Edges::new()?,
            generation: u64::MAX,
            times_quickly: false,
            timeline,
            plan,
            unloads: modules::unloads(),
            measuring: None,
            dice: Dice::default(),
            open_regions: 0,
            unstacked: Unstacked::default(),
            clock_cost: 0,
            folded_under: None,
            tree,
            careful,
            recorder,
        };
        new.adopt(plan);
        Some(new)
    }

    pub fn apply(&mut self, event: &Event, now: &Now) {
        if event.begins_something() {
            self.refresh();
        }
        match *event {
            Event::Enter(hook) => self.enter(&hook, now),
            Event::Exit(hook) => self.close(liveness::exited(&self.frames, &hook), now),
            Event::PushRegion { name, may_throttle } => {
                let callee = Callee::Named(SiteKind::Region, name);
                self.push(Frame::REGION, callee, name, may_throttle, now);
            }
            Event::PushParallel(name, address) => {
                self.push(Frame::REGION, Callee::Parallel(address), name, true, now);
            }
            Event::PushRange(name) => {
                self.push(Frame::RANGE, Callee::Named(SiteKind::Range, name), name, true, now);
            }
            Event::PopRegion(name) => self.pop(Frame::REGION, Some(name.address()), now),
            Event::PopRange => self.pop(Frame::RANGE, None, now),
            Event::PopRegions => {
                self.unstacked = Unstacked::default();
                self.close_all(Frame::REGION, now);
            }
            Event::ResetThrottle(name) => self.reset_throttle(name),
            Event::Call { operation, correlation_id, drawing } => {
                self.call(operation, correlation_id, drawing, now);
            }
            Event::Return { correlation_id } => {
                self.close(self.latest(Frame::CALL, Some(correlation_id as usize)), now);
            }
            Event::Jump(target) => self.abandon(liveness::dead_at_jump(&self.frames, target), now),
        }
    }

    /// Whether a region or a range of that name is throttled.
    pub fn is_throttled(&mut self, name: Name) -> bool {
        self.refresh();
        self.sites_named(name).any(|site| site.throttle.is_throttled())
    }

    /// Where work belongs that the call with this correlation id has started, or else the thread has.
    pub fn position_of(&self, correlation_id: u64) -> Position {
        let is_call = |frame: &&Frame| frame.has(Frame::CALL);
        let mut calls = self.frames.iter().rev().take_while(is_call);
        let path = calls
            .find(|call| call.key == correlation_id as usize)
            .unwrap_or(self.frames.top())
            .path;
        self.tree.position(if path.is_hidden() { path.scope() } else { path })
    }

    pub fn name_thread(&mut self, name: &[u8]) {
        let table = &mut self.tree.table;
        self.careful.run(|| {
            table.follow_thread_name();
            table.write(&Record::ThreadName(name))
        });
    }

    /// Records what would otherwise be lost if the thread or the process ended now.
    pub fn settle(&mut self) {
        self.refresh();
        self.measure_open_calls();
        self.careful.run(|| self.tree.table.follow_thread_name());
    }

    /// For the child of a `fork` that was called in the middle of one of the tracker's steps.
    pub fn forsake(&self) {
        self.tree.table.forsake();
        self.timeline.iter().for_each(Stream::forsake);
    }

    /// Takes up a new plan, a pause or a `dlclose`.
    pub fn refresh(&mut self) {
        let generation = generation::current();
        if self.generation != generation {
            self.catch_up_with(generation);
        }
    }

    /// Apart, as asynchronous cancellation aborts in a function that has something to drop.
    #[cold]
    #[inline(never)]
    fn catch_up_with(&mut self, generation: u64) {
        self.edges.clear();
        let (plan, unloads) = (plan::current(), modules::unloads());
        if plan.revision > self.plan.revision || unloads != self.unloads {
            Rc::clone(&self.careful).run(|| {
                if std::mem::replace(&mut self.unloads, unloads) != unloads {
                    self.tree.forget_addresses();
                }
                if plan.revision > self.plan.revision {
                    self.adopt(plan);
                }
            });
        }
        self.generation = generation;
    }

    fn adopt(&mut self, plan: &'static Plan) {
        let old = std::mem::replace(&mut self.plan, plan);
        if (old.limits, old.throttles_regions) != (plan.limits, plan.throttles_regions) {
            self.tree.restart_all(|site| limits_of(plan, site));
        }
        self.choose_measurements();
        let draws_late = self.timeline.is_some() && plan.min_duration_ns > 0;
        self.times_quickly = self.measuring.is_none() && !draws_late;
        plan.write_once(&mut self.tree.table);
    }

    /// The innermost frame of a kind, with that key if one is given.
    fn latest(&self, kind: u32, key: Option<usize>) -> Option<usize> {
        let is_it = |frame: &Frame| frame.has(kind) && key.is_none_or(|key| frame.key == key);
        let may_be_open = kind == Frame::CALL || self.open_regions > 0;
        may_be_open.then(|| self.frames.iter().rposition(is_it))?.filter(|&index| index > 0)
    }

    fn sites_named(&self, name: Name) -> impl Iterator<Item = &'static Site> {
        // ROCTx messages are interned by this library, and regions' names by the preload.
        let message = roctap_support::names::find(name.0.bytes()).map(Name);
        let range = message.and_then(|it| self.tree.find_site(Callee::Named(SiteKind::Range, it)));
        self.tree.find_site(Callee::Named(SiteKind::Region, name)).into_iter().chain(range)
    }

    fn reset_throttle(&mut self, name: Name) {
        self.sites_named(name).for_each(|site| self.tree.restart(site, limits_of(self.plan, site)));
    }
}

fn limits_of(plan: &Plan, site: &Site) -> Limits {
    let is_region = matches!(site.callee, Callee::Named(SiteKind::Region, _));
    let is_exempt = !site.may_throttle.get() || is_region && !plan.throttles_regions;
    Limits { count: if is_exempt { 0 } else { plan.limits.count }, ..plan.limits }
}
