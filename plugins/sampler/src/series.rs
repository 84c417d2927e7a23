//! The background series: the process's memory and CPU use, and each GPU's state.
//!
//! What cannot be read gives no reading, never a zero. Nothing here calls `malloc` or takes a lock.
//! The caller keeps `errno` and holds off cancellation.

mod files;
mod gpus;

use roctap_recording::samples::{Quantity, Reading};
use roctap_support::clock_ns;

use gpus::Gpu;

const PAGE_BYTES: u64 = 4096;

/// Over less time than this, CPU use says more about the reading than about the program.
const MIN_INTERVAL_NS: u64 = 500_000;

/// A sensor's file may ask the GPU's firmware and spin until it answers. GPUs are read less often
/// if they would otherwise take more than one part in this many of a core.
const GPU_SHARE: u64 = 20;

/// One process's readings. Its calls may come from different threads, one at a time, and those have
/// different descriptor tables, so it keeps no descriptor open.
#[derive(Default)]
pub struct Series {
    last: Option<Usage>,
    /// They are looked for when first wanted.
    gpus: Option<Vec<Gpu>>,
    gpus_due_ns: u64,
}

#[derive(Clone, Copy)]
struct Usage {
    process: u32,
    time_ns: u64,
    cpu_ns: u64,
}

impl Series {
    /// Takes one reading of everything. The GPUs are left alone unless `with_gpus`, which is set once
    /// the process has lived for a period or has started a GPU runtime.
    pub fn read(&mut self, with_gpus: bool, mut emit: impl FnMut(Reading)) {
        let time_ns = clock_ns(libc::CLOCK_BOOTTIME);
        let mut emit = |quantity, gpu, value| emit(Reading { quantity, gpu, time_ns, value });
        let cpu_ns = clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID);
        if let Some(used) = self.cpu_use(Usage { process: std::process::id(), time_ns, cpu_ns }) {
            emit(Quantity::CpuUse, 0, used);
        }
        if let Some([size, resident]) = memory_pages() {
            emit(Quantity::ResidentMemory, 0, resident * PAGE_BYTES);
            emit(Quantity::VirtualMemory, 0, size * PAGE_BYTES);
        }
        if with_gpus && time_ns >= self.gpus_due_ns {
            let gpus = self.gpus.get_or_insert_with(|| gpus::find("/sys"));
            let before_ns = clock_ns(libc::CLOCK_THREAD_CPUTIME_ID);
            gpus.iter_mut().for_each(|gpu| gpu.read(&mut emit));
            let cost_ns = clock_ns(libc::CLOCK_THREAD_CPUTIME_ID) - before_ns;
            self.gpus_due_ns = time_ns + cost_ns * GPU_SHARE;
        }
    }

    /// In thousandths of a core. A forked child's clock starts again, and so does its series.
    fn cpu_use(&mut self, now: Usage) -> Option<u64> {
        let last = self.last.filter(|last| last.process == now.process);
        if last.is_some_and(|last| now.time_ns < last.time_ns + MIN_INTERVAL_NS) {
            return None;
        }
        self.last = Some(now);
        last.map(|last| {
            now.cpu_ns.saturating_sub(last.cpu_ns) * 1000 / (now.time_ns - last.time_ns)
        })
    }
}

/// The size of the address space, and the resident part.
fn memory_pages() -> Option<[u64; 2]> {
    // The process's own file has only zeros once its first thread has ended.
    ["/proc/thread-self/statm", "/proc/self/statm"].into_iter().find_map(|path| {
        let text = files::text(path)?;
        let mut numbers = text.split(' ').map(|number| number.parse().ok());
        Some([numbers.next()??, numbers.next()??]).filter(|&[size, _]| size != 0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_use_is_per_interval_and_starts_again_in_a_child() {
        let mut series = Series::default();
        let mut at = |process, time_us: u64, cpu_us: u64| {
            series.cpu_use(Usage { process, time_ns: time_us * 1000, cpu_ns: cpu_us * 1000 })
        };
        assert_eq!(at(1, 1000, 700), None);
        assert_eq!(at(1, 2000, 950), Some(250));
        assert_eq!(at(1, 2001, 960), None);
        assert_eq!(at(1, 3000, 2950), Some(2000));
        assert_eq!(at(2, 4000, 10), None);
        assert_eq!(at(2, 5000, 10), Some(0));
    }

    #[test]
    fn memory_is_in_bytes_and_gpus_are_not_looked_for_unasked() {
        const BYTES: u64 = 64 << 20;
        let (mut series, mut readings) = (Series::default(), Vec::new());
        let touched = std::hint::black_box(vec![1_u8; BYTES as usize]);
        series.read(false, |reading| readings.push((reading.quantity, reading.value)));
        drop(touched);
        let [(Quantity::ResidentMemory, resident), (Quantity::VirtualMemory, size)] = readings[..]
        else {
            panic!("{readings:?}")
        };
        assert!((BYTES..size).contains(&resident) && series.gpus.is_none(), "{readings:?}");
    }
}
