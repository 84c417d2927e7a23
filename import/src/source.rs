//! The text of a file, however it is packed and encoded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use roctap_analysis::progress;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Past the first bytes, gzip may give only so many for each that it has read. It can reach 1,032.
const MAX_EXPANSION: u64 = 250;
const FIRST_BYTES: u64 = 8 << 20;

/// Undoes gzip, and turns UTF-16 with a byte order mark into UTF-8 with none. All else is as it was.
///
/// A gzip stream that is cut off gives what it holds, and then [`io::ErrorKind::UnexpectedEof`].
pub struct Source(Box<dyn Read + Send>);

impl Source {
    /// Opens a file.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, Counted(File::open(path)?));
        let bytes: Box<dyn Read + Send> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
            true => {
                Box::new(Unpacker { decoder: MultiGzDecoder::new(file.take(u64::MAX)), given: 0 })
            }
            false => Box::new(file),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self(Box::new(text)))
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// Progress is in the file's own bytes, as only their number is known.
struct Counted(File);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| progress::advance(bytes as u64))
    }
}

/// Keeps a small file from costing the time, memory and disk of a huge one.
struct Unpacker {
    /// The limit only counts what has been read.
    decoder: MultiGzDecoder<Take<BufReader<Counted>>>,
    given: u64,
}

impl Read for Unpacker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let taken = u64::MAX - self.decoder.get_ref().limit();
        if self.given > FIRST_BYTES.max(taken.saturating_mul(MAX_EXPANSION)) {
            return Err(io::Error::other(format!(
                "it unpacks to over {MAX_EXPANSION} times its size, so if it is a real trace, unpack \
                 it with gunzip first"
            )));
        }
        let bytes = self.decoder.read(buffer)?;
        self.given += bytes as u64;
        Ok(bytes)
    }
}
