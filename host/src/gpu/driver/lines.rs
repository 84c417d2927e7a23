//! Puts lines together from reads that end anywhere: some drivers give eight bytes at a time.

/// The driver writes at most 96 bytes in a line.
const MAX_BYTES: usize = 256;

/// The start of a line whose end has not been read yet.
pub struct Lines(Vec<u8>);

impl Lines {
    pub fn new() -> Self {
        Self(Vec::with_capacity(MAX_BYTES))
    }

    /// Visits each line that `bytes` ends. One that is too long comes as an error, with its start.
    pub fn feed(&mut self, bytes: &[u8], mut visit: impl FnMut(Result<&[u8], &[u8]>)) {
        let Self(line) = self;
        for &byte in bytes {
            if byte == b'\n' {
                visit(if line.len() < MAX_BYTES { Ok(line) } else { Err(line) });
                line.clear();
            } else if line.len() < MAX_BYTES {
                line.push(byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_of_the_reads_makes_no_difference() {
        let text = format!("one\n\n{}\n{}\ntwo\nunfinished", "x".repeat(255), "y".repeat(1000));
        for size in 1..=text.len() {
            let (mut lines, mut seen) = (Lines::new(), Vec::new());
            for read in text.as_bytes().chunks(size) {
                lines.feed(read, |line| seen.push(line.map(<[u8]>::len).map_err(<[u8]>::len)));
            }
            assert_eq!(seen, [Ok(3), Ok(0), Ok(255), Err(256), Ok(3)]);
        }
    }
}
