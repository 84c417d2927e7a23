//! The things that a call tree counts, each held once for the whole recording.
//!
//! Two functions are the same if they are at one place in one build of a file. So static functions
//! of one name stay apart, and a program's functions are added up over its processes.
//!
//! A thread that reads images has a table of its own. The recording adopts what each image added to
//! it, in the order of the images, and so ends with the table that one thread would have made.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use roctap_recording::tree;

use crate::symbols::{Location, Module, Symbol, Symbols, Trouble};

/// What a [`Callee`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A compiled function.
    Function,
    /// A region of the C API, of timemory's, of Kokkos or of OpenMP.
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Named(Kind, String, String),
    InBuild(Vec<u8>, u64, String),
    InFile(PathBuf, u64, String),
}

#[derive(Debug, Default)]
pub(crate) struct Callees {
    pub symbols: Symbols,
    known: HashMap<Key, Arc<Callee>>,
    /// Spares each further thread and process the demangling.
    by_offset: HashMap<Module, HashMap<u64, Arc<Callee>>>,
    /// Those not yet handed over, if this is a worker's table.
    new: Option<Vec<(Key, Arc<Callee>)>>,
}

/// What an image added to a worker's table.
pub(crate) struct Additions {
    callees: Vec<(Key, Arc<Callee>)>,
    troubles: Vec<(PathBuf, Trouble)>,
}

/// The recording's callee for each index in one worker's table.
#[derive(Default)]
pub(crate) struct Renumbering(Vec<Arc<Callee>>);

impl Renumbering {
    pub fn apply(&self, callee: &mut Arc<Callee>) {
        *callee = self.0[callee.index].clone();
    }
}

impl Callees {
    pub fn of_worker() -> Self {
        Self { new: Some(Vec::new()), ..Self::default() }
    }

    pub fn named(&mut self, kind: Kind, domain: &str, name: &str) -> Arc<Callee> {
        self.intern(Key::Named(kind, domain.into(), name.into()), |index| {
            let (name, domain) = (name.into(), domain.into());
            Callee { index, kind, name, domain, place: None, mangled: None }
        })
    }

    /// A region that is known by where its code is: `omp parallel in solve (app.c:42)`.
    pub fn placed_region(&mut self, what: &str, module: &Module, offset: u64) -> Arc<Callee> {
        let place = format!("{}+{offset:#x}", module.file_name());
        let name = match self.symbols.locate(module, offset).last() {
            Some(Location { name, file: Some(file), line: Some(line), .. }) => {
                let file = file.rsplit('/').next().unwrap_or_default();
                format!("{what} in {name} ({file}:{line})")
            }
            Some(Location { name, .. }) if **name != place => format!("{what} in {name} ({place})"),
            _ => format!("{what} ({place})"),
        };
        self.named(Kind::Region, "", &name)
    }

    /// Stands for any whose record was lost.
    pub fn unknown(&mut self) -> Arc<Callee> {
        self.named(Kind::Function, "", "unknown function")
    }

    pub fn function(&mut self, module: &Module, offset: u64) -> Arc<Callee> {
        if let Some(callee) = self.by_offset.get(module).and_then(|known| known.get(&offset)) {
            return callee.clone();
        }
        let Symbol { name, mangled, offset: start } = self.symbols.find(module, offset);
        let key = if module.build_id.is_empty() {
            Key::InFile(module.path.clone(), start, name.clone())
        } else {
            Key::InBuild(module.build_id.clone(), start, name.clone())
        };
        let callee = self.intern(key, |index| {
            let place = Some((module.path.clone(), start));
            Callee { index, kind: Kind::Function, name, domain: String::new(), place, mangled }
        });
        self.by_offset.entry(module.clone()).or_default().insert(offset, callee.clone());
        callee
    }

    pub fn hand_over(&mut self) -> Additions {
        let callees = self.new.as_mut().map(std::mem::take).unwrap_or_default();
        Additions { callees, troubles: self.symbols.take_troubles() }
    }

    /// `of_worker` must have been given all that worker's earlier additions.
    pub fn adopt(&mut self, additions: Additions, of_worker: &mut Renumbering) {
        self.symbols.add_troubles(additions.troubles);
        for (key, callee) in additions.callees {
            of_worker.0.push(self.intern(key, |index| Callee { index, ..(*callee).clone() }));
        }
    }

    fn intern(&mut self, key: Key, make: impl FnOnce(usize) -> Callee) -> Arc<Callee> {
        let index = self.known.len();
        let known = self.known.entry(key).or_insert_with_key(|key| {
            let callee = Arc::new(make(index));
            self.new.iter_mut().for_each(|new| new.push((key.clone(), callee.clone())));
            callee
        });
        known.clone()
    }
}
