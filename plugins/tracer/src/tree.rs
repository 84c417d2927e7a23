//! The sites and call paths of one tree, and their definitions in its table.
//!
//! The references that this hands out are valid until the tree is dropped, whatever their type
//! says. They must stay with the tree's owner. A `find` makes no call, and an `add` is for
//! [`Careful`](roctap_plugin_common::careful::Careful).

use std::cell::Cell;
use std::ptr::{self, NonNull};

use roctap_plugin_common::{calls, memory};
use roctap_recording::Record;
use roctap_recording::tree::{self, Counters, MAX_SITES, Module, Role, SiteKind, Spread};
use roctap_recording::write::{Recorder, Table};
use rustc_hash::FxHashMap;

use crate::event::Callee;
use crate::modules;
use crate::throttle::{Estimate, Limits, Pace, Throttle};

pub struct Site {
    pub id: u32,
    pub callee: Callee,
    pub throttle: Throttle,
    /// Cleared for good once the program asks that every call be timed.
    pub may_throttle: Cell<bool>,
    /// How many of its open frames are on folded paths.
    pub open_folded: Cell<u32>,
    /// The last exact path that it was found on the way to.
    pub leads_to: Cell<Option<u32>>,
}

pub struct Path {
    pub id: u32,
    pub counters: &'static Counters<Cell<u64>>,
    pub site: &'static Site,
    pub pace: Pace,
    pub estimate: Estimate,
    pub role: Role,
    pub depth: u32,
    /// How many timed frames are open on it. Only a folded path keeps this.
    pub open: Cell<u32>,
    /// The path whose children its callees are, if not itself.
    scope: Option<&'static Path>,
    /// Stands for those of its callees that are not recorded.
    hidden_child: Cell<Option<&'static Path>>,
}

/// A place for a call in a tree.
#[derive(Clone, Copy)]
pub struct Position {
    pub tree: u32,
    pub path: u32,
}

/// A path's tree and parent, site and role.
type PathKey = (u64, u32, u8);

pub struct Tree {
    pub table: Table,
    callees: FxHashMap<Callee, &'static Site>,
    /// By module and offset, which outlast a function's address.
    functions: FxHashMap<(u32, u64), &'static Site>,
    modules: FxHashMap<*const Module<'static>, u32>,
    paths: FxHashMap<PathKey, &'static Path>,
    measurements: FxHashMap<(u32, &'static str), &'static Spread<Cell<u64>>>,
    root: &'static Path,
    sites: Owned<Site>,
    all_paths: Owned<Path>,
    /// Where calls that are not recorded are counted.
    _unrecorded: Owned<Counters<Cell<u64>>>,
}

/// Values that never move.
struct Owned<T>(Vec<NonNull<T>>);

impl<T> Owned<T> {
    fn keep(&mut self, value: T) -> Option<&'static T> {
        self.0.try_reserve(1).ok()?;
        self.0.push(NonNull::from(Box::leak(memory::try_box(value)?)));
        self.iter().next_back()
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = &'static T>
    where
        T: 'static,
    {
        // SAFETY: each lives until the tree is dropped. See the module's contract.
        self.0.iter().map(|value| unsafe { value.as_ref() })
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: each is a leaked box, and the tree's owner is done with it.
        self.0.iter().for_each(|value| drop(unsafe { Box::from_raw(value.as_ptr()) }));
    }
}

impl Site {
    fn new(id: u32, callee: Callee) -> Self {
        let (throttle, open_folded, leads_to) = Default::default();
        Self { id, callee, throttle, may_throttle: Cell::new(true), open_folded, leads_to }
    }
}

impl Path {
    fn new(id: u32, counters: &'static Counters<Cell<u64>>, site: &'static Site) -> Self {
        let (pace, estimate, role, open, hidden_child) = Default::default();
        Self { id, counters, site, pace, estimate, role, depth: 0, open, scope: None, hidden_child }
    }

    /// The path whose children its callees are.
    pub fn scope(&'static self) -> &'static Path {
        self.scope.unwrap_or(self)
    }

    /// Whether it is the root, or stands for calls that are not recorded.
    pub fn is_hidden(&self) -> bool {
        self.id == 0
    }

    pub fn find_hidden_child(&self) -> Option<&'static Path> {
        self.hidden_child.get()
    }
}

impl Tree {
    pub fn new(recorder: &'static Recorder) -> Option<Self> {
        let (mut sites, mut all_paths) = (Owned(Vec::new()), Owned(Vec::new()));
        let mut unrecorded = Owned(Vec::new());
        let no_site = sites.keep(Site::new(0, Callee::Function(0)))?;
        let root = all_paths.keep(Path::new(0, unrecorded.keep(Counters::default())?, no_site))?;
        root.pace.skip_for_ever();
        let (callees, functions, modules, paths, measurements) = Default::default();
        Some(Self {
            table: Table::new(recorder),
            callees,
            functions,
            modules,
            paths,
            measurements,
            root,
            sites,
            all_paths,
            _unrecorded: unrecorded,
        })
    }

    /// The parent of the outermost calls.
    pub fn root(&self) -> &'static Path {
        self.root
    }

    pub fn path_count(&self) -> usize {
        self.paths.len()
    }

