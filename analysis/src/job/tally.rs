//! Reads one image for what the figures across ranks need of it.

use std::collections::BTreeSet;

use roctap_recording::job::{Exchange, Library, Step};
use rustc_hash::FxHashMap;

use super::attendance::{Sample, Sampler};
use super::books::{Books, COMMUNICATING, COMPUTING, SETTING_UP};
use super::cover::Cover;
use super::mpi::Mpi;
use super::ranks::Times;
use super::rccl::{Rccl, has_rccls_name};
use super::traffic::{Traffic, Transfers, unnamed};
use super::witness::Witness;
use crate::both::Both;
use crate::by_id::ById;
use crate::{Call, Dispatch, Image, Outcome, Placement, Summary, Unreadable, Visitor, polls};

/// An exchange is written close to its call, among at most this many others of MPI or RCCL.
const RECENT_CALLS: usize = 8;

/// What one image adds to its job.
#[derive(Debug)]
pub(crate) struct Part {
    pub(super) witness: Witness,
    /// The size of its largest communicator.
    pub(super) size: u32,
    /// From its first event to its last.
    pub(super) active_ns: (u64, u64),
    pub(super) times: Times,
    pub(super) traffic: Traffic,
    pub(super) gpus: BTreeSet<u32>,
    pub(super) placement: Option<Placement>,
    pub(super) polled_ns: u64,
    has_mpi_calls: bool,
}

