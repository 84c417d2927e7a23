//! Rows for what a report counts and no timeline has, so that a table's sums are the report's.
//!
//! The function tracer only counts most throttled calls, and under `summary_only` everything. An
//! imported trace gives some copies' bytes only in all.

use std::collections::BTreeMap;

use roctap_analysis::{Image, Statistics, Summary, Unreadable};

use super::cell::{Cell, amount, row};
use super::events::Rows;
use super::origin::Origin;
use super::part::Part;
use super::schema::Name;

#[derive(Clone, Copy, Default, PartialEq)]
struct Sums {
    count: i64,
    duration_ns: i64,
    bytes: i64,
}

/// What an image's rows add up to, by table, then by domain and then by name.
#[derive(Default)]
pub struct Written(BTreeMap<Name, BTreeMap<String, BTreeMap<String, Sums>>>);

impl Written {
    /// `rest` has the table's own columns, of which a call's domain and a copy's bytes come first.
    pub fn add(&mut self, table: Name, name: &str, duration_ns: u64, rest: &[Cell]) {
        let (domain, bytes) = match (table, rest[0]) {
            (Name::Frames, _) => return,
            (Name::Calls, Cell::Text(domain)) => (domain, 0),
            (Name::Copies, Cell::Integer(bytes)) => ("", bytes),
            _ => ("", 0),
        };
        self.of(table, domain, name).grow([1, amount(duration_ns), bytes]);
    }

    fn take_off(&mut self, table: Name, [domain, name]: [&str; 2], row: &Statistics, bytes: u64) {
        self.of(table, domain, name).grow([row.calls, row.total_ns, bytes].map(|it| -amount(it)));
    }

    fn of(&mut self, table: Name, domain: &str, name: &str) -> &mut Sums {
        entry(entry(self.0.entry(table).or_default(), domain), name)
    }
}

/// Copies the key only if it is new.
fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("it is there by now")
}

impl Sums {
    fn grow(&mut self, more: [i64; 3]) {
        let sums = [&mut self.count, &mut self.duration_ns, &mut self.bytes];
        sums.into_iter().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }
}

pub fn write_with_events(part: &mut Part, origin: &Origin, image: Image) -> Result<(), Unreadable> {
    let mut excess = Written::default();
    image.visit(&mut Rows::new(part, origin, &image, Some(&mut excess)))?;
    let Summary { api, kernels, copies, copied_bytes, ranges, .. } = Summary::of_image(image)?;
    for ((domain, name), row) in api.iter() {
        excess.take_off(Name::Calls, [domain, name], row, 0);
    }
    for (name, row) in copies.iter() {
        let bytes = copied_bytes.get(name).copied().unwrap_or(0);
        excess.take_off(Name::Copies, ["", name], row, bytes);
    }
    for (table, rows) in [(Name::Kernels, kernels), (Name::Ranges, ranges)] {
        rows.iter().for_each(|(name, row)| excess.take_off(table, ["", name], row, 0));
    }
    for (&table, domains) in &excess.0 {
        for (domain, names) in domains {
            for (name, sums) in names.iter().filter(|(_, sums)| **sums != Sums::default()) {
                let [count, duration_ns, bytes] =
                    [sums.count, sums.duration_ns, sums.bytes].map(i64::saturating_neg);
                let first = match table {
                    Name::Calls => Cell::Text(domain),
                    Name::Copies if bytes != 0 => Cell::Integer(bytes),
                    _ => Cell::Null,
                };
                let none = Cell::Null;
                let shared = row![origin.id, none, &**name, count, none, duration_ns, none];
                part.add(table, &[shared, &[first]]);
            }
        }
    }
    Ok(())
}
