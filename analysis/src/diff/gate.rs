//! Decides whether a change fails a build. What cannot be judged is never a pass.

use std::cmp::Reverse;

use super::{Diff, Flaw, Row, Section};

/// The least growth that counts, unless the user says. The host's times vary far more than the GPU's.
const DEVICE_FLOOR_NS: u64 = 1_000_000;
const HOST_FLOOR_NS: u64 = 20_000_000;

/// Two counts of samples must be this many standard deviations apart.
const DEVIATIONS: f64 = 3.0;

/// What may not grow, and by how much.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    /// A time may grow by this percentage, and no more.
    pub percent: f64,
    /// Smaller growth never fails. See [`floor_ns`](Self::floor_ns).
    pub floor_ns: Option<u64>,
    /// The kinds of row to judge, which both runs must have. None means all that there are.
    pub sections: Vec<Section>,
    /// If there are any, a row's name must contain one.
    pub only: Vec<String>,
    /// It must contain none of these.
    pub ignored: Vec<String>,
    /// Whether a new row fails once it reaches the floor. It always counts in its sum.
    pub fails_new_rows: bool,
}

/// What a [`Gate`] has found.
#[derive(Debug, Default)]
pub struct Verdict {
    /// How many rows were judged, with the sums of kernels and copies.
    pub judged: u64,
    /// Those that grew too much, the most first.
    pub regressions: Vec<Row>,
    /// How many more grew by over the percentage, but by too little to tell from noise.
    pub excused: u64,
    /// Why the comparison proves nothing, whatever `regressions` has.
    pub doubts: Vec<Doubt>,
}

/// A number in it is that of a side: 0 for the earlier, 1 for the later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Its totals may be too small.
    Flawed(usize, Flaw),
    /// More of its processes exited with an error, and so perhaps early.
    Failed(usize),
    /// It has no row of a kind that is to be judged.
    Lacks(usize, Section),
    /// No judged row has this text of [`Gate::only`] in its name.
    Unmatched(String),
    /// None of the names to judge is in both runs.
    NothingInCommon,
}

impl Gate {
    /// The growth that a row must reach to fail: by default 1 ms on the GPU and 20 ms on the host.
    pub fn floor_ns(&self, section: Section) -> u64 {
        let usual_ns = if section.is_device_work() { DEVICE_FLOOR_NS } else { HOST_FLOOR_NS };
        self.floor_ns.unwrap_or(usual_ns)
    }

    /// Also judges the sum of the chosen kernels, and that of the copies. A sum catches many small
    /// changes, and a kernel that has become slower under a new name.
    pub fn judge(&self, diff: &Diff) -> Verdict {
        let sections = Section::ALL.into_iter();
        let sections = sections.filter(|it| self.sections.is_empty() || self.sections.contains(it));
        let (mut rows, mut sums) = (Vec::new(), Vec::new());
        for section in sections {
            let chosen = diff.rows(section).filter(|row| self.chooses(&row.key.name));
            if section.is_device_work() && chosen.clone().nth(1).is_some() {
                sums.extend(Row::sum(section, chosen.clone()).filter(Row::is_common));
            }
            rows.extend(chosen);
        }
        let mut verdict = Verdict { doubts: self.doubts(diff, &rows, &sums), ..Verdict::default() };
        for row in rows.into_iter().chain(&sums) {
            if row.is_common() || row.before.is_none() && self.fails_new_rows {
                verdict.judged += 1;
                match row.percent().is_none_or(|percent| percent > self.percent) {
                    true if self.is_noise(row) => verdict.excused += 1,
                    true => verdict.regressions.push(row.clone()),
                    false => {}
                }
            }
        }
        verdict.regressions.sort_by_key(|row| Reverse(row.change_ns()));
        verdict
    }

    fn chooses(&self, name: &str) -> bool {
        let has_one_of = |texts: &[String]| texts.iter().any(|text| name.contains(text));
        (self.only.is_empty() || has_one_of(&self.only)) && !has_one_of(&self.ignored)
    }

    /// A count of samples varies by about its square root.
    fn is_noise(&self, row: &Row) -> bool {
        let [before, after] = row.amounts().map(|amount| amount.calls as f64);
        let variance = (before + after).max(1.0);
        let time_per_sample_ns =
            row.amounts().map(|it| it.total_ns as f64).iter().sum::<f64>() / variance;
        let chance_ns = DEVIATIONS * variance.sqrt() * time_per_sample_ns;
        row.change_ns() < self.floor_ns(row.key.section).into()
            || row.key.section == Section::Samples && row.change_ns() as f64 <= chance_ns
    }

    fn doubts(&self, diff: &Diff, rows: &[&Row], sums: &[Row]) -> Vec<Doubt> {
        // Kernels do not vanish through tuning, as copies may, but when no GPU is found.
        let has_kernels = diff.rows(Section::Kernels).next().is_some();
        let needed = |section: &Section| match self.sections[..] {
            [] => *section == Section::Kernels && has_kernels,
            _ => self.sections.contains(section),
        };
        let mut doubts = Vec::new();
        for (number, side) in diff.sides.iter().enumerate() {
            doubts.extend(side.flaws.iter().map(|&flaw| Doubt::Flawed(number, flaw)));
            if side.setting.failures > diff.sides[1 - number].setting.failures {
                doubts.push(Doubt::Failed(number));
            }
            let lacking = Section::ALL.into_iter().filter(|it| needed(it) && !side.has(*it));
            doubts.extend(lacking.map(|section| Doubt::Lacks(number, section)));
        }
        let is_unmatched = |text: &&String| !rows.iter().any(|row| row.key.name.contains(*text));
        doubts.extend(self.only.iter().filter(is_unmatched).cloned().map(Doubt::Unmatched));
        // Any two runs have a wall time, so it is no sign that they are of one program.
        let has_subject = rows.iter().copied().chain(sums).any(Row::is_common);
        if !has_subject || !diff.has_common_rows() {
            doubts.push(Doubt::NothingInCommon);
        }
        doubts
    }
}
