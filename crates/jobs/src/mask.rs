//! Keeping secrets out of what a process has printed.

use regex::bytes::{Regex, RegexBuilder};

const MASK: &[u8] = b"[masked secret]";
/// A shorter line of a secret is too likely to occur in ordinary output.
const MIN_LINE_BYTES: usize = 8;

/// The texts to mask for one secret: the whole value, and each of its longer lines.
fn parts(value: &str) -> impl Iterator<Item = String> {
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_BYTES);
    lines.chain([value]).map(str::to_owned)
}

/// Replaces secrets in a stream, wherever its pieces are cut.
pub(crate) struct Masker {
    /// The texts to mask, longest first.
    secrets: Vec<String>,
    /// Matches any of `secrets`, if there are any.
    pattern: Option<Regex>,
    /// The end of the stream so far, held back because it may be the start of a secret.
    held: Vec<u8>,
}

impl Masker {
    /// A masker for the secrets that have these `values`.
    pub fn new(values: &[String]) -> Self {
        let mut secrets: Vec<String> = values.iter().flat_map(|value| parts(value)).collect();
        // The first alternative that matches wins, so a secret must come before its own prefix.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let literals: Vec<String> = secrets.iter().map(|secret| regex::escape(secret)).collect();
        let source = literals.join("|");
        let pattern = (!source.is_empty()).then(|| {
            RegexBuilder::new(&source).size_limit(usize::MAX).build().expect("it is only literals")
        });
        Self { secrets, pattern, held: Vec::new() }
    }

    /// Takes the next `bytes`, and returns what is now safe to show. An empty slice ends the
    /// stream.
    pub fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        let Some(pattern) = &self.pattern else { return bytes.to_vec() };
        self.held.extend(bytes);
        let text = &self.held;
        let has_ended = bytes.is_empty();
        let safe_end = if has_ended { text.len() } else { self.start_of_unfinished_secret() };

        let mut clean = Vec::new();
        let mut consumed = 0;
        for found in pattern.find_iter(text).take_while(|found| found.start() < safe_end) {
            clean.extend(&text[consumed..found.start()]);
            clean.extend(MASK);
            consumed = found.end();
        }
        // The last match may reach beyond the safe end.
        let end = safe_end.max(consumed);
        clean.extend(&text[consumed..end]);
        self.held.drain(..end);
        clean
    }

    /// The first position from which the held bytes could still grow into a secret, or their length
    /// if there is none.
    fn start_of_unfinished_secret(&self) -> usize {
        let longest_prefix = self.secrets[0].len() - 1;
        let earliest = self.held.len().saturating_sub(longest_prefix);
        for start in earliest..self.held.len() {
            let rest = &self.held[start..];
            let continues_rest =
                |secret: &String| secret.len() > rest.len() && secret.as_bytes().starts_with(rest);
            if self.secrets.iter().any(continues_rest) {
                return start;
            }
        }
        self.held.len()
    }

    /// Masks all of `text` at once.
    pub fn whole(mut self, text: &str) -> String {
        let mut clean = self.pass(text.as_bytes());
        clean.extend(self.pass(&[]));
        String::from_utf8_lossy(&clean).into_owned()
    }
}

#[test]
fn a_secret_is_masked_wherever_the_stream_is_cut() {
    let text = b"a hunter2 b hunter22\nx c hunhunter2 line\none, hunt";
    for size in 1..=text.len() {
        let mut masker = Masker::new(&["hunter2", "hunter22\nx", "line\none"].map(String::from));
        let mut clean: Vec<u8> = text.chunks(size).flat_map(|piece| masker.pass(piece)).collect();
        clean.extend(masker.pass(&[]));
        assert_eq!(
            String::from_utf8(clean).unwrap().replace("[masked secret]", "#"),
            "a # b # c hun# #, hunt",
            "{size}"
        );
    }
}

#[test]
fn a_secret_that_starts_with_another_or_has_a_short_line_is_masked_whole() {
    let masker = Masker::new(&["hunter2", "hunter2-admin", "a long line\n4711"].map(String::from));
    assert_eq!(
        masker
            .whole("hunter2-admin, a long line\n4711, a long line")
            .replace("[masked secret]", "#"),
        "#, #, #"
    );
}
