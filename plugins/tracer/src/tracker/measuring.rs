//! Takes the measurements of timed calls, besides their wall time.

use roctap_config::measure::Measurement;
use roctap_plugin_common::meter::{self, Meter};
use roctap_support::guard;

use super::{Frame, Tracker};
use crate::tree::Path;

pub struct Measuring {
    measurements: &'static [Measurement],
    meter: Meter,
    /// The least that a reading has been seen to add to each measurement.
    own_cost: [u64; meter::MAX],
    /// What the meter gave when each frame began, at the frame's index.
    readings: Vec<[u64; meter::MAX]>,
}

impl Measuring {
    fn new(measurements: &'static [Measurement]) -> Self {
        const TRIALS: usize = 8;
        let (meter, mut own_cost) = (Meter::open(measurements), [u64::MAX; _]);
        for _ in 0..TRIALS {
            let rises = meter.read().into_iter().zip(meter.read());
            for (least, (before, after)) in own_cost.iter_mut().zip(rises) {
                *least = after.saturating_sub(before).min(*least);
            }
        }
        Self { measurements, meter, own_cost, readings: Vec::new() }
    }
}

impl Tracker {
    /// Follows the plan. Calls that are open when it changes go unmeasured.
    pub(super) fn choose_measurements(&mut self) {
        let measurements = &self.plan.measurements[..];
        if self.measuring.as_ref().map_or(&[][..], |now| now.measurements) != measurements {
            self.frames.iter_mut().for_each(|frame| frame.flags &= !Frame::MEASURED);
            self.measuring = (!measurements.is_empty()).then(|| Measuring::new(measurements));
        }
    }

    /// For the top frame. Gives `false` if it is not measured.
    pub(super) fn start_measuring(&mut self) -> bool {
        let Some(Measuring { meter, readings, .. }) = &mut self.measuring else { return false };
        let index = self.frames.len() - 1;
        if index >= readings.len() {
            self.careful.run(|| {
                let room = readings.try_reserve(2 * index - readings.len());
                room.map(|()| readings.resize(2 * index, [0; _]))
            });
        }
        readings.get_mut(index).and_then(|place| guard(|| *place = meter.read())).is_some()
    }

    /// Follows a frame that moves from `index` to the top.
    pub(super) fn move_readings(&mut self, index: usize) {
        let top = self.frames.len();
        if let Some(Measuring { readings, .. }) = &mut self.measuring
            && top <= index
            && index < readings.len()
        {
            readings[top] = readings[index];
        }
    }

    pub(super) fn end_measuring(&mut self, index: usize, home: &Path) -> Option<()> {
        let Measuring { measurements, meter, own_cost, readings } = self.measuring.as_ref()?;
        let (before, after) = (readings.get(index)?, guard(|| meter.read())?);
        for (at, measurement) in measurements.iter().enumerate().take(meter::MAX) {
            if meter.is_available(at) {
                let (tree, name) = (&mut self.tree, measurement.name());
                let known = tree.find_measurement(home, name);
                let spread =
                    known.or_else(|| self.careful.attempt(|| tree.add_measurement(home, name)))?;
                spread.add(after[at].saturating_sub(before[at]).saturating_sub(own_cost[at]));
            }
        }
        Some(())
    }

    /// Records what the open calls have measured so far, for a process that ends inside them.
    pub(super) fn measure_open_calls(&mut self) {
        for index in 1..self.frames.len() {
            let frame = self.frames[index];
            if let Some(home) = frame.counted_on().filter(|_| frame.has(Frame::MEASURED)) {
                self.frames[index].flags &= !Frame::MEASURED;
                self.end_measuring(index, home);
            }
        }
    }
}
