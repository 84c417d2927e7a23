//! The libraries that a process would hold: those it starts with, and those the host opens.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::Fault;
use super::elf::Image;
use super::environment::{Environment, LD_LIBRARY_PATH, LD_PRELOAD};
use super::loader::Listing;

/// What every rocprofiler-sdk exports, and nothing else does.
pub const SDK_ENTRY: &str = "rocprofiler_set_api_table";

const CHECK_SEARCH: &str = "check it with ldd, and check LD_LIBRARY_PATH";

/// A loaded file.
pub struct Object {
    pub image: Image,
    /// The name by which it was first asked for.
    pub name: PathBuf,
}

impl Object {
    /// Whether it is a rocprofiler-sdk, ours or another, under whatever name.
    pub fn is_sdk(&self) -> bool {
        self.image.defines(SDK_ENTRY)
    }

    pub fn is_roctap_host(&self) -> bool {
        self.image.defines("roctap_start")
    }

    pub fn is_roctap_preload(&self) -> bool {
        self.image.defines("roctap_preload_present")
    }

    pub fn path(&self) -> path::Display<'_> {
        self.image.path.display()
    }
}

#[derive(Clone)]
pub struct Process {
    /// In load order, which starts with the program.
    pub objects: Vec<Rc<Object>>,
    /// How many of them it starts with. Only those are seen by a global lookup.
    pub global: usize,
    /// What keeps the program from starting, in the loader's words.
    pub unmet: Vec<String>,
    environment: Environment,
}

impl Process {
    pub fn start(program: &Image, environment: &Environment) -> Result<Self> {
        let Listing { found, missing, outdated } = Listing::of(program, environment)?;
        let program = Rc::new(Object { image: program.clone(), name: program.path.clone() });
        // The kernel's own library has no file.
        let read = |(name, file): (_, PathBuf)| {
            Some(Rc::new(Object { image: Image::read(&file).ok()?, name }))
        };
        let objects: Vec<_> =
            [program].into_iter().chain(found.into_iter().filter_map(read)).collect();
        let missing =
            BTreeSet::from_iter(missing).into_iter().map(|it| format!("{it} is not found"));
        let unmet = missing.chain(outdated.into_iter().map(|entry| entry.1)).collect();
        Ok(Self { global: objects.len(), objects, unmet, environment: environment.clone() })
    }

    pub fn at_start(&self) -> &[Rc<Object>] {
        &self.objects[..self.global]
    }

    pub fn has_preload(&self) -> bool {
        self.at_start().iter().any(|object| object.is_roctap_preload())
    }

    /// The position of the loaded object that `dlopen` would give for a path or a soname.
    pub fn position(&self, name: impl AsRef<OsStr>) -> Option<usize> {
        let name = name.as_ref();
        let file = is_path(name).then(|| Image::identity(name.as_ref())).flatten();
        self.objects.iter().position(|object| {
            object.name.as_os_str() == name
                || object.image.soname.as_deref().is_some_and(|soname| soname == name)
                || Some(object.image.identity) == file
        })
    }

    /// Where `dlopen` in the library `caller` would find a soname.
    pub fn search(&self, name: &OsStr, caller: &Image) -> Result<PathBuf, Fault> {
        // The loader looks for a preload as it would on behalf of the file that it lists.
        let mut environment = self.environment.clone();
        environment.set(LD_PRELOAD, name);
        let listing = list(caller, &environment)?;
        listing.file(name).map(PathBuf::from).ok_or_else(|| {
            let cure = match Path::new(name).is_file() {
                true => format!("write ./{} for the file in this directory", name.display()),
                false => "give its path, or check LD_LIBRARY_PATH".into(),
            };
            Fault::new("the loader finds no x86-64 library of that name", cure)
        })
    }

    /// Loads a library and what it needs, or nothing. Gives its position.
    pub fn open(&mut self, name: &OsStr, image: Image) -> Result<usize, Fault> {
        if let Some(known) = self.position(&image.path) {
            return Ok(known);
        }
        if image.is_program {
            return Err(Fault::new("it is a program", "build it with -shared"));
        }
        let listing = list(&image, &self.environment_for(&image))?;
        let (mut next, first) = (self.clone(), self.objects.len());
        next.objects.push(Rc::new(Object { image, name: name.into() }));
        let mut position = first;
        while let Some(user) = next.objects.get(position).cloned() {
            for name in &user.image.needed {
                if next.position(name).is_some() {
                    continue;
                }
                let image = listing.file(name).and_then(|file| Image::read(file).ok());
                let image = image
                    .ok_or_else(|| Fault::new(format!("{name} is not found"), CHECK_SEARCH))?;
                if next.position(&image.path).is_none() {
                    next.objects.push(Rc::new(Object { image, name: name.into() }));
                }
            }
            position += 1;
        }
        let mut outdated = listing.outdated.into_iter();
        if let Some((_, words)) = outdated.find(|(library, _)| next.position(library).is_some()) {
            return Err(Fault::new(words, CHECK_SEARCH));
        }
        if next.objects[first].image.binds_now
            && let Some(symbol) = next.undefined(first)
        {
            return Err(Fault::new(format!("undefined symbol: {symbol}"), CHECK_SEARCH));
        }
        *self = next;
        Ok(first)
    }

    /// An object and what it needs, in the order in which `dlsym` searches its handle.
    pub fn scope(&self, position: usize) -> Vec<usize> {
        let (mut scope, mut visited) = (vec![position], 0);
        while let Some(&user) = scope.get(visited) {
            for needed in self.objects[user].image.needed.iter().filter_map(|it| self.position(it))
            {
                if !scope.contains(&needed) {
                    scope.push(needed);
                }
            }
            visited += 1;
        }
        scope
    }

    /// Whether the library of that name is, or needs, the object at `position`.
    pub fn brings(&self, name: &OsStr, position: usize) -> bool {
        self.position(name).is_some_and(|library| self.scope(library).contains(&position))
    }

    /// A symbol that an object requires and nothing within its reach defines.
    pub fn undefined(&self, position: usize) -> Option<String> {
        let mut wanted: BTreeSet<_> = self.objects[position].image.requirements().collect();
        // The host makes itself global.
        let hosts = (0..self.objects.len()).filter(|&at| self.objects[at].is_roctap_host());
        for at in hosts.chain(self.scope(position)).chain(0..self.global) {
            if wanted.is_empty() {
                break;
            }
            self.objects[at].image.exports().for_each(|name| _ = wanted.remove(name));
        }
        wanted.first().map(|name| String::from_utf8_lossy(name).into())
    }

    /// A library with no `DT_RUNPATH` also searches the program's `DT_RPATH`.
    fn environment_for(&self, library: &Image) -> Environment {
        let mut environment = self.environment.clone();
        environment.set(LD_PRELOAD, "");
        let program = &self.objects[0].image;
        if let Some(rpath) = &program.rpath
            && !(library.has_runpath || program.has_runpath)
        {
            let origin = program.path.parent().unwrap_or(&program.path).to_string_lossy();
            let rpath = rpath.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            let mut search = vec![rpath.into()];
            search.extend(environment.get(LD_LIBRARY_PATH).filter(|theirs| !theirs.is_empty()));
            environment.set(LD_LIBRARY_PATH, search.join(OsStr::new(":")));
        }
        environment
    }
}

pub fn is_path(name: &OsStr) -> bool {
    name.as_bytes().contains(&b'/')
}

fn list(library: &Image, environment: &Environment) -> Result<Listing, Fault> {
    Listing::of(library, environment)
        .map_err(|error| Fault::new(format!("{error:#}"), CHECK_SEARCH))
}
