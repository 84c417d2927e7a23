//! `MPI_THREAD_MULTIPLE`, where a handle passes from thread to thread.

use roctap_recording::job::{Message, Step};
use roctap_tests::{Mpi, Place, run};

use crate::{recorded, rules};

#[test]
fn what_one_ranks_threads_send_is_what_the_others_receive() {
    for mpi in Mpi::BOTH {
        let (place, app) = (Place::new(), mpi.program("mpi/threads.c").compile().unwrap());
        run(&mut mpi.record_each(&place, 2, &[], &app)).success();
        let ranks = recorded::ranks(&place);
        ranks.values().for_each(rules::requests_end);
        let messages = |rank: u32, pick: fn(Step) -> Option<Message>| {
            let all = ranks[&rank].exchanges.iter().filter_map(|it| pick(it.step));
            let all = all.inspect(|it| assert_eq!(it.peer, 1 - rank));
            let mut all = Vec::from_iter(all.map(|it| (it.tag, it.bytes)));
            all.sort();
            all
        };
        for sender in 0..2 {
            let sent = messages(sender, |step| match step {
                Step::Send { message, .. } => Some(message),
                _ => None,
            });
            let received = messages(1 - sender, |step| match step {
                Step::Complete { message, .. } => message,
                _ => None,
            });
            assert_eq!(sent.len(), 3 * 20 * 24);
            assert_eq!(sent, received, "{mpi:?}");
        }
    }
}
