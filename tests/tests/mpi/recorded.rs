//! What a recording says of each rank, in the lines that `programs/mpi/expect.h` describes.

use std::collections::BTreeMap;
use std::fs;

use roctap_recording::Record;
use roctap_recording::job::*;
use roctap_recording::read::{Event, ProcessFile};
use roctap_tests::Place;

#[derive(Default)]
pub struct Rank {
    /// One for each MPI call. The steps of a call that is not recorded have an empty name.
    pub lines: Vec<String>,
    /// With the members' world ranks.
    pub communicators: BTreeMap<u64, (Communicator, Vec<u32>)>,
    pub exchanges: Vec<Exchange>,
}

/// By rank, for those processes that have anything of MPI.
pub fn ranks(place: &Place) -> BTreeMap<u32, Rank> {
    let mut ranks = BTreeMap::new();
    for entry in fs::read_dir(place.path("run")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|it| it == "roctap") {
            let file = ProcessFile::open(&path).unwrap();
            let rank = Rank::read(&file);
            if !rank.lines.is_empty() {
                assert!(ranks.insert(file.process.rank.unwrap(), rank).is_none());
            }
        }
    }
    ranks
}

/// Compares each rank's lines with the program's own account, and gives the ranks.
#[track_caller]
pub fn as_expected(place: &Place, size: u32) -> BTreeMap<u32, Rank> {
    let ranks = ranks(place);
    assert_eq!(Vec::from_iter(ranks.keys().copied()), Vec::from_iter(0..size));
    for (number, rank) in &ranks {
        let expected = fs::read_to_string(place.path(&format!("expected.{number}"))).unwrap();
        let pairs = rank.lines.iter().zip(expected.lines()).enumerate();
        let wrong = Vec::from_iter(pairs.filter(|(_, (found, line))| found != line).take(8));
        assert!(wrong.is_empty(), "rank {number}: line, found and expected: {wrong:#?}");
        assert_eq!(rank.lines.len(), expected.lines().count(), "rank {number}");
    }
    ranks
}

impl Rank {
    #[track_caller]
    pub fn assert_lines(&self, expected: &str) {
        assert_eq!(self.lines, Vec::from_iter(expected.lines().map(str::trim)));
    }

    fn read(file: &ProcessFile) -> Self {
        let mut rank = Self::default();
        for stream in &file.streams {
            // The id of each open call, if it is MPI's, and that of the last line.
            let (mut names, mut open, mut last_id) = (BTreeMap::new(), Vec::new(), None);
            let visit = |event: Event| match event {
                Event::Record(Record::Operation { id, name }) => {
                    names.insert(id, String::from_utf8_lossy(name).into_owned());
                }
                Event::Enter { operation, correlation_id, .. } => {
                    let name = names[&operation].strip_prefix("MPI_API:");
                    open.push(name.is_some());
                    if let Some(name) = name {
                        rank.lines.push(format!("{name}:"));
                        last_id = Some(correlation_id);
                    }
                }
                Event::Exit { .. } => _ = open.pop(),
                Event::Record(Record::Job(JobRecord::Communicator(it, members))) => {
                    let is_apart = !open.contains(&true);
                    rank.add_communicator(it, members, is_apart);
                }
                Event::Record(Record::Job(JobRecord::Exchange(it))) => {
                    let is_apart = last_id.replace(it.correlation_id) != Some(it.correlation_id);
                    assert!(!(is_apart && open.contains(&true)), "{it:?} has another id");
                    rank.add(describe(it.step), is_apart);
                    rank.exchanges.push(it);
                }
                _ => {}
            };
            assert_eq!(file.read(stream, visit).unwrap(), 0);
        }
        rank
    }

    fn add(&mut self, step: String, is_apart: bool) {
        match self.lines.last_mut().filter(|_| !is_apart) {
            Some(line) if line.ends_with(':') => *line += &step,
            Some(line) => *line += &format!(";{step}"),
            None => self.lines.push(format!(":{step}")),
        }
    }

    fn add_communicator(&mut self, it: Communicator, members: &[u8], is_apart: bool) {
        let members = Members::decode(members);
        let all = Vec::from_iter((0..).map_while(|position| members.world_rank(position)));
        assert_eq!((it.library, all.len() as u32), (Library::Mpi, it.size + it.remote_size));
        let list = |side: &[u32]| Vec::from_iter(side.iter().map(u32::to_string)).join(",");
        let (local, remote) = all.split_at(it.size as usize);
        let sides = format!("{}/{}", list(local), list(remote));
        self.add(format!("new {} {} {}", it.id, it.rank, sides.trim_end_matches('/')), is_apart);
        assert!(self.communicators.insert(it.id, (it, all)).is_none());
    }
}

fn describe(step: Step) -> String {
    let any = |number: u32| if number == ANY { "*".into() } else { number.to_string() };
    let text = |Message { peer, tag, bytes }| format!("{} {} {bytes}", any(peer), any(tag));
    let mark = |request| if request == 0 { "" } else { "+" };
    match step {
        Step::Send { communicator, request, message } => {
            format!("{}send {communicator} {}", mark(request), text(message))
        }
        Step::Receive { communicator, request, message } => {
            format!("{}recv {communicator} {}", mark(request), text(message))
        }
        Step::Collective { communicator, request, number, share } => {
            let Share { pattern, root, sent_bytes: sent, received_bytes: taken } = share;
            let (mark, root) = (mark(request), any(root));
            format!("{mark}coll {communicator} {number} {pattern:?} {root} {sent} {taken}")
        }
        Step::Complete { message, .. } => {
            message.map_or("done".into(), |it| format!("got {}", text(it)))
        }
        Step::Carry { .. } => panic!("only RCCL launches kernels"),
    }
}
