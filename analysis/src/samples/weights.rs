//! What samples weigh. Sums saturate.

use std::sync::Arc;

use roctap_config::measure::{self, Source};

use super::Unselectable;
use crate::Summary;
use crate::statistics::grow;

/// The sums over some samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Weights {
    /// How many there are.
    pub samples: u64,
    /// Their threads' measured CPU time.
    pub cpu_ns: u64,
    /// Their measured wall time.
    pub wall_ns: u64,
    /// By name. One that none of the samples has is absent.
    pub measurements: Vec<(Arc<str>, u64)>,
}

/// One part of [`Weights`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Weight {
    Samples,
    Cpu,
    Wall,
    Measurement(Arc<str>),
}

impl Weights {
    /// Adds `other`.
    pub fn add(&mut self, other: &Self) {
        grow(&mut self.samples, other.samples);
        grow(&mut self.cpu_ns, other.cpu_ns);
        grow(&mut self.wall_ns, other.wall_ns);
        for (name, value) in &other.measurements {
            match self.measurements.iter_mut().find(|(known, _)| known == name) {
                Some((_, sum)) => grow(sum, *value),
                None => self.measurements.push((name.clone(), *value)),
            }
        }
    }

    /// `None` for a measurement that was not taken.
    pub fn get(&self, weight: &Weight) -> Option<u64> {
        match weight {
            Weight::Samples => Some(self.samples),
            Weight::Cpu => Some(self.cpu_ns),
            Weight::Wall => Some(self.wall_ns),
            Weight::Measurement(name) => {
                self.measurements.iter().find(|(known, _)| known == name).map(|&(_, value)| value)
            }
        }
    }

    /// What to sort by: `weight`, and then the others.
    pub(super) fn rank(&self, weight: &Weight) -> impl Ord + use<> {
        std::cmp::Reverse((self.get(weight), self.samples, self.cpu_ns, self.wall_ns))
    }

    /// Whether there is nothing to show.
    pub fn is_zero(&self) -> bool {
        self.samples | self.cpu_ns | self.wall_ns == 0
            && self.measurements.iter().all(|&(_, value)| value == 0)
    }

    pub(super) fn map(&self, change: impl Fn(u64) -> u64) -> Self {
        let measurements = self.measurements.iter();
        Self {
            samples: change(self.samples),
            cpu_ns: change(self.cpu_ns),
            wall_ns: change(self.wall_ns),
            measurements: measurements.map(|(name, it)| (name.clone(), change(*it))).collect(),
        }
    }
}

impl Weight {
    /// Those that every sample has, and then the measurements that some sample has.
    pub fn all(summary: &Summary) -> Vec<Self> {
        let mut all = vec![Self::Samples, Self::Cpu, Self::Wall];
        for name in summary.sampled().flat_map(|(_, overview)| overview.taken()) {
            let weight = Self::Measurement(name.clone());
            if !all.contains(&weight) {
                all.push(weight);
            }
        }
        all
    }

    /// Takes a [`name`](Self::name), or any name that `sampler.measure` has for the same.
    pub fn parse(text: &str, summary: &Summary) -> Result<Self, Unselectable> {
        let all = Self::all(summary);
        let source = measure::parse(text).ok().map(measure::Measurement::source);
        let is_named = |weight: &&Self| weight.name().eq_ignore_ascii_case(text);
        let is_same = |weight: &&Self| match (weight, source) {
            (Self::Cpu, Some(Source::ThreadClock)) | (Self::Wall, Some(Source::WallClock)) => true,
            (Self::Measurement(name), Some(wanted)) => {
                measure::parse(name).is_ok_and(|it| it.source() == wanted)
            }
            _ => false,
        };
        all.iter().find(is_named).or_else(|| all.iter().find(is_same)).cloned().ok_or_else(|| {
            let known = all.iter().map(|it| it.name().into()).collect();
            Unselectable::Weight { wanted: text.into(), known }
        })
    }

    /// What the command line and JSON call it.
    pub fn name(&self) -> &str {
        match self {
            Self::Samples => "samples",
            Self::Cpu => "cpu",
            Self::Wall => "wall",
            Self::Measurement(name) => name,
        }
    }

    /// `ns`, `bytes` or `count`.
    pub fn unit(&self) -> &'static str {
        match self {
            Self::Samples => "count",
            Self::Cpu | Self::Wall => "ns",
            Self::Measurement(name) => {
                measure::parse(name).map_or("count", measure::Measurement::unit)
            }
        }
    }
}
