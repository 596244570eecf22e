//! Reading a file as numbered lines of JSON, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use serde_json::{Value, error::Category};

/// Room for the longest text with every byte escaped.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Reads a stream one line at a time.
pub(super) struct Lines<R> {
    input: BufReader<R>,
    buffer: Vec<u8>,
    number: u32,
}

/// Each record of a line, or why it cannot be read.
type Records = Vec<Result<Value, String>>;

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        Self { input: BufReader::with_capacity(1 << 16, text), buffer: Vec::new(), number: 0 }
    }

    /// The next line's number and records. A blank line has none.
    pub fn next(&mut self) -> io::Result<Option<(u32, Records)>> {
        self.buffer.clear();
        self.number += 1;
        let length =
            self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.buffer)?;
        if length == 0 {
            return Ok(None);
        }
        let is_too_long = length as u64 == MAX_LINE_BYTES && !self.buffer.ends_with(b"\n");
        let records = if is_too_long {
            self.input.skip_until(b'\n')?;
            vec![Err(format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20))]
        } else if let Ok(line) = str::from_utf8(&self.buffer) {
            records(line)
        } else {
            vec![Err("it is not UTF-8 text; save the file as UTF-8".to_owned())]
        };
        Ok(Some((self.number, records)))
    }
}

/// A line has several records when files without a final line end were joined, or when it is
/// one JSON list.
fn records(line: &str) -> Records {
    let mut records = Vec::new();
    // Each of several joined files may have brought its byte order mark.
    let line = line.trim_start_matches('\u{feff}').trim_end();
    for value in serde_json::Deserializer::from_str(line).into_iter() {
        match value {
            Ok(Value::Array(items)) => records.extend(items.into_iter().map(Ok)),
            Ok(value) => records.push(Ok(value)),
            Err(error) => {
                records.push(Err(match error.classify() {
                    Category::Eof => {
                        "it is cut off before its end; each line must hold one whole JSON object"
                            .to_owned()
                    }
                    _ => format!("it is not valid JSON at column {}", error.column()),
                }));
                break;
            }
        }
    }
    records
}
