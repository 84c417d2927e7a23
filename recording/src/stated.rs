//! What an importer states outright, where a plugin would record the calls that did it.

use crate::format::{Long, kind, parse_body};
use crate::record::Malformed;

/// The tag of an importer's chunks, other than those of its links.
pub const IMPORT_TAG: [u8; 4] = *b"impt";

/// One end of a range of this stream's thread, or a mark. Those that begin one carry its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RangeEdge {
    /// Which end of what kind of range.
    pub edge: Edge,
    /// When.
    pub time_ns: u64,
    /// What the trace gives the range, or 0.
    pub correlation_id: u64,
    /// Pairs a start with its stop, and is unique in the file.
    pub id: u64,
}

/// Each does what the ROCTx function of that name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Edge {
    Push = 1,
    Pop = 2,
    Start = 3,
    Stop = 4,
    Mark = 5,
}

impl RangeEdge {
    pub(crate) fn encode<'a>(&self, name: &'a [u8]) -> Long<'a> {
        let numbers = [self.edge as u64, self.time_ns, self.correlation_id, self.id];
        Long::new(kind::RANGE_EDGE, numbers, name)
    }

    /// `Ok(None)` is an edge from a later release.
    pub(crate) fn decode(body: &[u8]) -> Result<Option<(Self, &[u8])>, Malformed> {
        let ([number, time_ns, correlation_id, id], name) = parse_body(body).ok_or(Malformed)?;
        let edges = [Edge::Push, Edge::Pop, Edge::Start, Edge::Stop, Edge::Mark];
        let edge = edges.into_iter().find(|&edge| edge as u64 == number);
        Ok(edge.map(|edge| (Self { edge, time_ns, correlation_id, id }, name)))
    }
}
