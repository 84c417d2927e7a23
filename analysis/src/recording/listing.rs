//! Puts process files in order, from their headers and what parents say of their children.

use std::path::PathBuf;

use roctap_recording::Process;
use roctap_recording::ending::{Ending, Sighting};
use roctap_recording::read::{Header, ProcessFile, Snapshot};

use super::parents;
use crate::callee::Callees;
use crate::first_pass::{Memo, Timelines};
use crate::{Image, KernelChoice, Unreadable, parallel};

#[derive(Clone, Debug)]
pub(super) struct Listed {
    pub path: PathBuf,
    /// How others saw it end: its parent, or the image that followed it.
    sighting: Option<Sighting>,
    /// So that every pass over a running process sees the same.
    snapshot: Snapshot,
    memo: Memo,
    /// `None` if it cannot be read.
    pub process: Option<Process>,
    pub kernels: Option<KernelChoice>,
}

impl Listed {
    pub fn open(&self, timelines: Timelines, callees: &mut Callees) -> Result<Image, Unreadable> {
        let file = self.snapshot.open(&self.path).map_err(Unreadable::at(&self.path))?;
        let mut image =
            Image::open(&self.path, file, self.sighting, timelines, &self.memo, callees)?;
        self.kernels.iter().for_each(|choice| image.catalog.choose_kernels(choice));
        Ok(image)
    }
}

/// The files that cannot be read come last. It fails if there are only those.
pub(super) fn list(paths: &[PathBuf], threads: usize) -> Result<Vec<Listed>, Unreadable> {
    let (mut readable, mut unreadable) = (Vec::new(), Vec::new());
    let look = |path: &PathBuf| match ProcessFile::header_even_if_damaged(path) {
        Ok(header) => Ok((header, path.clone())),
        Err(error) => Err(Unreadable { path: path.clone(), error }),
    };
    let keep = |found| match found {
        Ok(file) => readable.push(file),
        Err(error) => unreadable.push(error),
    };
    parallel::in_order(paths, threads, |_| look, keep);
    if readable.is_empty() && !unreadable.is_empty() {
        return Err(unreadable.swap_remove(0));
    }
    readable.sort_by(|a, b| start_order(&a.0.process).cmp(&start_order(&b.0.process)));

    let sightings = parents::sightings(&readable);
    let (mut files, mut rest) = (Vec::new(), readable.into_iter().zip(sightings).peekable());
    while let Some(((Header { process, .. }, path), by_parent)) = rest.next() {
        let successor = rest
            .peek()
            .map(|((next, _), _)| &next.process)
            .filter(|next| next.same_process(&process) && next.exec_count > process.exec_count);
        let exec = successor.map(|next| Sighting { ending: Ending::Exec, time_ns: next.start_ns });
        let (sighting, snapshot) = (exec.or(by_parent), Snapshot::default());
        files.push(Listed {
            path,
            sighting,
            snapshot,
            memo: Memo::default(),
            process: Some(process),
            kernels: None,
        });
    }
    files.sort_by_key(|file| file.process.as_ref().and_then(|it| it.rank));
    let skipped = |Unreadable { path, .. }| Listed {
        path,
        sighting: None,
        snapshot: Snapshot::default(),
        memo: Memo::default(),
        process: None,
        kernels: None,
    };
    files.extend(unreadable.into_iter().map(skipped));
    Ok(files)
}

fn start_order(process: &Process) -> impl Ord {
    let Process { host, boot_id, start_ticks, pid, pid_namespace, exec_count, .. } = process;
    (host, boot_id, start_ticks, pid, pid_namespace, exec_count)
}
