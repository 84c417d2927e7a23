//! Decodes one chunk.

use super::packed::take_numbers;
use crate::format::{
    CALL_BYTES, MAX_OPERATIONS, PAGE_BYTES, kind, parse_body, tag, take_long, take_number,
};
use crate::links::Link;
use crate::record::Malformed;
use crate::{Dispatch, Launch, Record};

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
    /// A function, region or range of a timeline began. Frames have depths of their own, and they
    /// and the stream's calls nest properly.
    FrameEnter {
        /// Defined in the table of this stream's [`Record::Tree`].
        site: u32,
        /// 1 for an outermost frame.
        depth: u32,
        /// When it began.
        time_ns: u64,
        /// Whether it goes on from the frame last suspended or, with none, from before a `fork`.
        is_continued: bool,
    },
    /// A frame ended.
    FrameExit {
        /// That of its entry.
        depth: u32,
        /// When it ended.
        time_ns: u64,
        /// Whether it is only making way for the end of a frame around it.
        is_suspended: bool,
    },
    /// Anything else.
    Record(Record<'a>),
}

/// The frequent records that a read steps over. It does not see damage inside them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skipped {
    /// Every [`Record::Launch`].
    pub launches: bool,
    /// Every [`Record::Dispatch`].
    pub dispatches: bool,
}

/// Visits the events in the bytes that follow a chunk's header, up to any damage.
pub(super) fn decode(bytes: &[u8], visit: &mut impl FnMut(Event)) -> Result<(), Malformed> {
    decode_while(bytes, Skipped::default(), |_| true, visit)
}

/// Whether `rest`, which could not be decoded, may be the first part of a good record.
pub(super) fn is_torn(rest: &[u8]) -> bool {
    let lacks_body = |mut long| take_long(&mut long).is_none();
    rest.len() < CALL_BYTES || rest.strip_prefix(&[tag::LONG]).is_some_and(lacks_body)
}

/// Whether there is more in `rest`, which starts with the end of a chunk's records, than one record
/// that has yet to get its first byte. Then that end is zeros written over records.
pub(super) fn hides_records(rest: &[u8]) -> bool {
    static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];
    let mut after_long = rest.get(1..).unwrap_or_default();
    let long_bytes = take_long(&mut after_long).map_or(0, |_| rest.len() - after_long.len());
    let beyond = rest.get(long_bytes.max(CALL_BYTES)..).unwrap_or_default();
    beyond.chunks(PAGE_BYTES).any(|part| *part != ZEROS[..part.len()])
}

