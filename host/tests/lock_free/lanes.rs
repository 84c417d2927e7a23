//! A lane, across the turn of a page. `loom` cannot watch the pages, so each record has a cell that it can.

use loom::thread;

use crate::atomics::weakened;
use crate::{Plain, check, forever};

#[path = "../../src/tracing"]
#[allow(dead_code)]
mod tracing {
    pub mod lane;

    pub mod record {
        pub trait Record: Copy {}
    }
}

/// Two fit in a page. The words are its size and its kind.
type Record = [u64; 1000];

impl tracing::record::Record for Record {}

#[test]
fn a_reader_gets_whole_records_in_order() {
    check(|| {
        let cells = forever(<[Plain; 3]>::default());
        let (writer, mut reader) = tracing::lane::new().unwrap();
        // `loom` would take the first use of the lane's word for a write.
        reader.mark();
        let read = move |reader: &mut tracing::lane::Reader| {
            let mut headers = Vec::new();
            // SAFETY: the mark is the reader's latest.
            unsafe { reader.read(reader.mark(), u64::MAX, &mut headers, &mut Vec::new()) };
            assert!(headers.iter().all(|header| cells[header.kind as usize].get() == 1));
            Vec::from_iter(headers.iter().map(|header| header.kind))
        };
        let other =
            thread::spawn(move || ([read(&mut reader), read(&mut reader)].concat(), reader));
        for (kind, cell) in (0..).zip(cells) {
            let mut record: Record = [kind; _];
            record[0] = size_of::<Record>() as u64;
            cell.set(1);
            assert!(writer.write(kind, record));
        }
        let (early, mut reader) = other.join().unwrap();
        assert_eq!([early, read(&mut reader)].concat(), [0, 1, 2]);
    });
}

#[test]
#[should_panic(expected = "Causality violation")]
fn a_relaxed_lane_fails() {
    weakened(a_reader_gets_whole_records_in_order);
}

/// A pool that never reuses a value. The real one is static, and would outlive one of `loom`'s runs.
pub mod pool {
    use std::marker::PhantomData;

    pub struct Pool<T>(PhantomData<fn() -> T>);
    pub struct Pooled<T>(*mut T);

    impl<T> Pool<T> {
        pub const fn new() -> Self {
            Self(PhantomData)
        }

        pub fn take(&self) -> Option<Pooled<T>> {
            Some(Pooled(Box::into_raw(Box::<T>::new_uninit()).cast()))
        }
    }

    impl<T> Pooled<T> {
        pub fn as_ptr(&self) -> *mut T {
            self.0
        }

        pub fn into_word(self) -> u64 {
            self.0 as u64
        }

        pub unsafe fn from_word(word: u64) -> Option<Self> {
            Some(Self(word as *mut T))
        }
    }
}
