//! Makes streams that read like any others out of what a flight recorder has left.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use super::index::{self, Extent, Search, StreamIndex};
use super::{Event, events, live};
use crate::Record;
use crate::format::{chunk, kind, parse_body, tag, take_long};

/// The names of one plugin's operations.
type Operations = Arc<Vec<(u16, Vec<u8>)>>;

/// What a stream would have said in chunks that are gone, or that never held it.
#[derive(Debug)]
pub(super) struct Prelude {
    operations: Operations,
    /// If the stream has lost its beginning.
    preamble: Option<Preamble>,
}

#[derive(Debug)]
struct Preamble {
    time_ns: u64,
    tree: Option<u32>,
    name: Vec<u8>,
    is_name_chosen: bool,
}

impl Prelude {
    pub fn visit(&self, mut visit: impl FnMut(Event)) {
        let mut visit = |record| visit(Event::Record(record));
        if let Some(Preamble { tree, name, is_name_chosen, .. }) = &self.preamble {
            // A stream's first name is the system's, and any other the program's.
            let times = usize::from(!name.is_empty()) + usize::from(*is_name_chosen);
            (0..times).for_each(|_| visit(Record::ThreadName(name)));
            tree.iter().for_each(|&id| visit(Record::Tree { id, is_timeline: true }));
        }
        self.operations.iter().for_each(|(id, name)| visit(Record::Operation { id: *id, name }));
    }
}

/// Cuts each stream to its tail, and gives the time from which all tails are whole. With `is_live`, the
/// tails are copied.
pub(super) fn assemble(
    streams: &mut Vec<StreamIndex>,
    file: &File,
    is_live: bool,
) -> io::Result<u64> {
    let is_definitions = |stream: &mut StreamIndex| stream.thread == chunk::DEFINITIONS_THREAD;
    let mut definitions = Vec::from_iter(streams.extract_if(.., is_definitions));
    // What defines is older than what uses it, and so is taken later.
    for stream in streams.iter_mut().rev() {
        cut_to_tail(stream, file, is_live)?;
    }
    if is_live {
        definitions = index::scan(file, true, Search::Quick)?
            .streams
            .extract_if(.., is_definitions)
            .collect();
        definitions.iter_mut().try_for_each(|stream| live::freeze(stream, file, true))?;
    }
    let operations = operations_in(&definitions, file)?;

    let mut whole_since_ns = 0;
    for stream in streams.iter_mut() {
        let Some(first) = stream.chunks.first() else { continue };
        let is_cut = first.header.sequence != 0;
        match preamble_of(first, file)? {
            Some(preamble) => {
                let preamble = is_cut.then_some(preamble);
                whole_since_ns = whole_since_ns.max(preamble.as_ref().map_or(0, |it| it.time_ns));
                let operations = operations.get(&stream.plugin).cloned().unwrap_or_default();
                stream.prelude = Some(Arc::new(Prelude { operations, preamble }));
            }
            // The rest of an ended thread's table, whose timeline has gone before it.
            None if is_cut => stream.chunks.clear(),
            None => {}
        }
    }
    streams.splice(..0, definitions.into_iter().map(|stream| StreamIndex { thread: 0, ..stream }));
    Ok(whole_since_ns)
}

fn cut_to_tail(stream: &mut StreamIndex, file: &File, is_live: bool) -> io::Result<()> {
    // A kill may leave a chunk that was next to go. A search may miss one that was just started, and
    // find the next.
    let mut runs = stream.chunks.chunk_by(Extent::is_followed_by);
    let run = if is_live { runs.max_by_key(|run| run.len()) } else { runs.next_back() };
    stream.chunks = run.unwrap_or_default().to_vec();
    if !is_live {
        return Ok(());
    }
    // The newest first, so that what the writer takes meanwhile is the beginning.
    let (mut bytes, mut copied, last) = (Vec::new(), 0, stream.chunks.len() - 1);
    for (position, extent) in stream.chunks.iter_mut().enumerate().rev() {
        match position == last {
            true => bytes = live::load_committed(extent, file)?,
            false => extent.load(file, &mut bytes)?,
        }
        if !extent.is_intact(file)? {
            break;
        }
        live::replace(extent, &bytes);
        copied += 1;
    }
    stream.chunks.drain(..last + 1 - copied);
    Ok(())
}

fn operations_in(
    definitions: &[StreamIndex],
    file: &File,
) -> io::Result<HashMap<[u8; 4], Operations>> {
    let (mut all, mut bytes) = (HashMap::<_, Operations>::new(), Vec::new());
    for stream in definitions {
        let names = Arc::make_mut(all.entry(stream.plugin).or_default());
        for extent in &stream.chunks {
            extent.load(file, &mut bytes)?;
            let _ = events::decode(&bytes, &mut |event| {
                if let Event::Record(Record::Operation { id, name }) = event {
                    names.push((id, name.into()));
                }
            });
        }
    }
    for names in all.values_mut().map(Arc::make_mut) {
        names.sort();
        names.dedup_by_key(|(id, _)| *id);
    }
    Ok(all)
}

fn preamble_of(extent: &Extent, file: &File) -> io::Result<Option<Preamble>> {
    let mut bytes = Vec::new();
    extent.load(file, &mut bytes)?;
    let parse = || {
        let (found, body) = take_long(&mut bytes.strip_prefix(&[tag::LONG])?)?;
        let ([time_ns, tree, is_chosen], name) =
            parse_body(body).filter(|_| found == kind::PREAMBLE)?;
        let tree = tree.checked_sub(1).map(|id| id as u32);
        Some(Preamble { time_ns, tree, name: name.into(), is_name_chosen: is_chosen != 0 })
    };
    Ok(parse())
}
