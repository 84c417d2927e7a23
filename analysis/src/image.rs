//! One process image, ready to be visited.

use std::path::{Path, PathBuf};

use roctap_recording::read::{Event, ProcessFile};
use roctap_recording::{Copy, Dispatch, Process, Record};

use crate::calls::CallStack;
use crate::ranges::Ranges;
use crate::{Catalog, Unreadable, Visitor};

/// What a process recorded between its start or an `exec`, and its end or the next `exec`.
///
/// If the process still runs, every visit sees only what was there when the image was opened.
#[derive(Debug)]
pub struct Image {
    /// Who wrote it.
    pub process: Process,
    /// Whether it ended in good order, by exiting or by `exec`.
    pub complete: bool,
    /// How many events its writers could not write.
    pub lost_events: u64,
    /// How many chunks of its file are missing, cut short or partly unreadable.
    pub damaged_chunks: u64,
    /// The names behind its ids.
    pub catalog: Catalog,
    path: PathBuf,
    file: ProcessFile,
    events_by_stream: Vec<u64>,
}

impl Image {
    pub(crate) fn open(path: &Path, has_successor: bool) -> Result<Self, Unreadable> {
        let file = ProcessFile::open(path).map_err(Unreadable::at(path))?;
        let mut catalog = Catalog::new();
        let mut damaged_chunks = file.damaged_chunks;
        let mut events_by_stream = Vec::new();
        for stream in &file.streams {
            let scanned = catalog.scan(&file, stream).map_err(Unreadable::at(path))?;
            damaged_chunks = damaged_chunks.saturating_add(scanned.damaged_chunks);
            events_by_stream.push(scanned.events);
        }
        Ok(Self {
            process: file.process.clone(),
            complete: has_successor || file.end_ns.is_some(),
            lost_events: file.lost_events,
            damaged_chunks,
            catalog,
            path: path.into(),
            file,
            events_by_stream,
        })
    }

    /// Streams every event to `visitor`.
    pub fn visit(&self, visitor: &mut impl Visitor) -> Result<(), Unreadable> {
        let mut ranges = Ranges::default();
        for (stream, &events) in self.file.streams.iter().zip(&self.events_by_stream) {
            let mut stack = CallStack::new(stream.thread, &self.catalog);
            let mut seen = 0;
            let read = self.file.read(stream, |event| {
                seen += 1;
                match event {
                    _ if seen > events => {}
                    Event::Enter { operation, correlation_id, depth, time_ns } => {
                        stack.enter(operation, correlation_id, depth, time_ns, visitor);
                    }
                    Event::Exit { depth, time_ns } => {
                        stack.exit(depth, time_ns, &mut ranges, visitor);
                    }
                    Event::FrameEnter { .. } | Event::FrameExit { .. } => {}
                    Event::Record(record) => self.visit_record(record, &mut stack, visitor),
                }
            });
            read.map_err(Unreadable::at(&self.path))?;
            stack.finish(visitor);
        }
        ranges.finish(visitor);
        Ok(())
    }

    fn visit_record<'a>(
        &'a self,
        record: Record,
        stack: &mut CallStack<'a>,
        visitor: &mut impl Visitor,
    ) {
        match (record, stack.innermost()) {
            (Record::Operation { id, name }, _) => {
                stack.define(id, self.catalog.operation_named(name));
            }
            (Record::Message(text), Some(frame)) => frame.message = text.into(),
            (Record::RangeId(id), Some(frame)) => frame.range_id = Some(id),
            (Record::Launch(launch), _) if !self.catalog.has_finished(launch.dispatch_id) => {
                visitor.open_kernel(&launch);
            }
            (Record::Dispatch(dispatch), _) => {
                let end_ns = dispatch.end_ns.max(dispatch.launch.time_ns);
                visitor.kernel(&Dispatch { end_ns, ..dispatch });
            }
            (Record::Copy(copy), _) => {
                visitor.copy(&Copy { end_ns: copy.end_ns.max(copy.start_ns), ..copy });
            }
            _ => {}
        }
    }
}
