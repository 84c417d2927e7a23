//! Turns a line from the kernel driver into the record that tools get.
//!
//! A line is `EVENT TIME -PID` and then the event's own fields, as `linux/kfd_ioctl.h` lists them.
//! Drivers add fields at the end without a new version, so unknown ones there are ignored.

use std::str::SplitAsciiWhitespace;

use roctap_plugin_api::abi::*;

pub type Migration = rocprofiler_buffer_tracing_kfd_event_page_migrate_record_t;
pub type Fault = rocprofiler_buffer_tracing_kfd_event_page_fault_record_t;
pub type Queue = rocprofiler_buffer_tracing_kfd_event_queue_record_t;
pub type Unmap = rocprofiler_buffer_tracing_kfd_event_unmap_from_gpu_record_t;
pub type Dropped = rocprofiler_buffer_tracing_kfd_event_dropped_events_record_t;

const MIGRATION_START: u64 = 5;
const MIGRATION_END: u64 = 6;
const FAULT_START: u64 = 7;
const FAULT_END: u64 = 8;
const QUEUE_EVICTION: u64 = 9;
const QUEUE_RESTORE: u64 = 10;
const UNMAP: u64 = 11;
const DROPPED: u64 = 14;

/// What to ask the driver for: event N is bit N - 1.
pub const MASK: u64 = ((1 << UNMAP) - (1 << (MIGRATION_START - 1))) | 1 << (DROPPED - 1);

const PAGE_BYTES: u64 = 4096;

#[derive(Debug)]
pub enum Event {
    Migration(Migration),
    Fault(Fault),
    Queue(Queue),
    Unmap(Unmap),
    Dropped(Dropped),
}

/// Finds an agent by the driver's id for it, which is 0 for system memory.
pub type AgentOf = fn(u64) -> rocprofiler_agent_id_t;

/// `None` if the line is malformed, or of an event or a cause that the ABI has no name for.
pub fn parse(line: &[u8], agent_of: AgentOf) -> Option<Event> {
    let mut fields =
        Fields { words: str::from_utf8(line).ok()?.split_ascii_whitespace(), agent_of };
    let event = hex(fields.word()?)?;
    let timestamp = crate::gpu::times::from_driver(fields.word()?.parse().ok()?);
    let pid = fields.word()?.strip_prefix('-')?.parse().ok()?;
    macro_rules! record {
        ($type:ident, $kind:ident, $($rest:tt)*) => {
            Some(Event::$type($type { size: size_of::<$type>() as u64, kind: $kind, timestamp, pid, $($rest)* }))
        };
    }
    match event {
        MIGRATION_START | MIGRATION_END => {
            let [start_address, end_address] = fields.range()?;
            let [src_agent, dst_agent] = fields.agents("->")?;
            let (operation, [prefetch_agent, preferred_agent], error_code) = match event {
                MIGRATION_START => {
                    let hints = fields.agents(":")?;
                    (fields.cause(ROCPROFILER_KFD_EVENT_PAGE_MIGRATE_TTM_EVICTION)?, hints, 0)
                }
                _ => {
                    let _cause = fields.word()?;
                    // Older drivers give no error code.
                    let error = fields.word().map_or(Ok(0), str::parse).ok()?;
                    (ROCPROFILER_KFD_EVENT_PAGE_MIGRATE_END, Default::default(), error)
                }
            };
            record! { Migration, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_PAGE_MIGRATE,
                operation, start_address, end_address, src_agent, dst_agent, prefetch_agent,
                preferred_agent, error_code
            }
        }
        FAULT_START | FAULT_END => {
            let (page, node) = fields.page_and_number()?;
            let operation = match (event, fields.word()?) {
                (FAULT_START, "R") => ROCPROFILER_KFD_EVENT_PAGE_FAULT_START_READ_FAULT,
                (FAULT_START, "W") => ROCPROFILER_KFD_EVENT_PAGE_FAULT_START_WRITE_FAULT,
                (FAULT_END, "M") => ROCPROFILER_KFD_EVENT_PAGE_FAULT_END_PAGE_MIGRATED,
                (FAULT_END, "U") => ROCPROFILER_KFD_EVENT_PAGE_FAULT_END_PAGE_UPDATED,
                _ => return None,
            };
            record! { Fault, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_PAGE_FAULT,
                operation, agent_id: agent_of(node), address: address_of(page)?
            }
        }
        QUEUE_EVICTION | QUEUE_RESTORE => {
            let agent_id = fields.agent()?;
            let operation = match event {
                QUEUE_EVICTION => fields.cause(ROCPROFILER_KFD_EVENT_QUEUE_EVICT_CRIU_RESTORE)?,
                // Drivers have marked a plain restore with nothing, a NUL byte and a zero.
                _ => match fields.word() {
                    None | Some("\0" | "0") => ROCPROFILER_KFD_EVENT_QUEUE_RESTORE,
                    Some("R") => ROCPROFILER_KFD_EVENT_QUEUE_RESTORE_RESCHEDULED,
                    Some(_) => return None,
                },
            };
            record! { Queue, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_QUEUE, operation, agent_id }
        }
        UNMAP => {
            let ([start_address, end_address], agent_id) = (fields.range()?, fields.agent()?);
            let operation = fields.cause(ROCPROFILER_KFD_EVENT_UNMAP_FROM_GPU_UNMAP_FROM_CPU)?;
            record! { Unmap, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_UNMAP_FROM_GPU,
                operation, agent_id, start_address, end_address
            }
        }
        DROPPED => record! { Dropped, ROCPROFILER_BUFFER_TRACING_KFD_EVENT_DROPPED_EVENTS,
            operation: ROCPROFILER_KFD_EVENT_DROPPED_EVENTS, count: fields.word()?.parse().ok()?
        },
        _ => None,
    }
}

