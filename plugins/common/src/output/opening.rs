//! Makes this process's file, or tells the user why it cannot be made.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use roctap_recording::write::{Recorder, leave_mark};
use roctap_recording::{OUTPUT_VARIABLE, Process, Refusal};
use roctap_support::{private, say};

use super::{KEPT_BYTES, MPI_RANK, PLUGIN, directory, this_process};
use crate::pause;

/// `parents` is the file of the process that this one was forked from, if that has one.
pub(super) fn open(parents: Option<&Recorder>) -> Option<&'static Recorder> {
    let directory = directory::settle()?;
    parents.inspect(|parents| parents.close_in_child());
    let process = this_process();
    let recorder = create(directory, &process, parents)?;
    MPI_RANK.get().inspect(|&&rank| recorder.set_rank(rank));
    if let bytes @ 1.. = KEPT_BYTES.load(Relaxed)
        && !recorder.keep_only(bytes)
    {
        leave_mark(directory, &process, Refusal(libc::ENOMEM));
        say!("nothing is recorded: there is no memory left for the flight recorder");
        return None;
    }
    pause::on_file(recorder);
    if !recorder.is_mapped() {
        let directory = directory.display();
        say!("recording is slow, as files in {directory} cannot be mapped; a local disk is better");
    }
    recorder.start_whereabouts();
    Some(recorder)
}

fn create(
    directory: &Path,
    process: &Process,
    parents: Option<&Recorder>,
) -> Option<&'static Recorder> {
    let complain = |error: &io::Error| {
        say!(
            "nothing is recorded: cannot write to {}: {error}; choose another directory with -o or \
             {OUTPUT_VARIABLE}",
            directory.display()
        );
    };
    private::check_path(directory).inspect_err(complain).ok()?;
    // After `chroot` the path leads elsewhere, and nothing is to be made there.
    if let Some(parents) = parents.filter(|_| !directory.exists()) {
        parents.count_lost_child();
        complain(&io::Error::from_raw_os_error(libc::ENOENT));
        return None;
    }
    let mark =
        |error: &_| _ = leave_mark(directory, process, Refusal::of(error)).then(|| complain(error));
    Recorder::open(directory, process.clone(), PLUGIN.get()?.tag).inspect_err(mark).ok()
}
