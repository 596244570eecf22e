//! Keeping secrets out of what a process has printed.

use regex::bytes::{Regex, RegexBuilder};

const MASK: &[u8] = b"[masked secret]";
const MIN_LINE_BYTES: usize = 8;

/// What is masked of a secret: all of it, and each line that is long enough to tell.
fn parts(value: &str) -> impl Iterator<Item = String> {
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_BYTES);
    lines.chain([value]).map(str::to_owned)
}

/// Replaces secrets in a stream, wherever its pieces are cut.
pub(crate) struct Masker {
    secrets: Vec<String>,
    any: Option<Regex>,
    /// What may be the start of a secret.
    held: Vec<u8>,
}

impl Masker {
    /// One for the secrets that have these `values`.
    pub fn new(values: &[String]) -> Self {
        let mut secrets = Vec::from_iter(values.iter().flat_map(|value| parts(value)));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let any = Vec::from_iter(secrets.iter().map(|secret| regex::escape(secret))).join("|");
        let any = (!any.is_empty()).then(|| {
            RegexBuilder::new(&any).size_limit(usize::MAX).build().expect("it is only literals")
        });
        Self { secrets, any, held: Vec::new() }
    }

    /// What can be let through, now that `bytes` have come. With none, the stream has ended.
    pub fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        let Some(any) = &self.any else { return bytes.to_vec() };
        self.held.extend(bytes);
        let (text, longest) =
            (&self.held, if bytes.is_empty() { 0 } else { self.secrets[0].len() - 1 });
        let may_start = |at: &usize| {
            self.secrets
                .iter()
                .any(|it| it.len() > text.len() - at && it.as_bytes().starts_with(&text[*at..]))
        };
        let cut =
            (text.len().saturating_sub(longest)..text.len()).find(may_start).unwrap_or(text.len());
        let (mut clean, mut done) = (Vec::new(), 0);
        for found in any.find_iter(text).take_while(|found| found.start() < cut) {
            clean.extend([&text[done..found.start()], MASK].concat());
            done = found.end();
        }
        clean.extend(&text[done..cut.max(done)]);
        self.held.drain(..cut.max(done));
        clean
    }

    /// All of `text` at once.
    pub fn whole(mut self, text: &str) -> String {
        String::from_utf8_lossy(&[self.pass(text.as_bytes()), self.pass(&[])].concat()).into_owned()
    }
}

#[test]
fn a_secret_is_masked_wherever_the_stream_is_cut() {
    let text = b"a hunter2 b hunter22\nx c hunhunter2 line\none, hunt";
    for size in 1..=text.len() {
        let mut masker = Masker::new(&["hunter2", "hunter22\nx", "line\none"].map(String::from));
        let clean =
            Vec::from_iter(text.chunks(size).chain([&[][..]]).flat_map(|piece| masker.pass(piece)));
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
