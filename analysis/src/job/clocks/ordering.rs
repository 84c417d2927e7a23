//! Corrects clocks by the order that collectives impose.
//!
//! Each collective has a *moment* when all who must have entered it had, and none who must wait had
//! left. Clocks are placed one at a time, starting with the reference. Each is held between the
//! moments as the earlier ones know them, and then tells the later ones what it knows.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use super::curve::{Curve, offset};
use super::limits::Limits;
use crate::job::meetings::Meetings;

/// The members' exits within this time are taken together, to even out their jitter.
const WINDOW_NS: u64 = 1_000_000_000;

/// A clock as its pairs show it.
pub(super) struct Rough {
    pub to_reference: Curve,
    /// When its images ran.
    pub span: RangeInclusive<u64>,
    /// Whether it has the reference's kernel, and so its Unix time.
    pub is_beside_reference: bool,
}

#[derive(Clone, Default)]
pub(super) struct Placed {
    pub to_reference: Curve,
    pub error_ns: Option<u64>,
    /// How many of its collectives an earlier clock has too.
    pub collectives: u64,
    pub is_corrected: bool,
    pub is_contradicted: bool,
}

/// The times between which a moment lies.
#[derive(Clone, Copy, Default)]
struct Between {
    after_ns: Option<u64>,
    before_ns: Option<u64>,
}

impl Between {
    fn narrow(&mut self, after_ns: Option<u64>, before_ns: Option<u64>) {
        self.after_ns = self.after_ns.max(after_ns);
        self.before_ns = self.before_ns.into_iter().chain(before_ns).min();
    }
}

/// What one clock saw of a moment.
#[derive(Clone, Copy)]
struct Sight {
    moment: usize,
    clock: usize,
    own: Between,
    /// Whether all members leave at about the same time.
    ends_together: bool,
}

/// On the reference's clock.
#[derive(Clone, Copy, Default)]
struct Moment {
    is_seen: bool,
    /// For certain.
    proven: Between,
    /// By the offsets that were chosen.
    placed: Between,
    exit_ns: Option<u64>,
}

pub(super) struct Ordering {
    sights: Vec<Sight>,
    /// Each moment's part of `sights`.
    moments: Vec<Range<usize>>,
    by_clock: Vec<Vec<usize>>,
}

impl Ordering {
    pub fn new(meetings: &Meetings, clock_of_image: &[usize], clocks: usize) -> Self {
        let (mut sights, mut moments) = (Vec::new(), Vec::new());
        for members in meetings.all() {
            let members = members.filter(|(_, it)| !it.is_loose());
            let mut seen = Vec::from_iter(members.map(|(image, it)| Sight {
                moment: moments.len(),
                clock: clock_of_image[image],
                own: Between {
                    after_ns: it.is_awaited.then_some(it.begin_ns),
                    before_ns: it.waits.then_some(it.end_ns),
                },
                ends_together: it.ends_together,
            }));
            seen.sort_unstable_by_key(|sight| sight.clock);
            seen.dedup_by(|next, kept| {
                let is_same = next.clock == kept.clock;
                if is_same {
                    kept.own.narrow(next.own.after_ns, next.own.before_ns);
                }
                is_same
            });
            if seen.len() > 1 {
                moments.push(sights.len()..sights.len() + seen.len());
                sights.extend(seen);
            }
        }
        let mut by_clock = vec![Vec::new(); clocks];
        sights.iter().enumerate().for_each(|(at, sight)| by_clock[sight.clock].push(at));
        Self { sights, moments, by_clock }
    }

    /// A clock stays where its pairs put it, unless a collective says otherwise. If that leaves no
    /// room for a later clock, one of those was wrong after all, and only the collectives count.
    pub fn place(&self, clocks: &[Rough], reference: usize) -> Vec<Placed> {
        let (placed, all_fit) = self.sweep(clocks, reference, true);
        if all_fit { placed } else { self.sweep(clocks, reference, false).0 }
    }

