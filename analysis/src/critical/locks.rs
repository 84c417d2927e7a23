//! Pairs each wait for a lock, a condition, a barrier or a thread with what ended it.

use std::collections::BTreeSet;

use roctap_recording::links::Object;

use super::graph::{Draft, Kind, NodeId};

#[derive(Clone, Copy, Debug)]
struct Post {
    time_ns: u64,
    node: NodeId,
    wakes_all: bool,
}

#[derive(Clone, Copy, Debug)]
struct Wait {
    begin_ns: u64,
    end_ns: u64,
    /// The node that ends where it begins.
    arrival: NodeId,
    node: NodeId,
}

/// The kind of an object, and its number.
type Key = (u8, u32);

/// Both lists are given in the order of time.
#[derive(Debug, Default)]
pub(super) struct Locks {
    posts: Vec<(Key, Post)>,
    waits: Vec<(Key, Wait)>,
}

impl Locks {
    pub fn post(&mut self, on: Object, object: u32, time_ns: u64, node: NodeId) {
        let wakes_all = on == Object::Broadcast;
        let on = if wakes_all { Object::Condition } else { on };
        self.posts.push(((on as u8, object), Post { time_ns, node, wakes_all }));
    }

    pub fn wait(&mut self, on: Object, object: u32, span: (u64, u64), nodes: [NodeId; 2]) {
        let ((begin_ns, end_ns), [arrival, node]) = (span, nodes);
        self.waits.push(((on as u8, object), Wait { begin_ns, end_ns, arrival, node }));
    }

    pub fn connect(mut self, draft: &mut Draft) {
        self.posts.sort_by_key(|&(key, _)| key);
        self.waits.sort_by_key(|&(key, _)| key);
        for group in self.waits.chunk_by(|a, b| a.0 == b.0) {
            let key = group[0].0;
            let from = self.posts.partition_point(|post| post.0 < key);
            let of_object = self.posts[from..].iter().take_while(|post| post.0 == key);
            let posts: Vec<_> = of_object.map(|post| post.1).collect();
            let mut waits: Vec<_> = group.iter().map(|wait| wait.1).collect();
            if key.0 == Object::Barrier as u8 {
                connect_barrier(draft, &waits);
            } else if key.0 == Object::Condition as u8 {
                waits.sort_by_key(|wait| wait.end_ns);
                connect_condition(draft, &posts, &waits);
            } else {
                waits.iter().for_each(|wait| connect_latest(draft, &posts, wait));
            }
        }
    }
}

/// A lock passes from whoever released it last.
fn connect_latest(draft: &mut Draft, posts: &[Post], wait: &Wait) {
    if let Some(post) = posts[..posts.partition_point(|it| it.time_ns <= wait.end_ns)].last() {
        draft.edge(post.node, wait.node);
    }
}

/// A waiter wakes at the first post after it began that no other waiter has used up.
fn connect_condition(draft: &mut Draft, posts: &[Post], waits: &[Wait]) {
    let mut unused: BTreeSet<_> = (0..posts.len()).collect();
    for wait in waits {
        let from = posts.partition_point(|post| post.time_ns < wait.begin_ns);
        let first = unused.range(from..).next().copied();
        match first.filter(|&position| posts[position].time_ns <= wait.end_ns) {
            Some(position) => {
                draft.edge(posts[position].node, wait.node);
                if !posts[position].wakes_all {
                    unused.remove(&position);
                }
            }
            // One signal may wake two, and a post is dated a moment before it takes effect.
            None => connect_latest(draft, posts, wait),
        }
    }
}

/// Nobody leaves before all have arrived, so a round is those who arrive before the first leaves.
fn connect_barrier(draft: &mut Draft, mut waits: &[Wait]) {
    while let Some(first) = waits.first() {
        let mut left_ns = first.end_ns;
        let is_in_round = |wait: &&Wait| {
            let is_in_time = wait.begin_ns < left_ns;
            left_ns = left_ns.min(wait.end_ns);
            is_in_time
        };
        let (round, rest) = waits.split_at(1 + waits[1..].iter().take_while(is_in_round).count());
        let arrivals: Vec<_> = round.iter().map(|wait| wait.arrival).collect();
        let all = draft.moment(Kind::JOIN, &arrivals);
        round.iter().for_each(|wait| draft.edge(all, wait.node));
        waits = rest;
    }
}
