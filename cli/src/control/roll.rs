//! Which processes of a recording still run, and which have carried out the standing order.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use roctap_recording::read::Header;
use roctap_recording::window::{Hearing, Order};

use super::orders::{self, Target};

const USUAL_PATIENCE: Duration = Duration::from_secs(10);
const LEAST_REST: Duration = Duration::from_millis(10);

/// Where a process stands with the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has carried it out.
    Current,
    /// It has nothing to record yet, and will carry it out first.
    Dormant,
    /// It is yet to.
    Behind,
    /// It never will.
    Deaf,
    Ended,
}

pub struct Member {
    pub header: Header,
    pub standing: Standing,
}

/// The images by their files.
pub struct Roll {
    members: BTreeMap<PathBuf, Member>,
    /// By directory.
    orders: BTreeMap<PathBuf, Order>,
}

impl Member {
    fn new(header: Header, order: Order) -> Self {
        let runs = header.process.still_runs();
        // After `roctap env`, this very command has a file.
        let is_this = runs == Some(true) && header.process.pid == std::process::id();
        let standing = match header.windows.hearing {
            _ if header.end_ns.is_some() || runs == Some(false) || is_this => Standing::Ended,
            Hearing::Deaf => Standing::Deaf,
            Hearing::Dormant => Standing::Dormant,
            Hearing::Listening if header.windows.order >= order => Standing::Current,
            Hearing::Listening | Hearing::Unknown => Standing::Behind,
        };
        Self { header, standing }
    }

    pub fn name(&self) -> String {
        format!("pid {} on {}", self.header.process.pid, self.header.process.host)
    }
}

impl Roll {
    pub fn call(target: &Target) -> Result<Self> {
        let mut roll = Self { members: BTreeMap::new(), orders: BTreeMap::new() };
        roll.refresh(target)?;
        Ok(roll)
    }

    /// Returns once none is behind, or the time is up.
    pub fn wait(&mut self, target: &Target, timeout: Option<Duration>) -> Result<()> {
        let begun = Instant::now();
        loop {
            let polls = self.running().map(|member| member.header.windows.poll_ns);
            let poll = Duration::from_nanos(polls.max().unwrap_or(0));
            let limit = timeout.unwrap_or(USUAL_PATIENCE + 2 * poll);
            // A child of `fork` that has no file yet cannot answer, but has looked by then.
            let is_done = self.with(Standing::Behind).next().is_none() && begun.elapsed() >= poll;
            let Some(left) = limit.checked_sub(begun.elapsed()).filter(|_| !is_done) else {
                return Ok(());
            };
            thread::sleep((poll / 4).max(LEAST_REST).min(left));
            self.refresh(target)?;
        }
    }

    pub fn with(&self, standing: Standing) -> impl Iterator<Item = &Member> {
        self.members.values().filter(move |member| member.standing == standing)
    }

    pub fn running(&self) -> impl Iterator<Item = &Member> {
        self.members.values().filter(|member| member.standing != Standing::Ended)
    }

    /// Whether the standing order is to start, if there is one.
    pub fn starts(&self) -> Option<bool> {
        self.orders.values().find_map(|order| order.starts())
    }

    /// Reads only the headers that may have news, to spare a file server.
    fn refresh(&mut self, target: &Target) -> Result<()> {
        let mut order_in = |directory: PathBuf| {
            *self.orders.entry(directory).or_insert_with_key(|it| orders::standing(it))
        };
        let files = target.files()?;
        if files.is_empty() {
            order_in(target.root().into());
        }
        for path in files {
            if self.members.get(&path).is_none_or(|member| member.standing == Standing::Behind) {
                let order = order_in(path.parent().unwrap_or(&path).into());
                match Header::of(&path) {
                    Ok(header) => self.members.insert(path, Member::new(header, order)),
                    Err(_) => self.members.remove(&path),
                };
            }
        }
        self.end_replaced_images();
        Ok(())
    }

    /// An image that has called `exec` may not have been able to say so.
    fn end_replaced_images(&mut self) {
        let key = |member: &Member| {
            let process = &member.header.process;
            (process.boot_id.clone(), process.pid, process.start_ticks)
        };
        let mut latest = HashMap::<_, Vec<_>>::new();
        for member in self.members.values().filter(|it| it.header.process.exec_count > 0) {
            latest.entry(key(member)).or_default().push(member.header.process.clone());
        }
        for member in self.members.values_mut() {
            let (process, later) = (&member.header.process, latest.get(&key(member)));
            let mut later = later.into_iter().flatten();
            if later.any(|it| it.same_process(process) && it.exec_count > process.exec_count) {
                member.standing = Standing::Ended;
            }
        }
    }
}
