//! The visitor that passes each event to whichever rule wants it.

use super::allocation::Reallocations;
use super::busy::Gpus;
use super::pace::PERIOD_NS;
use super::pageable::Pageable;
use super::roles::{self, Role};
use super::syncs::Syncs;
use super::{Diagnosis, Evidence, Working};
use crate::memory::{Context, MemoryAct, MemoryEvent, Peaks};
use crate::{Call, Copy, Dispatch, Image, Outcome, Summary, Unreadable, Visitor};

pub(crate) struct Examiner<'a> {
    image: &'a Image,
    /// By operation.
    roles: Vec<Role>,
    thread: u32,
    /// The first return and the last, of the launches and of all calls that have a role.
    launches_ns: (u64, u64),
    calls_ns: (u64, u64),
    gpus: Gpus,
    syncs: Syncs,
    reallocations: Reallocations,
    pageable: Pageable,
    peaks: Peaks,
}

/// What an [`Examiner`] has found, until the image's totals are known.
pub(crate) struct Examined {
    diagnosis: Diagnosis,
    pageable: Pageable,
    working: Working,
}

impl<'a> Examiner<'a> {
    pub fn new(image: &'a Image) -> Result<Self, Unreadable> {
        // The function tracer leaves calls out of its timeline, so their order proves nothing.
        let role = |it| if image.tracer_owns_api() { Role::Other } else { roles::of(it) };
        let first_work = image.batches().first().map(|it| it.1.earliest_ns);
        Ok(Self {
            image,
            roles: image.catalog.operations().iter().map(role).collect(),
            thread: 0,
            launches_ns: (u64::MAX, 0),
            calls_ns: (u64::MAX, 0),
            gpus: Gpus::new(first_work.unwrap_or(0)),
            syncs: Syncs::default(),
            reallocations: Reallocations::default(),
            pageable: Pageable::new(image),
            peaks: Peaks::of(image)?,
        })
    }

    #[inline(always)]
    fn note(&mut self, role: Role, call: &Call, end_ns: u64) {
        if call.thread != self.thread {
            self.turn_to(call.thread);
        }
        if let Role::Launch = role {
            widen(&mut self.launches_ns, end_ns);
            return self.syncs.launch(end_ns);
        }
        self.note_rare(role, call, end_ns);
    }

    #[cold]
    fn turn_to(&mut self, thread: u32) {
        self.thread = thread;
        self.syncs.next_thread();
        self.reallocations.next_thread();
    }

    #[inline(never)]
    fn note_rare(&mut self, role: Role, call: &Call, end_ns: u64) {
        match role {
            Role::Allocate => self.reallocations.allocate(call, end_ns),
            Role::Free => self.reallocations.free(call, end_ns),
            _ => {}
        }
        widen(&mut self.calls_ns, end_ns);
        self.syncs.other(role, call, end_ns);
    }

    pub fn finish(self) -> Examined {
        let (image, work_end_ns) = (self.image, self.gpus.end_ns().max(self.launches_ns.1));
        let last_ns = work_end_ns.max(self.calls_ns.1);
        // The first launch loads the code, so the work begins when it returns.
        let working = Working(match (self.launches_ns.0, self.gpus.origin_ns()) {
            (u64::MAX, Some(origin_ns)) => last_ns.saturating_sub(origin_ns.min(self.calls_ns.0)),
            (u64::MAX, None) => last_ns.saturating_sub(self.calls_ns.0),
            (first_ns, _) => work_end_ns - first_ns,
        });
        let operations = image.catalog.operations();
        let faults = [
            self.gpus.fault(working),
            self.syncs.fault(working, operations),
            self.reallocations.fault(working, operations),
        ];
        let diagnosis = Diagnosis {
            elapsed_ns: image.end_ns.unwrap_or(last_ns).saturating_sub(image.process.start_ns),
            gpus: self.gpus.finish(),
            memory: self.peaks.finish(),
            faults: faults.into_iter().flatten().collect(),
        };
        Examined { diagnosis, pageable: self.pageable, working }
    }
}

#[inline(always)]
fn widen(span_ns: &mut (u64, u64), ns: u64) {
    *span_ns = (span_ns.0.min(ns), span_ns.1.max(ns));
}

impl Examined {
    /// `image` is the summary of the same image alone.
    pub fn complete(mut self, image: &Summary) -> Diagnosis {
        for fault in &mut self.diagnosis.faults {
            if let Evidence::LaunchBound { commonest, .. } = &mut fault.evidence {
                let short = image.kernels.iter().filter(|it| it.1.min_ns < PERIOD_NS / 2);
                *commonest = short.max_by_key(|it| it.1.calls).map(|it| it.0.clone());
            }
        }
        self.pageable.add_imported(image);
        self.diagnosis.faults.extend(self.pageable.fault(self.working));
        self.diagnosis
    }
}

impl Visitor for Examiner<'_> {
    #[inline(always)]
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        match (self.roles[call.operation.index], outcome) {
            (Role::Other, _) | (_, Outcome::Abandoned(_) | Outcome::Unfinished) => {}
            (role, Outcome::Returned(end_ns)) => self.note(role, call, end_ns),
        }
    }

    #[inline(always)]
    fn kernel(&mut self, Dispatch { launch, end_ns, .. }: &Dispatch) {
        self.gpus.add(
            &self.image.catalog,
            launch.agent_id,
            (launch.time_ns, *end_ns),
            Some(launch.queue_id),
        );
    }

    fn copy(&mut self, copy: &Copy) {
        let catalog = &self.image.catalog;
        self.gpus.add(catalog, catalog.agent_of(copy), (copy.start_ns, copy.end_ns), None);
    }

    fn memory(&mut self, event: &MemoryEvent, context: Context) {
        match event.act {
            MemoryAct::Allocate { .. } => self.peaks.name(event, context),
            _ => self.pageable.add(event),
        }
    }
}
