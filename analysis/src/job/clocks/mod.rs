//! Puts the times of all images on one clock: that of the lowest rank with events.
//!
//! Readings of the Unix time give a first guess, whose error is unknown. Collectives then correct
//! and bound it. `docs/reference/ranks.md` states what the bound assumes.

mod alignment;
mod curve;
mod limits;
mod ordering;
mod pairs;

use std::sync::Arc;

pub use alignment::{Alignment, Basis, Clock};
use curve::{Curve, offset};
use ordering::{Ordering, Rough};
use pairs::Identity;
pub(super) use pairs::of_image as pairs_of;
use roctap_recording::Process;

use super::meetings::Meetings;
use super::tally::Tally;
use super::witness::{Witness, Witnesses};
use crate::first_pass::Timelines;
use crate::{Image, Recording};

/// How each image's times go onto the recording's common clock.
#[derive(Clone, Debug, Default)]
pub struct Clocks {
    /// Both are empty if there is only one clock.
    identities: Vec<Identity>,
    clocks: Vec<Clock>,
    /// What the Unix time is ahead of the common clock by.
    unix_ahead_ns: i64,
}

impl Clocks {
    /// If all images share a clock, this reads nothing. Files that cannot be read are left out.
    pub fn of(recording: &Recording) -> Self {
        if Identity::distinct(recording.processes().map(|it| Identity::of(it, &[]))).len() < 2 {
            return Self::default();
        }
        let mut witnesses = Witnesses::default();
        let read = |image: Image| Ok(Tally::read(&image)?.witness);
        recording.map_images(Timelines::Needed, read, |read, _| {
            read.into_iter().for_each(|witness| witnesses.add(witness));
        });
        Self::from(witnesses.all(), &Meetings::of(witnesses.all()))
    }

    pub(super) fn from(witnesses: &[Witness], meetings: &Meetings) -> Self {
        let identities =
            Identity::distinct(witnesses.iter().map(|it| Identity::of(&it.process, &it.pairs)));
        if identities.len() < 2 {
            return Self::default();
        }
        let find = |it: &Witness| Identity::find(&identities, &it.process).unwrap_or_default();
        let clock_of = Vec::from_iter(witnesses.iter().map(find));
        let mut images = vec![Vec::new(); identities.len()];
        clock_of.iter().zip(witnesses).for_each(|(&clock, it)| images[clock].push(it));
        let first = witnesses.iter().min_by_key(|it| (!it.has_events, it.rank.is_none(), it.rank));
        let reference = first.map_or(0, find);

        let to_unix = |clock: usize| {
            pairs::to_unix(images[clock].iter().flat_map(|it| &it.pairs).copied().collect())
        };
        let from_unix = to_unix(reference).map(|curve| curve.inverse());
        let guess =
            |clock| Some(to_unix(clock).filter(|_| clock != reference)?.then(from_unix.as_ref()?));
        let rough = Vec::from_iter(images.iter().enumerate().map(|(clock, images)| {
            let [own, other] = [clock, reference].map(|at| &identities[at]);
            let first_ns = images.iter().map(|it| *it.span.start()).min().unwrap_or(0);
            Rough {
                to_reference: guess(clock).unwrap_or_default(),
                span: first_ns..=images.iter().map(|it| *it.span.end()).fold(first_ns, u64::max),
                is_beside_reference: (&own.host, &own.boot_id) == (&other.host, &other.boot_id),
            }
        }));
        let placed = Ordering::new(meetings, &clock_of, rough.len()).place(&rough, reference);

        // What began before the reference's host started would have no time at all.
        let starts = rough.iter().zip(&placed).map(|(rough, placed)| {
            placed.to_reference.at(*rough.span.start()).saturating_add_unsigned(*rough.span.start())
        });
        let lift_ns = starts.fold(0, i64::min).saturating_neg();
        let clock = |(at, (placed, rough)): (usize, (ordering::Placed, &Rough))| {
            let (curve, (first_ns, last_ns)) =
                (&placed.to_reference, rough.span.clone().into_inner());
            let mut ranks = Vec::from_iter(images[at].iter().filter_map(|it| it.rank));
            ranks.sort_unstable();
            ranks.dedup();
            Clock {
                host: identities[at].host.clone(),
                ranks,
                has_events: images[at].iter().any(|it| it.has_events),
                basis: match () {
                    () if at == reference => Basis::Reference,
                    () if placed.is_contradicted => Basis::Contradiction,
                    () if placed.is_corrected => Basis::Collectives,
                    () if from_unix.is_some() && to_unix(at).is_some() => Basis::Pairs,
                    () => Basis::Nothing,
                },
                offset_ns: curve.at(first_ns).saturating_add(lift_ns),
                drift_ns: curve.at(last_ns).saturating_sub(curve.at(first_ns)),
                correction_ns: curve.at(first_ns).saturating_sub(rough.to_reference.at(first_ns)),
                collectives: placed.collectives,
                alignment: Alignment {
                    curve: Some(Arc::new(curve.raised(lift_ns))),
                    error_ns: placed.error_ns,
                },
            }
        };
        let clocks = placed.into_iter().zip(&rough).enumerate().map(clock).collect();
        let ahead_ns = first.map_or(0, |it| offset(it.process.start_unix_ns, it.process.start_ns));
        Self { identities, clocks, unix_ahead_ns: ahead_ns.saturating_sub(lift_ns) }
    }

    /// That of one of the recording's images.
    pub fn alignment(&self, process: &Process) -> Alignment {
        match Identity::find(&self.identities, process) {
            Some(at) => self.clocks[at].alignment.clone(),
            None => Alignment { curve: None, error_ns: self.clocks.is_empty().then_some(0) },
        }
    }

    /// The same, but onto the Unix time as the common clock's host has it.
    pub fn unix_alignment(&self, process: &Process) -> Alignment {
        let Alignment { curve, error_ns } = self.alignment(process);
        let curve = match curve {
            Some(curve) => curve.raised(self.unix_ahead_ns),
            None => Curve::default().raised(offset(process.start_unix_ns, process.start_ns)),
        };
        Alignment { curve: Some(Arc::new(curve)), error_ns }
    }

    /// The worst error of the images that have events, if all are known. With one clock it is 0.
    pub fn error_ns(&self) -> Option<u64> {
        let mut used = self.clocks.iter().filter(|clock| clock.has_events);
        used.try_fold(0, |worst: u64, clock| Some(worst.max(clock.alignment.error_ns?)))
    }

    /// The clocks of the images that have events, in the order of their ranks, unless that is one.
    pub fn several(&self) -> Vec<&Clock> {
        let mut used = Vec::from_iter(self.clocks.iter().filter(|clock| clock.has_events));
        used.sort_by_key(|clock| (clock.ranks.is_empty(), clock.ranks.first()));
        if used.len() < 2 { Vec::new() } else { used }
    }
}
