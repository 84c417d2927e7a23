//! Rebuilds whole samples from the records of one stream.

use crate::format::take_number;
use crate::samples::*;

/// Follows one stream of the sampler.
#[derive(Debug, Default)]
pub struct SampleReader {
    /// `None` at the start and after damage.
    thread: Option<SampledThread>,
    last_ns: u64,
    stack: Vec<CodeFrame>,
    numbered: Vec<CodeFrame>,
    /// How many samples were left out, as they or one before them in their chunk made no sense.
    pub damaged: u64,
}

impl SampleReader {
    /// Takes each of the stream's records. For a sample it gives the thread, the sample and the
    /// stack, outermost first.
    pub fn add(&mut self, record: &SamplerRecord) -> Option<(SampledThread, Sample, &[CodeFrame])> {
        match *record {
            SamplerRecord::Thread(thread, _) => {
                (self.thread, self.last_ns) = (Some(thread), 0);
                self.stack.clear();
                self.numbered.clear();
                None
            }
            SamplerRecord::Sample(stored) => {
                let Some((thread, sample)) = self.thread.zip(self.apply(stored)) else {
                    (self.thread, self.damaged) = (None, self.damaged + 1);
                    return None;
                };
                Some((thread, sample, &self.stack))
            }
            _ => None,
        }
    }

    fn apply(&mut self, stored: StoredSample) -> Option<Sample> {
        let (sample, shared, mut frames) = stored.decode(self.last_ns)?;
        self.stack.truncate(usize::try_from(shared).ok().filter(|&n| n <= self.stack.len())?);
        while !frames.is_empty() {
            let frame = self.take_frame(&mut frames).filter(|_| self.stack.len() < MAX_FRAMES)?;
            self.stack.push(frame);
        }
        self.last_ns = sample.time_ns;
        Some(sample)
    }

    fn take_frame(&mut self, bytes: &mut &[u8]) -> Option<CodeFrame> {
        if let Some(index) = take_number(bytes)?.checked_sub(1) {
            return self.numbered.get(usize::try_from(index).ok()?).copied();
        }
        let module = u32::try_from(take_number(bytes)?).ok()?;
        let frame = CodeFrame { module, offset: take_number(bytes)? };
        if self.numbered.len() < MAX_NUMBERED_FRAMES {
            self.numbered.push(frame);
        }
        Some(frame)
    }
}
