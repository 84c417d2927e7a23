//! Gathers the records of an image's tables, and gives their sites names.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use roctap_recording::tree::{Counters, OPEN, Path, Site, SiteKind};
use roctap_recording::{CopyDirection, Record};
use rustc_hash::FxHashMap;

use super::forest::Forest;
use super::tracer::Recorded;
use super::{CallTree, Measured, Tracer};
use crate::callee::Callees;
use crate::operation::Marker;
use crate::symbols::Module;
use crate::{Callee, Catalog, Kind, Operation, Statistics, copy_name};

/// Far more than there are. It bounds the work that a damaged table can cause.
const MAX_MEASUREMENT_NAMES: usize = 64;

/// One thread's table, as recorded.
#[derive(Default)]
pub(super) struct Table {
    pub thread: u32,
    pub paths: Vec<(Path, Counters)>,
    /// By path.
    pub measurements: Vec<(u32, Measured)>,
    modules: HashMap<u32, Module>,
    sites: BTreeMap<u32, (Site, Vec<u8>)>,
}

/// The tables of one image, by tree.
#[derive(Default)]
pub(crate) struct Tables {
    tables: BTreeMap<u32, Table>,
    settings: Option<Recorded>,
    measurement_names: Vec<Arc<str>>,
    /// Of the stream that is being read.
    thread: u32,
    tree: Option<u32>,
    takes_texts: bool,
}

/// A site with its name.
#[derive(Clone, Debug)]
pub(super) struct Named {
    pub callee: Arc<Callee>,
    pub is_detached: bool,
    /// Whether the patterns keep it.
    pub is_kept: bool,
}

/// The sites of one image, by tree and id.
#[derive(Debug)]
pub(crate) struct Sites {
    known: FxHashMap<(u32, u32), Named>,
    unknown: Named,
}

impl Sites {
    #[inline]
    pub(super) fn get(&self, tree: u32, site: u32) -> &Named {
        self.known.get(&(tree, site)).unwrap_or(&self.unknown)
    }

    /// `None` if the patterns leave it out.
    #[inline]
    pub fn kept(&self, tree: u32, site: u32) -> Option<&Callee> {
        Some(self.get(tree, site)).filter(|named| named.is_kept).map(|named| &*named.callee)
    }
}

impl Tables {
    pub fn begin_stream(&mut self, thread: u32) {
        (self.thread, self.tree, self.takes_texts) = (thread, None, false);
    }

    pub fn add(&mut self, record: Record) {
        match record {
            Record::Tree { id, is_timeline: false } => {
                self.tables.entry(id).or_default().thread = self.thread;
                self.tree = Some(id);
            }
            Record::Tracing(tracing) => {
                let known = self.settings.as_ref();
                self.takes_texts = known.is_none_or(|it| tracing.revision > it.tracing.revision);
                if self.takes_texts {
                    self.settings = Some(Recorded { tracing, texts: Vec::new() });
                }
            }
            Record::TracingText(what, text) => {
                if let Some(settings) = self.settings.as_mut().filter(|_| self.takes_texts) {
                    settings.texts.push((what, String::from_utf8_lossy(text).into()));
                }
            }
            _ => {
                if let Some(table) = self.tree.and_then(|tree| self.tables.get_mut(&tree)) {
                    table.add(record, &mut self.measurement_names);
                }
            }
        }
    }

    /// Whether a summary needs a tree's timeline: for the started ranges that were never stopped,
    /// or for the correlation id of an open call.
    pub fn needs_timeline(&self, tree: u32) -> bool {
        let (Some(settings), Some(table)) = (&self.settings, self.tables.get(&tree)) else {
            return true;
        };
        let has_more = |(path, counters): &(Path, Counters)| {
            table.sites.get(&path.site).is_some_and(|(site, name)| {
                let is_open = counters.entered > counters.timed.count;
                let marker = || Operation::parse(0, name).marker;
                site.kind == SiteKind::Call
                    && (is_open || matches!(marker(), Some(Marker::Start | Marker::Stop)))
            })
        };
        settings.tracing.owns_api && table.paths.iter().any(has_more)
    }

