//! Lets two visitors share one visit.

use roctap_recording::job::Exchange;
use roctap_recording::links::Link;

use crate::memory::{Context, MemoryEvent};
use crate::{Call, Copy, Dispatch, Frame, FrameEnd, Launch, Outcome, Range, Visitor};

pub(crate) struct Both<'a, A, B>(pub &'a mut A, pub &'a mut B);

macro_rules! to_both {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline(always)]
        fn $method(&mut self, $($argument: $type),*) {
            self.0.$method($($argument),*);
            self.1.$method($($argument),*);
        }
    )*};
}

impl<A: Visitor, B: Visitor> Visitor for Both<'_, A, B> {
    to_both! {
        call_entered(call: &Call);
        call_ended(call: &Call, outcome: Outcome, message: &[u8]);
        frame_entered(frame: &Frame);
        frame_ended(frame: &Frame, end: FrameEnd);
        range_pushed(range: &Range);
        range(range: &Range, end_ns: Option<u64>);
        kernel(dispatch: &Dispatch);
        launch(launch: &Launch);
        open_kernel(launch: &Launch);
        copy(copy: &Copy);
        link(thread: u32, link: &Link, text: &[u8]);
        exchange(thread: u32, exchange: &Exchange);
        memory(event: &MemoryEvent, context: Context);
    }
}
