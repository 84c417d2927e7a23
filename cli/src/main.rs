//! The `roctap` command.

fn main() {}
