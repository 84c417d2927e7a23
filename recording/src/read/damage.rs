//! The parts of a process file that could not be used.

use std::fmt;

/// Some bytes of a file, and what is wrong with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Damage {
    /// The offset of the first.
    pub begin: u64,
    /// The offset after the last.
    pub end: u64,
    /// What is wrong.
    pub flaw: Flaw,
}

/// What can be wrong with a part of a file. `docs/reference/damage.md` says what each costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// They are in the file's header.
    Header,
    /// The file ends where they begin.
    CutOff,
    /// They are in no chunk, and are not zeros.
    Garbage,
    /// They are in no chunk, are zeros, and chunks are missing.
    Blank,
    /// They are the rest of a chunk, from the first record that makes no sense.
    Malformed,
    /// They are the header of a chunk, which gives a wrong size or does not follow the chunk before.
    Misfit,
}

impl Flaw {
    /// For programs.
    pub fn code(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::CutOff => "cut_off",
            Self::Garbage => "garbage",
            Self::Blank => "blank",
            Self::Malformed => "malformed",
            Self::Misfit => "misfit",
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.flaw {
            Flaw::Header => "are a damaged header",
            Flaw::CutOff => "are cut off",
            Flaw::Garbage => "are garbage",
            Flaw::Blank => "are blank",
            Flaw::Malformed => "are malformed",
            Flaw::Misfit => "head a chunk that does not fit its place",
        };
        write!(f, "bytes {} to {} {what}", self.begin, self.end.saturating_sub(1))
    }
}
