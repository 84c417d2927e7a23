//! A drop-in librocprofiler-sdk.so.1.
