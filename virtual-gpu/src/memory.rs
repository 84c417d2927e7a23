//! The device's address space: which addresses are allocated, and the host memory behind them.
//!
//! A buffer's device address is its host address, except for pinned user memory and for device
//! memory that is hidden from the host. Every access by the device is therefore translated,
//! and one that leaves its buffer is a [`Fault`]. As on hardware, the program must not free a
//! buffer that queued work still uses.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::gpu::{Gpu, MAX_GPUS, VRAM_BYTES};
use crate::kfd::Errno;

/// A device access to this address, which is unmapped or misaligned.
#[derive(Debug, PartialEq)]
pub struct Fault(pub u64);

/// A range of device addresses.
#[derive(Clone, Copy)]
pub struct Buffer {
    /// Zero if it has none, so that nothing can reach it.
    pub address: u64,
    pub bytes: u64,
    pub host_address: u64,
    /// The GPU whose memory it uses up, if it is not system memory.
    pub vram_of: Option<Gpu>,
}

/// One side of a rectangle copy. Pitches are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Pitched {
    pub address: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

/// Types for which any bytes are a value.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

#[derive(Default)]
pub struct Memory(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// By address and handle, since one range may be registered more than once.
    buffers: BTreeMap<(u64, u64), Buffer>,
    address_of_handle: BTreeMap<u64, u64>,
    last_handle: u64,
    vram_used: [u64; MAX_GPUS as usize],
}

impl Memory {
    /// Adds a buffer and returns its handle.
    ///
    /// # Safety
    /// The buffer's host range must stay readable and writable while the device uses it.
    pub unsafe fn add(&self, buffer: Buffer) -> Result<u64, Errno> {
        let mut table = self.table();
        if let Some(gpu) = buffer.vram_of {
            let used = &mut table.vram_used[gpu.0 as usize];
            if buffer.bytes > VRAM_BYTES - *used {
                return Err(libc::ENOMEM);
            }
            *used += buffer.bytes;
        }
        table.last_handle += 1;
        let handle = table.last_handle;
        table.buffers.insert((buffer.address, handle), buffer);
        table.address_of_handle.insert(handle, buffer.address);
        Ok(handle)
    }

    /// Forgets a buffer, and gives it if it was the last at its address. The runtime unmaps the
    /// host memory itself.
    pub fn remove(&self, handle: u64) -> Result<Option<Buffer>, Errno> {
        let mut table = self.table();
        let address = table.address_of_handle.remove(&handle).ok_or(libc::EINVAL)?;
        let buffer = table.buffers.remove(&(address, handle)).ok_or(libc::EINVAL)?;
        if let Some(gpu) = buffer.vram_of {
            table.vram_used[gpu.0 as usize] -= buffer.bytes;
        }
        let is_shared = table.buffers.range((address, 0)..=(address, u64::MAX)).next().is_some();
        Ok((address != 0 && !is_shared).then_some(buffer))
    }

    pub fn free_vram(&self, gpu: Gpu) -> u64 {
        VRAM_BYTES - self.table().vram_used[gpu.0 as usize]
    }

    /// The buffer that holds an address, for many reads at the price of one lookup.
    pub fn view(&self, address: u64) -> Result<View, Fault> {
        let table = self.table();
        let mut below = table.buffers.range(..=(address, u64::MAX)).map(|(_, buffer)| *buffer);
        below
            .rfind(|b| b.address != 0 && address - b.address < b.bytes)
            .map(View)
            .ok_or(Fault(address))
    }

    pub fn read<T: Plain>(&self, address: u64) -> Result<T, Fault> {
        self.view(address)?.read(address)
    }

    pub fn atomic_u32(&self, address: u64) -> Result<&AtomicU32, Fault> {
        // SAFETY: the pointer is aligned, and inside a buffer.
        Ok(unsafe { AtomicU32::from_ptr(self.aligned(address)?) })
    }

    pub fn atomic_u64(&self, address: u64) -> Result<&AtomicU64, Fault> {
        // SAFETY: the pointer is aligned, and inside a buffer.
        Ok(unsafe { AtomicU64::from_ptr(self.aligned(address)?) })
    }

    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<(), Fault> {
        if bytes > 0 {
            let (to, from) = (self.host(to, bytes)?, self.host(from, bytes)?);
            // SAFETY: each range is inside a buffer, and they may overlap.
            unsafe { ptr::copy(from, to, bytes as usize) };
        }
        Ok(())
    }

