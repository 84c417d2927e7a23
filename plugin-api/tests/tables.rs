//! Checks the generated tables against each other and against known facts of the ABI.

use roctap_plugin_api::abi;
use roctap_plugin_api::operations::{self, COUNT, OPERATIONS, TABLES, index};

#[test]
fn the_tables_lie_end_to_end() {
    assert_eq!(TABLES.map(|table| table.count), [477, 9, 125, 74, 13, 6, 6, 2, 4, 37]);
    let mut next = 0;
    for table in TABLES {
        assert_eq!(table.first, next, "{}", table.name);
        next += table.operations().len();
    }
    assert_eq!(next, COUNT);
}

#[test]
fn each_operation_has_its_own_slot_after_the_header() {
    for table in TABLES {
        let header = if table.name.starts_with("hsa") { 16 } else { 8 };
        let mut offsets: Vec<_> = table.operations().iter().map(|op| op.table_offset).collect();
        offsets.sort();
        let expected: Vec<_> = (header..table.size).step_by(8).take(table.count).collect();
        assert_eq!(offsets, expected, "{}", table.name);
    }
}

#[test]
fn indices_lead_to_names_and_symbols() {
    let renamed = OPERATIONS[index::hipChooseDevice];
    assert_eq!((renamed.name, renamed.symbol), (c"hipChooseDevice", c"hipChooseDeviceR0600"));
    assert_eq!(index::roctxMarkA, operations::MARKER_CORE.first);
    assert_eq!(OPERATIONS[index::ncclCommDeregister].name, c"ncclCommDeregister");
}

#[test]
fn name_lists_are_indexed_by_value() {
    let status = abi::ROCPROFILER_STATUS_ERROR_FINALIZED as usize;
    assert_eq!(abi::STATUS_NAMES[status], c"ROCPROFILER_STATUS_ERROR_FINALIZED");
    let (callback, buffer) = (abi::CALLBACK_TRACING_KIND_NAMES, abi::BUFFER_TRACING_KIND_NAMES);
    assert_eq!(abi::STATUS_NAMES.len(), abi::ROCPROFILER_STATUS_LAST as usize);
    assert_eq!(callback.len(), abi::ROCPROFILER_CALLBACK_TRACING_LAST as usize);
    assert_eq!(buffer.len(), abi::ROCPROFILER_BUFFER_TRACING_LAST as usize);
    for table in TABLES {
        let name = format!("{}_API", table.name.to_uppercase());
        assert_eq!(callback[table.callback_kind as usize].to_str(), Ok(&*name));
        assert_eq!(buffer[table.buffer_kind as usize].to_str(), Ok(&*name));
    }
}
