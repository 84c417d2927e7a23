//! Writes a recording in other tools' formats.
