//! Names the code at an offset in a module's file.
//!
//! A file is opened at its first lookup, once, and read only if it is the very file that ran: it
//! has the recorded build id or, with none, the recorded size and time. Names come from its symbol
//! table, that of its separate debug file, or its dynamic symbols. Code with no name is called
//! `file+0xOFFSET`, and [`Symbols::troubles`] says why.

mod demangle;
mod elf;
mod gcc;
mod location;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use roctap_recording::Process;

pub(crate) use demangle::cpp as demangle_cpp;
use elf::SymbolFile;
pub use gcc::GccName;
pub use location::{Location, strip_suffix};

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
}

/// The modules of a recording.
pub struct Symbols {
    debug_directories: Vec<PathBuf>,
    files: HashMap<Module, Result<SymbolFile, Trouble>>,
    troubles: BTreeMap<PathBuf, Trouble>,
}

impl Default for Symbols {
    fn default() -> Self {
        Self::new(vec!["/usr/lib/debug".into()])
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
        Self { debug_directories, files: HashMap::new(), troubles: BTreeMap::new() }
    }

    /// The function that covers `offset`.
    pub fn find(&mut self, module: &Module, offset: u64) -> Symbol {
        if !self.files.contains_key(module) {
            self.files.insert(module.clone(), SymbolFile::open(module, &self.debug_directories));
        }
        let file = self.files[module].as_ref();
        match file.and_then(|file| file.find(offset).ok_or(&Trouble::Stripped)) {
            Ok((symbol, offset)) => {
                Symbol { name: demangle::function(symbol), mangled: Some(symbol.into()), offset }
            }
            Err(trouble) => {
                self.troubles.entry(module.path.clone()).or_insert_with(|| trouble.clone());
                let file = module.path.file_name().unwrap_or_default().display();
                Symbol { name: format!("{file}+{offset:#x}"), mangled: None, offset }
            }
        }
    }

    /// The functions at a sampled `offset`, outermost first. There is at least one.
    pub fn locate(&mut self, module: &Module, offset: u64) -> Rc<[Location]> {
        [Location::named(self.find(module, offset).name)].into()
    }

    /// Like [`locate`](Self::locate), for an address in no file. `process_file` is where `process`
    /// was recorded, and `end_ns` is when it ended, if that is known.
    pub fn locate_generated(
        &mut self,
        _process: &Process,
        _process_file: &Path,
        _end_ns: Option<u64>,
        _address: u64,
    ) -> Rc<[Location]> {
        [Location::named("[unknown]")].into()
    }

    /// The files in which a lookup has failed.
    pub fn troubles(&self) -> impl Iterator<Item = (&Path, &Trouble)> {
        self.troubles.iter().map(|(path, trouble)| (path.as_path(), trouble))
    }
}