struct Fields<'a> {
    words: SplitAsciiWhitespace<'a>,
    agent_of: AgentOf,
}

impl<'a> Fields<'a> {
    fn word(&mut self) -> Option<&'a str> {
        self.words.next()
    }

    /// The driver numbers causes as the ABI numbers operations, from 0 to `last`.
    fn cause(&mut self, last: i32) -> Option<i32> {
        self.word()?.parse().ok().filter(|cause| (0..=last).contains(cause))
    }

    fn agent(&mut self) -> Option<rocprofiler_agent_id_t> {
        hex(self.word()?).map(self.agent_of)
    }

    fn agents(&mut self, separator: &str) -> Option<[rocprofiler_agent_id_t; 2]> {
        let (first, second) = self.word()?.split_once(separator)?;
        Some([hex(first)?, hex(second)?].map(self.agent_of))
    }

    /// `@PAGE(NUMBER)`.
    fn page_and_number(&mut self) -> Option<(u64, u64)> {
        let (page, number) = self.word()?.strip_prefix('@')?.strip_suffix(')')?.split_once('(')?;
        Some((hex(page)?, hex(number)?))
    }

    fn range(&mut self) -> Option<[rocprofiler_address_t; 2]> {
        let (first, count) = self.page_and_number()?;
        Some([address_of(first)?, address_of(first.checked_add(count)?)?])
    }
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

fn address_of(page: u64) -> Option<rocprofiler_address_t> {
    page.checked_mul(PAGE_BYTES).map(|handle| rocprofiler_address_t { handle })
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn parsed(line: &str) -> Option<Event> {
        parse(line.as_bytes(), |handle| rocprofiler_agent_id_t { handle })
    }

    const LINES: [&str; 8] = [
        "5 10 -7 @7f00(20) 0->3e8 3e8:ffffffff 1",
        "6 11 -7 @7f00(20) 0->3e8 1",
        "7 12 -7 @7f00(3e8) W",
        "8 13 -7 @7f00(3e8) U",
        "9 14 -7 3e8 5",
        "a 15 -7 3e8",
        "b 16 -7 @7f00(20) 3e8 2",
        "e 17 -7 42",
    ];

    #[test]
    fn the_mask_asks_for_the_events_that_parse() {
        let bit = |line: &str| 1 << (hex(&line[..1]).unwrap() - 1);
        assert!(LINES.iter().all(|line| parsed(line).is_some()));
        assert_eq!(LINES.into_iter().map(bit).sum::<u64>(), MASK);
    }

    #[test]
    fn a_line_without_its_last_field_is_refused() {
        assert!(LINES.iter().all(|line| parsed(line.rsplit_once(' ').unwrap().0).is_none()));
    }

    #[test]
    fn numbers_out_of_range_are_refused() {
        for line in [
            "5 10 -7 @7f00(20) 0->3e8 0:0 4",
            "9 14 -7 3e8 -1",
            "b 16 -7 @fffffffffffff(1) 3e8 2",
            "b 16 -7 @1(ffffffffffffffff) 3e8 2",
            "7 12 -7 @10000000000000(3e8) W",
            "e 17 -4294967296 42",
            "e 18446744073709551616 -7 42",
        ] {
            assert!(parsed(line).is_none(), "{line}");
        }
    }

    #[test]
    fn whatever_byte_is_damaged_a_record_has_an_operation_of_its_kind() {
        for (line, byte) in LINES.iter().flat_map(|line| (0..=255).map(move |byte| (line, byte))) {
            for at in 0..line.len() {
                let mut damaged = line.as_bytes().to_vec();
                damaged[at] = byte;
                let (operation, count) = match parse(&damaged, |_| Default::default()) {
                    Some(Event::Migration(e)) => (e.operation, 5),
                    Some(Event::Fault(e)) => (e.operation, 5),
                    Some(Event::Queue(e)) => (e.operation, 8),
                    Some(Event::Unmap(e)) => (e.operation, 3),
                    Some(Event::Dropped(e)) => (e.operation, 1),
                    None => continue,
                };
                assert!((0..count).contains(&operation), "{}", damaged.escape_ascii());
            }
        }
    }
}
