//! Finds the rank that the others wait for.
//!
//! A rank that is held up is then late for others, so what it waited itself is taken off what it
//! caused. That leaves the delay with the rank where it began.

use std::cmp::Reverse;

use super::clocks::Clocks;
use super::matrix::Matrix;
use super::meetings::Meetings;
use super::ranks::Rank;
use super::witness::Witness;
use crate::statistics::grow;

/// A straggler costs the others at least this part of their mean elapsed time, less set-up.
const ONE_PART_IN: u64 = 20;

/// How long a rank waited for others, and they for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waits {
    /// How many of its collectives were compared with the other members'.
    pub collectives: u64,
    /// How many of those it entered last, while another member waited.
    pub last_arrivals: u64,
    /// What the other members waited there, each on average.
    pub caused_in_collectives_ns: u64,
    /// What it waited for the last member in the rest.
    pub waited_in_collectives_ns: u64,
    /// What its peers together spent in calls that ended with a message from it or to it.
    pub caused_in_messages_ns: u64,
    /// What it spent in such calls.
    pub waited_in_messages_ns: u64,
    /// Its polling that is in neither, since it had pauses or is known only as a total.
    pub polled_ns: u64,
    /// Whether the times in collectives are scaled up from a sample.
    pub is_estimated: bool,
    /// What it caused and what it waited in the one worst collective.
    worst_ns: [u64; 2],
    /// The most that any of those peers spent in all such calls.
    longest_peer_ns: u64,
    /// The most that any other rank waited for anyone.
    longest_other_ns: u64,
}

impl Waits {
    /// What it caused less what it waited. Many peers that wait at once count like one.
    pub fn delay_ns(&self) -> u64 {
        self.delay_without([0; 2])
    }

    fn delay_without(&self, [caused_ns, waited_ns]: [u64; 2]) -> u64 {
        let in_messages_ns = self.caused_in_messages_ns.min(self.longest_peer_ns);
        let in_collectives_ns = self.caused_in_collectives_ns.saturating_sub(caused_ns);
        let caused_ns = in_messages_ns.saturating_add(in_collectives_ns).min(self.longest_other_ns);
        let waited_ns = self.waited_ns().saturating_sub(waited_ns).saturating_add(self.polled_ns);
        caused_ns.saturating_sub(waited_ns)
    }

    fn waited_ns(&self) -> u64 {
        self.waited_in_collectives_ns.saturating_add(self.waited_in_messages_ns)
    }
}

/// The rank that holds the others up most.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Straggler {
    /// Its number.
    pub rank: u32,
    /// The other ranks that cause at least half as much delay, the worst first.
    pub rivals: Vec<u32>,
}

/// `ranks` is in order.
fn position(ranks: &[Rank], rank: u32) -> Option<usize> {
    ranks.binary_search_by_key(&rank, |it| it.rank).ok()
}

pub(super) fn count_collectives(
    ranks: &mut [Rank],
    witnesses: &[Witness],
    meetings: &Meetings,
    clocks: &Clocks,
) {
    let seat = |it: &Witness| Some((position(ranks, it.rank?)?, clocks.alignment(&it.process)));
    let seats = Vec::from_iter(witnesses.iter().map(seat));
    for members in meetings.whole() {
        let scales = members.clone().map(|(image, it)| witnesses[image].attendances.stands_for(it));
        let scale = scales.fold(1.0, f32::max);
        let members = members.filter_map(|(image, it)| Some((seats[image].as_ref()?, it)));
        let awaited = members.clone().filter(|(_, it)| it.is_awaited || it.is_loose());
        let entries = awaited.map(|((at, clock), it)| (clock.apply(it.begin_ns), *at));
        let Some((last_ns, last)) = entries.max() else { continue };
        let scaled = |ns: u64| if scale > 1.0 { (ns as f64 * f64::from(scale)) as u64 } else { ns };
        let (mut others, mut sum_ns) = (0, 0);
        for (&(at, ref clock), it) in members {
            let waits = &mut ranks[at].waits;
            waits.collectives += 1;
            waits.is_estimated |= scale > 1.0;
            if at != last && (it.waits || it.is_loose() && clock.apply(it.end_ns) >= last_ns) {
                let until_ns = last_ns.min(clock.apply(it.end_ns));
                let waited_ns = scaled(until_ns.saturating_sub(clock.apply(it.blocked_ns)));
                grow(&mut waits.waited_in_collectives_ns, waited_ns);
                waits.worst_ns[1] = waits.worst_ns[1].max(waited_ns);
                grow(&mut sum_ns, waited_ns);
                others += 1;
            }
        }
        if sum_ns > 0 {
            let waits = &mut ranks[last].waits;
            waits.last_arrivals += 1;
            grow(&mut waits.caused_in_collectives_ns, sum_ns / others);
            waits.worst_ns[0] = waits.worst_ns[0].max(sum_ns / others);
        }
    }
}

