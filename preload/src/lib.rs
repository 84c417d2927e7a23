//! Hands API tables to the host for runtimes without rocprofiler-register.
