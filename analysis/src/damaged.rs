//! A process file of which only a part could be used.

use std::fmt;
use std::path::PathBuf;

use roctap_recording::read::Damage;

/// The other places are only counted.
const MAX_PLACES_SHOWN: usize = 3;

/// Displays as a sentence with no capital or full stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damaged {
    /// Which file.
    pub path: PathBuf,
    /// In order. There may be none, as when a chunk has gone without a trace.
    pub places: Vec<Damage>,
}

impl fmt::Display for Damaged {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is damaged", self.path.display())?;
        for (index, place) in self.places.iter().take(MAX_PLACES_SHOWN).enumerate() {
            write!(f, "{} {place}", if index == 0 { ":" } else { "," })?;
        }
        match self.places.len().saturating_sub(MAX_PLACES_SHOWN) {
            0 => Ok(()),
            more => write!(f, ", and {more} more"),
        }
    }
}
