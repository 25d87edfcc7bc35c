//! Opens the files that people hand to chaos, however their editor or shell saved them.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

const BUFFER: usize = 1 << 16;

/// Gives UTF-8 from UTF-8, or from UTF-16 with its byte order mark. A byte that is neither becomes U+FFFD.
pub fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
    Ok(Box::new(BufReader::with_capacity(BUFFER, decoder.build_with_buffer(File::open(path)?, vec![0; BUFFER])?)))
}
