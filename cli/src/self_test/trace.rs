//! What the workload's recording holds.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use roctap_analysis::critical::{self, Question};
use roctap_analysis::{Call, Catalog, Copy, Dispatch, Launch, Outcome, Range, Recording, Visitor};

#[derive(Default)]
pub struct Trace {
    pub is_complete: bool,
    pub lost_events: u64,
    pub damaged_chunks: u64,
    pub open_kernels: u64,
    pub has_samples: bool,
    /// Why no critical path comes of its dependencies.
    pub path_fault: Option<String>,
    /// By thread, the HIP calls that returned and are not inside another, in order.
    pub calls: HashMap<u32, Vec<Recorded>>,
    /// Each with its end.
    pub ranges: Vec<(Range, Option<u64>)>,
    /// By correlation id.
    pub work: HashMap<u64, Vec<Work>>,
}

pub struct Recorded {
    pub name: String,
    pub correlation_id: u64,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// A kernel or a copy.
pub struct Work {
    pub thread: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub kind: Kind,
}

pub enum Kind {
    Kernel { name: String, agent_id: u64 },
    Copy { bytes: u64 },
}

impl Trace {
    pub fn read(directory: &Path) -> Result<Self> {
        let recording = Recording::open(directory)?;
        let images = recording.images().collect::<Result<Vec<_>, _>>()?;
        // A runtime may run a linker or another program, which calls nothing that is traced.
        let image = images.iter().max_by_key(|image| image.catalog.operations().len());
        let image = image.context("it holds no process")?;
        let question = Question { pid: Some(image.process.pid), ..Question::default() };
        let mut trace = Self {
            is_complete: image.complete,
            lost_events: image.lost_events,
            damaged_chunks: image.damaged_chunks,
            has_samples: image.has_samples(),
            path_fault: match image.has_links {
                true => critical::ask(&recording, &question).err().map(|why| why.to_string()),
                false => Some("no dependencies were recorded".into()),
            },
            ..Self::default()
        };
        image.visit(&mut Reader { trace: &mut trace, catalog: &image.catalog, depth: 0 })?;
        Ok(trace)
    }
}

struct Reader<'a> {
    trace: &'a mut Trace,
    catalog: &'a Catalog,
    /// How many calls of any runtime are open.
    depth: usize,
}

impl Visitor for Reader<'_> {
    fn call_entered(&mut self, _: &Call) {
        self.depth += 1;
    }

    fn call_ended(&mut self, call: &Call, outcome: Outcome, _: &[u8]) {
        self.depth -= 1;
        let &Call { operation, thread, correlation_id, start_ns } = call;
        if let Outcome::Returned(end_ns) = outcome
            && self.depth == 0
            && operation.name.starts_with("hip")
        {
            let call = Recorded { name: operation.name.clone(), correlation_id, start_ns, end_ns };
            self.trace.calls.entry(thread).or_default().push(call);
        }
    }

    fn range(&mut self, range: &Range, end_ns: Option<u64>) {
        self.trace.ranges.push((range.clone(), end_ns));
    }

    fn kernel(&mut self, &Dispatch { launch, end_ns, .. }: &Dispatch) {
        let Launch { correlation_id, thread, kernel_id, agent_id, time_ns, .. } = launch;
        let kind = Kind::Kernel { name: self.catalog.kernel(kernel_id).name().into(), agent_id };
        let work = Work { thread, start_ns: time_ns, end_ns, kind };
        self.trace.work.entry(correlation_id).or_default().push(work);
    }

    fn open_kernel(&mut self, _: &Launch) {
        self.trace.open_kernels += 1;
    }

    fn copy(&mut self, &Copy { correlation_id, thread, bytes, start_ns, end_ns, .. }: &Copy) {
        let work = Work { thread, start_ns, end_ns, kind: Kind::Copy { bytes } };
        self.trace.work.entry(correlation_id).or_default().push(work);
    }
}
