//! Decodes one chunk.

use crate::Record;
use crate::format::{kind, parse_body, split_long, word};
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
    while let Some((first, mut rest)) = bytes.split_first_chunk() {
        let first = u32::from_le_bytes(*first);
        match first & word::TAG_MASK {
            word::ENTER => {
                let (operation, delta_ns) = word::enter_parts(first);
                time_ns = time_ns.wrapping_add(delta_ns);
                depth = depth.wrapping_add(1);
                visit(Event::Enter { operation, correlation_id, depth, time_ns });
                correlation_id = correlation_id.wrapping_add(1);
            }
            word::EXIT => {
                time_ns = time_ns.wrapping_add(word::exit_delta_ns(first));
                visit(Event::Exit { depth, time_ns });
                depth = depth.wrapping_sub(1);
            }
            word::LONG => {
                let (kind, body, after) = split_long(bytes).ok_or(Malformed)?;
                if kind == kind::SYNC {
                    let ([time, correlation, open], _) = parse_body(body).ok_or(Malformed)?;
                    (time_ns, correlation_id, depth) = (time, correlation, open as u32);
                } else if let Some(record) = Record::decode(kind, body)? {
                    visit(Event::Record(record));
                }
                rest = after;
            }
            _ if first == 0 => break,
            _ => return Err(Malformed),
        }
        bytes = rest;
    }
    Ok(())
}
