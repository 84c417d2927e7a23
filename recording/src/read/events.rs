//! Decodes one chunk.

use crate::Record;
use crate::format::{MAX_OPERATIONS, kind, parse_body, tag, take_long, take_number};
use crate::record::Malformed;

/// What a stream holds, with absolute times.
///
/// An exit closes the open entry of the same depth. An event at a lower depth means that deeper
/// entries never returned, and an exit with no entry at its depth lost that entry or inherited it
/// through `fork`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// A call began.
    Enter {
        /// Named by an earlier [`Record::Operation`] of this stream.
        operation: u16,
        /// Unique in the process.
        correlation_id: u64,
        /// 1 for an outermost call.
        depth: u32,
        /// When it began.
        time_ns: u64,
    },
    /// A call returned.
    Exit {
        /// That of its entry.
        depth: u32,
        /// When it returned.
        time_ns: u64,
    },
    /// Anything else.
    Record(Record<'a>),
}

/// Visits the events in the bytes that follow a chunk's header, up to any damage.
pub(super) fn decode(mut bytes: &[u8], visit: &mut impl FnMut(Event)) -> Result<(), Malformed> {
    let (mut time_ns, mut correlation_id, mut depth) = (0u64, 0u64, 0u32);
    let mut last_operation = None;
    while let Some(&first) = bytes.split_off_first() {
        let (is_entry, delta_ns) = match first {
            tag::QUICK_REPEAT.. => (true, u64::from(first - tag::QUICK_REPEAT)),
            tag::QUICK_EXIT.. => (false, u64::from(first - tag::QUICK_EXIT)),
            tag::ENTER => {
                let operation;
                (operation, bytes) = bytes.split_first_chunk().ok_or(Malformed)?;
                last_operation = Some(u16::from_le_bytes(*operation))
                    .filter(|&id| usize::from(id) < MAX_OPERATIONS);
                (true, take_number(&mut bytes).ok_or(Malformed)?)
            }
            tag::EXIT => (false, take_number(&mut bytes).ok_or(Malformed)?),
            tag::LONG => {
                let (kind, body) = take_long(&mut bytes).ok_or(Malformed)?;
                if kind == kind::SYNC {
                    let ([time, correlation, open], _) = parse_body(body).ok_or(Malformed)?;
                    (time_ns, correlation_id, depth) = (time, correlation, open as u32);
                } else if let Some(record) = Record::decode(kind, body)? {
                    visit(Event::Record(record));
                }
                continue;
            }
            tag::END => break,
            _ => return Err(Malformed),
        };
        time_ns = time_ns.wrapping_add(delta_ns);
        if is_entry {
            depth = depth.wrapping_add(1);
            visit(Event::Enter {
                operation: last_operation.ok_or(Malformed)?,
                correlation_id,
                depth,
                time_ns,
            });
            correlation_id = correlation_id.wrapping_add(1);
        } else {
            visit(Event::Exit { depth, time_ns });
            depth = depth.wrapping_sub(1);
        }
    }
    Ok(())
}
