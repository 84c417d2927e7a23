//! The description of a process image that heads its file.

use crate::FILE_EXTENSION;
use crate::format::{Long, PAGE_BYTES, VERSION, header, kind, parse_body, take_long};

const SIMULATED: u64 = 1;
const PRELOADED: u64 = 2;
const FILTERED: u64 = 4;

/// The number that Linux gives the pid namespace that it starts with.
const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;

/// Each of the three strings is cut to this length, so that they fit the header.
const MAX_STRING_BYTES: usize = 1024;

/// One process image: a process between its start or an `exec`, and its end or the next `exec`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    /// The host name.
    pub host: String,
    /// The kernel's id for this boot.
    pub boot_id: String,
    /// The path of the executable.
    pub program: String,
    /// The process id.
    pub pid: u32,
    /// The kernel's number for the namespace of that id, or 0 if it is not known.
    pub pid_namespace: u64,
    /// The parent's process id.
    pub parent_pid: u32,
    /// When the kernel started the process, in its clock ticks since boot.
    pub start_ticks: u64,
    /// How many earlier images of this process have a file in the recording.
    pub exec_count: u32,
    /// Tells this image from the other images of the process.
    pub image_id: u64,
    /// The rank that `MPI_Init` or else a launcher gave the process.
    pub rank: Option<u32>,
    /// How many ranks that launcher says there are, unless MPI has contradicted it.
    pub rank_count: Option<u32>,
    /// When recording began.
    pub start_ns: u64,
    /// The same moment in nanoseconds since the Unix epoch.
    pub start_unix_ns: u64,
    /// Whether it ran on the virtual GPU.
    pub simulated: bool,
    /// Whether `libroctap_preload.so` was loaded.
    pub preloaded: bool,
    /// Whether its settings keep some events from being recorded.
    pub filtered: bool,
}

impl Process {
    /// The Unix time of `ns` on the recording's clock, by the pair of times that the image began at.
    pub fn unix_ns(&self, ns: u64) -> u64 {
        self.start_unix_ns.saturating_add(ns).saturating_sub(self.start_ns)
    }

    /// The program without its directory.
    pub fn program_name(&self) -> &str {
        self.program.rsplit('/').next().unwrap_or_default()
    }

    /// Whether both are images of one process.
    pub fn same_process(&self, other: &Self) -> bool {
        (self.pid, self.pid_namespace, self.start_ticks, &self.host, &self.boot_id)
            == (other.pid, other.pid_namespace, other.start_ticks, &other.host, &other.boot_id)
    }

    /// What its file is called in a recording.
    pub fn file_name(&self) -> String {
        let plain = |text: &str, length| -> String {
            text.chars().filter(char::is_ascii_alphanumeric).take(length).collect()
        };
        let Self { pid, start_ticks, exec_count, .. } = self;
        let (host, boot) = (plain(&self.host, 64), plain(&self.boot_id, 8));
        let namespace = match self.pid_namespace {
            0 | FIRST_PID_NAMESPACE => String::new(),
            other => format!("n{other:x}"),
        };
        format!("{host}-{boot}{namespace}-{pid}-{start_ticks}-{exec_count}.{FILE_EXTENSION}")
    }

    /// The first page of a new file, which has one writer and no chunk.
    pub(crate) fn to_header(&self) -> Vec<u8> {
        let strings = [&self.host, &self.boot_id, &self.program]
            .map(|text| &text[..text.floor_char_boundary(MAX_STRING_BYTES)])
            .join("\0");
        let numbers = [
            self.pid.into(),
            self.parent_pid.into(),
            self.start_ticks,
            self.exec_count.into(),
            self.image_id,
            self.rank.map_or(0, |rank| u64::from(rank) + 1),
            self.start_ns,
            self.start_unix_ns,
            (u64::from(self.simulated) * SIMULATED)
                | (u64::from(self.preloaded) * PRELOADED)
                | (u64::from(self.filtered) * FILTERED),
            self.pid_namespace,
            self.rank_count.map_or(0, u64::from),
        ];
        let body = Long::new(kind::PROCESS, numbers, strings.as_bytes());

        let mut page = vec![0; PAGE_BYTES];
        let mut put = |at: usize, bytes: &[u8]| page[at..][..bytes.len()].copy_from_slice(bytes);
        put(0, &header::MAGIC);
        put(header::VERSION_AT, &VERSION.to_le_bytes());
        put(header::CLAIMED_AT, &(PAGE_BYTES as u64).to_le_bytes());
        put(header::WRITERS_AT, &1u64.to_le_bytes());
        put(header::PROCESS_AT, &body.parts().concat());
        page
    }

    pub(crate) fn from_header(page: &[u8; PAGE_BYTES]) -> Option<Self> {
        let (_, body) = take_long(&mut &page[header::PROCESS_AT..])?;
        let (numbers, text) = parse_body::<11>(body)?;
        let [pid, parent, start_ticks, execs, image_id, rank, rest @ ..] = numbers;
        let [start_ns, start_unix_ns, flags, pid_namespace, rank_count] = rest;
        let launchers = rank.checked_sub(1).map(|rank| rank as u32);
        let mpis = u32::from_le_bytes(*page[header::RANK_AT..].first_chunk()?).checked_sub(1);
        let rank = mpis.or(launchers);
        let mut strings = text.split(|&byte| byte == 0).map(String::from_utf8_lossy);
        Some(Self {
            host: strings.next()?.into(),
            boot_id: strings.next()?.into(),
            program: strings.next()?.into(),
            pid: pid as u32,
            pid_namespace,
            parent_pid: parent as u32,
            start_ticks,
            exec_count: execs as u32,
            image_id,
            rank,
            rank_count: Some(rank_count as u32).filter(|&count| count > 0 && rank == launchers),
            start_ns,
            start_unix_ns,
            simulated: flags & SIMULATED != 0,
            preloaded: flags & PRELOADED != 0,
            filtered: flags & FILTERED != 0,
        })
    }
}
