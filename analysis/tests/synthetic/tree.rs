//! Writes the function tracer's tables and timelines, with exactly known contents.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::path::Path as FilePath;

use roctap_recording::tree::{
    Counters, Module, OPEN, Path, Role, Site, SiteKind, TRACER_TAG, Tracing, TracingText,
};
use roctap_recording::write::{Recorder, Table};
use roctap_recording::{Process, Record};

use super::Thread;

/// The default settings, with no API tracer.
pub const ALONE: Tracing = Tracing {
    revision: 1,
    throttle_count: 10_000,
    throttle_ns: 10_000,
    owns_api: true,
    is_summary_only: false,
};

/// The image is incomplete until its recorder is finished.
pub fn traced_image(directory: &FilePath, process: Process) -> &'static Recorder {
    Recorder::open(directory, process, TRACER_TAG).unwrap()
}

pub struct Tree {
    /// Never dropped, so that its counters stay mapped.
    pub table: ManuallyDrop<Table>,
    sites: Vec<(Site, String)>,
    modules: u32,
    paths: u32,
}

/// A path, for filling in its counters.
#[derive(Clone, Copy)]
pub struct At {
    pub tree: u32,
    pub id: u32,
    pub site: u32,
    pub counters: &'static Counters<Cell<u64>>,
}

impl Tree {
    pub fn new(recorder: &'static Recorder) -> Self {
        Self {
            table: ManuallyDrop::new(Table::new(recorder)),
            sites: Vec::new(),
            modules: 0,
            paths: 0,
        }
    }

    pub fn settings(&mut self, tracing: Tracing, texts: &[(TracingText, &str)]) {
        self.table.write(&Record::Tracing(tracing));
        for &(what, text) in texts {
            self.table.write(&Record::TracingText(what, text.as_bytes()));
        }
    }

    /// Makes a thread's stream this tree's timeline.
    pub fn draw_on(&self, thread: &mut Thread) {
        thread.write(Record::Tree { id: self.table.id(), is_timeline: true });
    }

    pub fn site(&mut self, kind: SiteKind, name: &str, number: u64) -> u32 {
        self.define(Site { id: 0, kind, module: 0, number }, name)
    }

    pub fn function(&mut self, file: Module, offset: u64) -> u32 {
        self.modules += 1;
        self.table.write(&Record::Module(Module { id: self.modules, ..file }));
        let (kind, module) = (SiteKind::Function, self.modules);
        self.define(Site { id: 0, kind, module, number: offset }, "")
    }

    pub fn region(&mut self, parent: Option<At>, name: &str) -> At {
        self.named(parent, SiteKind::Region, name)
    }

    pub fn named(&mut self, parent: Option<At>, kind: SiteKind, name: &str) -> At {
        let site = self.site(kind, name, 0);
        self.path(parent, site, Role::Exact)
    }

    pub fn path(&mut self, parent: Option<At>, site: u32, role: Role) -> At {
        self.path_under(parent.map(|parent| (parent.tree, parent.id)), site, role)
    }

    /// `parent` is a tree and a path of it.
    pub fn path_under(&mut self, parent: Option<(u32, u32)>, site: u32, role: Role) -> At {
        self.paths += 1;
        let (tree, id) = (self.table.id(), self.paths);
        let (parent_tree, parent) = parent.unwrap_or((tree, 0));
        let counters = self.table.add_path(Path { id, parent, parent_tree, site, role }).unwrap();
        // SAFETY: the table keeps the counters mapped, and is never dropped.
        At { tree, id, site, counters: unsafe { counters.as_ref() } }
    }

    pub fn measure(&mut self, at: At, name: &str, values: &[u64]) {
        let spread = self.table.add_measurement(at.id, name).unwrap();
        // SAFETY: the table keeps the spread mapped.
        values.iter().for_each(|&value| unsafe { spread.as_ref() }.add(value));
    }

    fn define(&mut self, site: Site, name: &str) -> u32 {
        let wanted = (site, name.to_owned());
        let known = self.sites.iter().position(|known| *known == wanted);
        let id = 1 + known.unwrap_or(self.sites.len()) as u32;
        if known.is_none() {
            self.table.write(&Record::Site(Site { id, ..site }, name.as_bytes()));
            self.sites.push(wanted);
        }
        id
    }
}

impl At {
    /// Calls that were timed and have ended.
    pub fn timed(self, durations_ns: &[u64]) -> Self {
        for &ns in durations_ns {
            self.counters.entered.update(|entered| entered + 1);
            self.counters.timed.add(ns);
        }
        self
    }

