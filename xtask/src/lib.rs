//! Set-up, code generation, checks and benchmarks.
