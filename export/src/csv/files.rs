//! The files of one process: which there are, and which event goes where.

use std::io;

use roctap_analysis::job::Alignment;
use roctap_analysis::{Api, Copy, Dispatch, Image, Operation, RangeKind, Table, copy_name};

use super::sheet::Sheet;
use super::traces::{self, API_COLUMNS, COPY_COLUMNS, KERNEL_COLUMNS};
use super::{Draft, statistics};
use crate::Error;
use crate::rocprof::{self, Sink, Span};

/// Which of rocprofv3's tables to write.
#[derive(Clone, Copy)]
pub struct Tables {
    /// The `_trace.csv` files, with a row for each event.
    pub traces: bool,
    /// The `_stats.csv` files, with a row for each name.
    pub statistics: bool,
}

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

/// What its two files start with, its row in [`DOMAIN_STATS`], and the columns of its trace.
const TOPICS: [(&str, &str, &[&str]); 7] = [
    ("hip_api", "HIP_API", API_COLUMNS),
    ("hsa_api", "HSA_API", API_COLUMNS),
    ("marker_api", "MARKER_API", API_COLUMNS),
    ("rccl_api", "RCCL_API", API_COLUMNS),
    ("kernel", "KERNEL_DISPATCH", KERNEL_COLUMNS),
    ("memory_copy", "MEMORY_COPY", COPY_COLUMNS),
    ("mpi_api", "MPI_API", API_COLUMNS),
];

const DOMAIN_STATS: &str = "domain_stats.csv";

fn names_for(topic: &str) -> [String; 2] {
    [format!("{topic}_trace.csv"), format!("{topic}_stats.csv")]
}

/// The names that a set's files may have, without its prefix.
pub fn names() -> impl Iterator<Item = String> {
    TOPICS.into_iter().flat_map(|(topic, ..)| names_for(topic)).chain([DOMAIN_STATS.into()])
}

pub struct Drafted {
    pub name: String,
    pub has_rows: bool,
}

struct TopicFiles {
    trace: Option<Sheet>,
    statistics: Table,
}

pub struct FileSet<'a> {
    draft: Draft<'a>,
    tables: Tables,
    /// rocprofv3 has no files for MPI, so the last topic is there only once an image has such calls.
    topics: Vec<TopicFiles>,
}

impl<'a> FileSet<'a> {
    pub fn create(draft: Draft<'a>, tables: Tables) -> io::Result<Self> {
        let mut set = Self { draft, tables, topics: Vec::new() };
        set.open_through(Topic::Copy)?;
        Ok(set)
    }

    pub fn add(&mut self, image: &Image, clock: &Alignment) -> Result<(), Error> {
        if image.catalog.operations().iter().any(|it| it.api == Api::Mpi) {
            self.open_through(Topic::Mpi)?;
        }
        rocprof::visit(image, clock, &mut Rows { topics: &mut self.topics, image })
    }

    /// Writes the statistics.
    pub fn finish(self) -> io::Result<Vec<Drafted>> {
        let (mut drafted, mut domains, mut tables) = (Vec::new(), Table::default(), Vec::new());
        for (TopicFiles { trace, statistics }, (topic, domain, _)) in
            self.topics.into_iter().zip(TOPICS)
        {
            let ([name, statistics_name], total) = (names_for(topic), statistics.total());
            if let Some(trace) = trace {
                trace.finish()?;
                drafted.push(Drafted { name, has_rows: total.calls > 0 });
            }
            domains.merge(domain.to_owned(), &total);
            tables.push((statistics_name, statistics));
        }
        tables.push((DOMAIN_STATS.into(), domains));
        for (name, table) in tables.into_iter().filter(|_| self.tables.statistics) {
            statistics::write(&table, &(self.draft)(&name))?;
            drafted.push(Drafted { name, has_rows: table.total().calls > 0 });
        }
        Ok(drafted)
    }

    fn open_through(&mut self, last: Topic) -> io::Result<()> {
        for (topic, _, columns) in TOPICS.iter().take(last as usize + 1).skip(self.topics.len()) {
            let create = || Sheet::create(&(self.draft)(&names_for(topic)[0]), columns);
            let trace = self.tables.traces.then(create).transpose()?;
            self.topics.push(TopicFiles { trace, statistics: Table::default() });
        }
        Ok(())
    }
}

struct Rows<'a> {
    topics: &'a mut [TopicFiles],
    image: &'a Image,
}

impl Rows<'_> {
    /// Counts an event in its topic's statistics, and has `row` add it to the trace.
    fn add(&mut self, topic: Topic, name: &str, span: Span, row: impl FnOnce(&mut Sheet)) {
        let Some(files) = self.topics.get_mut(topic as usize) else { return };
        files.statistics.add(name, span.duration_ns);
        if let Some(sheet) = &mut files.trace {
            row(sheet);
        }
    }
}

impl Sink for Rows<'_> {
    fn call(&mut self, Operation { api, domain, name, .. }: &Operation, span: Span) {
        let topic = match api {
            // An imported trace may have other domains, such as CUDA's.
            Api::Hip | Api::Other => Topic::Hip,
            Api::Hsa => Topic::Hsa,
            Api::Rccl => Topic::Rccl,
            Api::Mpi => Topic::Mpi,
            Api::Roctx => Topic::Marker,
        };
        let pid = self.image.process.pid;
        self.add(topic, name, span, |sheet| traces::call(sheet, domain, name, pid, span));
    }

    fn marker(&mut self, _kind: RangeKind, message: &str, span: Span) {
        let (domain, pid) = ("MARKER_CORE_API", self.image.process.pid);
        self.add(Topic::Marker, message, span, |it| traces::call(it, domain, message, pid, span));
    }

    fn kernel(&mut self, dispatch: &Dispatch, stream: u64, span: Span) {
        let catalog = &self.image.catalog;
        let name = catalog.kernel(dispatch.launch.kernel_id).name();
        self.add(Topic::Kernel, name, span, |sheet| {
            traces::kernel(sheet, catalog, dispatch, stream, span)
        });
    }

    fn copy(&mut self, copy: &Copy, stream: u64, span: Span) {
        let (catalog, name) = (&self.image.catalog, copy_name(copy.direction));
        self.add(Topic::Copy, name, span, |sheet| traces::copy(sheet, catalog, copy, stream, span));
    }
}
