//! Where something happens, and whose it is.

use std::fmt;

/// Where something happens. A gap is where the wait ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Place {
    Thread {
        id: u32,
        name: String,
    },
    /// `gpu` is its position among the GPUs.
    Queue {
        gpu: u32,
        id: u64,
    },
    /// A GPU's copy engines.
    Copies {
        gpu: u32,
    },
    /// One of those, in a job of several processes.
    Of(Owner, Box<Place>),
}

/// One process of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Owner {
    /// Its position in [`Answer::members`](super::Answer::members).
    pub member: usize,
    pub rank: Option<u32>,
    pub pid: u32,
}

impl Place {
    /// Whose it is, in a job of several processes.
    pub fn owner(&self) -> Option<Owner> {
        if let Self::Of(owner, _) = self { Some(*owner) } else { None }
    }

    pub(super) fn owned(self, owner: Option<Owner>) -> Self {
        match owner {
            Some(owner) => Self::Of(owner, Box::new(self)),
            None => self,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Thread { id, name } if name.is_empty() => write!(f, "thread {id}"),
            Self::Thread { id, name } => write!(f, "thread {id} ({name})"),
            Self::Queue { gpu, id } => write!(f, "GPU {gpu} queue {id}"),
            Self::Copies { gpu } => write!(f, "GPU {gpu} copies"),
            Self::Of(owner, place) => write!(f, "{owner} {place}"),
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.rank {
            Some(rank) => write!(f, "rank {rank}"),
            None => write!(f, "process {}", self.pid),
        }
    }
}
