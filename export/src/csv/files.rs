//! The files of one image: which there are, their columns, and which event goes where.

use std::io;
use std::path::{Path, PathBuf};

use roctap_analysis::job::Alignment;
use roctap_analysis::{
    Api, Call, Copy, Dispatch, Frame, FrameEnd, Image, Kind, Outcome, Range, Table, Visitor,
    copy_name,
};

use super::sheet::Sheet;

const API_COLUMNS: &[&str] = &[
    "Domain",
    "Function",
    "Process_Id",
    "Thread_Id",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
];

const KERNEL_COLUMNS: &[&str] = &[
    "Kind",
    "Agent_Id",
    "Queue_Id",
    "Stream_Id",
    "Thread_Id",
    "Dispatch_Id",
    "Kernel_Id",
    "Kernel_Name",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
    "LDS_Block_Size",
    "Scratch_Size",
    "VGPR_Count",
    "Accum_VGPR_Count",
    "SGPR_Count",
    "Workgroup_Size_X",
    "Workgroup_Size_Y",
    "Workgroup_Size_Z",
    "Grid_Size_X",
    "Grid_Size_Y",
    "Grid_Size_Z",
];

const COPY_COLUMNS: &[&str] = &[
    "Kind",
    "Direction",
    "Stream_Id",
    "Source_Agent_Id",
    "Destination_Agent_Id",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
];

const STATS_COLUMNS: &[&str] =
    &["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage", "MinNs", "MaxNs", "StdDev"];

/// A kernel's own record does not name its stream.
const STREAM_ID: u64 = 0;

/// The function tracer records a pushed range, and not the call that opened it.
const NO_CORRELATION_ID: u64 = 0;

/// An index into [`TOPICS`].
#[derive(Clone, Copy)]
enum Topic {
    Hip,
    Hsa,
    Marker,
    Rccl,
    Kernel,
    Copy,
    Mpi,
}

/// Each has a `_trace.csv` with these columns, and a `_stats.csv`.
const TOPICS: [(&str, &[&str]); 7] = [
    ("hip_api", API_COLUMNS),
    ("hsa_api", API_COLUMNS),
    ("marker_api", API_COLUMNS),
    ("rccl_api", API_COLUMNS),
    ("kernel", KERNEL_COLUMNS),
    ("memory_copy", COPY_COLUMNS),
    ("mpi_api", API_COLUMNS),
];

fn names_for(topic: &str) -> [String; 2] {
    [format!("{topic}_trace.csv"), format!("{topic}_stats.csv")]
}

/// The names of a set's files, without its prefix.
pub fn names(with_mpi: bool) -> impl Iterator<Item = String> {
    topics(with_mpi).flat_map(|(topic, _)| names_for(topic))
}

/// rocprofv3 has no files for MPI, so they are left out where they would be empty.
fn topics(with_mpi: bool) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    TOPICS.into_iter().take(Topic::Mpi as usize + usize::from(with_mpi))
}

struct TopicFiles {
    trace: Sheet,
    statistics: Table,
    statistics_path: PathBuf,
}

pub struct FileSet(Vec<TopicFiles>);

impl FileSet {
    pub fn create(directory: &Path, prefix: &str, with_mpi: bool) -> io::Result<Self> {
        let create = |(topic, columns)| {
            let [trace, statistics_path] =
                names_for(topic).map(|name| directory.join(format!("{prefix}{name}")));
            let trace = Sheet::create(&trace, columns)?;
            Ok(TopicFiles { trace, statistics: Table::default(), statistics_path })
        };
        topics(with_mpi).map(create).collect::<io::Result<_>>().map(Self)
    }

    pub fn rows_of<'a>(&'a mut self, image: &'a Image, clock: &'a Alignment) -> impl Visitor {
        Rows { files: self, image, clock }
    }

    /// Writes the statistics.
    pub fn finish(self) -> io::Result<()> {
        for TopicFiles { trace, statistics, statistics_path } in self.0 {
            trace.finish()?;
            let mut sheet = Sheet::create(&statistics_path, STATS_COLUMNS)?;
            let whole = statistics.total();
            for (name, row) in statistics.rows() {
                sheet.text(name).integers([row.calls, row.total_ns]);
                sheet.real(row.mean_ns(), 6).real(row.percent_of(&whole), 2);
                sheet.integers([row.min_ns, row.max_ns]).real(row.deviation_ns(), 6).end_row();
            }
            sheet.finish()?;
        }
        Ok(())
    }

    /// Counts an event in its topic's statistics, and gives the sheet for its row.
    fn count(&mut self, topic: Topic, name: &str, duration_ns: u64) -> &mut Sheet {
        let files = &mut self.0[topic as usize];
        files.statistics.add(name, duration_ns);
        &mut files.trace
    }
}

