//! One thread's samples as nested slices.
//!
//! A sample covers the time that it stands for, up to when it was taken. A slice lasts while
//! successive samples have its function at its depth, and ends where the thread was not seen.
//!
//! Under a wall clock, running and blocked samples come from two clocks, and the times that they
//! stand for overlap. They are laid end to end, so that each keeps its length and may be displaced.

use roctap_analysis::samples::{Sample, Sampling, Site, StackId, Stacks};

/// One interruption gives up to two samples, for the time in the kernel and for that outside it.
const MAX_AT_ONCE: usize = 4;

/// How many wall periods a sample may be drawn from where it was taken.
const MAX_DRIFT_PERIODS: u64 = 4;

/// Draws slices, which nest.
pub trait Pen {
    fn begin(&mut self, site: &Site, stacks: &Stacks, time_ns: u64);
    /// Of the innermost slice.
    fn end(&mut self, time_ns: u64);
}

pub struct StackSlices {
    settings: Sampling,
    by_line: bool,
    /// The samples that were taken at `time_ns`, with their lengths and CPU times.
    waiting: Vec<(StackId, u64, u64)>,
    time_ns: u64,
    /// Root first.
    open: Vec<Site>,
    drawn_until_ns: u64,
}

impl StackSlices {
    pub fn new(settings: Sampling, by_line: bool) -> Self {
        let (waiting, open) = Default::default();
        Self { settings, by_line, waiting, time_ns: 0, open, drawn_until_ns: 0 }
    }

    pub fn add(&mut self, pen: &mut impl Pen, sample: &Sample, stacks: &Stacks) {
        if sample.time_ns != self.time_ns || self.waiting.len() == MAX_AT_ONCE {
            self.draw(pen, stacks);
        }
        // Where blocked threads are not sampled, wall time includes waits at some other stack.
        let length_ns = match self.settings.wall_period_ns {
            0 => sample.weights.cpu_ns,
            _ => sample.weights.wall_ns,
        };
        self.time_ns = sample.time_ns;
        self.waiting.extend((length_ns > 0).then_some((
            sample.stack,
            length_ns,
            sample.weights.cpu_ns,
        )));
    }

    pub fn finish(mut self, pen: &mut impl Pen, stacks: &Stacks) {
        self.draw(pen, stacks);
        self.close(pen, 0);
    }

    fn draw(&mut self, pen: &mut impl Pen, stacks: &Stacks) {
        let Sampling { cpu_period_ns, wall_period_ns, .. } = self.settings;
        let drift_ns = wall_period_ns.saturating_mul(MAX_DRIFT_PERIODS);
        let mut left_ns = self.waiting.iter().map(|it| it.1).fold(0, u64::saturating_add);
        for (stack, length_ns, cpu_ns) in std::mem::take(&mut self.waiting) {
            let start_ns = self.time_ns.saturating_sub(left_ns);
            left_ns = left_ns.saturating_sub(length_ns);
            // If more time was sampled than has passed, waiting gives way, as CPU time is measured.
            let lead_ns = if wall_period_ns == 0 { 0 } else { drift_ns.saturating_add(cpu_ns) };
            let latest_ns = self.time_ns.saturating_sub(left_ns).saturating_add(lead_ns);
            if latest_ns <= self.drawn_until_ns {
                continue;
            }
            let is_gap = start_ns.saturating_sub(self.drawn_until_ns) > cpu_period_ns.max(drift_ns);
            if is_gap || self.open.is_empty() {
                self.close(pen, 0);
                self.drawn_until_ns = start_ns;
            }
            self.switch_to(pen, stack, stacks);
            self.drawn_until_ns = match wall_period_ns {
                0 => latest_ns,
                _ => self.drawn_until_ns.saturating_add(length_ns).min(latest_ns),
            };
        }
    }

    fn switch_to(&mut self, pen: &mut impl Pen, stack: StackId, stacks: &Stacks) {
        let (frames, by_line) = (stacks.frames(stack).into_iter(), self.by_line);
        for (depth, site) in frames.map(|frame| stacks.site(frame, by_line)).enumerate() {
            if self.open.get(depth) != Some(&site) {
                self.close(pen, depth);
                pen.begin(&site, stacks, self.drawn_until_ns);
                self.open.push(site);
            }
        }
        self.close(pen, stacks.ancestry(stack).count());
    }

    /// Ends the slices from `depth` inward.
    fn close(&mut self, pen: &mut impl Pen, depth: usize) {
        for _ in self.open.drain(depth..) {
            pen.end(self.drawn_until_ns);
        }
    }
}
