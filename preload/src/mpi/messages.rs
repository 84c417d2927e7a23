//! Sends and receives. Each starts with a buffer, a count, a type, a peer and a tag.

use roctap_plugin_api::mpi::*;

use super::call::Call;
use super::communicators;
use super::library::MAX_STATUS_BYTES;
use super::requests::{self, Part};
use super::role::Form;

type Step = roctap_mpi_step_t;

pub fn send(call: &mut Call) -> i32 {
    on_communicator(call, 5, |call, id| requests::begin(call, Part::Send, sent(call, id)?))
}

pub fn receive(call: &mut Call) -> i32 {
    with_status(call, 5, |call, id| requests::begin(call, Part::Receive, received(call, id, 1, 3)?))
}

pub fn send_and_receive(call: &mut Call, receive_count: usize) -> i32 {
    let last = call.last();
    with_status(call, last - 1, |call, id| {
        sent(call, id).and_then(|step| requests::begin(call, Part::SendBeside, step));
        requests::begin(call, Part::Receive, received(call, id, receive_count, last - 3)?)
    })
}

/// It takes the message out of matching and waits for it, so it stands for the receive.
pub fn probe(call: &mut Call, flag: Option<usize>) -> i32 {
    with_status(call, 2, |call, communicator| {
        let has_found = flag.is_none_or(|flag| call.int_in(flag, 0) != 0);
        let step = (has_found && call.int(0) != call.library.abi.no_process)
            .then(|| arrived(call, 0))??;
        requests::begin(call, Part::Receive, Step { communicator, ..step })
    })
}

/// The message of one of the call's statuses, unless none came.
pub fn arrived(call: &Call, index: usize) -> Option<Step> {
    let [source, tag, _] = call.status(index);
    let status = call.words[call.last()] + index * call.library.abi.status_bytes;
    let received_bytes = call.library.received_bytes(status)?;
    let (peer, tag) = (source.try_into().ok()?, tag.try_into().ok()?);
    Some(Step { peer, tag, received_bytes, ..Step::default() })
}

/// `report` is given the id of the communicator at `at`, and is not called for an unknown one.
fn on_communicator(call: &mut Call, at: usize, report: impl Fn(&Call, u64) -> Option<()>) -> i32 {
    match communicators::find(call.handle(at)) {
        Some(known) => call.proceed(|call| report(call, known.id)),
        None => call.pass_on(),
    }
}

/// The same, and a blocking call has a status even if the program ignores it.
fn with_status(call: &mut Call, at: usize, report: impl Fn(&Call, u64) -> Option<()>) -> i32 {
    let (mut own, last) = ([0u64; MAX_STATUS_BYTES / 8], call.last());
    if call.role.form == Form::Blocking && call.words[last] == call.library.abi.no_status {
        call.words[last] = own.as_mut_ptr() as usize;
    }
    on_communicator(call, at, report)
}

fn sent(call: &Call, communicator: u64) -> Option<Step> {
    let (peer, tag) = (call.int(3).try_into().ok()?, call.int(4) as u32);
    Some(Step { communicator, peer, tag, sent_bytes: call.bytes(1), ..Step::default() })
}

/// The numbers are the positions of the count and of the source, which the tag follows.
fn received(call: &Call, communicator: u64, count: usize, source: usize) -> Option<Step> {
    let abi = &call.library.abi;
    let unless = |at, any| if call.int(at) == any { ROCTAP_MPI_ANY } else { call.int(at) as u32 };
    let (peer, tag) = (unless(source, abi.any_source), unless(source + 1, abi.any_tag));
    let step = match call.role.form {
        _ if call.int(source) == abi.no_process => return None,
        Form::Blocking => arrived(call, 0)?,
        _ => Step { peer, tag, received_bytes: call.bytes(count), ..Step::default() },
    };
    Some(Step { communicator, ..step })
}
