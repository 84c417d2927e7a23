//! Gives the frames of a chunk short numbers, as a reader will.

use crate::samples::{CodeFrame, MAX_NUMBERED_FRAMES};

const PLACES: usize = 2 * MAX_NUMBERED_FRAMES;

pub(super) struct Dictionary {
    frames: Vec<CodeFrame>,
    /// A hash table of the frames' numbers. It is never more than half full.
    places: Vec<u16>,
}

impl Dictionary {
    pub fn new() -> Self {
        Self { frames: Vec::with_capacity(MAX_NUMBERED_FRAMES), places: vec![0; PLACES] }
    }

    pub fn clear(&mut self) {
        self.frames.clear();
        self.places.fill(0);
    }

    /// The frame's number, from 1. A new frame gives `None`, and gets the next number if one is left.
    pub fn number(&mut self, frame: CodeFrame) -> Option<u16> {
        let key = frame.offset ^ u64::from(frame.module) << 48;
        let mut place = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PLACES.ilog2())) as usize;
        while let number @ 1.. = self.places[place] {
            if self.frames[usize::from(number) - 1] == frame {
                return Some(number);
            }
            place = (place + 1) % PLACES;
        }
        if self.frames.len() < MAX_NUMBERED_FRAMES {
            self.frames.push(frame);
            self.places[place] = self.frames.len() as u16;
        }
        None
    }
}
