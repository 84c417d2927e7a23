//! Finds out what a command would load, without running it.
