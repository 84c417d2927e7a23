//! Values over time, thinned so that no peak is lost.

use roctap_analysis::Process;
use roctap_analysis::samples::{Quantity, Series};
use serde::Serialize;

use super::Unit;

/// A plot's other lines are only counted.
const MAX_LINES: usize = 8;
const MAX_POINTS: usize = 2000;

/// Lines that share a unit.
#[derive(Serialize)]
pub struct Plot {
    pub(super) title: &'static str,
    unit: Unit,
    pub(super) lines: Vec<Line>,
    left_out: usize,
}

/// A value that holds from each point until the next.
#[derive(Serialize)]
pub struct Line {
    gpu: Option<u32>,
    process: String,
    pub(super) points: Vec<(u64, f64)>,
    /// Of each stretch of this length, only the lowest, the highest and the last point are kept.
    grain_ns: u64,
}

impl Plot {
    /// One with no line yet.
    pub fn new(title: &'static str, unit: Unit) -> Self {
        Self { title, unit, lines: Vec::new(), left_out: 0 }
    }

    /// Adds a line, if there is room.
    pub fn add(&mut self, mut line: Line) {
        line.points.sort_by_key(|point| point.0);
        match self.lines.len() {
            MAX_LINES.. => self.left_out += 1,
            _ => self.lines.push(line),
        }
    }

    pub(super) fn title_of(series: Series) -> &'static str {
        match series.quantity {
            Quantity::GpuBusy => "GPU busy",
            Quantity::GpuMemory => "GPU memory",
            Quantity::GpuPower => "GPU power",
            Quantity::GpuTemperature => "GPU temperature",
            Quantity::CpuUse => "CPU use",
            Quantity::ResidentMemory => "Resident memory",
            Quantity::VirtualMemory => "Virtual memory",
            Quantity::Unknown => series.name(),
        }
    }
}

impl Line {
    /// That of a process, or of one of the GPUs that it sees.
    pub fn new(process: &Process, gpu: Option<u32>) -> Self {
        let process = match process.rank {
            Some(rank) => format!("rank {rank}"),
            None => format!("pid {}", process.pid),
        };
        Self { gpu, process, points: Vec::new(), grain_ns: 0 }
    }

    /// Adds a point, at a time of the common clock.
    pub fn add(&mut self, time_ns: u64, value: f64) {
        self.points.push((time_ns, value));
        if self.points.len() > MAX_POINTS {
            self.thin();
        }
    }

    #[cold]
    fn thin(&mut self) {
        self.points.sort_by_key(|point| point.0);
        self.grain_ns = self.grain_ns.max(1);
        loop {
            let cells = self.points.chunk_by(|a, b| a.0 / self.grain_ns == b.0 / self.grain_ns);
            self.points = cells.flat_map(extremes).collect();
            if self.points.len() <= MAX_POINTS * 3 / 4 {
                return;
            }
            self.grain_ns = self.grain_ns.saturating_mul(2);
        }
    }
}

/// The lowest, the highest and the last, in their order.
fn extremes(points: &[(u64, f64)]) -> impl Iterator<Item = (u64, f64)> {
    let (all, order) =
        (0..points.len(), |&a: &usize, &b: &usize| points[a].1.total_cmp(&points[b].1));
    let kept = [all.clone().min_by(order), all.clone().max_by(order), all.clone().next_back()];
    all.filter(move |&at| kept.contains(&Some(at))).map(|at| points[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_a_lone_peak_a_lone_dip_and_the_end() {
        let mut line = Line::new(&Process::default(), None);
        let notable = [(12_345, 99.0), (54_321, -99.0), (99_999, 3.5)];
        for time_ns in 0..100_000 {
            let usual = (time_ns % 7) as f64;
            line.add(time_ns, notable.iter().find(|it| it.0 == time_ns).map_or(usual, |it| it.1));
        }
        assert!((MAX_POINTS / 4..=MAX_POINTS).contains(&line.points.len()));
        assert!(notable.iter().all(|point| line.points.contains(point)));
    }
}
