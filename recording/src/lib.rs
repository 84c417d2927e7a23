//! The on-disk format of a recording: its writer and its reader.
