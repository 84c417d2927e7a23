//! One run, reduced to what is compared.

use std::collections::{BTreeMap, BTreeSet};

use super::{Amount, Key, Section};
use crate::samples::{Profile, Samples, Selection, Tree, Weight, Weights};
use crate::summary::ProcessSummary;
use crate::{Kind, Note, Recording, Statistics, Summary, Unreadable};

/// The totals of one run by name, over all its threads and processes.
#[derive(Clone, Debug, Default)]
pub struct Side {
    /// How it was run.
    pub setting: Setting,
    /// Why its totals may be too small.
    pub flaws: Vec<Flaw>,
    pub(super) traced: BTreeMap<Key, Amount>,
    /// Of the innermost frames.
    pub(super) sampled: BTreeMap<String, Weights>,
    pub(super) has_wall_clock: bool,
}

/// What must be the same in two runs for their times to be comparable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// Whether it ran on the virtual GPU.
    pub is_simulated: bool,
    /// Whether another tool traced it.
    pub is_imported: bool,
    /// Whether any process was paused for a while.
    pub has_pauses: bool,
    /// How many ranks have events. It is 1 for a program with no launcher.
    pub ranks: u64,
    /// How many processes with events exited with another status than 0.
    pub failures: u64,
    /// Those of its API calls.
    pub domains: BTreeSet<String>,
}

/// Something that a run lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// It has no call, kernel, copy, function or sample.
    Empty,
    /// A process was killed or still runs, or a trace was not read to its end.
    Incomplete,
    /// Events could not be written.
    LostEvents,
    /// A file, or a part of one, cannot be read.
    Damaged,
    /// A flight recorder has dropped the start.
    Dropped,
    /// Kernels were queued and never seen to finish.
    OpenKernels,
}

impl Side {
    /// `summary` must be that of `recording`, whose samples this reads.
    pub fn of(recording: &Recording, summary: &Summary) -> Result<Self, Unreadable> {
        let mut side = Self {
            setting: Setting::of(summary),
            has_wall_clock: summary.sampled().any(|(_, it)| it.settings.wall_period_ns > 0),
            sampled: sampled(recording, summary)?,
            ..Self::default()
        };
        let mut add = |key, amount: Amount| side.traced.entry(key).or_default().add(&amount);
        let tables = [
            (Section::Kernels, &summary.kernels),
            (Section::Copies, &summary.copies),
            (Section::Ranges, &summary.ranges),
        ];
        for (section, table) in tables {
            table.iter().for_each(|(name, row)| add(Key::new(section, name), amount(row)));
        }
        for ((domain, name), row) in summary.api.iter() {
            add(Key { domain: domain.clone(), ..Key::new(Section::Api, name) }, amount(row));
        }
        for (callee, totals) in summary.functions.rows() {
            if matches!(callee.kind, Kind::Function | Kind::Region) {
                let (calls, total_ns, self_ns) = (totals.calls, totals.total_ns, totals.self_ns);
                let is_estimated = totals.estimated_ns > 0;
                let amount = Amount { calls, total_ns, self_ns, is_estimated };
                add(Key::new(Section::Functions, &callee.name), amount);
            }
        }
        let is_empty = side.traced.is_empty() && side.sampled.is_empty();
        side.flaws = flaws(recording, summary, is_empty);
        if let Some(total_ns) = wall_ns(summary) {
            let calls = summary.processes.len() as u64;
            let amount = Amount { calls, total_ns, ..Amount::default() };
            side.traced.insert(Key::new(Section::Run, "wall time"), amount);
        }
        Ok(side)
    }

    /// Whether it has any row of that kind.
    pub fn has(&self, section: Section) -> bool {
        match section {
            Section::Samples => !self.sampled.is_empty(),
            _ => self.traced.keys().any(|key| key.section == section),
        }
    }

