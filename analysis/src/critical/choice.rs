//! Picks the process that a question is about.

use std::collections::BTreeSet;

use super::{Question, Unanswerable};
use crate::instances::Search;
use crate::samples::RangeName;
use crate::statistics::grow;
use crate::{Call, Copy, Dispatch, Frame, FrameEnd, Image, Range, Recording, Unreadable, Visitor};

pub(super) struct Choice {
    pub image: Image,
    pub other_pids: Vec<u32>,
    pub unreadable: u64,
}

/// Whether an image has the range, how many of that name it has if not, its time on GPUs, and its
/// events. The greatest is chosen.
type Merit = (bool, usize, u64, u64);

#[derive(Default)]
struct Scale {
    search: Option<Search>,
    gpu_ns: u64,
    events: u64,
}

pub(super) fn choose(recording: &Recording, question: &Question) -> Result<Choice, Unanswerable> {
    let (mut pids, mut errors) = (BTreeSet::new(), Vec::new());
    // A lone image is never weighed, as that takes a pass over it.
    let mut best = None::<(Image, Option<Merit>)>;
    for image in recording.images() {
        let image = match image {
            Ok(image) if image.has_events() => image,
            Ok(_) => continue,
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        pids.insert(image.process.pid);
        if question.pid.is_some_and(|pid| pid != image.process.pid) {
            continue;
        }
        let Some((leader, merit)) = &mut best else {
            best = Some((image, None));
            continue;
        };
        let weigh = |image| merit_of(image, question.range.as_ref());
        let to_beat = *merit.insert(merit.map_or_else(|| weigh(leader), Ok)?);
        let merit = weigh(&image)?;
        if merit > to_beat {
            best = Some((image, Some(merit)));
        }
    }
    match (best, question.pid) {
        (Some((image, _)), _) => {
            pids.remove(&image.process.pid);
            Ok(Choice {
                image,
                other_pids: pids.into_iter().collect(),
                unreadable: errors.len() as u64,
            })
        }
        (None, Some(wanted)) if !pids.is_empty() => {
            Err(Unanswerable::Process { wanted, known: pids.into_iter().collect() })
        }
        (None, _) => Err(errors.pop().map_or(Unanswerable::Empty, Unanswerable::Unreadable)),
    }
}

fn merit_of(image: &Image, range: Option<&RangeName>) -> Result<Merit, Unreadable> {
    let search = range.map(|range| Search::new(image, &range.prefix));
    let mut scale = Scale { search, ..Scale::default() };
    image.visit(&mut scale)?;
    let (has_range, count) = match (range, scale.search) {
        (Some(range), Some(search)) => {
            let (found, _) = search.finish();
            let count = found.len();
            if super::spread::select(found, range).is_empty() { (false, count) } else { (true, 0) }
        }
        _ => (true, 0),
    };
    let samples = image.sampler.as_ref().map_or(0, |overview| overview.samples());
    Ok((has_range, count, scale.gpu_ns, scale.events.saturating_add(samples)))
}

impl Visitor for Scale {
    fn call_entered(&mut self, _: &Call) {
        self.events += 1;
    }

    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        self.events += 1;
        self.search.iter_mut().for_each(|search| search.frame_ended(frame, end));
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        self.events += 1;
        self.search.iter_mut().for_each(|search| search.range(range, end_ns));
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        grow(&mut self.gpu_ns, dispatch.end_ns - dispatch.launch.time_ns);
    }

    fn copy(&mut self, copy: &Copy) {
        grow(&mut self.gpu_ns, copy.end_ns - copy.start_ns);
    }

    fn link(&mut self, _: u32, _: &roctap_recording::links::Link, _: &[u8]) {
        self.events += 1;
    }
}