    /// Calls that were only counted, and timed ones that each took `probe_ns` and stand for them.
    pub fn throttled(self, skipped: u64, probes: u64, probe_ns: u64) -> Self {
        self.counters.throttlings.set(1);
        self.counters.skipped.set(skipped);
        self.counters.sampled.set(if probes > 0 { skipped } else { 0 });
        self.counters.sampled_ns.set(if probes > 0 { skipped * probe_ns } else { 0 });
        self.timed(&vec![probe_ns; probes as usize])
    }

    pub fn open_since(self, ns: u64) -> Self {
        self.counters.entered.update(|entered| entered + 1);
        self.counters.moment_ns.set(ns | OPEN);
        self
    }

    pub fn last_ended(self, ns: u64) -> Self {
        self.counters.moment_ns.set(ns);
        self
    }

    pub fn shifted(self, continued: u64, ns: i64) -> Self {
        self.counters.continued.set(continued);
        self.counters.shifted_ns.set(ns.cast_unsigned());
        self
    }
}

/// One of everything, in an image that was killed at 9000 ns. Returns the id of its thread.
///
/// `main` is open. It ran `step`, a range that launched a kernel and a copy and polled, and `load`,
/// which ended before the range `late` that began inside it.
pub fn traced_sample(
    directory: &FilePath,
    process: Process,
    tracing: Tracing,
    exclude: &[&str],
) -> u32 {
    let recorder = traced_image(directory, process);
    let mut launcher = None;
    let main = super::thread(recorder, "main", |t| {
        let mut tree = Tree::new(recorder);
        let patterns = exclude.iter().map(|&pattern| (TracingText::Exclude, pattern));
        tree.settings(tracing, &patterns.chain([(TracingText::Label, "demo")]).collect::<Vec<_>>());
        let main = tree.region(None, "main").open_since(1000);
        let step = tree.named(Some(main), SiteKind::Range, "step").timed(&[4000]);
        tree.measure(step, "cpu_time", &[3000]);
        let mut call = |parent, name| {
            tree.named(Some(parent), SiteKind::Call, &format!("HIP_RUNTIME_API:{name}"))
        };
        let launch = call(step, "hipLaunchKernel").timed(&[500]);
        let poll = call(step, "hipEventQuery").throttled(100, 10, 20);
        call(main, "hipDeviceSynchronize").open_since(9000);
        tree.measure(poll, "cpu_time", &[15; 10]);
        let load = tree.region(Some(main), "=load\x1b[2J").timed(&[300]);
        let late = tree.named(Some(load), SiteKind::Range, "late").timed(&[600]).shifted(0, -400);
        tree.named(Some(main), SiteKind::Range, "late").shifted(1, 400);
        launcher = Some((launch.tree, launch.id));
        if tracing.is_summary_only {
            return;
        }
        t.restart();
        tree.draw_on(t);
        t.stream.enter_frame(main.site, false, 1000);
        if tracing.owns_api {
            t.stream.enter_frame(step.site, false, 2000);
            t.call("hipLaunchKernel", 1, 2100, 2600);
            t.stream.exit_frame(false, 6000);
        }
        t.stream.enter_frame(load.site, false, 7000);
        if tracing.owns_api {
            t.stream.enter_frame(late.site, false, 7100);
            t.stream.exit_frame(true, 7300);
        }
        t.stream.exit_frame(false, 7300);
        if tracing.owns_api {
            t.stream.enter_frame(late.site, true, 7300);
            t.stream.exit_frame(false, 7700);
            t.enter("hipDeviceSynchronize", 2, 9000);
        }
    });
    super::thread(recorder, "helper", |t| {
        t.agents();
        t.symbol(7, "_Z5scalePfi.kd");
        if tracing.owns_api && !tracing.is_summary_only {
            let launch = t.launch(1, 7, 1, 2200);
            t.finish(launch, 2300, 8300);
            t.copy(99, 2400, 2450);
        }
        let mut tree = Tree::new(recorder);
        for (kind, number, ns) in [(SiteKind::Kernel, 7, 6000), (SiteKind::Copy, 2, 50)] {
            let site = tree.site(kind, "", number);
            let at = tree.path_under(launcher, site, Role::Exact).timed(&[ns]);
            if kind == SiteKind::Copy {
                tree.measure(at, "bytes", &[4096]);
            }
        }
    });
    main
}
