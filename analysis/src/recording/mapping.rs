//! Reads a recording on a few threads. The results do not depend on how many there are.
//!
//! A thread has one process file open at a time, and keeps its symbol tables from one to the next.

use std::collections::HashMap;
use std::mem;

use super::{Listed, Recording};
use crate::callee::{Callees, Renumbering};
use crate::first_pass::Timelines;
use crate::{Image, Unreadable, parallel};

impl Recording {
    /// Reads with this many threads, in place of one for each core up to 16.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Gives `work`, on a few threads, a recording of all the images that have one rank, or none, on
    /// one boot of one host. `take` gets the results in order, on the calling thread. Files with no
    /// readable header are in none.
    pub fn map_ranks<T: Send>(&self, work: impl Fn(&Self) -> T + Sync, take: impl FnMut(T)) {
        self.map_parts(|a, b| place(a) == place(b), work, take);
    }

    /// The same, with a recording for each image.
    pub(crate) fn map_each<T: Send>(&self, work: impl Fn(&Self) -> T + Sync, take: impl FnMut(T)) {
        self.map_parts(|_, _| false, work, take);
    }

    /// Whether a second thread would have anything to do.
    pub(crate) fn is_parallel(&self) -> bool {
        self.threads > 1 && self.files.len() > 1
    }

    fn map_parts<T: Send>(
        &self,
        is_one_part: fn(&Listed, &Listed) -> bool,
        work: impl Fn(&Self) -> T + Sync,
        mut take: impl FnMut(T),
    ) {
        let readable = self.files.partition_point(|file| file.process.is_some());
        let parts = Vec::from_iter(self.files[..readable].chunk_by(is_one_part));
        let start = |_| {
            let (mut callees, work) = (Callees::default(), &work);
            move |files: &&[Listed]| {
                let part = Self::of_listed(files.to_vec(), mem::take(&mut callees), 1);
                let result = work(&part);
                callees = part.callees.into_inner();
                (callees.hand_over(), result)
            }
        };
        parallel::in_order(&parts, self.threads, start, |(additions, result)| {
            self.callees.borrow_mut().adopt(additions, &mut Renumbering::default());
            take(result);
        });
    }

    /// Opens the images on a few threads, where `work` turns each into a result. `take` gets those on
    /// the calling thread, in the order of [`images`](Self::images), and few wait for it at a time.
    ///
    /// Here a [`Callee::index`](crate::Callee::index) only holds within its image.
    pub(crate) fn map_images<T: Send>(
        &self,
        timelines: Timelines,
        work: impl Fn(Image) -> Result<T, Unreadable> + Sync,
        mut take: impl FnMut(Result<T, Unreadable>, &Renumbering),
    ) {
        let start = |worker| {
            let (mut callees, work) = (Callees::of_worker(), &work);
            move |file: &Listed| {
                let result = file.open(timelines, &mut callees).and_then(work);
                (worker, callees.hand_over(), result)
            }
        };
        let mut by_worker = HashMap::new();
        parallel::in_order(&self.files, self.threads, start, |(worker, additions, result)| {
            let renumbering = by_worker.entry(worker).or_default();
            self.callees.borrow_mut().adopt(additions, renumbering);
            take(result, renumbering);
        });
    }
}

fn place(file: &Listed) -> Option<(Option<u32>, &str, &str)> {
    file.process.as_ref().map(|it| (it.rank, &*it.host, &*it.boot_id))
}
