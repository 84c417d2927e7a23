//! What each process of a recording has exchanged through RCCL.

use std::collections::HashMap;

use roctap_recording::job::{Communicator, Exchange, JobRecord, Library, Step};
use roctap_recording::read::{Event, ProcessFile, process_files};
use roctap_recording::{Dispatch, Record};
use roctap_tests::{Place, program, rccl, run};

#[derive(Default)]
pub struct Exchanged {
    pub communicators: Vec<Communicator>,
    /// In the order of their times.
    pub exchanges: Vec<Exchange>,
    /// With their symbols, by dispatch id.
    pub kernels: HashMap<u64, (Dispatch, String)>,
    calls: HashMap<u64, String>,
}

/// Records a scenario, and gives the processes that have a communicator, by their rank in the first.
pub fn record(scenario: &str, settings: &[&str]) -> Vec<Exchanged> {
    let (place, program) = (Place::new(), rccl::link(program("rccl/ranks.hip")).compile().unwrap());
    let settings = [settings, &["--virtual-gpu"]].concat();
    run(&mut place.record_with("default", &settings, &program, &[scenario])).success();
    let files = process_files(&place.path("run")).unwrap();
    let all = files.iter().map(|path| Exchanged::read(&ProcessFile::open(path).unwrap()));
    let mut ranks: Vec<_> = all.filter(|it| !it.communicators.is_empty()).collect();
    ranks.sort_by_key(|it| it.communicators[0].rank);
    ranks
}

impl Exchanged {
    fn read(file: &ProcessFile) -> Self {
        assert_eq!((file.lost_events, file.damaged_chunks), (0, 0));
        let (mut all, mut symbols, mut kernels) = (Self::default(), HashMap::new(), Vec::new());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for stream in &file.streams {
            let mut names = HashMap::new();
            let read = file.read(stream, |event| match event {
                Event::Record(Record::Operation { id, name }) => _ = names.insert(id, text(name)),
                Event::Enter { operation, correlation_id, .. } => {
                    all.calls.insert(correlation_id, names[&operation].replace("RCCL_API:", ""));
                }
                Event::Record(Record::Job(JobRecord::Communicator(it, _))) => {
                    assert!(it.id >= 0x8000_0000 && it.library == Library::Rccl, "{it:?}");
                    all.communicators.push(it);
                }
                Event::Record(Record::Job(JobRecord::Exchange(it))) => all.exchanges.push(it),
                Event::Record(Record::Kernel(it, name)) => _ = symbols.insert(it.id, text(name)),
                Event::Record(Record::Dispatch(it)) => kernels.push(it),
                _ => {}
            });
            read.unwrap();
        }
        let named =
            |it: Dispatch| (it.launch.dispatch_id, (it, symbols[&it.launch.kernel_id].clone()));
        all.kernels = kernels.into_iter().map(named).collect();
        all.exchanges.sort_by_key(|it| it.begin_ns);
        all
    }

    pub fn communicator(&self, id: u64) -> Communicator {
        let mut found = self.communicators.iter().filter(|it| it.id == id);
        let first = *found.next().unwrap();
        assert_eq!(found.next(), None);
        first
    }

    /// The kernels of that call, which must be RCCL's and launched inside it.
    pub fn carriers(&self, call: &Exchange) -> Vec<Dispatch> {
        let carrier = |it: &Exchange| match it.step {
            Step::Carry { dispatch_id } if it.correlation_id == call.correlation_id => {
                let (kernel, symbol) = &self.kernels[&dispatch_id];
                assert!(symbol.contains("ncclDevKernel"), "{symbol}");
                assert!(it.begin_ns >= call.begin_ns && it.begin_ns == it.end_ns);
                Some(*kernel)
            }
            _ => None,
        };
        self.exchanges.iter().filter_map(carrier).collect()
    }

    /// A line for each step, with a `*` for each of its kernels. A request is shown as the call that has that id.
    pub fn lines(&self) -> Vec<String> {
        let name = |id| self.calls.get(&id).map_or("unrecorded", String::as_str);
        let line = |it: &Exchange| {
            let (request, what) = match it.step {
                Step::Send { request, message: it, .. } => {
                    (request, format!(" {} to {}", it.bytes, it.peer))
                }
                Step::Receive { request, message: it, .. } => {
                    (request, format!(" {} from {}", it.bytes, it.peer))
                }
                Step::Collective { request, number, share: it, .. } => {
                    let (sent, taken) = (it.sent_bytes, it.received_bytes);
                    (request, format!(" #{number} {:?}({}) {sent}/{taken}", it.pattern, it.root))
                }
                Step::Complete { request, .. } => (request, String::new()),
                Step::Carry { .. } => return None,
            };
            let group = if request == 0 { String::new() } else { format!(" in {}", name(request)) };
            let kernels = "*".repeat(self.carriers(it).len());
            Some(format!("{}{kernels}{what}{group}", name(it.correlation_id)))
        };
        let lines: Vec<_> = self.exchanges.iter().filter_map(line).collect();
        assert_eq!(lines.concat().matches('*').count(), self.exchanges.len() - lines.len());
        lines
    }
}