    fn sweep(&self, clocks: &[Rough], reference: usize, trusts_pairs: bool) -> (Vec<Placed>, bool) {
        let mut moments = vec![Moment::default(); self.moments.len()];
        let mut placed = vec![Placed::default(); clocks.len()];
        let (mut is_met, mut queue, mut all_fit) =
            (vec![false; clocks.len()], VecDeque::new(), true);
        // Clocks with no tie to the reference are still made to agree with each other.
        let mut roots = [reference].into_iter().chain(0..clocks.len());
        while let Some(clock) = queue.pop_front().or_else(|| roots.find(|&it| !is_met[it])) {
            is_met[clock] = true;
            let (rough, entry) = (&clocks[clock], &mut placed[clock]);
            let sights = || self.by_clock[clock].iter().map(|&at| &self.sights[at]);
            let proven = limits(sights().map(|it| (it.own, moments[it.moment].proven)));
            let room = limits(sights().map(|it| (it.own, moments[it.moment].placed)));
            let exits = sights().filter(|it| it.ends_together).filter_map(|it| {
                let own_ns = it.own.before_ns?;
                Some((own_ns, offset(moments[it.moment].exit_ns?, own_ns)))
            });
            let keeps_pairs = trusts_pairs || rough.is_beside_reference;
            let correction = correction(&rough.to_reference, keeps_pairs, exits.collect(), &room);
            all_fit &= room.can_be_met();
            entry.collectives = sights().filter(|it| moments[it.moment].is_seen).count() as u64;
            entry.is_corrected = correction.is_some();
            entry.to_reference = correction.unwrap_or_else(|| rough.to_reference.clone());
            entry.is_contradicted = !proven.can_be_met();
            let proven = (!entry.is_contradicted).then_some(&proven);
            entry.error_ns = match clock == reference {
                true => Some(0),
                false => proven.and_then(|it| it.error_of(&entry.to_reference, &rough.span)),
            };

            let surely = |own_ns: Option<u64>, limit: fn(&Limits, u64) -> Option<i64>| {
                let by = if clock == reference { 0 } else { limit(proven?, own_ns?)? };
                own_ns?.checked_add_signed(by)
            };
            for &Sight { moment: at, own: Between { after_ns, before_ns }, .. } in sights() {
                let moment = &mut moments[at];
                moment
                    .proven
                    .narrow(surely(after_ns, Limits::least), surely(before_ns, Limits::most));
                let [after_ns, before_ns] =
                    [after_ns, before_ns].map(|ns| Some(entry.to_reference.added_to(ns?)));
                moment.placed.narrow(after_ns, before_ns);
                moment.exit_ns = moment.exit_ns.or(before_ns);
                if !std::mem::replace(&mut moment.is_seen, true) {
                    let others = self.sights[self.moments[at].clone()].iter().map(|it| it.clock);
                    queue.extend(others.filter(|&it| !std::mem::replace(&mut is_met[it], true)));
                }
            }
        }
        (placed, all_fit)
    }
}

/// From moments as a clock saw them, each with what is known of it on the reference's.
fn limits(moments: impl Iterator<Item = (Between, Between)>) -> Limits {
    let (mut least, mut most) = (Vec::new(), Vec::new());
    let point = |(own_ns, known_ns)| (own_ns, offset(known_ns, own_ns));
    for (own, known) in moments {
        least.extend(own.before_ns.zip(known.after_ns).map(point));
        most.extend(own.after_ns.zip(known.before_ns).map(point));
    }
    Limits::new(least, most)
}

/// The offset that lines up the exits, as far as there is `room`. The middle of the room would be
/// off by half of what the members waited.
fn correction(
    by_pairs: &Curve,
    keeps_pairs: bool,
    exits: Vec<(u64, i64)>,
    room: &Limits,
) -> Option<Curve> {
    let has_room = room.can_be_met();
    let fits =
        |curve: &Curve| room.times().all(|ns| room.nearest(ns, curve.at(ns)) == curve.at(ns));
    if (keeps_pairs || exits.is_empty()) && fits(by_pairs) {
        return None;
    }
    let wanted = if exits.is_empty() { by_pairs.clone() } else { medians(exits) };
    if !has_room || fits(&wanted) {
        return Some(wanted);
    }
    Some(Curve::through(room.times().map(|ns| (ns, room.nearest(ns, wanted.at(ns)))).collect()))
}

fn medians(mut points: Vec<(u64, i64)>) -> Curve {
    points.sort_unstable();
    let (mut knots, mut rest) = (Vec::new(), &mut points[..]);
    while let Some(&(first_ns, _)) = rest.first() {
        let count = rest.partition_point(|point| point.0 - first_ns < WINDOW_NS);
        let window;
        (window, rest) = rest.split_at_mut(count);
        let time_ns = window[count / 2].0;
        knots.push((time_ns, window.select_nth_unstable_by_key(count / 2, |point| point.1).1.1));
    }
    Curve::through(knots)
}
