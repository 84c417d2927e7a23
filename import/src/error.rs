//! Why an input gave no recording at all.

use std::path::PathBuf;
use std::{env, fmt, io};

use roctap_analysis::Unreadable;

/// The formats that are read, for messages.
pub const FORMATS: &str = "PyTorch (Kineto) JSON, rocprofv3's JSON, CSV and SQLite, and \
    omnitrace's call-chain JSON";

/// Damage that leaves something to read is not an error, but a note of the recording.
#[derive(Debug)]
pub enum Error {
    /// The system refused to read this file or directory.
    Io(PathBuf, io::Error),
    /// The file is in none of the formats, as this shows.
    UnknownFormat(PathBuf, String),
    /// The directory holds no file that is in one of them.
    NoTrace(PathBuf),
    /// The input gave no event, for these reasons.
    NothingReadable(PathBuf, Vec<String>),
    /// The converted trace could not be written.
    Scratch(io::Error),
    /// It could not be read back.
    Converted(Unreadable),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(path, error) => write!(f, "cannot read {}: {error}", path.display()),
            Self::UnknownFormat(path, evidence) => write!(
                f,
                "cannot read {}: it has no roctap header; give the directory that `roctap record` \
                 wrote, or a trace. This file {evidence}, and the formats that are read are {FORMATS}",
                path.display()
            ),
            Self::NoTrace(path) => {
                write!(
                    f,
                    "{} holds no trace. The formats that are read are {FORMATS}",
                    path.display()
                )
            }
            Self::NothingReadable(path, reasons) => {
                write!(f, "no event could be read from {}", path.display())?;
                reasons.iter().try_for_each(|reason| write!(f, ": {reason}"))?;
                write!(f, ". The formats that are read are roctap's recordings, {FORMATS}")
            }
            Self::Scratch(error) => write!(
                f,
                "cannot write the converted trace in {}: {error}; set TMPDIR to a directory with \
                 room for it",
                env::temp_dir().display()
            ),
            Self::Converted(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
