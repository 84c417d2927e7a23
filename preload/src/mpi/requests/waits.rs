//! Every form of wait and test.

use std::cell::Cell;

use roctap_support::guard;

use super::Watched;
use crate::mpi::call::Call;
use crate::mpi::role::Requests;

/// It grows only when a thread waits for more requests at once than ever before.
#[derive(Default)]
struct Scratch {
    watched: Vec<Watched>,
    statuses: Vec<u64>,
}

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

pub fn complete(call: &mut Call, of: Requests, flag: Option<usize>) -> i32 {
    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
    let result = if scratch.prepare(call, of).is_some() {
        let result = call.time();
        if result != 0 || flag.is_none_or(|flag| call.int_in(flag, 0) != 0) {
            guard(|| report(call, of, &scratch.watched, result));
        }
        result
    } else {
        call.pass_on()
    };
    let _ = SCRATCH.try_with(|kept| kept.set(scratch));
    result
}

fn handle(call: &Call, of: Requests, index: usize) -> usize {
    match of {
        Requests::Kept => call.handle(0),
        Requests::One => call.handle_in(0, 0),
        _ => call.handle_in(1, index),
    }
}

impl Scratch {
    /// Gives the call statuses if a receive needs them. `None` if there is nothing to follow.
    fn prepare(&mut self, call: &mut Call, of: Requests) -> Option<()> {
        let is_single = matches!(of, Requests::One | Requests::Kept);
        let count = if is_single { 1 } else { usize::try_from(call.int(0)).ok()? };
        self.watched.clear();
        self.watched.try_reserve(count).ok()?;
        self.watched.extend((0..count).map(|index| Watched::new(handle(call, of, index))));
        self.watched.iter().find(|it| it.is_open())?;
        let (abi, last) = (&call.library.abi, call.last());
        if call.words[last] == abi.no_status && self.watched.iter().any(|it| it.is_receive) {
            let more = (count * abi.status_bytes).div_ceil(8).saturating_sub(self.statuses.len());
            self.statuses.try_reserve(more).ok()?;
            self.statuses.resize(self.statuses.len() + more, 0);
            call.words[last] = self.statuses.as_mut_ptr() as usize;
        }
        Some(())
    }
}

fn report(call: &Call, of: Requests, watched: &[Watched], result: i32) {
    let has_statuses = call.words[call.last()] != call.library.abi.no_status;
    let has_several = matches!(of, Requests::All | Requests::Some);
    let is_partly_done =
        result != 0 && has_several && has_statuses && call.library.is_in_statuses(result);
    // An index may be `MPI_UNDEFINED`.
    let end = |index: i32, status: usize| {
        let it = watched.get(usize::try_from(index).ok()?)?;
        if result == 0 || call.status(status)[2] == 0 {
            it.end(call, it.message(call, status))
        } else {
            end_if_freed(call, of, it, index as usize)
        }
    };
    match of {
        _ if result != 0 && !is_partly_done => {
            watched.iter().enumerate().for_each(|(at, it)| _ = end_if_freed(call, of, it, at))
        }
        Requests::One | Requests::Kept => _ = end(0, 0),
        Requests::Any => _ = end(call.int_in(2, 0), 0),
        Requests::All => (0..watched.len()).for_each(|at| _ = end(at as i32, at)),
        Requests::Some => {
            let count = (call.int_in(2, 0).max(0) as usize).min(watched.len());
            (0..count).for_each(|at| _ = end(call.int_in(3, at), at));
        }
    }
}

/// A request that has failed is over too, with no message.
fn end_if_freed(call: &Call, of: Requests, it: &Watched, index: usize) -> Option<()> {
    (handle(call, of, index) as u64 != it.handle).then(|| it.end(call, None))?
}
