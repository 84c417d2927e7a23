//! The call stacks from which kernels were launched.
//!
//! Each distinct stack is written once, and launches name it. Stacks and their modules may be defined
//! in any stream that has [`API_TRACE_TAG`].

use crate::format::{Long, NUMBER_BYTES, kind, parse_body, put_number, take_number};
use crate::record::Malformed;
use crate::samples::{CodeFrame, Cut, MAX_FRAMES};

/// The tag of the API tracer's chunks.
pub const API_TRACE_TAG: [u8; 4] = *b"apit";

/// A stack, or a use of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum LaunchStack<'a> {
    /// Gives a stack an id that is unique in the file.
    Defined { id: u32, cut: Cut, frames: Frames<'a> },
    /// A kernel was queued from a stack.
    Queued { id: u32, dispatch_id: u64 },
    /// Such a kernel finished. This says all that totals need, so a reader joins nothing.
    Finished { id: u32, kernel_id: u64, duration_ns: u64 },
}

/// A stack's frames as they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frames<'a>(&'a [u8]);

impl<'a> Frames<'a> {
    /// The most that one frame takes.
    pub const BYTES_EACH: usize = 2 * NUMBER_BYTES;

    /// `frames` are outermost first. This allocates only if `buffer` lacks room.
    pub fn encode(frames: &[CodeFrame], buffer: &'a mut Vec<u8>) -> Self {
        buffer.clear();
        let numbers = frames.iter().flat_map(|frame| [frame.module.into(), frame.offset]);
        numbers.for_each(|number| put_number(number, |byte| buffer.push(byte)));
        Self(buffer)
    }

    /// Those before any damage, up to [`MAX_FRAMES`].
    pub fn decode(self) -> Vec<CodeFrame> {
        let mut bytes = self.0;
        let next = || {
            let module = take_number(&mut bytes)?.try_into().ok()?;
            Some(CodeFrame { module, offset: take_number(&mut bytes)? })
        };
        std::iter::from_fn(next).take(MAX_FRAMES).collect()
    }
}

impl<'a> LaunchStack<'a> {
    pub(crate) fn encode(&self) -> Long<'a> {
        match *self {
            Self::Defined { id, cut, frames } => {
                Long::new(kind::LAUNCH_STACK, [id.into(), cut as u64], frames.0)
            }
            Self::Queued { id, dispatch_id } => {
                Long::new(kind::QUEUED_FROM, [id.into(), dispatch_id], &[])
            }
            Self::Finished { id, kernel_id, duration_ns } => {
                Long::new(kind::FINISHED_FROM, [id.into(), kernel_id, duration_ns], &[])
            }
        }
    }

    /// `kind` is one of the three.
    pub(crate) fn decode(kind: u8, body: &'a [u8]) -> Result<Self, Malformed> {
        let ([id, second, third], text) = parse_body(body).ok_or(Malformed)?;
        let id = id as u32;
        Ok(match kind {
            kind::LAUNCH_STACK => {
                Self::Defined { id, cut: Cut::from_number(second), frames: Frames(text) }
            }
            kind::QUEUED_FROM => Self::Queued { id, dispatch_id: second },
            _ => Self::Finished { id, kernel_id: second, duration_ns: third },
        })
    }
}
