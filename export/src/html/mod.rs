//! One page that needs nothing but a browser: a summary, a timeline, flame graphs, tables and plots.
//!
//! The caller gives the words and the tables as a [`Content`], and the rest is read from the
//! recording. Every part has a limit, so neither the page nor the memory that writing it takes grows
//! past a fixed size, and the page says what each limit has cost. Its scripts and styles are in
//! `page/`, and `page/data.js` describes what they are given.

mod content;
mod device;
mod document;
mod flame;
mod lanes;
mod launchers;
mod names;
mod path;
mod plot;
mod sampled;
mod scene;
mod threads;

use std::path::Path;

pub use content::{Card, Cell, Content, Finding, Table, Unit};
pub use plot::{Line, Plot};
use roctap_analysis::critical::Answer;
use roctap_analysis::job::Clocks;
use roctap_analysis::samples::{Group, Samples, Weight};
use roctap_analysis::{Process, Recording};
use scene::Scene;

use crate::{Error, output};

/// The most processes that a timeline shows.
pub const MAX_PROCESSES: usize = 16;

/// What the timeline, the flame graphs and the sampler's plots are drawn from.
pub struct Sources<'a, 'r> {
    /// All the processes.
    pub recording: &'r Recording,
    /// What puts them on one clock.
    pub clocks: &'a Clocks,
    /// The images on the timeline, from the top, of which the first [`MAX_PROCESSES`] count.
    pub shown: &'a [&'a Process],
    /// The critical path, if one is to be marked.
    pub path: Option<&'a Answer>,
    /// If the sampler ran: its samples, their sums by stack, and what to weigh those by.
    pub sampled: Option<(&'a mut Samples<'r>, &'a Group, &'a Weight)>,
}

/// Writes the page to the file `path`.
pub fn write(content: Content, sources: Sources, path: &Path) -> Result<(), Error> {
    let Sources { recording, clocks, shown, path: answer, mut sampled } = sources;
    let shown = &shown[..shown.len().min(MAX_PROCESSES)];
    output::replace_file(path, |out| {
        let mut scene = Scene::new(content, shown);
        if let Some((samples, group, weight)) = &sampled {
            scene.graphs.extend(sampled::graph(group, samples.stacks(), weight, &mut scene.names));
        }
        for image in recording.images_where(|process| shown.contains(&process)).flatten() {
            scene.add(&image, clocks, sampled.as_mut().map(|it| &mut *it.0))?;
        }
        answer.inspect(|answer| path::draw(&mut scene, answer, clocks));
        Ok(document::write(scene, out)?)
    })
}
