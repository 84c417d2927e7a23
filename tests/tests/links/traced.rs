//! The links of one process, as text with the names that the program gave its handles.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::Command;

use roctap_recording::links::{Act, GpuStream, Link, Signals};
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_recording::{Copy, Dispatch, Record};
use roctap_tests::{Finished, Place, run};

#[derive(Default)]
pub struct Traced {
    /// By thread, with their texts.
    pub links: BTreeMap<u32, Vec<(Link, String)>>,
    /// The function and the time of each recorded call, by correlation id.
    pub calls: BTreeMap<u64, (String, u64)>,
    pub kernels: Vec<Dispatch>,
    pub copies: Vec<Copy>,
    pub symbols: HashMap<u64, String>,
    pub is_complete: bool,
    pub stderr: String,
    handles: HashMap<String, u64>,
}

impl Traced {
    /// Records a scenario that must succeed.
    #[track_caller]
    pub fn scenario(program: &Path, settings: &[&str], name: &str) -> Self {
        let place = Place::new();
        Self::of(&place, &mut place.record_with("critical-path", settings, program, &[name]))
    }

    #[track_caller]
    pub fn of(place: &Place, command: &mut Command) -> Self {
        Self::read(place, &run(command).success(), "main")
    }

    /// The process whose first thread the program has named `first_thread`.
    #[track_caller]
    pub fn read(place: &Place, finished: &Finished, first_thread: &str) -> Self {
        let named = finished.stdout.lines().filter_map(|line| line.split_once('='));
        let handles = named.map(|(name, handle)| (name.into(), handle.parse().unwrap())).collect();
        let mut traced = Self { handles, stderr: finished.stderr.clone(), ..Self::default() };
        let files = process_files(&place.path("run")).unwrap();
        let mut files = files.iter().map(|path| ProcessFile::open(path).unwrap());
        let file = files.find(|file| u64::from(file.process.pid) == traced.handle(first_thread));
        let file = file.unwrap();
        assert_eq!((file.lost_events, file.damaged_chunks), (0, 0));
        traced.is_complete = file.end_ns.is_some();
        for stream in &file.streams {
            let mut operations = HashMap::new();
            file.read(stream, |event| traced.add(stream.thread, event, &mut operations)).unwrap();
        }
        traced
    }

    fn add(&mut self, thread: u32, event: Event, operations: &mut HashMap<u16, String>) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match event {
            Event::Enter { operation, correlation_id, time_ns, .. } => {
                let call = (operations[&operation].clone(), time_ns);
                assert_eq!(self.calls.insert(correlation_id, call), None, "recorded twice");
            }
            Event::Record(Record::Operation { id, name }) => {
                operations.insert(id, text(name).rsplit(':').next().unwrap().into());
            }
            Event::Record(Record::Link(link, symbol)) => {
                self.links.entry(thread).or_default().push((link, text(symbol)));
            }
            Event::Record(Record::Kernel(kernel, symbol)) => {
                self.symbols.insert(kernel.id, text(symbol));
            }
            Event::Record(Record::Dispatch(kernel)) => self.kernels.push(kernel),
            Event::Record(Record::Copy(copy)) => self.copies.push(copy),
            _ => {}
        }
    }

    #[track_caller]
    pub fn handle(&self, name: &str) -> u64 {
        *self.handles.get(name).unwrap_or_else(|| panic!("nothing is named {name}"))
    }

    #[track_caller]
    pub fn of_thread(&self, thread: &str) -> impl Iterator<Item = &Link> {
        self.links[&(self.handle(thread) as u32)].iter().map(|(link, _)| link)
    }

    /// All of a thread's links, in the order in which they were written.
    #[track_caller]
    pub fn texts(&self, thread: &str) -> Vec<String> {
        self.of_thread(thread).map(|link| self.text(link.act)).collect()
    }

    /// The only link of the thread with this text.
    #[track_caller]
    pub fn only(&self, thread: &str, text: &str) -> Link {
        let found: Vec<_> = self.of_thread(thread).filter(|it| self.text(it.act) == text).collect();
        assert_eq!(found.len(), 1, "{text} in {:?}", self.texts(thread));
        *found[0]
    }

    fn name(&self, handle: u64) -> &str {
        let named = self.handles.iter().filter(|&(_, &known)| known == handle).min();
        named.map_or(if handle == 0 { "none" } else { "?" }, |(name, _)| name)
    }

    pub fn text(&self, act: Act) -> String {
        let name = |handle| self.name(handle);
        let on = |GpuStream { handle, device }| match handle {
            GpuStream::NULL => format!("null{device}"),
            GpuStream::PER_THREAD => format!("own{device}"),
            _ => name(handle).into(),
        };
        let list = |all: Signals| Vec::from_iter(all.into_iter().filter(|&it| it != 0).map(name));
        let either = |is_so, word| if is_so { word } else { "" };
        match act {
            Act::NewStream { stream, is_blocking } => {
                format!("new {}{}", on(stream), either(is_blocking, " blocking"))
            }
            Act::Submit { stream, blocks } => {
                format!("submit {}{}", on(stream), either(blocks, " blocks"))
            }
            Act::LaunchGraph { stream, graph } => {
                format!("launch {} on {}", name(graph), on(stream))
            }
            Act::RecordEvent { stream, event } => {
                format!("record {} on {}", name(event), on(stream))
            }
            Act::WaitEvent { stream, event } => format!("{} waits for {}", on(stream), name(event)),
            Act::SyncStream { stream } => format!("sync {}", on(stream)),
            Act::SyncEvent { event } => format!("sync {}", name(event)),
            Act::SyncDevice { device } => {
                device.map_or("sync all".into(), |it| format!("sync device {it}"))
            }
            Act::NewGraph { graph } => format!("new {}", name(graph)),
            Act::Barrier { is_any, signal, after, .. } => {
                format!(
                    "barrier {} after {}",
                    name(signal),
                    list(after).join(if is_any { "|" } else { "&" })
                )
            }
            Act::KernelSignal { signal, .. } => format!("kernel {}", name(signal)),
            Act::CopySignals { signal, after } => {
                format!("copy {} after {}", name(signal), list(after).join("&"))
            }
            Act::Arm { signal } => format!("arm {}", name(signal)),
            Act::Post { on, object } => format!("post {on:?} {}", name(object)),
            Act::Wait { on, object } => format!("wait {on:?} {}", name(object)),
            other => format!("{other:?}"),
        }
    }
}
