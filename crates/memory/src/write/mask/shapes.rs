//! What a word's characters say about it: whether it is made of words, or was drawn at random.

/// The parts of an identifier: `dbPassword2` has `db`, `Password` and `2`.
pub(super) fn parts(identifier: &str) -> impl Iterator<Item = &str> {
    let mut rest = identifier;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let bytes = rest.as_bytes();
        let count = |from: usize, wanted: fn(&u8) -> bool| {
            bytes[from..].iter().take_while(|byte| wanted(byte)).count()
        };
        let capitals = count(0, u8::is_ascii_uppercase);
        let small_letters = count(capitals, u8::is_ascii_lowercase);
        let length = match (capitals, small_letters) {
            (0, 0) => count(0, u8::is_ascii_digit),
            // In `APIKey`, the last capital starts the next part.
            (2.., 1..) => capitals - 1,
            _ => capitals + small_letters,
        };
        let (part, remainder) = rest.split_at(length);
        rest = remainder;
        (!part.is_empty()).then_some(part)
    })
}

/// The stretches of letters and digits in `word`.
pub(super) fn runs(word: &str) -> impl Iterator<Item = &str> {
    word.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty())
}

pub(super) fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}

pub(super) fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `word` has both a letter and a digit.
pub(super) fn is_mixed(word: &str) -> bool {
    has_digit(word) && word.contains(char::is_alphabetic)
}

pub(super) fn has_both_cases(word: &str) -> bool {
    word.contains(char::is_uppercase) && word.contains(char::is_lowercase)
}

pub(super) fn is_uuid(word: &str) -> bool {
    word.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Whether `word` changes between capitals, small letters and digits too often to be made of words.
/// Random text has parts of about two characters, and an identifier has parts of four or more.
pub(super) fn is_jumbled(word: &str) -> bool {
    let characters: usize = runs(word).map(str::len).sum();
    let part_count = parts(word).count();
    let changes = part_count - runs(word).count();
    changes >= 4 && characters < 3 * part_count
}

/// Whether `word` looks drawn at random, and has at least `length` characters.
pub(super) fn is_random(word: &str, length: usize) -> bool {
    let is_random_run = |run: &str| {
        // One number among words, as in `sha256WithRsaEncryption`, makes a name.
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        let numbers = parts(run).filter(|part| is_number(part)).count();
        run.len() >= length && is_mixed(run) && (numbers >= 2 || digits >= 5)
    };
    word.len() >= length && (is_jumbled(word) || is_uuid(word) || runs(word).any(is_random_run))
}

/// Whether `word` has what rules for passwords ask for: letters, and a digit or a symbol.
pub(super) fn is_password_like(word: &str) -> bool {
    // A final `!` or `?` may end a sentence.
    let has_symbol =
        word.trim_end_matches(['!', '?']).contains(['!', '@', '#', '$', '%', '^', '*']);
    let has_letter = word.contains(char::is_alphabetic);
    word.len() >= 6
        && !word.contains(' ')
        && has_letter
        && (has_digit(word) || has_symbol || is_jumbled(word))
}

/// Whether `word` could name a variable, or a field of one.
pub(super) fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
}

/// Whether `word` is written as an environment variable is.
pub(super) fn is_capitals(word: &str) -> bool {
    word.contains(char::is_uppercase) && !word.contains(char::is_lowercase)
}
