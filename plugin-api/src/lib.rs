//! The rocprofiler-sdk 1.0 tool ABI as Rust types.
