//! The path and the events as tables. A long path is condensed to about a screenful.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io;

use roctap_analysis::critical::{Answer, Place, Step, Work};
use rustc_hash::FxHashMap;

use super::share;
use crate::report::grid::{Page, total};

/// A path of up to this many steps is shown as it is.
const MAX_STEPS: usize = 30;
/// In a longer one, a step keeps its own row if it is one part in so many of the path.
const OWN_ROW: u64 = 25;
/// The steps between those share rows, each of which ends once it is one part in so many.
const SHARED_ROW: u64 = 10;
const MAX_EVENTS: usize = 30;

const HEADINGS: [&str; 5] = ["At", "Length", "Where", "Kind", "Name"];

/// Consecutive steps, the kind of work that takes most of their time, and its largest name.
#[derive(Debug, PartialEq, Eq)]
struct Stretch<'a> {
    begin_ns: u64,
    end_ns: u64,
    steps: u64,
    name: &'a str,
    work: Work,
    /// `None` if the name has time in several.
    place: Option<&'a Place>,
    name_ns: u64,
}

impl<'a> From<Step<'a>> for Stretch<'a> {
    fn from(Step { name, work, place, begin_ns, end_ns, .. }: Step<'a>) -> Self {
        let (place, name_ns) = (Some(place), end_ns - begin_ns);
        Self { begin_ns, end_ns, steps: 1, name, work, place, name_ns }
    }
}

pub fn write(page: &mut Page, answer: &Answer) -> io::Result<()> {
    let row = |it: &Stretch| {
        let length_ns = it.end_ns - it.begin_ns;
        let name = match (it.steps, it.name) {
            (1, name) => name.into(),
            (steps, name) => format!("[{steps} steps] {} {name}", share(it.name_ns, length_ns)),
        };
        let place = it.place.map_or("several".into(), Place::to_string);
        [at(answer, it.begin_ns), total(length_ns, false), place, it.work.as_str().into(), name]
    };
    if page.shows_all || answer.path().nth(MAX_STEPS).is_none() {
        let rows = || answer.path().map(|step| row(&step.into()));
        return page.whole_table("The path", &HEADINGS, rows);
    }
    let stretches = condense(answer.path(), answer.length_ns());
    let steps: u64 = stretches.iter().map(|it| it.steps).sum();
    let title = format!(
        "The path, condensed from {steps} steps (a row of several names the largest; --all lists \
         them)"
    );
    page.whole_table(&title, &HEADINGS, || stretches.iter().map(row))
}

/// The longest events, in order of time.
pub fn write_events(page: &mut Page, answer: &Answer) -> io::Result<()> {
    let most = page.limit(MAX_EVENTS);
    let (mut longest, mut count) = (BinaryHeap::new(), 0);
    for Step { name, work, place, begin_ns, end_ns, slack_ns, .. } in answer.events() {
        longest.push((Reverse(end_ns - begin_ns), begin_ns, place, name, work, slack_ns));
        if longest.len() > most {
            longest.pop();
        }
        count += 1;
    }
    let mut events = longest.into_vec();
    events.sort_unstable_by_key(|&event| (event.1, event));
    let title = match count > most {
        true => format!("The {most} longest of {count} events (--all or --json lists them)"),
        false => "Events".into(),
    };
    page.whole_table(&title, &["At", "Length", "Slack", "Where", "Kind", "Name"], || {
        events.iter().map(|&(Reverse(length_ns), begin_ns, place, name, work, slack_ns)| {
            let [length, slack] = [length_ns, slack_ns].map(|ns| total(ns, false));
            let (place, kind) = (place.to_string(), work.as_str().into());
            [at(answer, begin_ns), length, slack, place, kind, name.into()]
        })
    })
}

/// In one unit, so that short steps late in a long run still differ.
fn at(answer: &Answer, time_ns: u64) -> String {
    format!("{:.3} ms", time_ns.saturating_sub(answer.begin_ns) as f64 / 1e6)
}

