//! The records of calls, ranges, kernels and copies, which refer to their names by number.

use roctap_recording::{Copy, Dispatch};

use crate::json::{Json, Kind, Result};
use crate::rocprof::links::Arguments;
use crate::rocprof::run::{NO_AGENT, Stamp};

/// The fields of every kind of record. Each kind has only some.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub kind: Option<usize>,
    pub operation: Option<usize>,
    pub arguments: Arguments,
    pub dispatch: Dispatch,
    pub copy: Copy,
    pub stream_id: Option<u64>,
    thread: u32,
    correlation_id: u64,
    begin_ns: Option<u64>,
    end_ns: Option<u64>,
}

impl Record {
    /// `room` is reused for each argument's name and value.
    pub fn read(json: &mut Json, room: &mut [Vec<u8>; 2]) -> Result<Self> {
        let mut record = Self::default();
        record.dispatch.launch.agent_id = NO_AGENT;
        (record.copy.source_agent_id, record.copy.destination_agent_id) = (NO_AGENT, NO_AGENT);
        record.read_fields(json, room)?;
        Ok(record)
    }

    pub fn stamp(&self) -> std::result::Result<Stamp, String> {
        let missing = |field| format!("its `{field}` is missing, or not a whole number");
        let begin_ns = self.begin_ns.ok_or_else(|| missing("start_timestamp"))?;
        let end_ns = self.end_ns.ok_or_else(|| missing("end_timestamp"))?;
        Stamp { thread: self.thread, correlation_id: self.correlation_id, begin_ns, end_ns }
            .checked()
    }

    /// No two levels share a key that matters, so the nested objects are read as part of the record.
    fn read_fields(&mut self, json: &mut Json, room: &mut [Vec<u8>; 2]) -> Result<()> {
        if !json.object()? {
            return Ok(());
        }
        while let Some(key) = json.key()? {
            let (dispatch, copy) = (&mut self.dispatch, &mut self.copy);
            match key {
                b"kind" => self.kind = json.integer()?,
                b"operation" => self.operation = json.integer()?,
                b"thread_id" => self.thread = number(json)?,
                b"correlation_id" => self.correlation_id = field(json, b"internal")?.unwrap_or(0),
                b"start_timestamp" => self.begin_ns = json.integer()?,
                b"end_timestamp" => self.end_ns = json.integer()?,
                b"stream_id" => self.stream_id = handle(json)?,
                b"dispatch_info" | b"dispatch_data" => self.read_fields(json, room)?,
                b"agent_id" => dispatch.launch.agent_id = handle(json)?.unwrap_or(NO_AGENT),
                b"queue_id" => dispatch.launch.queue_id = handle(json)?.unwrap_or(0),
                b"kernel_id" => dispatch.launch.kernel_id = number(json)?,
                b"dispatch_id" => dispatch.launch.dispatch_id = number(json)?,
                b"private_segment_size" => dispatch.scratch_bytes = number(json)?,
                b"group_segment_size" => dispatch.lds_bytes = number(json)?,
                b"workgroup_size" => dispatch.workgroup = dimensions(json)?,
                b"grid_size" => dispatch.grid = dimensions(json)?,
                b"src_agent_id" => copy.source_agent_id = handle(json)?.unwrap_or(NO_AGENT),
                b"dst_agent_id" => copy.destination_agent_id = handle(json)?.unwrap_or(NO_AGENT),
                b"bytes" => copy.bytes = number(json)?,
                b"args" => self.read_arguments(json, room)?,
                // It is a union, of which an error code fills half.
                b"retval" => {
                    let value = field(json, b"uint64_t_retval")?;
                    self.arguments.succeeded = value.map(|value| value as u32 == 0);
                }
                _ => json.skip()?,
            }
        }
        Ok(())
    }

    fn read_arguments(&mut self, json: &mut Json, [name, value]: &mut [Vec<u8>; 2]) -> Result<()> {
        each_object(json, |json| {
            name.clear();
            value.clear();
            while let Some(key) = json.key()? {
                match key {
                    b"name" => name.extend_from_slice(json.bytes()?),
                    b"value" => value.extend_from_slice(json.bytes()?),
                    _ => json.skip()?,
                }
            }
            self.arguments.set(name, value);
            Ok(())
        })
    }
}

/// Enters each object of an array, which `read` must read to its end.
pub fn each_object(json: &mut Json, mut read: impl FnMut(&mut Json) -> Result<()>) -> Result<()> {
    if json.array()? {
        while json.element()? {
            if json.object()? {
                read(json)?;
            }
        }
    }
    Ok(())
}

/// 0 for anything but a number that fits.
pub fn number<T: TryFrom<i128> + Default>(json: &mut Json) -> Result<T> {
    Ok(json.integer()?.unwrap_or_default())
}

/// The number in `{"handle": 7}`.
pub fn handle(json: &mut Json) -> Result<Option<u64>> {
    field(json, b"handle")
}

/// One number of an object, or a number in the object's place.
fn field(json: &mut Json, name: &[u8]) -> Result<Option<u64>> {
    if json.peek()? != Kind::Object {
        return json.integer();
    }
    let mut value = None;
    json.object()?;
    while let Some(key) = json.key()? {
        match key == name {
            true => value = json.integer()?,
            false => json.skip()?,
        }
    }
    Ok(value)
}

fn dimensions(json: &mut Json) -> Result<[u32; 3]> {
    let mut sizes = [0; 3];
    if json.object()? {
        while let Some(key) = json.key()? {
            match *key {
                [axis @ b'x'..=b'z'] => sizes[usize::from(axis - b'x')] = number(json)?,
                _ => json.skip()?,
            }
        }
    }
    Ok(sizes)
}
