//! One process image, ready to be visited.

mod batches;
mod visits;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roctap_recording::ending::{Ending, Sighting};
use roctap_recording::job::PROCESS_TAG;
use roctap_recording::links::CRITICAL_TAG;
use roctap_recording::read::{Coverage, ProcessFile};
use roctap_recording::samples::SAMPLER_TAG;
use roctap_recording::tree::TRACER_TAG;
use roctap_recording::{Process, Refusal};

use crate::callee::Callees;
use crate::catalog::Scanned;
use crate::first_pass::{FirstPass, Memo, Timelines};
use crate::samples::Overview;
use crate::symbols::Module;
use crate::trees::{CallTree, Sites, Tracer};
use crate::{Catalog, Damaged, Unreadable};

/// What a process recorded between its start or an `exec`, and its end or the next `exec`.
///
/// If the process still runs, every visit sees only what was there when the image was opened.
#[derive(Debug)]
pub struct Image {
    /// Who wrote it.
    pub process: Process,
    /// Whether it ended in good order, by exiting or by `exec`.
    pub complete: bool,
    /// How it ended, if it or its parent has said.
    pub ending: Option<Ending>,
    /// How many events its writers could not write.
    pub lost_events: u64,
    /// Why not, if the system refused.
    pub refusal: Option<Refusal>,
    /// How many chunks of its file are missing, cut short or partly unreadable.
    pub damaged_chunks: u64,
    /// Which part of its run it holds.
    pub coverage: Coverage,
    /// The names behind its ids.
    pub catalog: Catalog,
    /// The function tracer's settings, if it was loaded.
    pub tracer: Option<Tracer>,
    /// One for each thread on which the function tracer counted something.
    pub trees: Vec<CallTree>,
    /// The sampler's settings, threads and series, if it was loaded.
    pub sampler: Option<Overview>,
    /// Whether the critical trace was loaded, or an importer has stated the dependencies.
    pub has_links: bool,
    /// When it exited or called `exec`.
    pub end_ns: Option<u64>,
    /// By the sampler's ids.
    pub(crate) sampled_modules: HashMap<u32, Arc<Module>>,
    sites: Sites,
    path: PathBuf,
    file: ProcessFile,
    /// A stream that is not to be visited has no events.
    scanned: Vec<Scanned>,
}

impl Image {
    pub(crate) fn open(
        path: &Path,
        file: ProcessFile,
        sighting: Option<Sighting>,
        timelines: Timelines,
        memo: &Memo,
        callees: &mut Callees,
    ) -> Result<Self, Unreadable> {
        let FirstPass { catalog, tables, samples, streams } =
            FirstPass::over(&file, timelines, memo).map_err(Unreadable::at(path))?;
        let damage = streams.iter().map(|stream| stream.damaged_chunks);
        let damaged_chunks = damage.fold(file.damaged_chunks, u64::saturating_add);
        let ending = Ending::of(file.ending, sighting.map(|it| it.ending));
        let is_killed = ending.and_then(Ending::signal).is_some();
        let end_ns = file.end_ns.or(sighting.filter(|_| !is_killed).map(|it| it.time_ns));
        let (tracer, trees, sites) = tables.finish(end_ns, &catalog, callees);
        let (sampler, modules) = samples.map(|scan| scan.finish(&file.process, &catalog)).unzip();
        let has_streams =
            file.streams.iter().any(|stream| ![SAMPLER_TAG, PROCESS_TAG].contains(&stream.plugin));
        let filtered = file.process.filtered && has_streams;
        Ok(Self {
            sampler,
            sampled_modules: modules.unwrap_or_default(),
            end_ns,
            tracer: file.plugins.contains(&TRACER_TAG).then_some(tracer),
            has_links: file.plugins.contains(&CRITICAL_TAG),
            trees,
            sites,
            process: Process { filtered, ..file.process.clone() },
            complete: end_ns.is_some() && !is_killed,
            ending,
            lost_events: file.lost_events,
            refusal: file.refusal,
            damaged_chunks,
            coverage: Coverage {
                is_running: file.coverage.is_running && end_ns.is_none(),
                ..file.coverage
            },
            catalog,
            path: path.into(),
            file,
            scanned: streams,
        })
    }

    /// Whether it holds any call, kernel, copy or sample.
    pub fn has_events(&self) -> bool {
        self.catalog.has_events || !self.trees.is_empty() || self.has_samples()
    }

    /// Whether the program's threads have any sample.
    pub fn has_samples(&self) -> bool {
        self.sampler.as_ref().is_some_and(|overview| overview.samples() > 0)
    }

    /// Where the damage is, if it has any.
    pub fn damage(&self) -> Option<Damaged> {
        (self.damaged_chunks > 0)
            .then(|| Damaged { path: self.path.clone(), places: self.file.damage() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its API calls, ranges, kernels and copies are the function tracer's.
    pub fn tracer_owns_api(&self) -> bool {
        self.tracer.as_ref().is_some_and(|tracer| tracer.owns_api)
    }

    /// Whether no allocation, registration or free can be missing.
    pub(crate) fn has_all_memory_events(&self) -> bool {
        let has_lost = self.lost_events | self.damaged_chunks | self.coverage.whole_since_ns() > 0;
        !has_lost && !self.catalog.ledger.has_gap
    }

    /// If not, no visit finds one.
    pub fn may_have_open_kernels(&self) -> bool {
        !self.catalog.finished.has_all()
    }
}
