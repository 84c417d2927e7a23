//! Works on a list with a few threads, and takes the results in the list's order.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

/// A login node has hundreds of cores, and other users.
const MAX_THREADS: usize = 16;

/// How far the workers may run ahead of an item that is slow, which bounds the results that wait.
const AHEAD_PER_THREAD: usize = 4;

/// As much as a main thread usually has, since demangling recurses.
const STACK_BYTES: usize = 8 << 20;

/// It heeds the CPU affinity and the cgroup's quota.
pub(crate) fn usual_threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

/// Gives `take` the result for each item, in order and on the calling thread.
///
/// Each worker calls `start` once, with its number, and then sees its items in order too. If the
/// system refuses threads, fewer do the work, or the caller does it as worker 0.
pub(crate) fn in_order<'a, Item: Sync, Work: FnMut(&'a Item) -> Done, Done: Send>(
    items: &'a [Item],
    threads: usize,
    start: impl Fn(usize) -> Work + Sync,
    take: impl FnMut(Done),
) {
    with_stacks(STACK_BYTES, items, threads, start, take);
}

fn with_stacks<'a, Item: Sync, Work: FnMut(&'a Item) -> Done, Done: Send>(
    stack_bytes: usize,
    items: &'a [Item],
    threads: usize,
    start: impl Fn(usize) -> Work + Sync,
    mut take: impl FnMut(Done),
) {
    let (orders, queue) = mpsc::channel::<(&Item, SyncSender<Done>)>();
    let (queue, start) = (&Mutex::new(queue), &start);
    let serve = move |number| {
        let mut work = start(number);
        let next = || queue.lock().ok()?.recv().ok();
        while let Some((item, reply)) = next() {
            _ = reply.send(work(item));
        }
    };
    thread::scope(move |scope| {
        let spawn = |number| {
            let builder = thread::Builder::new().stack_size(stack_bytes);
            builder.spawn_scoped(scope, move || serve(number)).ok()
        };
        let wanted = Some(threads.min(items.len())).filter(|&wanted| wanted > 1);
        let workers = (0..wanted.unwrap_or(0)).map_while(spawn).count();
        if workers == 0 {
            return items.iter().map(start(0)).for_each(take);
        }
        let mut replies = items.iter().map(|item| {
            let (reply, result) = mpsc::sync_channel(1);
            _ = orders.send((item, reply));
            result
        });
        let mut waiting: VecDeque<_> = replies.by_ref().take(AHEAD_PER_THREAD * workers).collect();
        // A worker that panics gives no reply, and the scope passes its panic on.
        while let Some(Ok(done)) = waiting.pop_front().map(|result| result.recv()) {
            waiting.extend(replies.next());
            take(done);
        }
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn results_come_in_order_and_few_wait() {
        let items = Vec::from_iter(0..500);
        for threads in [0, 1, 2, 7] {
            let (begun, mut taken) = (AtomicUsize::new(0), Vec::new());
            let work = |&item: &usize| (begun.fetch_add(1, SeqCst), item).1;
            let take = |item| {
                taken.push(item);
                assert!(begun.load(SeqCst) <= taken.len() + AHEAD_PER_THREAD * threads);
            };
            in_order(&items, threads, |_| work, take);
            assert_eq!(taken, items);
        }
    }

    #[test]
    fn workers_run_at_the_same_time() {
        let (all_there, mut workers) = (&Barrier::new(3), Vec::new());
        let start = |number| move |_| (all_there.wait(), number).1;
        in_order(&[(); 3], 3, start, |number| workers.push(number));
        workers.sort_unstable();
        assert_eq!(workers, [0, 1, 2]);
    }

    #[test]
    fn the_caller_does_the_work_if_no_thread_can_start() {
        let (unmappable_bytes, mut taken) = (1 << 62, Vec::new());
        let work = |&item: &u32| (item, thread::current().id());
        with_stacks(unmappable_bytes, &[1, 2, 3], 3, |_| work, |done| taken.push(done));
        assert_eq!(taken, [1, 2, 3].map(|item| (item, thread::current().id())));
    }

    #[test]
    #[should_panic]
    fn a_panic_reaches_the_caller() {
        in_order(&Vec::from_iter(0..100), 2, |_| |&item: &u32| assert!(item < 10), drop);
    }
}