/// The same as [`decode`], which asks `goes_on` before each record, with the number of bytes
/// that are left.
#[inline(always)]
pub(super) fn decode_while(
    mut bytes: &[u8],
    skipped: Skipped,
    mut goes_on: impl FnMut(usize) -> bool,
    visit: &mut impl FnMut(Event),
) -> Result<(), Malformed> {
    let (mut time_ns, mut correlation_id, mut depth) = (0u64, 0u64, 0u32);
    let (mut last_operation, mut frames, mut frames_are_short) = (None, 0u32, false);
    while goes_on(bytes.len())
        && let Some(&first) = bytes.split_off_first()
    {
        // These are most of a GPU's recording, so they are tried first.
        if first == tag::LONG && visit_packed(&mut bytes, skipped, visit).is_some() {
            continue;
        }
        if let Some((site, delta_ns)) = take_frame(first, &mut bytes, frames_are_short)? {
            time_ns = time_ns.wrapping_add(delta_ns);
            if let Some(site) = site {
                frames = frames.wrapping_add(1);
                let is_continued = first == tag::FRAME_CONTINUE;
                visit(Event::FrameEnter { site, depth: frames, time_ns, is_continued });
            } else {
                let is_suspended = first == tag::FRAME_SUSPEND;
                visit(Event::FrameExit { depth: frames, time_ns, is_suspended });
                frames = frames.wrapping_sub(1);
            }
            continue;
        }
        let (is_entry, delta_ns) = match first {
            tag::QUICK_REPEAT.. => (true, u64::from(first - tag::QUICK_REPEAT)),
            tag::QUICK_EXIT.. => (false, u64::from(first - tag::QUICK_EXIT)),
            tag::ENTER => {
                let operation;
                (operation, bytes) = bytes.split_first_chunk().ok_or(Malformed)?;
                last_operation = Some(u16::from_le_bytes(*operation))
                    .filter(|&id| usize::from(id) < MAX_OPERATIONS);
                (true, take_delta(&mut bytes).ok_or(Malformed)?)
            }
            tag::EXIT => (false, take_delta(&mut bytes).ok_or(Malformed)?),
            tag::LONG => {
                let (kind, body) = take_long(&mut bytes).ok_or(Malformed)?;
                if kind == kind::SYNC {
                    let (numbers, _) = parse_body::<5>(body).ok_or(Malformed)?;
                    [time_ns, correlation_id, ..] = numbers;
                    [.., depth, frames, _] = numbers.map(|open| open as u32);
                    frames_are_short = numbers[4] != 0;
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

/// Takes a launch, a dispatch or a link of the usual form. Each has a call of `visit` to itself, so
/// that a visitor which is inlined has only the fields that it uses decoded.
#[inline(always)]
fn visit_packed(bytes: &mut &[u8], skipped: Skipped, visit: &mut impl FnMut(Event)) -> Option<()> {
    match *bytes.first()? {
        kind::LAUNCH if skipped.launches => skip(bytes)?,
        kind::DISPATCH if skipped.dispatches => skip(bytes)?,
        kind::LAUNCH => {
            visit(Event::Record(Record::Launch(Launch::from_numbers(take_numbers(bytes)?))));
        }
        kind::DISPATCH => {
            visit(Event::Record(Record::Dispatch(Dispatch::from_numbers(take_numbers(bytes)?))));
        }
        kind::LINK => {
            if let Some(link) = Link::from_numbers(take_numbers::<8>(bytes)?) {
                visit(Event::Record(Record::Link(link, &[])));
            }
        }
        _ => return None,
    }
    Some(())
}

#[inline(always)]
fn skip(bytes: &mut &[u8]) -> Option<()> {
    let mut rest = *bytes;
    take_long(&mut rest).map(|_| *bytes = rest)
}

/// The time since the last call's edge. It has one byte or two by chance, so no branch tells them apart.
#[inline(always)]
fn take_delta(bytes: &mut &[u8]) -> Option<u64> {
    match **bytes {
        [low, high, ..] if low & high < 0x80 => {
            let goes_on = low >> 7;
            *bytes = &bytes[1 + usize::from(goes_on)..];
            Some(u64::from(low & 0x7f) | u64::from(high * goes_on) << 7)
        }
        _ => take_number(bytes),
    }
}

/// The rest of a frame's record, if `first` starts one: the site of an entry, and the time.
#[inline(always)]
fn take_frame(
    first: u8,
    bytes: &mut &[u8],
    are_short: bool,
) -> Result<Option<(Option<u32>, u64)>, Malformed> {
    let split = |word: u64, bits: u32| (Some(word as u32 % (1 << bits)), word >> bits);
    Ok(Some(match first {
        tag::QUICK_REPEAT.. if are_short => {
            (Some(take_word::<2>(bytes)? as u32), (first - tag::QUICK_REPEAT).into())
        }
        tag::QUICK_EXIT.. if are_short => (None, (first - tag::QUICK_EXIT).into()),
        tag::FRAME_QUICK_ENTER => split(take_word::<3>(bytes)?, 12),
        tag::FRAME_ENTER | tag::FRAME_CONTINUE => split(take_word::<7>(bytes)?, 24),
        tag::FRAME_QUICK_EXIT => (None, take_word::<3>(bytes)?),
        tag::FRAME_EXIT | tag::FRAME_SUSPEND => (None, take_word::<7>(bytes)?),
        _ => return Ok(None),
    }))
}

#[inline(always)]
fn take_word<const BYTES: usize>(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let mut word = [0; 8];
    word[..BYTES].copy_from_slice(bytes.split_off(..BYTES).ok_or(Malformed)?);
    Ok(u64::from_le_bytes(word))
}
