//! A process's or a job's critical path, on three tracks: whole, and its CPU and GPU steps alone.

use std::collections::HashMap;

use roctap_analysis::critical::{self, Answer, Place, Question, Roster, Unanswerable, Work};
use roctap_analysis::job::Clocks;
use roctap_analysis::samples::RangeName;
use roctap_analysis::{Image, Recording};

use super::writer::{Phase, Track, Writer};
use crate::Error;

const TRACKS: [(&str, &[Work]); 3] = [
    ("Critical path", &[Work::Kernel, Work::Copy, Work::Cpu, Work::Mpi, Work::Gap]),
    ("Critical path (CPU only)", &[Work::Cpu, Work::Mpi]),
    ("Critical path (GPU only)", &[Work::Kernel, Work::Copy]),
];

const RANGE_WITHOUT_LINKS: &str = "no critical path was drawn, as the processes that have the \
    range were recorded without their dependencies; --critical-path infers them";

/// Which critical paths to draw. The default is the whole run's, for each process that has links.
#[derive(Clone, Debug, Default)]
pub struct CriticalPaths {
    /// Whether the other processes get one too, from inferred dependencies.
    pub of_all: bool,
    /// Only this range's, in the processes that have it.
    pub range: Option<RangeName>,
}

/// Lasts from one image to the next.
pub struct PathTracks<'a> {
    recording: &'a Recording,
    of_all: bool,
    question: Question,
    has_drawn: bool,
    has_missed_range: bool,
    /// The images that communicate, and the track of each by its position.
    roster: Roster,
    tracks: HashMap<usize, Track>,
    /// The first of each code, as a job's ranks would all say the same.
    notes: Vec<(&'static str, String)>,
}

impl<'a> PathTracks<'a> {
    pub fn new(recording: &'a Recording, CriticalPaths { of_all, range }: CriticalPaths) -> Self {
        let (question, notes) = (Question { range, ..Question::default() }, Vec::new());
        let (has_drawn, has_missed_range, roster, tracks) = Default::default();
        Self { recording, of_all, question, has_drawn, has_missed_range, roster, tracks, notes }
    }

    /// A job's path waits for [`Self::write_jobs`].
    pub fn write(
        &mut self,
        writer: &mut Writer,
        process: Track,
        position: usize,
        image: &Image,
        next_flow_id: &mut u64,
    ) -> Result<(), Error> {
        if !image.has_links && !self.of_all {
            return Ok(());
        }
        if self.roster.add(position, image) {
            self.tracks.insert(position, process);
        } else {
            let answer = critical::ask_image(self.recording, image, &self.question);
            let whose = format!("process {}", image.process.pid);
            self.accept(answer, &whose)?.inspect(|it| draw(writer, &[process], it, next_flow_id));
        }
        Ok(())
    }

    pub fn write_jobs(
        &mut self,
        writer: &mut Writer,
        clocks: &Clocks,
        next_flow_id: &mut u64,
    ) -> Result<(), Error> {
        for job in std::mem::take(&mut self.roster).jobs() {
            let answer = critical::ask_job(self.recording, &job, &self.question);
            let Some(answer) = self.accept(answer, "the job")? else { continue };
            writer.clock = answer.alignment(clocks);
            let processes: Vec<_> = job.positions().map(|it| self.tracks[&it]).collect();
            draw(writer, &processes, &answer, next_flow_id);
        }
        Ok(())
    }

    /// Gives the answer if there is one to draw, and notes what the user should know of it.
    fn accept(
        &mut self,
        answer: Result<Answer, Unanswerable>,
        whose: &str,
    ) -> Result<Option<Answer>, Error> {
        match answer {
            Ok(answer) => {
                self.has_drawn = true;
                answer.caveats.iter().for_each(|it| self.note(whose, it.code, &it.text));
                return Ok(Some(answer));
            }
            Err(Unanswerable::Unreadable(error)) => return Err(error.into()),
            Err(Unanswerable::Range(_)) => self.has_missed_range = true,
            Err(Unanswerable::Empty) => {}
            Err(error) => self.note(whose, "", &format!("it is left out, as {error}")),
        }
        Ok(None)
    }

    /// Gives what the user should know of the paths. A range that no process has is an error.
    pub fn finish(self) -> Result<Vec<String>, Error> {
        if self.has_drawn || !self.has_missed_range {
            return Ok(self.notes.into_iter().map(|(_, note)| note).collect());
        }
        // Asked of the whole recording, the error offers the names of all its ranges.
        match critical::ask(self.recording, &self.question) {
            Err(error @ Unanswerable::Range(_)) => Err(Error::Range(error)),
            _ => Ok(vec![RANGE_WITHOUT_LINKS.into()]),
        }
    }

    fn note(&mut self, whose: &str, code: &'static str, text: &str) {
        if self.notes.iter().all(|&(known, _)| known != code) {
            self.notes.push((code, format!("the critical path of {whose}: {text}")));
        }
    }
}

/// Perfetto joins each slice to the last one that had its flow id, so a path needs only one.
/// Each step goes under its own one of `processes`.
fn draw(writer: &mut Writer, processes: &[Track], answer: &Answer, next_flow_id: &mut u64) {
    let [kind, place, correlation] = ["kind", "place", "correlation_id"].map(|it| writer.key(it));
    // By address, as hashing a long name for each step would be slow.
    let mut labels = HashMap::<*const str, _>::new();
    let mut places = HashMap::<*const Place, _>::new();
    for (name, shown) in TRACKS {
        let (mut tracks, flow_id) = (vec![None; processes.len()], *next_flow_id);
        *next_flow_id += 1;
        for step in answer.path().filter(|step| shown.contains(&step.work)) {
            let member = step.place.owner().map_or(0, |owner| owner.member);
            let track =
                *tracks[member].get_or_insert_with(|| writer.child_track(processes[member], name));
            let new = || writer.label("critical_path", step.name);
            let label = *labels.entry(step.name).or_insert_with(new);
            let place_name = places.entry(step.place).or_insert_with(|| step.place.to_string());
            writer.event(track, Phase::Begin, step.begin_ns, |details| {
                details.label(label);
                details.flow(flow_id);
                details.text(kind, step.work.as_str());
                details.text(place, place_name);
                details.number(correlation, step.correlation_id);
            });
            writer.event(track, Phase::End, step.end_ns, |_| {});
        }
    }
}
