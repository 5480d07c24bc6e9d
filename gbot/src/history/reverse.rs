//! Reads a file's lines from the last to the first, in memory that does not grow with the file.

use std::{
    io::{self, Read, Seek, SeekFrom},
    ops::ControlFlow,
};

const BLOCK: u64 = 128 << 10;

pub fn each_line(
    file: &mut (impl Read + Seek),
    mut visit: impl FnMut(&[u8]) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut end = file.seek(SeekFrom::End(0))?;
    let mut buffer = Vec::new();
    let mut size = BLOCK;
    while end > 0 {
        let start = end.saturating_sub(size);
        buffer.resize((end - start) as usize, 0);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut buffer)?;

        let mut rest = &buffer[..];
        while let Some(at) = memchr::memrchr(b'\n', rest) {
            if visit(&rest[at + 1..]).is_break() {
                return Ok(());
            }
            rest = &rest[..at];
        }
        if start == 0 {
            let _ = visit(rest);
            break;
        }
        // What is left is the end of a line. The next block reads it again, and has room for more.
        end = start + rest.len() as u64;
        size = BLOCK.max(2 * rest.len() as u64);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_any_length_come_back_whole() {
        let block = BLOCK as usize;
        let lengths = [3, block - 1, block, 0, block + 1, 5 * block, 7, block - 9];
        let lines: Vec<_> = lengths.iter().zip(b'a'..).map(|(&n, byte)| vec![byte; n]).collect();
        let mut read = Vec::new();
        each_line(&mut io::Cursor::new(lines.join(&b'\n')), |line| {
            read.insert(0, line.to_vec());
            ControlFlow::Continue(())
        })
        .unwrap();
        assert!(read == lines);
    }
}
