//! A graph with all that gives it meaning, and the steps that build one process's.

use std::cell::OnceCell;
use std::ops::Range;

use roctap_recording::Process;

use super::activity::{Piece, Pieces, Scopes};
use super::caveats::{self, Doubts};
use super::gather::Gather;
use super::graph::{Graph, Kind, MAX_NS, NONE, NodeId};
use super::names::{Names, Places};
use super::spread::Ranges;
use super::sweep::Loose;
use super::threads::{Launched, Thread};
use super::transfers::{Transfer, Transfers};
use super::{Caveat, Owner, Unanswerable};
use super::{guesses, launches, linked, sampled, settle, skew, sweep};
use crate::instances::Search;
use crate::{Image, Recording};

#[derive(Debug, Default)]
pub(super) struct Model {
    pub graph: Graph,
    pub names: Names,
    pub places: Places,
    pub scopes: Scopes,
    pub threads: Vec<Thread>,
    pub members: Vec<Member>,
    pub ranges: Ranges,
    pub caveats: Vec<Caveat>,
}

/// One process of a model.
#[derive(Debug)]
pub(super) struct Member {
    pub process: Process,
    /// Positions among the threads.
    pub threads: Range<u32>,
    /// Its kernels and copies.
    pub works: Range<NodeId>,
    /// The position of the thread that ended the process, and when it did.
    pub exit: Option<(u32, u64)>,
    /// When its first window opened, and from when a flight recorder has dropped nothing, or zeros.
    pub opened_ns: u64,
    pub whole_since_ns: u64,
    pub launches: OnceCell<Vec<Launched>>,
}

/// What the model of a job's member takes over from those before it.
#[derive(Debug, Default)]
pub(super) struct Common {
    pub names: Names,
    pub scopes: Scopes,
    pub owner: Option<Owner>,
}

impl Model {
    /// It has the ranges whose names start with `range`. Only a job's member has transfers.
    pub fn of(
        recording: &Recording,
        image: &Image,
        range: Option<&str>,
        common: Option<Common>,
    ) -> Result<(Self, Vec<Transfer>), Unanswerable> {
        let mut gather = Gather::new(image, range.map(|it| Search::new(image, it)), common);
        match image.has_links {
            true => linked::gather(&mut gather, image)?,
            false => image.visit(&mut gather)?,
        }
        let samples = sampled::layers(&mut gather, recording, image)?;
        // An importer knows nothing of the time before the first event, and gives that or none.
        if (1..MAX_NS).contains(&image.process.start_ns) {
            let main = gather.threads.iter_mut().find(|thread| thread.id == image.process.pid);
            main.into_iter().for_each(|it| it.first_ns = it.first_ns.min(image.process.start_ns));
        }
        gather.merge_layers(samples);
        Self::build(gather, image).ok_or(Unanswerable::TooLarge)
    }

    fn build(gather: Gather, image: &Image) -> Option<(Self, Vec<Transfer>)> {
        let Gather { mut draft, mut origins, mut facts, names, places, mut threads, .. } = gather;
        let exchanges = gather.exchanges.unwrap_or_default();
        // A fact adds up to three nodes, and each work or exchange one fact.
        let works = draft.nodes.len();
        if works + facts.all.len() + facts.submits.len() + exchanges.len() > NONE as usize / 4 {
            return None;
        }
        draft.last_sources = vec![NONE; works];
        let mut loose = Loose::default();
        let orphans = launches::attach(&mut draft, &mut facts, &places, &mut origins);
        let membership = &image.catalog.membership;
        let mut transfers = Transfers::of(exchanges, membership, &origins.dispatch_ids);
        let paused_polls = transfers.state(&mut facts, &threads, &names);
        sweep::play(&mut draft, &mut facts, &mut loose, &names, &mut threads);
        loose.locks.connect(&mut draft);
        facts.signals.connect(&mut draft);

        let mut by_begin: Vec<_> = (0..works as NodeId).collect();
        by_begin.sort_by_key(|&it| (draft.node(it).begin_ns, origins.dispatch_ids[it as usize]));
        loose.queues.connect(&mut draft, &places, &by_begin, &origins.dispatch_ids);
        drop(origins);
        guesses::connect_waits(&mut draft, &by_begin, &loose.waits);
        let is_guessed = !image.has_links || facts.inferred > 0;
        guesses::connect_held_work(&mut draft, &places, &by_begin, is_guessed);

        let mut graph = draft.finish()?;
        settle::time_moments(&mut graph);
        let skew = skew::correct(&mut graph, &places, &threads);
        if skew.has_moved {
            settle::time_moments(&mut graph);
        }
        let doubts = Doubts {
            contradicted: settle::settle(&mut graph),
            unmatched: gather.unmatched,
            inferred: facts.inferred,
            unplanned: loose.unplanned,
            orphans,
            paused_polls,
            has_teams: names.iter().any(|(name, _)| name.starts_with("omp parallel")),
            skew,
        };
        let member = Member {
            process: image.process.clone(),
            threads: 0..threads.len() as u32,
            works: 0..works as NodeId,
            exit: facts.exit,
            opened_ns: image.coverage.windows.chosen_start_ns().unwrap_or(0).min(MAX_NS),
            whole_since_ns: image.coverage.whole_since_ns().min(MAX_NS),
            launches: OnceCell::new(),
        };
        let caveats = caveats::of(image, &member, &doubts);
        let (scopes, members, ranges) = (gather.scopes, vec![member], Ranges::of(gather.search));
        let model = Self { graph, names, places, scopes, threads, members, ranges, caveats };
        Some((model, transfers.finish(&loose.exchanges)))
    }

