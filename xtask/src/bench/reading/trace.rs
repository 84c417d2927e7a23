//! Compares a Perfetto trace with what was recorded.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use xtask::perfetto::{PROBLEMS, query_all};
use xtask::script::Random;

use crate::bench::ranks::job::Totals;

const PACKET_TRACK_EVENT: u64 = 11;
const EVENT_TYPE: u64 = 9;
const EVENT_FLOW_IDS: u64 = 47;

/// With Perfetto's trace processor, which holds all of it in memory.
pub fn load(trace: &Path, totals: &Totals) -> Result<()> {
    let counts = "select count(*) slices, sum(dur < 0) open, \
        (select count(*) from flow join slice a on slice_out = a.id join slice b on slice_in = b.id \
            where a.name in ('hipLaunchKernel', 'hipMemcpyAsync') \
            and extract_arg(a.arg_set_id, 'debug.correlation_id') \
                = extract_arg(b.arg_set_id, 'debug.correlation_id')) arrows \
        from slice";
    let [found, problems] = query_all(trace, [counts, PROBLEMS])?;
    let (slices, arrows) = (totals.events() + totals.ranges, totals.kernels + totals.copies);
    let expected = [json!({"slices": slices, "open": 0, "arrows": arrows})];
    ensure!(found == expected, "the trace has {found:?}, not {expected:?}");
    ensure!(problems.is_empty(), "the trace has problems: {problems:?}");
    Ok(())
}

#[derive(Debug, Default, PartialEq)]
struct Counts {
    begins: u64,
    ends: u64,
    arrow_ends: u64,
    /// Zero if each arrow has two ends.
    unpaired: u64,
}

/// By walking its packets, at any size.
pub fn count(trace: &Path, totals: &Totals) -> Result<()> {
    let (mut file, mut buffer, mut found) = (File::open(trace)?, Vec::new(), Counts::default());
    while file.by_ref().take(1 << 20).read_to_end(&mut buffer)? > 0 {
        let mut rest = &buffer[..];
        while let Some((_, _, packet)) = take_field(&mut rest) {
            found.add(packet).context("a packet of the trace is malformed")?;
        }
        buffer.drain(..buffer.len() - rest.len());
    }
    if !buffer.is_empty() {
        bail!("the trace ends inside a packet");
    }
    let (slices, arrows) = (totals.events() + totals.ranges, totals.kernels + totals.copies);
    let expected = Counts { begins: slices, ends: slices, arrow_ends: 2 * arrows, unpaired: 0 };
    ensure!(found == expected, "the trace has {found:?}, not {expected:?}");
    Ok(())
}

impl Counts {
    fn add(&mut self, mut packet: &[u8]) -> Option<()> {
        while !packet.is_empty() {
            let (PACKET_TRACK_EVENT, _, mut event) = take_field(&mut packet)? else { continue };
            while !event.is_empty() {
                match take_field(&mut event)? {
                    (EVENT_TYPE, 1, _) => self.begins += 1,
                    (EVENT_TYPE, 2, _) => self.ends += 1,
                    (EVENT_FLOW_IDS, _, id) => {
                        self.arrow_ends += 1;
                        self.unpaired ^=
                            Random(u64::from_le_bytes(id.try_into().ok()?)).below(u64::MAX);
                    }
                    _ => {}
                }
            }
        }
        Some(())
    }
}

/// A whole field's number, and its value as a number or as bytes.
fn take_field<'a>(message: &mut &'a [u8]) -> Option<(u64, u64, &'a [u8])> {
    let mut rest = *message;
    let key = take_varint(&mut rest)?;
    let (value, length) = match key % 8 {
        0 => (take_varint(&mut rest)?, 0),
        1 => (0, 8),
        2 => (0, take_varint(&mut rest)?),
        _ => return None,
    };
    let bytes = rest.split_off(..length as usize)?;
    *message = rest;
    Some((key / 8, value, bytes))
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f).checked_shl(shift)?;
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
}