    /// Copies `[bytes per row, rows, slices]`.
    pub fn copy_rectangle(&self, to: Pitched, from: Pitched, size: [u64; 3]) -> Result<(), Fault> {
        let [row_bytes, rows, slices] = size;
        for z in 0..slices {
            for y in 0..rows {
                let row = |side: Pitched| side.address + y * side.row_pitch + z * side.slice_pitch;
                self.copy(row(to), row(from), row_bytes)?;
            }
        }
        Ok(())
    }

    /// Repeats a pattern as many whole times as fit in `bytes`.
    pub fn fill(&self, to: u64, bytes: u64, pattern: &[u8]) -> Result<(), Fault> {
        let total = (bytes as usize).checked_div(pattern.len()).unwrap_or(0) * pattern.len();
        if total == 0 {
            return Ok(());
        }
        let to = self.host(to, bytes)?;
        // SAFETY: the range is inside a buffer and holds at least one pattern.
        unsafe { ptr::copy(pattern.as_ptr(), to, pattern.len()) };
        let mut done = pattern.len();
        while done < total {
            let more = done.min(total - done);
            // SAFETY: `done + more` is at most `total`.
            unsafe { ptr::copy(to, to.add(done), more) };
            done += more;
        }
        Ok(())
    }

    fn aligned<T>(&self, address: u64) -> Result<*mut T, Fault> {
        let pointer = self.host(address, size_of::<T>() as u64)?.cast::<T>();
        if pointer.is_aligned() { Ok(pointer) } else { Err(Fault(address)) }
    }

    fn host(&self, address: u64, bytes: u64) -> Result<*mut u8, Fault> {
        self.view(address)?.host(address, bytes)
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Bounds-checked access to one buffer.
pub struct View(Buffer);

impl View {
    pub fn read<T: Plain>(&self, address: u64) -> Result<T, Fault> {
        let pointer = self.host(address, size_of::<T>() as u64)?;
        // SAFETY: the range is inside the buffer, and any bytes are a `T`.
        Ok(unsafe { pointer.cast::<T>().read_unaligned() })
    }

    fn host(&self, address: u64, bytes: u64) -> Result<*mut u8, Fault> {
        let Self(buffer) = self;
        let offset = address.wrapping_sub(buffer.address);
        match buffer.bytes.checked_sub(offset) {
            Some(room) if room >= bytes => Ok((buffer.host_address + offset) as *mut u8),
            Some(_) => Err(Fault(buffer.address + buffer.bytes)),
            None => Err(Fault(address)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BASE: u64 = 0x1000;

    /// Runs `work` on a device whose only buffer, at `BASE`, is `bytes`.
    fn with_buffer<R>(bytes: &mut [u8], work: impl FnOnce(&Memory) -> R) -> R {
        let memory = Memory::default();
        let host_address = bytes.as_mut_ptr() as u64;
        let bytes = bytes.len() as u64;
        // SAFETY: the slice outlives `memory`.
        unsafe { memory.add(Buffer { address: BASE, bytes, host_address, vram_of: None }) }
            .unwrap();
        work(&memory)
    }

    #[test]
    fn an_access_outside_every_buffer_names_the_first_bad_address() {
        with_buffer(&mut [7; 16], |memory| {
            assert_eq!(memory.read::<u8>(BASE + 15), Ok(7));
            assert_eq!(memory.read::<u8>(BASE - 1), Err(Fault(BASE - 1)));
            assert_eq!(memory.read::<u64>(BASE + 9), Err(Fault(BASE + 16)));
            assert_eq!(memory.copy(BASE, BASE, u64::MAX), Err(Fault(BASE + 16)));
            memory.remove(1).unwrap();
            assert_eq!(memory.read::<u8>(BASE), Err(Fault(BASE)));
            assert_eq!(memory.remove(1).err(), Some(libc::EINVAL));
        });
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_fill_writes_whole_patterns_and_nothing_else(
            start in 0..64_usize,
            bytes in 0..192_usize,
            pattern in prop::collection::vec(1..=255_u8, 1..20),
        ) {
            let (mut actual, mut expected) = ([0; 256], [0; 256]);
            for chunk in expected[start..start + bytes].chunks_exact_mut(pattern.len()) {
                chunk.copy_from_slice(&pattern);
            }
            with_buffer(&mut actual, |m| m.fill(BASE + start as u64, bytes as u64, &pattern)).unwrap();
            prop_assert_eq!(actual, expected);
        }
    }
}
