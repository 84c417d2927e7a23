//! Joins the start of a migration, fault or eviction to its end.
//!
//! An end takes the latest start of the same process, agents and addresses: evictions nest, and
//! the driver gives no end for a fault that it abandons. Room for the starts is made in advance.

use std::collections::VecDeque;

use roctap_plugin_api::abi::*;

use super::event::{Fault, Migration, Queue};

type WholeMigration = rocprofiler_buffer_tracing_kfd_page_migrate_record_t;
type WholeFault = rocprofiler_buffer_tracing_kfd_page_fault_record_t;
type WholeEviction = rocprofiler_buffer_tracing_kfd_queue_record_t;

/// For each of the three kinds. Past it, the oldest start is forgotten.
const MAX_OPEN: usize = 1024;

pub struct Pairs {
    migrations: Open<Migration>,
    faults: Open<Fault>,
    evictions: Open<Queue>,
}

impl Pairs {
    pub fn new() -> Self {
        Self { migrations: Open::new(), faults: Open::new(), evictions: Open::new() }
    }

    pub fn migration(&mut self, event: Migration) -> Option<WholeMigration> {
        let is_start = event.operation != ROCPROFILER_KFD_EVENT_PAGE_MIGRATE_END;
        let start = self.migrations.pair(event, is_start, |e| {
            let addresses = [e.start_address.handle, e.end_address.handle];
            (e.pid, addresses, e.src_agent.handle, e.dst_agent.handle)
        })?;
        Some(WholeMigration {
            size: size_of::<WholeMigration>() as u64,
            kind: ROCPROFILER_BUFFER_TRACING_KFD_PAGE_MIGRATE,
            operation: start.operation,
            start_timestamp: start.timestamp,
            end_timestamp: event.timestamp,
            pid: start.pid,
            start_address: start.start_address,
            end_address: start.end_address,
            src_agent: start.src_agent,
            dst_agent: start.dst_agent,
            prefetch_agent: start.prefetch_agent,
            preferred_agent: start.preferred_agent,
            error_code: event.error_code,
        })
    }

    pub fn fault(&mut self, event: Fault) -> Option<WholeFault> {
        let is_start = event.operation <= ROCPROFILER_KFD_EVENT_PAGE_FAULT_START_WRITE_FAULT;
        let start =
            self.faults.pair(event, is_start, |e| (e.pid, e.agent_id.handle, e.address.handle))?;
        let is_write = start.operation == ROCPROFILER_KFD_EVENT_PAGE_FAULT_START_WRITE_FAULT;
        let is_migrated = event.operation == ROCPROFILER_KFD_EVENT_PAGE_FAULT_END_PAGE_MIGRATED;
        Some(WholeFault {
            size: size_of::<WholeFault>() as u64,
            kind: ROCPROFILER_BUFFER_TRACING_KFD_PAGE_FAULT,
            operation: match (is_write, is_migrated) {
                (false, true) => ROCPROFILER_KFD_PAGE_FAULT_READ_FAULT_MIGRATED,
                (false, false) => ROCPROFILER_KFD_PAGE_FAULT_READ_FAULT_UPDATED,
                (true, true) => ROCPROFILER_KFD_PAGE_FAULT_WRITE_FAULT_MIGRATED,
                (true, false) => ROCPROFILER_KFD_PAGE_FAULT_WRITE_FAULT_UPDATED,
            },
            start_timestamp: start.timestamp,
            end_timestamp: event.timestamp,
            pid: start.pid,
            agent_id: start.agent_id,
            address: start.address,
        })
    }

    pub fn eviction(&mut self, event: Queue) -> Option<WholeEviction> {
        if event.operation == ROCPROFILER_KFD_EVENT_QUEUE_RESTORE_RESCHEDULED {
            return None;
        }
        let is_start = event.operation != ROCPROFILER_KFD_EVENT_QUEUE_RESTORE;
        let start = self.evictions.pair(event, is_start, |e| (e.pid, e.agent_id.handle))?;
        Some(WholeEviction {
            size: size_of::<WholeEviction>() as u64,
            kind: ROCPROFILER_BUFFER_TRACING_KFD_QUEUE,
            operation: start.operation,
            start_timestamp: start.timestamp,
            end_timestamp: event.timestamp,
            pid: start.pid,
            agent_id: start.agent_id,
        })
    }
}

/// Starts that have not ended, oldest first.
struct Open<E>(VecDeque<E>);

impl<E> Open<E> {
    fn new() -> Self {
        Self(VecDeque::with_capacity(MAX_OPEN))
    }

    /// Keeps a start. For an end, gives up its start.
    fn pair<K: Eq>(&mut self, event: E, is_start: bool, key: impl Fn(&E) -> K) -> Option<E> {
        let Self(starts) = self;
        if !is_start {
            return starts.remove(starts.iter().rposition(|start| key(start) == key(&event))?);
        }
        if starts.len() == MAX_OPEN {
            starts.pop_front();
        }
        starts.push_back(event);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::super::event::{Event, tests::parsed};
    use super::*;

    #[test]
    fn starts_that_never_end_push_out_only_the_oldest_of_their_kind() {
        let mut pairs = Pairs::new();
        let mut start_of = |line: String| match parsed(&line).unwrap() {
            Event::Fault(fault) => pairs.fault(fault).map(|whole| whole.start_timestamp),
            Event::Queue(queue) => pairs.eviction(queue).map(|whole| whole.start_timestamp),
            other => panic!("{other:?}"),
        };
        assert_eq!(start_of("9 77 -1 a 0".into()), None);
        assert!((0..5000).all(|page| start_of(format!("7 {page} -1 @{page:x}(a) R")).is_none()));
        let ended = (0..5000).filter_map(|page| start_of(format!("8 9000 -1 @{page:x}(a) M")));
        assert!(ended.eq(5000 - MAX_OPEN as u64..5000));
        assert_eq!(start_of("a 9001 -1 a".into()), Some(77));
    }
}
