//! What a frame of a sampled stack is called, and which frames are the profiler's.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Module, demangle};

/// Dyninst appends this to the instrumented copy of a function.
const INSTRUMENTER_SUFFIX: &str = "_dyninst";

/// One function at an address. There are several where some were inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// Demangled, or `file+0xOFFSET`.
    pub name: Arc<str>,
    /// The source file of `line`.
    pub file: Option<Arc<str>>,
    /// Where this function is at: in all but the innermost, the call of the next.
    pub line: Option<u32>,
    /// Whether it was inlined into the one before.
    pub is_inlined: bool,
}

impl Location {
    pub(super) fn named(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), file: None, line: None, is_inlined: false }
    }
}

impl Module {
    /// Whether it is one of the libraries that roctap puts into a program to profile it.
    pub fn is_own(&self) -> bool {
        let name = self.file_name();
        let Some((stem, _)) = name.split_once(".so") else { return false };
        HOST.contains(&stem) || (stem.starts_with("libroctap_") && stem != VIRTUAL_GPU)
    }
}

/// As it is installed, and as cargo builds it.
const HOST: [&str; 2] = ["librocprofiler-sdk", "librocprofiler_sdk"];

/// It stands for the driver and the GPU, whose time is the program's and not the profiler's.
const VIRTUAL_GPU: &str = "libroctap_virtual_gpu";

/// The name that a function had before an instrumenter rewrote it.
pub fn strip_suffix(name: &str) -> Cow<'_, str> {
    match name.strip_suffix(INSTRUMENTER_SUFFIX) {
        // The suffix has kept a mangled name from being demangled.
        Some(stem) if !stem.is_empty() => demangle::source_function(stem).into(),
        _ => name.into(),
    }
}

/// The same name, demangled, with the instrumenter's suffix after it if it had one.
pub fn keep_suffix(name: &str) -> Cow<'_, str> {
    match strip_suffix(name) {
        stem if stem == name => stem,
        stem => format!("{stem}{INSTRUMENTER_SUFFIX}").into(),
    }
}
