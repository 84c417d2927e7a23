//! Names the code at an offset in a module's file, or at an address that a JIT compiler has filled.
//!
//! A file is opened at its first lookup, and read only if it is the very file that ran: it has the
//! recorded build id or, with none, the recorded size and time. Names come from its symbol table,
//! that of its separate debug file, or its dynamic symbols. Only [`Symbols::locate`] reads DWARF.
//! Code with no name is called `file+0xOFFSET`, and [`Symbols::troubles`] says why.
//!
//! Only regular files are opened, and only the parts of them that a lookup needs are read.

mod binary;
mod bytes;
mod demangle;
mod dwarf;
mod elf;
mod extents;
mod gcc;
mod location;
mod perf_map;
mod plt;
mod scopes;
mod search;
mod source;
mod table;
mod vdso;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use binary::Binary;
pub(crate) use demangle::cpp as demangle_cpp;
pub use gcc::GccName;
pub use location::{Location, keep_suffix, strip_suffix};
use perf_map::PerfMap;
use roctap_recording::Process;
use roctap_recording::samples::VDSO_PATH;

/// The name of all code that is in no file and in no `perf-PID.map`.
const UNKNOWN: &str = "[unknown]";

/// An executable or shared library, as it was when the program ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    /// Where it was.
    pub path: PathBuf,
    /// Empty if it has none.
    pub build_id: Vec<u8>,
    /// Its size.
    pub bytes: u64,
    /// When it was last modified, in nanoseconds since the Unix epoch.
    pub modified_ns: u64,
}

impl Module {
    fn is_vdso(&self) -> bool {
        self.path.as_os_str().as_bytes() == VDSO_PATH
    }

    /// The build id in hexadecimal.
    pub fn build_id_text(&self) -> String {
        search::hexadecimal(&self.build_id)
    }

    /// The last part of the path.
    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The vDSO is too small, and too different from host to host, for offsets to tell anything.
    fn unnamed(&self, offset: u64) -> String {
        let name = self.file_name();
        if self.is_vdso() { name } else { format!("{name}+{offset:#x}") }
    }
}

/// A function in a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Demangled, or `file+0xOFFSET`.
    pub name: String,
    /// As the symbol table has it, if it does.
    pub mangled: Option<String>,
    /// The file offset where it starts or, with no symbol, the one that was asked for.
    pub offset: u64,
}

/// Why some of a module's functions have no name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// The file cannot be opened, for this reason.
    Unreadable(String),
    /// It is not the file that ran.
    Changed,
    /// It has no symbol for them.
    Stripped,
    /// It is a `perf-PID.map` that is not used, for this reason.
    Refused(String),
    /// A compressed section of its debug information is ignored for its size, so it may lack lines.
    Swollen,
}

/// The modules of a recording.
pub struct Symbols {
    debug_directories: Rc<[PathBuf]>,
    files: HashMap<Module, Opened>,
    /// That of the last process file that was asked about, since a job may have thousands.
    perf_map: Option<(PathBuf, PerfMap)>,
    troubles: BTreeMap<PathBuf, Trouble>,
}

struct Opened {
    binary: Result<Binary, Trouble>,
    located: HashMap<u64, Rc<[Location]>>,
}

impl Default for Symbols {
    /// Looks for debug files in the directories of `ROCTAP_DEBUG_DIRS`, and in the system's.
    fn default() -> Self {
        Self::new(search::default_directories())
    }
}

impl fmt::Debug for Symbols {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.files.keys()).finish()
    }
}

impl Symbols {
    /// Looks for debug files in these directories, and beside each module.
    pub fn new(debug_directories: Vec<PathBuf>) -> Self {
        let (files, perf_map, troubles) = Default::default();
        Self { debug_directories: debug_directories.into(), files, perf_map, troubles }
    }

    /// The function that covers `offset`.
    pub fn find(&mut self, module: &Module, offset: u64) -> Symbol {
        match self.open(module).binary.as_ref().ok().and_then(|binary| binary.symbol(offset)) {
            Some((symbol, offset)) => {
                Symbol { name: demangle::function(&symbol), mangled: Some(symbol), offset }
            }
            None => {
                self.note_trouble(module);
                Symbol { name: module.unnamed(offset), mangled: None, offset }
            }
        }
    }

    /// The functions at a sampled `offset`, outermost first. There is at least one.
    ///
    /// All the addresses of a function give it the same name, even if it has no symbol or the
    /// compiler has split or copied it.
    pub fn locate(&mut self, module: &Module, offset: u64) -> Rc<[Location]> {
        let Opened { binary, located } = self.open(module);
        if let Some(known) = located.get(&offset) {
            return known.clone();
        }
        let (locations, has_name) = match binary {
            Ok(binary) => binary.locations(offset),
            Err(_) => (vec![Location::named(module.unnamed(offset))], false),
        };
        let locations = located.entry(offset).or_insert(locations.into()).clone();
        if binary.as_ref().is_ok_and(|binary| binary.is_swollen.get()) {
            self.troubles.entry(module.path.clone()).or_insert(Trouble::Swollen);
        } else if !has_name && !module.is_vdso() {
            self.note_trouble(module);
        }
        locations
    }

    /// Like [`locate`](Self::locate), for an address in no file. `process_file` is where `process`
    /// was recorded, and `end_ns` is when it ended, if that is known.
    pub fn locate_generated(
        &mut self,
        process: &Process,
        process_file: &Path,
        end_ns: Option<u64>,
        address: u64,
    ) -> Rc<[Location]> {
        self.perf_map.take_if(|(known, _)| known != process_file);
        let (_, map) = self.perf_map.get_or_insert_with(|| {
            let map =
                PerfMap::of(process, process_file, end_ns).unwrap_or_else(|(path, trouble)| {
                    self.troubles.insert(path, trouble);
                    PerfMap::default()
                });
            (process_file.into(), map)
        });
        [Location::named(map.find(address).cloned().unwrap_or_else(|| UNKNOWN.into()))].into()
    }

    /// The symbol of the library function that is called by the instruction that ends at `offset`.
    /// A stack lacks that function if it has jumped to another.
    pub fn import_called_at(&mut self, module: &Module, offset: u64) -> Option<String> {
        self.open(module).binary.as_ref().ok()?.import_called_at(offset)
    }

    /// The files in which a lookup has failed.
    pub fn troubles(&self) -> impl Iterator<Item = (&Path, &Trouble)> {
        self.troubles.iter().map(|(path, trouble)| (path.as_path(), trouble))
    }

    pub(crate) fn take_troubles(&mut self) -> Vec<(PathBuf, Trouble)> {
        std::mem::take(&mut self.troubles).into_iter().collect()
    }

    /// A file keeps its first trouble.
    pub(crate) fn add_troubles(&mut self, troubles: Vec<(PathBuf, Trouble)>) {
        for (path, trouble) in troubles {
            self.troubles.entry(path).or_insert(trouble);
        }
    }

    fn open(&mut self, module: &Module) -> &mut Opened {
        self.files.entry(module.clone()).or_insert_with(|| Opened {
            binary: Binary::open(module, &self.debug_directories),
            located: HashMap::new(),
        })
    }

    fn note_trouble(&mut self, module: &Module) {
        let trouble = match &self.files[module].binary {
            Ok(Binary { trouble, .. }) | Err(trouble) => trouble,
        };
        self.troubles.entry(module.path.clone()).or_insert_with(|| trouble.clone());
    }
}
