//! Picks the process or the job that a question is about.

use std::collections::BTreeSet;

use super::roster::{Job, Roster};
use super::{Question, Unanswerable};
use crate::instances::Search;
use crate::samples::RangeName;
use crate::statistics::grow;
use crate::{
    Call, Copy, Damaged, Dispatch, Frame, FrameEnd, Image, Range, Recording, Unreadable, Visitor,
};

pub(super) struct Choice {
    pub image: Image,
    /// The image's, if it has other members and the question does not name one process.
    pub job: Option<Job>,
    /// Of all that have events.
    pub pids: BTreeSet<u32>,
    /// The files that cannot be read, and those that are damaged, whether they were chosen or not.
    pub unreadable: Vec<Unreadable>,
    pub damaged: Vec<Damaged>,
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
    let (mut pids, mut errors, mut damaged) = (BTreeSet::new(), Vec::new(), Vec::new());
    let (mut ranks, mut roster) = (BTreeSet::new(), Roster::default());
    // A lone image is never weighed, as that takes a pass over it.
    let mut best = None::<(Image, usize, Option<Merit>)>;
    for (position, image) in recording.images().enumerate() {
        damaged.extend(image.iter().filter_map(Image::damage));
        let image = match image {
            Ok(image) if image.has_events() => image,
            Ok(_) => continue,
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        pids.insert(image.process.pid);
        ranks.extend(image.process.rank);
        match (question.pid, question.rank) {
            (None, None) => _ = roster.add(position, &image),
            (Some(pid), _) if pid != image.process.pid => continue,
            (_, Some(rank)) if Some(rank) != image.process.rank => continue,
            _ => {}
        }
        let Some((leader, _, merit)) = &mut best else {
            best = Some((image, position, None));
            continue;
        };
        let weigh = |image| merit_of(image, question.range.as_ref());
        let to_beat = *merit.insert(merit.map_or_else(|| weigh(leader), Ok)?);
        let merit = weigh(&image)?;
        if merit > to_beat {
            best = Some((image, position, Some(merit)));
        }
    }
    match (best, question.rank, question.pid) {
        (Some((image, position, _)), ..) => {
            let mut jobs = roster.jobs().into_iter().filter(|job| job.members.len() > 1);
            let job = jobs.find(|job| job.members.iter().any(|it| it.position == position));
            Ok(Choice { image, job, pids, unreadable: errors, damaged })
        }
        (None, Some(wanted), _) if !pids.is_empty() => {
            Err(Unanswerable::Rank { wanted, known: ranks.into_iter().collect() })
        }
        (None, _, Some(wanted)) if !pids.is_empty() => {
            Err(Unanswerable::Process { wanted, known: pids.into_iter().collect() })
        }
        _ => {
            let cause = errors.pop().map(Unanswerable::Unreadable);
            Err(cause.or(damaged.pop().map(Unanswerable::Damaged)).unwrap_or(Unanswerable::Empty))
        }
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
