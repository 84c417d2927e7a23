//! The things that a call tree counts, each held once for the whole recording.
//!
//! Two functions are the same if they are at one place in one build of a file. So static functions
//! of one name stay apart, and a program's functions are added up over its processes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use roctap_recording::tree;

use crate::symbols::{Module, Symbol, Symbols};

/// What a [`Callee`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A compiled function.
    Function,
    /// A region of the C API or of timemory's.
    Region,
    /// A ROCTx range.
    Range,
    /// A function of HIP, HSA, ROCTx or RCCL.
    Api,
    /// A kernel, other than those with which HIP copies and fills.
    Kernel,
    /// A copy, or one of those kernels.
    Copy,
}

impl Kind {
    /// What reports and exports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Region => "region",
            Self::Range => "range",
            Self::Api => "api",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
        }
    }

    /// Whether it runs on the GPU.
    pub fn is_device_work(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy)
    }
}

/// A function, region, range, API function, kernel or direction of copying.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callee {
    /// From 0, and unique in the recording.
    pub index: usize,
    /// What it is.
    pub kind: Kind,
    /// Demangled.
    pub name: String,
    /// That of an API function, or empty.
    pub domain: String,
    /// A function's file, and its offset there.
    pub place: Option<(PathBuf, u64)>,
    /// A function's symbol.
    pub mangled: Option<String>,
}

impl From<tree::Module<'_>> for Module {
    fn from(module: tree::Module) -> Self {
        let (path, build_id) = (OsStr::from_bytes(module.path).into(), module.build_id.into());
        Self { path, build_id, bytes: module.file_bytes, modified_ns: module.modified_ns }
    }
}

/// A file is known by its build id wherever it lies, or else by its path.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Key {
    Named(Kind, String, String),
    InBuild(Vec<u8>, u64, String),
    InFile(PathBuf, u64, String),
}

#[derive(Debug, Default)]
pub(crate) struct Callees {
    pub symbols: Symbols,
    known: HashMap<Key, Rc<Callee>>,
    /// Spares each further thread and process the demangling.
    by_offset: HashMap<Module, HashMap<u64, Rc<Callee>>>,
}

impl Callees {
    pub fn named(&mut self, kind: Kind, domain: &str, name: &str) -> Rc<Callee> {
        let (index, key) = (self.known.len(), Key::Named(kind, domain.into(), name.into()));
        let new = || {
            let (name, domain) = (name.into(), domain.into());
            Rc::new(Callee { index, kind, name, domain, place: None, mangled: None })
        };
        self.known.entry(key).or_insert_with(new).clone()
    }

    /// Stands for any whose record was lost.
    pub fn unknown(&mut self) -> Rc<Callee> {
        self.named(Kind::Function, "", "unknown function")
    }

    pub fn function(&mut self, module: &Module, offset: u64) -> Rc<Callee> {
        if let Some(callee) = self.by_offset.get(module).and_then(|known| known.get(&offset)) {
            return callee.clone();
        }
        let Symbol { name, mangled, offset: start } = self.symbols.find(module, offset);
        let key = if module.build_id.is_empty() {
            Key::InFile(module.path.clone(), start, name.clone())
        } else {
            Key::InBuild(module.build_id.clone(), start, name.clone())
        };
        let (index, place) = (self.known.len(), Some((module.path.clone(), start)));
        let new =
            Callee { index, kind: Kind::Function, name, domain: String::new(), place, mangled };
        let callee = self.known.entry(key).or_insert_with(|| Rc::new(new));
        self.by_offset.entry(module.clone()).or_default().insert(offset, callee.clone());
        callee.clone()
    }
}
