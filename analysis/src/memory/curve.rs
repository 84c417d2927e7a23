//! A level over time, in a bounded number of points that keep its peaks.

const MAX_POINTS: usize = 512;

#[derive(Default)]
pub(super) struct Curve {
    points: Vec<(u64, u64)>,
    /// Each slice of 2^this nanoseconds has been cut to its highest point and its last.
    shift: u32,
}

impl Curve {
    /// Times must not go back.
    pub fn add(&mut self, time_ns: u64, level: u64) {
        self.points.push((time_ns, level));
        if self.points.len() > MAX_POINTS {
            self.thin();
            while self.points.len() > MAX_POINTS / 2 {
                self.shift += 1;
                self.thin();
            }
        }
    }

    fn thin(&mut self) {
        let slices = self.points.chunk_by(|a, b| a.0 >> self.shift == b.0 >> self.shift);
        let kept = slices.flat_map(|slice| {
            let last = slice[slice.len() - 1];
            let highest = slice.iter().rev().max_by_key(|it| it.1).filter(|&&it| it != last);
            highest.copied().into_iter().chain([last])
        });
        self.points = kept.collect();
    }

    pub fn into_points(self) -> Vec<(u64, u64)> {
        self.points
    }
}
