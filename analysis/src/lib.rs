//! Turns a recording into calls, kernels and statistics.