    /// Puts it on another clock. `convert` must keep times in order.
    pub fn retime(&mut self, convert: impl Fn(u64) -> u64) {
        let nodes = self.graph.nodes.iter_mut().flat_map(|it| [&mut it.begin_ns, &mut it.end_ns]);
        let threads = self.threads.iter_mut().flat_map(|thread| thread.activity.times());
        let exits = self.members.iter_mut().flat_map(|it| &mut it.exit).map(|exit| &mut exit.1);
        let all = nodes.chain(threads).chain(exits).chain(self.ranges.times());
        all.for_each(|ns| *ns = convert(*ns));
        let starts =
            self.members.iter_mut().flat_map(|it| [&mut it.opened_ns, &mut it.whole_since_ns]);
        starts.filter(|ns| **ns > 0).for_each(|ns| *ns = convert(*ns));
    }

    pub fn threads_of(&self, member: &Member) -> &[Thread] {
        &self.threads[member.threads.start as usize..member.threads.end as usize]
    }

    /// The position of the member that a node is in. A moment may be in none.
    pub fn member_at(&self, id: NodeId) -> usize {
        let place = self.places.all.get(self.graph.node(id).place as usize);
        place.and_then(|place| place.owner()).map_or(0, |owner| owner.member)
    }

    /// Those of all its threads, in order.
    pub fn launches<'a>(&self, member: &'a Member) -> &'a [Launched] {
        member.launches.get_or_init(|| {
            let threads = self.threads_of(member).iter();
            let mut all: Vec<_> = threads.flat_map(|it| &it.launches).copied().collect();
            all.sort_by_key(|it| (self.graph.node(it.by).end_ns, !it.is_at_return));
            all
        })
    }

    /// The parts of a node that lie in `span`, each with one name. The gap from `ready_ns`
    /// to its begin comes first. A moment has none.
    #[inline]
    pub fn parts(&self, id: NodeId, ready_ns: u64, span: Range<u64>) -> Parts<'_> {
        let (node, kind) = (self.graph.node(id), self.graph.kind(id));
        let within = |begin_ns: u64, end_ns: u64| {
            Some(begin_ns.max(span.start)..end_ns.min(span.end)).filter(|it| !it.is_empty())
        };
        let piece = |span: Range<u64>, name| {
            let (begin_ns, end_ns, correlation_id) = (span.start, span.end, node.correlation_id);
            Piece { begin_ns, end_ns, name, scope: NONE, correlation_id }
        };
        let gap =
            within(ready_ns, node.begin_ns).map(|span| piece(span, self.graph.cause(id).name()));
        let (whole, stretch) = match (within(node.begin_ns, node.end_ns), kind) {
            (Some(span), Kind::Stretch) => {
                let activity = &self.threads[node.subject as usize].activity;
                (None, Some(activity.pieces(span, &self.scopes)))
            }
            (Some(span), Kind::Woken(cause)) => (Some(piece(span, cause.name())), None),
            (span, _) => (span.map(|span| piece(span, node.subject)), None),
        };
        Parts { gap, whole, stretch }
    }
}

#[derive(Default)]
pub(super) struct Parts<'a> {
    gap: Option<Piece>,
    whole: Option<Piece>,
    stretch: Option<Pieces<'a>>,
}

impl Iterator for Parts<'_> {
    type Item = Piece;

    #[inline]
    fn next(&mut self) -> Option<Piece> {
        self.gap.take().or_else(|| self.whole.take()).or_else(|| self.stretch.as_mut()?.next())
    }
}