pub(super) fn count_messages(ranks: &mut [Rank], matrix: &Matrix) {
    for (rank, _, ns) in matrix.waits() {
        if let Some(at) = position(ranks, rank) {
            grow(&mut ranks[at].waits.waited_in_messages_ns, ns);
        }
    }
    for (rank, peer, ns) in matrix.waits().filter(|wait| wait.2 > 0) {
        if let [Some(at), Some(peer)] = [rank, peer].map(|rank| position(ranks, rank)) {
            let all_ns = ranks[at].waits.waited_in_messages_ns;
            let waits = &mut ranks[peer].waits;
            grow(&mut waits.caused_in_messages_ns, ns);
            waits.longest_peer_ns = waits.longest_peer_ns.max(all_ns);
        }
    }
}

/// A rank may hold up several groups with the same lateness, so it has caused no more than one of the
/// others has waited.
pub(super) fn limit(ranks: &mut [Rank]) {
    let longest_other = |figure: fn(&Waits) -> u64| {
        let mut all = Vec::from_iter(ranks.iter().map(|it| figure(&it.waits)));
        all.sort_unstable_by_key(|&ns| Reverse(ns));
        let [first, second] = [0, 1].map(|at| all.get(at).copied().unwrap_or(0));
        move |own: &Waits| if figure(own) == first { second } else { first }
    };
    let in_all = longest_other(Waits::waited_ns);
    let in_collectives = longest_other(|it| it.waited_in_collectives_ns);
    for Rank { waits, .. } in ranks {
        waits.longest_other_ns = in_all(waits);
        waits.caused_in_collectives_ns = waits.caused_in_collectives_ns.min(in_collectives(waits));
    }
}

pub(super) fn least_delay_ns(ranks: &[Rank]) -> u64 {
    let elapsed = super::Spread::of(
        ranks.iter().map(|it| (it.rank, it.times.elapsed_ns.saturating_sub(it.times.setup_ns))),
    );
    (elapsed.mean() as u64 / ONE_PART_IN).max(1)
}

/// A rank that is late again and again goes before one that was late once, as at start-up.
pub(super) fn find(ranks: &[Rank]) -> Option<Straggler> {
    let least_ns = least_delay_ns(ranks);
    let measures: [fn(&Waits) -> u64; 2] = [|it| it.delay_without(it.worst_ns), Waits::delay_ns];
    measures.into_iter().find_map(|delay_ns| {
        let mut late =
            Vec::from_iter(ranks.iter().map(|it| (Reverse(delay_ns(&it.waits)), it.rank)));
        late.sort_unstable();
        let (&(Reverse(worst_ns), rank), rest) = late.split_first()?;
        let rivals = rest.iter().take_while(|it| it.0.0 >= worst_ns.div_ceil(2)).map(|it| it.1);
        (worst_ns >= least_ns).then(|| Straggler { rank, rivals: rivals.collect() })
    })
}