impl Part {
    /// For calls that only the function tracer has, whose timelines are not read.
    pub(super) fn complete_from(&mut self, image: &Summary) {
        if !self.has_mpi_calls {
            let polls = image.api.iter().filter(|((_, name), _)| polls::is_poll(name));
            self.polled_ns = polls.fold(0, |sum, (_, row)| sum.saturating_add(row.total_ns));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Mpi { kind: usize, is_poll: bool },
    Rccl,
    Other,
}

pub(crate) struct Tally<'a> {
    image: &'a Image,
    books: Books<'a>,
    mpi: Mpi,
    rccl: Rccl<'a>,
    /// By operation.
    roles: Vec<Role>,
    recent_calls: [(u64, &'a str); RECENT_CALLS],
    /// Whether kernels wait for a second visit, until it is known which are RCCL's.
    defers_kernels: bool,
    /// By kernel id. One that copies has none.
    kernel_kinds: ById<Option<usize>>,
    /// Those of the kernels that a kept attendance has, once they are seen.
    kernel_times: FxHashMap<u64, Option<(u64, u64)>>,
    agents: BTreeSet<u64>,
    latest_agent: Option<u64>,
    active_ns: (u64, u64),
    has_used_mpi: bool,
}

impl<'a> Tally<'a> {
    fn new(image: &'a Image) -> Self {
        let membership = &image.catalog.membership;
        let roles = image.catalog.operations().iter().map(|it| match (&*it.domain, &*it.name) {
            ("MPI_API", name) => {
                let kind = if sets_up(name) { SETTING_UP } else { COMMUNICATING };
                Role::Mpi { kind, is_poll: polls::is_poll(name) }
            }
            ("RCCL_API", _) => Role::Rccl,
            _ => Role::Other,
        });
        let sampler = Sampler::new(image.process.start_ns);
        Self {
            image,
            books: Books { membership, traffic: Traffic::default(), cover: Cover::new(), sampler },
            mpi: Mpi::default(),
            rccl: Rccl::default(),
            roles: roles.collect(),
            recent_calls: [(0, ""); RECENT_CALLS],
            defers_kernels: membership
                .communicators
                .values()
                .any(|it| it.0.library == Library::Rccl),
            kernel_kinds: ById::new(),
            kernel_times: FxHashMap::default(),
            agents: BTreeSet::new(),
            latest_agent: None,
            active_ns: (u64::MAX, 0),
            has_used_mpi: false,
        }
    }

    /// Whether the image is part of a job, so that its events matter here.
    fn wants_events(&self) -> bool {
        self.image.process.rank.is_some() || !self.books.membership.communicators.is_empty()
    }

    /// Reads an image in one visit with `other`.
    pub fn beside(image: &'a Image, other: &mut impl Visitor) -> Result<Part, Unreadable> {
        let mut tally = Self::new(image);
        match tally.wants_events() {
            true => image.visit_work(&mut Both(other, &mut tally))?,
            false => image.visit_work(other)?,
        }
        tally.finish()
    }

    pub(super) fn read(image: &'a Image) -> Result<Part, Unreadable> {
        let mut tally = Self::new(image);
        if tally.wants_events() {
            image.visit_work(&mut tally)?;
        }
        tally.finish()
    }

    fn finish(mut self) -> Result<Part, Unreadable> {
        let (image, membership) = (self.image, self.books.membership);
        self.mpi.settle(&mut self.books);
        self.rccl.launch(&mut self.books);
        let Sample { kept: sampled, threshold } = std::mem::take(&mut self.books.sampler).finish();
        if std::mem::take(&mut self.defers_kernels) {
            self.kernel_times.extend(sampled.iter().flat_map(|it| &it.1).map(|&id| (id, None)));
            image.visit_work(&mut Kernels(&mut self))?;
        }
        let timed = sampled.into_iter().filter_map(|(attendance, kernels)| {
            let spans: Vec<_> =
                kernels.iter().map(|id| self.kernel_times[id]).collect::<Option<_>>()?;
            let all = spans.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            Some((
                all.map_or(attendance, |(begin_ns, end_ns)| {
                    attendance.timed([begin_ns, begin_ns, end_ns])
                }),
                (),
            ))
        });
        let communicators = || membership.communicators.values().map(|it| &it.0);
        let first = communicators().filter(|it| it.library == Library::Mpi).min_by_key(|it| it.id);
        let launch_key = first.filter(|_| self.has_used_mpi).map(|it| it.key);
        let attendances = Sample { kept: timed.collect(), threshold };

        let (start_ns, (first_ns, last_ns)) = (image.process.start_ns, self.active_ns);
        // Functions and samples are not read here, and may lie anywhere in the image's life.
        let lifetime = (start_ns, image.end_ns.unwrap_or(0).max(last_ns).max(start_ns));
        let has_only_calls = first_ns <= last_ns && image.trees.is_empty() && !image.has_samples();
        let active_ns = if has_only_calls { self.active_ns } else { lifetime };
        Ok(Part {
            witness: Witness::new(image, last_ns, launch_key, attendances),
            size: communicators().map(|it| it.size).max().unwrap_or(0),
            active_ns,
            times: self.books.times(),
            gpus: self.agents.iter().filter_map(|&agent| image.catalog.gpu(agent)).collect(),
            placement: membership.placement.clone(),
            traffic: self.books.traffic,
            polled_ns: self.mpi.polling.unexplained_ns,
            has_mpi_calls: self.mpi.polling.has_seen_a_call(),
        })
    }

    #[inline]
    fn note(&mut self, begin_ns: u64, end_ns: u64) {
        self.active_ns = (self.active_ns.0.min(begin_ns), self.active_ns.1.max(end_ns));
    }
}

impl Visitor for Tally<'_> {
    #[inline]
    fn call_entered(&mut self, call: &Call) {
        let index = call.operation.index;
        if let Role::Mpi { is_poll, .. } = self.roles[index] {
            self.mpi.polling.enter(call, is_poll);
        }
        if self.roles[index] != Role::Other {
            self.recent_calls.rotate_right(1);
            self.recent_calls[0] =
                (call.correlation_id, &self.image.catalog.operations()[index].name);
        }
    }

    #[inline(always)]
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        let end_ns = outcome.time_ns().unwrap_or(call.start_ns);
        self.note(call.start_ns, end_ns);
        if let Role::Mpi { kind, .. } = self.roles[call.operation.index] {
            self.books.cover.add(kind, call.start_ns, end_ns);
            self.mpi.polling.exit(end_ns);
        }
    }

    #[inline(always)]
    fn kernel(&mut self, &Dispatch { launch, end_ns, .. }: &Dispatch) {
        if self.defers_kernels {
            return;
        }
        self.note(launch.time_ns, end_ns);
        if self.latest_agent.replace(launch.agent_id) != Some(launch.agent_id) {
            self.agents.insert(launch.agent_id);
        }
        let row = self.rccl.row_of(launch.dispatch_id);
        if let Some(Some(row)) = row {
            let total_ns = end_ns - launch.time_ns;
            self.books.traffic.add(row, &Transfers { total_ns, ..Transfers::default() });
        }
        if let Some(times) = self.kernel_times.get_mut(&launch.dispatch_id) {
            *times = Some((launch.time_ns, end_ns));
        }
        let (catalog, id) = (&self.image.catalog, launch.kernel_id);
        let kind = *self.kernel_kinds.get_or(id, move || match catalog.kernel(id) {
            symbol if symbol.is_copy() => None,
            symbol if has_rccls_name(symbol.name()) => Some(COMMUNICATING),
            _ => Some(COMPUTING),
        });
        if let Some(kind) = row.map(|_| COMMUNICATING).or(kind) {
            self.books.cover.add(kind, launch.time_ns, end_ns);
        }
    }

    fn copy(&mut self, copy: &crate::Copy) {
        self.note(copy.start_ns, copy.end_ns);
        self.agents.extend([copy.source_agent_id, copy.destination_agent_id]);
    }

    fn exchange(&mut self, _thread: u32, exchange: &Exchange) {
        // A completion is written even in a pause.
        if !matches!(exchange.step, Step::Complete { .. }) {
            self.note(exchange.begin_ns, exchange.end_ns);
        }
        let call =
            self.recent_calls.iter().find(|it| it.0 == exchange.correlation_id && !it.1.is_empty());
        let name = call.map(|it| it.1);
        if self.rccl.takes(&exchange.step, &self.books) {
            self.rccl.add(exchange, name.unwrap_or(unnamed(&exchange.step)), &mut self.books);
        } else {
            self.has_used_mpi = true;
            self.mpi.add(exchange, name, &mut self.books);
        }
    }
}

pub(super) fn sets_up(function: &str) -> bool {
    matches!(function, "MPI_Init" | "MPI_Init_thread" | "MPI_Finalize")
}

/// Passes on nothing else.
struct Kernels<'t, 'a>(&'t mut Tally<'a>);

impl Visitor for Kernels<'_, '_> {
    fn kernel(&mut self, dispatch: &Dispatch) {
        self.0.kernel(dispatch);
    }
}