    pub(super) fn amounts(&self, weighs_wall_time: bool) -> BTreeMap<Key, Amount> {
        let sampled = self.sampled.iter().map(|(name, weights)| {
            let total_ns = if weighs_wall_time { weights.wall_ns } else { weights.cpu_ns };
            let amount = Amount { calls: weights.samples, total_ns, ..Amount::default() };
            (Key::new(Section::Samples, name), amount)
        });
        self.traced.clone().into_iter().chain(sampled).collect()
    }
}

impl Setting {
    fn of(summary: &Summary) -> Self {
        let active = || summary.processes.iter().filter(|entry| entry.has_events);
        let ranks = BTreeSet::from_iter(active().filter_map(|entry| entry.process.rank));
        let statuses = active().filter_map(|entry| entry.ending?.status());
        Self {
            is_simulated: summary.simulated(),
            is_imported: summary.is_imported,
            has_pauses: active().any(|entry| entry.coverage.windows.has_pauses()),
            ranks: ranks.len().max(1) as u64,
            failures: statuses.filter(|&status| status != 0).count() as u64,
            domains: summary.api.iter().map(|((domain, _), _)| domain.clone()).collect(),
        }
    }
}

fn amount(row: &Statistics) -> Amount {
    let (calls, total_ns, is_estimated) = (row.calls, row.total_ns, row.estimated_ns > 0);
    Amount { calls, total_ns, self_ns: 0, is_estimated }
}

fn sampled(
    recording: &Recording,
    summary: &Summary,
) -> Result<BTreeMap<String, Weights>, Unreadable> {
    let mut by_name = BTreeMap::<_, Weights>::new();
    // Only a choice of threads or ranges can be refused.
    if summary.has_sampler()
        && let Ok(mut samples) = Samples::new(recording, Selection::default())
    {
        recording.announce("reading samples", 2);
        let (profile, stacks) = (Profile::of(&mut samples, false, None)?, samples.stacks());
        for group in &profile.groups {
            let tree = Tree::new(group, stacks, false, &Weight::Samples);
            for row in tree.flat().into_iter().filter(|row| !row.own.is_zero()) {
                by_name.entry(stacks.label(row.site)).or_default().add(&row.own);
            }
        }
    }
    Ok(by_name)
}

fn flaws(recording: &Recording, summary: &Summary, is_empty: bool) -> Vec<Flaw> {
    let any = |has: fn(&ProcessSummary) -> bool| summary.processes.iter().any(has);
    let found = [
        (Flaw::Empty, is_empty),
        (
            Flaw::Incomplete,
            any(|it| !it.complete) || recording.notes().iter().any(Note::is_partial),
        ),
        (Flaw::LostEvents, any(|it| it.lost_events > 0)),
        (Flaw::Damaged, any(|it| it.damaged_chunks > 0) || !summary.unreadable.is_empty()),
        (Flaw::Dropped, any(|it| it.coverage.flight.is_some_and(|it| it.dropped_bytes > 0))),
        (Flaw::OpenKernels, any(|it| it.open_kernels > 0)),
    ];
    found.into_iter().filter_map(|(flaw, is_there)| is_there.then_some(flaw)).collect()
}

/// From the first start to the last end, on the host where that is longest. `None` unless all have
/// ended. Imported processes may share no clock, so each counts as a host.
fn wall_ns(summary: &Summary) -> Option<u64> {
    let mut spans = BTreeMap::new();
    for (position, ProcessSummary { process, end_ns, .. }) in summary.processes.iter().enumerate() {
        let clock = (&process.host, &process.boot_id, summary.is_imported.then_some(position));
        let (first_ns, last_ns) = spans.entry(clock).or_insert((u64::MAX, 0));
        (*first_ns, *last_ns) = (process.start_ns.min(*first_ns), (*end_ns)?.max(*last_ns));
    }
    spans.into_values().map(|(first_ns, last_ns)| last_ns.saturating_sub(first_ns)).max()
}
