//! The samples that a report shows, and the facts about them that its text and its JSON share.

pub mod json;
pub mod notes;
pub mod text;

use std::io;

use anyhow::Result;
use roctap_analysis::samples::{Group, Profile, Samples, Sampling, Tree, Weight, Weights};
use roctap_analysis::{Recording, Summary};

use super::choice::Choice;

const MAX_BUCKETS: i64 = 10_000;

/// Which views of the samples to give, besides the top-down tree.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Views of samples")]
pub struct Views {
    /// Print the functions that were running, each above its callers
    #[arg(long)]
    pub bottom_up: bool,
    /// Print the leading functions of each part of the run, 20 parts unless given
    #[arg(long, value_name = "PARTS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "20", value_parser = clap::value_parser!(u16).range(1..=MAX_BUCKETS))]
    pub timeline: Option<u16>,
    /// Keep the threads apart
    #[arg(long)]
    pub per_thread: bool,
}

pub struct Sampled<'a> {
    pub summary: &'a Summary,
    pub choice: &'a Choice,
    pub views: &'a Views,
    /// Whether the top-down tree is wanted.
    pub top_down: bool,
    pub samples: Samples<'a>,
    /// Its groups are heaviest first.
    pub profile: Profile,
    /// The sum of the groups.
    pub total: Weights,
    /// What sorts rows and gives percentages.
    pub weight: Weight,
}

impl<'a> Sampled<'a> {
    /// `None` if the sampler did not run, and nothing was asked of it.
    pub fn of(
        recording: &'a Recording,
        summary: &'a Summary,
        choice: &'a Choice,
        views: &'a Views,
        top_down: bool,
    ) -> Result<Option<Self>> {
        if !summary.has_sampler() && !choice.is_made() && *views == Views::default() {
            return Ok(None);
        }
        choice.require_sampler(summary)?;
        let usual = if notes::has_wall_clock(summary) { Weight::Wall } else { Weight::Cpu };
        let weight = choice.weight(summary, usual)?;
        recording.announce("reading samples", 2);
        let mut samples = choice.samples(recording, summary)?;
        let buckets = views.timeline.map(usize::from);
        let mut profile = Profile::of(&mut samples, views.per_thread, buckets)?;
        profile.groups.sort_by_key(|group| std::cmp::Reverse(group.total.get(&weight)));
        let mut total = Weights::default();
        profile.groups.iter().for_each(|group| total.add(&group.total));
        Ok(Some(Self { summary, choice, views, top_down, samples, profile, total, weight }))
    }

    /// Whether any option that is only about samples was given.
    pub fn is_particular(&self) -> bool {
        self.choice.is_made() || *self.views != Views::default()
    }

    pub fn notes(&self) -> Vec<String> {
        let counts = self.samples.counts();
        let mut notes = Vec::from_iter(notes::off_cpu(self.summary, &self.total, &counts));
        notes.extend(notes::not_measured(self.summary));
        notes.extend(notes::explain(self.summary, &self.samples));
        notes
    }

    pub fn tree(&self, group: &Group) -> Tree<'_> {
        Tree::new(group, self.samples.stacks(), self.choice.lines, &self.weight)
    }

    /// What a group's percentages are of.
    pub fn whole(&self, group: &Group) -> u64 {
        group.total.get(&self.weight).unwrap_or(0)
    }

    /// The rate that was asked for, of running threads and of blocked ones.
    pub fn frequencies_hz(&self) -> [Option<f64>; 2] {
        let Sampling { cpu_period_ns, wall_period_ns, .. } = self.settings();
        // A period is a whole number of nanoseconds, so 300 Hz would come back as 300.00003.
        let hertz = |period_ns: u64| (1e11 / period_ns as f64).round() / 100.0;
        [cpu_period_ns, wall_period_ns].map(|ns| (ns > 0).then(|| hertz(ns)))
    }

    /// Those of the process with the most samples. A job's processes seldom differ.
    pub fn settings(&self) -> Sampling {
        let most = self.summary.sampled().max_by_key(|(_, overview)| overview.samples());
        most.map(|(_, overview)| overview.settings).unwrap_or_default()
    }

    /// Why the kernel refused perf events, if it did.
    pub fn perf_error(&self) -> Option<io::Error> {
        let mut errors = self.summary.sampled().map(|(_, overview)| overview.settings.perf_error);
        errors.find(|&errno| errno != 0).map(|errno| io::Error::from_raw_os_error(errno as i32))
    }
}