    /// All but the hidden ones, in no order.
    pub fn paths(&self) -> impl Iterator<Item = &'static Path> {
        self.paths.values().copied()
    }

    /// Where the callees of `path` go.
    pub fn position(&self, path: &Path) -> Position {
        Position { tree: self.table.id(), path: path.id }
    }

    /// Ends all throttling. Each site gets the limits that `limits_of` gives.
    pub fn restart_all(&self, limits_of: impl Fn(&Site) -> Limits) {
        self.sites.iter().for_each(|site| site.throttle.restart(limits_of(site)));
        self.paths().for_each(|path| _ = path.pace.wake());
    }

    /// The same for one site. Its paths are searched for only if they may be skipping calls.
    pub fn restart(&self, site: &Site, limits: Limits) {
        site.throttle.restart(limits);
        if site.throttle.was_ever_throttled() {
            self.paths()
                .filter(|path| path.site.id == site.id)
                .for_each(|path| _ = path.pace.wake());
        }
    }

    /// After `dlclose`. This frees nothing.
    pub fn forget_addresses(&mut self) {
        self.callees
            .retain(|callee, _| !matches!(callee, Callee::Function(_) | Callee::Parallel(_)));
    }

    pub fn find_site(&self, callee: Callee) -> Option<&'static Site> {
        self.callees.get(&callee).copied()
    }

    /// `prepare` is given the site if it is new.
    pub fn add_site(&mut self, callee: Callee, prepare: impl Fn(&Site)) -> Option<&'static Site> {
        self.callees.try_reserve(1).ok()?;
        self.functions.try_reserve(1).ok()?;
        let mut placed = |kind, address| match modules::locate(address) {
            Some((module, offset)) => Some((kind, self.module_id(module)?, offset)),
            None => Some((kind, 0, address as u64)),
        };
        let (kind, module, number) = match callee {
            Callee::Function(address) => placed(SiteKind::Function, address)?,
            Callee::Parallel(address) => placed(SiteKind::Region, address)?,
            Callee::Named(kind, _) => (kind, 0, 0),
            Callee::Call(_) => (SiteKind::Call, 0, 0),
            Callee::Numbered(kind, number) => (kind, 0, number),
        };
        let is_code = matches!(callee, Callee::Function(_) | Callee::Parallel(_));
        let function = is_code.then_some((module, number));
        let site = match function.and_then(|function| self.functions.get(&function)) {
            Some(&site) => site,
            None => {
                let id = u32::try_from(self.sites.0.len()).ok().filter(|&id| id < MAX_SITES)?;
                let site = tree::Site { id, kind, module, number };
                let mut define = |name: &[u8]| self.table.write(&Record::Site(site, name));
                let is_defined = match callee {
                    Callee::Named(_, name) => define(name.0.bytes()),
                    Callee::Parallel(_) => define(b"omp parallel"),
                    Callee::Call(call) => calls::with_name(call.kind, call.number, define),
                    _ => define(&[]),
                };
                is_defined
                    .then(|| self.sites.keep(Site::new(id, callee)))?
                    .inspect(|it| prepare(it))?
            }
        };
        self.functions.extend(function.map(|function| (function, site)));
        self.callees.insert(callee, site);
        Some(site)
    }

    fn module_id(&mut self, module: &'static Module) -> Option<u32> {
        let key = ptr::from_ref(module);
        if !self.modules.contains_key(&key) {
            self.modules.try_reserve(1).ok()?;
            let id = self.modules.len() as u32 + 1;
            self.table.write(&Record::Module(Module { id, ..*module })).then_some(())?;
            self.modules.insert(key, id);
        }
        self.modules.get(&key).copied()
    }

    pub fn find_path(&self, parent: Position, site: &Site, role: Role) -> Option<&'static Path> {
        self.paths.get(&(parent.to_word(), site.id, role as u8)).copied()
    }

    pub fn add_path(
        &mut self,
        parent: Position,
        site: &'static Site,
        (role, depth): (Role, u32),
    ) -> Option<&'static Path> {
        let scope = match role {
            Role::Exact | Role::Gathering => None,
            Role::Folded | Role::FoldedRecursive => {
                let (top, role) = (self.position(self.root), Role::Gathering);
                let known = self.find_path(top, site, role);
                Some(known.or_else(|| self.add_path(top, site, (role, depth)))?)
            }
        };
        self.paths.try_reserve(1).ok()?;
        let id = u32::try_from(self.paths.len() + 1).ok()?;
        let Position { tree: parent_tree, path: above } = parent;
        let defined = tree::Path { id, parent: above, parent_tree, site: site.id, role };
        // SAFETY: they stay mapped as long as the table. See the module's contract.
        let counters = unsafe { self.table.add_path(defined)?.as_ref() };
        let path =
            self.all_paths.keep(Path { role, depth, scope, ..Path::new(id, counters, site) })?;
        self.paths.insert((parent.to_word(), site.id, role as u8), path);
        Some(path)
    }

    pub fn add_hidden_child(&mut self, scope: &'static Path) -> Option<&'static Path> {
        let hidden =
            Path { scope: Some(scope), ..Path::new(0, self.root.counters, self.root.site) };
        hidden.pace.skip_for_ever();
        scope.hidden_child.set(self.all_paths.keep(hidden));
        scope.hidden_child.get()
    }

    pub fn find_measurement(
        &self,
        path: &Path,
        name: &'static str,
    ) -> Option<&'static Spread<Cell<u64>>> {
        self.measurements.get(&(path.id, name)).copied()
    }

    pub fn add_measurement(
        &mut self,
        path: &Path,
        name: &'static str,
    ) -> Option<&'static Spread<Cell<u64>>> {
        self.measurements.try_reserve(1).ok()?;
        // SAFETY: it stays mapped as long as the table. See the module's contract.
        let spread = unsafe { self.table.add_measurement(path.id, name)?.as_ref() };
        self.measurements.insert((path.id, name), spread);
        Some(spread)
    }
}

impl Position {
    pub fn to_word(self) -> u64 {
        u64::from(self.tree) << 32 | u64::from(self.path)
    }

    pub fn from_word(word: u64) -> Self {
        Self { tree: (word >> 32) as u32, path: word as u32 }
    }
}