    /// `end_ns` is when the image ended, if it says so.
    pub fn finish(
        self,
        end_ns: Option<u64>,
        catalog: &Catalog,
        callees: &mut Callees,
    ) -> (Tracer, Vec<CallTree>, Sites) {
        let mut tracer = Tracer::new(self.settings.unwrap_or_default());
        let unknown = Named { callee: callees.unknown(), is_detached: false, is_kept: true };
        let mut sites = Sites { known: FxHashMap::default(), unknown };
        let mut verdicts = HashMap::new();
        for (&tree, table) in &self.tables {
            for (site, text) in table.sites.values() {
                let callee = table.callee(site, text, catalog, callees);
                let is_kept = *verdicts.entry(callee.index).or_insert_with(|| {
                    !matches!(callee.kind, Kind::Function | Kind::Region | Kind::Range)
                        || tracer.keeps(&callee.name)
                });
                tracer.has_left_out |= !is_kept;
                let is_detached = site.kind.is_detached();
                sites.known.insert((tree, site.id), Named { callee, is_detached, is_kept });
            }
        }
        let paths = self.tables.values().flat_map(|table| &table.paths);
        let latest_ns = paths.map(|(_, counters)| counters.moment_ns & !OPEN).max();
        let end_ns = end_ns.max(latest_ns).unwrap_or(0);
        let forest = Forest::new(self.tables, &sites, end_ns, tracer.throttle_ns);
        let mut trees = forest.finish(catalog);
        for node in trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
            node.totals.near_calls = tracer.near_calls;
        }
        (tracer, trees, sites)
    }
}

impl Table {
    fn add(&mut self, record: Record, measurement_names: &mut Vec<Arc<str>>) {
        match record {
            Record::Module(module) => {
                self.modules.insert(module.id, module.into());
            }
            Record::Site(site, text) => {
                self.sites.insert(site.id, (site, text.into()));
            }
            Record::Path(path, counters) => self.paths.push((path, counters)),
            Record::Measurement { path, name, spread } if spread.count > 0 => {
                if let Some(name) = intern(measurement_names, &String::from_utf8_lossy(name)) {
                    let (total, values) = (spread.total, Statistics::of_spread(&spread));
                    self.measurements.push((path, Measured { name, total, own: total, values }));
                }
            }
            _ => {}
        }
    }

    fn callee(
        &self,
        site: &Site,
        text: &[u8],
        catalog: &Catalog,
        all: &mut Callees,
    ) -> Arc<Callee> {
        let name = String::from_utf8_lossy(text);
        match site.kind {
            SiteKind::Function => match self.modules.get(&site.module) {
                Some(module) => all.function(module, site.number),
                None => all.named(Kind::Function, "", &format!("{:#x}", site.number)),
            },
            SiteKind::Region => match self.modules.get(&site.module) {
                Some(module) => all.placed_region(&name, module, site.number),
                None => all.named(Kind::Region, "", &name),
            },
            SiteKind::Range | SiteKind::StartedRange => all.named(Kind::Range, "", &name),
            SiteKind::Call => {
                let operation = Operation::parse(0, text);
                all.named(Kind::Api, &operation.domain, &operation.name)
            }
            SiteKind::Kernel => {
                let kernel = catalog.kernel(site.number);
                let kind = if kernel.is_copy() { Kind::Copy } else { Kind::Kernel };
                all.named(kind, "", kernel.name())
            }
            SiteKind::Copy => {
                all.named(Kind::Copy, "", copy_name(CopyDirection::from_number(site.number)))
            }
            SiteKind::Unknown => all.unknown(),
        }
    }
}

fn intern(names: &mut Vec<Arc<str>>, name: &str) -> Option<Arc<str>> {
    let known = names.iter().find(|known| ***known == *name).cloned();
    known.or_else(|| {
        (names.len() < MAX_MEASUREMENT_NAMES).then(|| {
            names.push(name.into());
            names[names.len() - 1].clone()
        })
    })
}