struct Rows<'a> {
    files: &'a mut FileSet,
    image: &'a Image,
    clock: &'a Alignment,
}

impl Rows<'_> {
    fn marker(&mut self, name: &str, thread: u32, [id, start_ns, end_ns]: [u64; 3]) {
        let row = self.files.count(Topic::Marker, name, end_ns - start_ns);
        row.text("MARKER_CORE_API").text(name).integers([self.image.process.pid, thread]);
        row.integers([id, self.clock.apply(start_ns), self.clock.apply(end_ns)]).end_row();
    }

    fn agent(&self, id: u64) -> String {
        let agent = self.image.catalog.agent(id);
        agent.map_or(String::new(), |agent| format!("Agent {}", agent.node))
    }
}

impl Visitor for Rows<'_> {
    fn call_ended(&mut self, call: &Call, outcome: Outcome, _message: &[u8]) {
        let (Outcome::Returned(end_ns), operation) = (outcome, call.operation) else { return };
        let topic = match operation.api {
            // An imported trace may have other domains, such as CUDA's.
            Api::Hip | Api::Other => Topic::Hip,
            Api::Hsa => Topic::Hsa,
            Api::Rccl => Topic::Rccl,
            Api::Mpi if self.files.0.len() < TOPICS.len() => return,
            Api::Mpi => Topic::Mpi,
            // A range has one row, in place of the calls at its ends.
            Api::Roctx if !operation.bounds_a_range() => Topic::Marker,
            Api::Roctx => return,
        };
        let row = self.files.count(topic, &operation.name, end_ns - call.start_ns);
        row.text(&operation.domain).text(&operation.name);
        row.integers([self.image.process.pid, call.thread]);
        row.integers([
            call.correlation_id,
            self.clock.apply(call.start_ns),
            self.clock.apply(end_ns),
        ])
        .end_row();
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        let Some(end_ns) = end_ns else { return };
        self.marker(&range.name, range.thread, [range.correlation_id, range.start_ns, end_ns]);
    }

    /// A range that was suspended has one row, at the end of its last frame.
    fn frame_ended(&mut self, frame: &Frame, end: FrameEnd) {
        if let (Kind::Range, Some(start_ns), FrameEnd::Ended(end_ns)) =
            (frame.callee.kind, frame.call_start_ns, end)
        {
            self.marker(&frame.callee.name, frame.thread, [NO_CORRELATION_ID, start_ns, end_ns]);
        }
    }

    fn kernel(&mut self, dispatch: &Dispatch) {
        let Dispatch { launch, end_ns, grid, workgroup, lds_bytes, scratch_bytes } = *dispatch;
        let symbol = self.image.catalog.kernel(launch.kernel_id);
        let (agent, kernel) = (self.agent(launch.agent_id), symbol.kernel);
        let row = self.files.count(Topic::Kernel, symbol.name(), end_ns - launch.time_ns);
        row.text("KERNEL_DISPATCH").text(&agent);
        row.integers([launch.queue_id, STREAM_ID, launch.thread.into()]);
        row.integers([launch.dispatch_id, launch.kernel_id]).text(symbol.name());
        row.integers([
            launch.correlation_id,
            self.clock.apply(launch.time_ns),
            self.clock.apply(end_ns),
        ]);
        row.integers([lds_bytes, scratch_bytes, kernel.vgprs, kernel.accum_vgprs, kernel.sgprs]);
        row.integers(workgroup).integers(grid).end_row();
    }

    fn copy(&mut self, copy: &Copy) {
        let name = copy_name(copy.direction);
        let [from, to] = [copy.source_agent_id, copy.destination_agent_id].map(|id| self.agent(id));
        let row = self.files.count(Topic::Copy, name, copy.end_ns - copy.start_ns);
        row.text("MEMORY_COPY").text(name).integers([STREAM_ID]).text(&from).text(&to);
        row.integers([
            copy.correlation_id,
            self.clock.apply(copy.start_ns),
            self.clock.apply(copy.end_ns),
        ])
        .end_row();
    }
}
