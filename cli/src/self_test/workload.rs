//! The child's part: fills and copies from several threads, on every GPU.
//!
//! HIP fills memory with a kernel of its own, so no code has to be built for the GPU.

use std::fs;
use std::path::Path;
use std::thread;

use anyhow::{Result, anyhow};
use roctap_support::thread_id;

use super::account::{Account, FILLS_PER_ROUND, ROUND, ROUNDS, THREADS, Thread};
use super::hip::{self, Caller, Hip};
use super::{ACCOUNT, KILLED, LIMIT, machine};

/// Answers in the files of `folder`, whose name says how the process is to end.
pub fn act(folder: &Path, runtime: &Path) -> Result<()> {
    hip::confine(LIMIT.as_secs() as u32);
    let save = |account: &Account| {
        anyhow::Ok(fs::write(folder.join(ACCOUNT), serde_json::to_vec(account)?)?)
    };
    let is_killed = folder.ends_with(KILLED);
    let mut account = Account { gpus: machine::gpus(), ..Account::default() };
    save(&account)?;
    let mut work = || {
        let hip = Hip::open(runtime)?;
        let mut main = Caller::new(&hip);
        let [version, gpus] = main.ask()?;
        (account.hip_version, account.hsa_file) = (Some(version), machine::hsa_file());
        save(&account)?;
        account.threads = thread::scope(|scope| {
            let work = || run_rounds(&hip, if is_killed { 1 } else { gpus }, !is_killed);
            let threads: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
            let join =
                |it: thread::ScopedJoinHandle<_>| it.join().map_err(|_| anyhow!("a panic"))?;
            threads.into_iter().map(join).collect::<Result<_>>()
        })?;
        account.threads.push(Thread { id: thread_id(), calls: main.made, elapsed_ms: vec![] });
        anyhow::Ok(())
    };
    account.error = work().err().map(|error| error.to_string());
    save(&account)?;
    if is_killed {
        hip::kill_this_process();
    }
    Ok(())
}

fn run_rounds(hip: &Hip, gpus: u32, cleans_up: bool) -> Result<Thread> {
    let (mut caller, mut elapsed_ms) = (Caller::new(hip), Vec::new());
    for gpu in 0..gpus {
        let lane = caller.open(gpu)?;
        for _ in 0..ROUNDS {
            // Each round ends in a value of its own, so stale bytes show.
            let values: [u8; FILLS_PER_ROUND] =
                std::array::from_fn(|it| (elapsed_ms.len() + it) as u8);
            elapsed_ms.push(caller.in_range(ROUND, |caller| caller.fill_and_copy(&lane, &values))?);
        }
        if cleans_up {
            caller.close(lane)?;
        }
    }
    Ok(Thread { id: thread_id(), calls: caller.made, elapsed_ms })
}