fn condense<'a>(path: impl Iterator<Item = Step<'a>>, length_ns: u64) -> Vec<Stretch<'a>> {
    let (mut stretches, mut gathered) = (Vec::new(), Gathered::default());
    for step in path {
        if step.end_ns - step.begin_ns >= length_ns.div_ceil(OWN_ROW) {
            stretches.extend(gathered.take());
            stretches.push(step.into());
        } else if gathered.add(step) >= length_ns.div_ceil(SHARED_ROW) {
            stretches.extend(gathered.take());
        }
    }
    stretches.extend(gathered.take());
    stretches
}

/// Short steps that will share a row.
#[derive(Default)]
struct Gathered<'a> {
    /// By address, as hashing millions of long names would take seconds.
    times: FxHashMap<(*const str, Work, *const Place), (Step<'a>, u64)>,
    steps: u64,
    length_ns: u64,
    end_ns: u64,
}

impl<'a> Gathered<'a> {
    /// Returns the length so far.
    fn add(&mut self, step: Step<'a>) -> u64 {
        let length_ns = step.end_ns - step.begin_ns;
        self.times.entry((step.name, step.work, step.place)).or_insert((step, 0)).1 += length_ns;
        self.steps += 1;
        self.length_ns += length_ns;
        self.end_ns = step.end_ns;
        self.length_ns
    }

    fn take(&mut self) -> Option<Stretch<'a>> {
        let Self { times, steps, length_ns, end_ns } = std::mem::take(self);
        let (mut names, mut kinds) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
        for (step, ns) in times.into_values() {
            let (place, sum) = names.entry((step.name, step.work)).or_insert((Some(step.place), 0));
            *place = place.filter(|&known| known == step.place);
            *sum += ns;
            *kinds.entry(step.work).or_default() += ns;
        }
        let ((name, work), (place, name_ns)) =
            names.into_iter().max_by_key(|&((_, work), (_, ns))| (kinds[&work], ns))?;
        Some(Stretch { begin_ns: end_ns - length_ns, end_ns, steps, name, work, place, name_ns })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    static PLACES: [Place; 2] = [Place::Copies { gpu: 0 }, Place::Copies { gpu: 1 }];

    fn condensed(path: &[(&'static str, usize, u64)]) -> Vec<Stretch<'static>> {
        let steps = path.iter().scan(0, |now_ns, &(name, place, length_ns)| {
            let (begin_ns, end_ns, place) = (*now_ns, *now_ns + length_ns, &PLACES[place]);
            *now_ns = end_ns;
            let work = if name == "gap" { Work::Gap } else { Work::Copy };
            Some(Step { name, work, place, begin_ns, end_ns, correlation_id: 0, slack_ns: 0 })
        });
        condense(steps, path.iter().map(|step| step.2).sum())
    }

    #[test]
    fn short_steps_share_a_row_that_names_the_largest() {
        let path = [("a", 0, 2), ("b", 0, 3), ("a", 1, 2), ("long", 1, 90), ("b", 0, 3)];
        let rows = condensed(&path).into_iter();
        let rows: Vec<_> =
            rows.map(|it| (it.begin_ns, it.steps, it.name, it.name_ns, it.place)).collect();
        let [first, second] = PLACES.each_ref().map(Some);
        assert_eq!(
            rows,
            [(0, 3, "a", 4, None), (7, 1, "long", 90, second), (97, 1, "b", 3, first)]
        );
    }

    #[test]
    fn a_row_of_many_names_is_not_named_after_the_gaps_between_them() {
        let rows = condensed(&[("a", 0, 2), ("gap", 0, 3), ("b", 0, 2), ("long", 0, 93)]);
        assert_eq!((rows[0].steps, rows[0].work, rows[0].name_ns), (3, Work::Copy, 2));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn the_rows_are_few_and_hold_every_step(
            lengths in prop::collection::vec(prop_oneof![9 => 1..20u64, 1 => 1..2000u64], 1..400),
        ) {
            let path: Vec<_> = lengths.iter().map(|&ns| ("a", 0, ns)).collect();
            let rows = condensed(&path);
            prop_assert!(rows.len() as u64 <= 2 * OWN_ROW + 1);
            prop_assert_eq!(rows.iter().map(|it| it.steps).sum::<u64>(), path.len() as u64);
            let end_ns = rows.iter().try_fold(0, |ns, it| (it.begin_ns == ns).then_some(it.end_ns));
            prop_assert_eq!(end_ns, Some(lengths.iter().sum()));
        }
    }
}
