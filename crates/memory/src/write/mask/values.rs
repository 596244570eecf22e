//! Reading the value after a name, and judging whether it is the secret itself.
//!
//! It is not if it stands in for one (`$TOKEN`, `<yours>`), is code (`Optional[str]`,
//! `settings.key`), or says something about one (`unchanged`, `stored in the safe`).

use std::ops::Range;

use super::{
    after, is_among, leading,
    names::{self, Name},
    shapes::{
        has_digit, is_capitals, is_identifier, is_jumbled, is_mixed, is_number, is_password_like,
        is_random, parts, runs,
    },
};

/// No more of a value than this is looked at to judge it.
const JUDGED_BYTES: usize = 256;

/// Each opening quote, with its closing one. The first is a quote inside a JSON string.
const QUOTES: [(&str, &str); 9] = [
    ("\\\"", "\\\""),
    ("\"", "\""),
    ("'", "'"),
    ("`", "`"),
    ("“", "”"),
    ("„", "“"),
    ("‘", "’"),
    ("«", "»"),
    ("「", "」"),
];

const SWITCHES: &str = "true false none null nil undefined unset empty blank required optional \
    read write done auto default include omit same-origin inherit enabled disabled";
const TYPES: &str = "string str text bytes byte char bool boolean int integer number float long any \
    object varchar nvarchar uuid void unknown self this option vec usize data value input uint8array \
    u8 u16 u32 u64 i32 i64";
/// Words that say how a secret stands, or how it is kept, and that no ending gives away.
const STATES: &str = "same unknown forgotten hidden lost weak strong wrong correct incorrect valid \
    invalid good fine okay safe secure mandatory mismatch reset sent kept known given todo later \
    never always also here above below ditto current factory first options flag argument gone ready failure error success private public \
    plaintext random manual bcrypt scrypt argon2 argon2id pbkdf2 sha1 sha256 sha512 sha-256 aes-256 \
    base64 oauth2 hs256 rs256 ed25519 1password bitwarden keepass keepassxc lastpass keychain \
    keyring vault unverändert geändert unbekannt vergessen keins keines inchangé oublié aucun \
    inconnu requis obligatoire cambiada olvidada ninguna desconocida inalterada nenhuma \
    ongewijzigd invariata";
const SMALL_WORDS: &str = "a an the is are be was not no must should can to of in on at for from \
    with and or if it as by you your this that see ask use enter please de la le du";
const PLACEHOLDER_WORDS: &str =
    "your yours here placeholder redacted insert replace changeme todo tbd xxx xxxx";
/// Words that mostly turn up in the names of variables and types.
const CODE_WORDS: &str = "password passwd pass pwd pw secret token key value input new old user arg \
    args env config settings hash hashed str string text data test default type field bytes buffer \
    option param plain raw ref name id credentials auth";

/// What sort of text a value stands in, which decides what a bare word there is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// Any word is meant as it is written, as in a `.env` file or between XML tags.
    Literal,
    /// A bare word may be a variable, a type, or the start of a sentence.
    Open,
}

/// What follows a name.
pub(super) struct Value<'a> {
    /// Its start, without quotes, as far as it is judged.
    pub text: &'a str,
    /// The rest of its line, as far as it is judged.
    pub rest: &'a str,
    closing_quote: Option<&'static str>,
    start: usize,
}

/// The length of the unquoted value that `text` starts with. Another setting may follow it.
fn bare_length(text: &str) -> usize {
    let starts_setting = |rest: &str| {
        let name = leading(after(rest, 0, 64), |c| c.is_ascii_alphanumeric() || "_- ".contains(c));
        name.contains(char::is_alphabetic) && rest[name.len()..].starts_with('=')
    };
    let ends_value = |&(at, c): &(usize, char)| match c {
        ';' | '&' | ',' => starts_setting(&text[at + 1..]),
        '\\' => text[at + 1..].starts_with(['n', 'r', '"']),
        '<' => text[at + 1..].starts_with('/'),
        '"' | '\'' | '`' => true,
        // Chinese and Japanese go on without a space.
        _ => c.is_whitespace() || c >= '\u{3000}',
    };
    let end = text.char_indices().find(ends_value).map_or(text.len(), |(at, _)| at);
    let mut value = text[..end].trim_end_matches([',', ';', '.']);
    for (opening, closing) in [('(', ')'), ('{', '}'), ('[', ']'), ('(', ')')] {
        if !value.contains(opening) {
            value = value.trim_end_matches(closing);
        }
    }
    value.strip_suffix("**").filter(|inner| !inner.contains('*')).unwrap_or(value).len()
}

/// The length of the value that `text` starts with, up to its `closing_quote` if it has one.
fn length(text: &str, closing_quote: Option<&str>) -> usize {
    let Some(quote) = closing_quote else { return bare_length(text) };
    let closes = |&(at, c): &(usize, char)| {
        c == '\n' || (text[at..].starts_with(quote) && !text[..at].ends_with('\\'))
    };
    text.char_indices().find(closes).map_or(text.len(), |(at, _)| at)
}

impl<'a> Value<'a> {
    /// The value that starts at `start` in `text`, or after the spaces there.
    pub fn at(text: &'a str, start: usize) -> Self {
        let window = after(text, start, JUDGED_BYTES);
        let mut opened = window.trim_start_matches([' ', '\t', '\u{a0}', '\u{3000}']);
        // Languages mark some strings with a letter, as in `b"…"`.
        if opened.starts_with(['b', 'r', 'u', 'N', '@']) && opened[1..].starts_with(['"', '\'']) {
            opened = &opened[1..];
        }
        let quotes = QUOTES.iter().find(|(opening, _)| opened.starts_with(opening));
        let inside = &opened[quotes.map_or(0, |(opening, _)| opening.len())..];
        let closing_quote = quotes.map(|(_, closing)| *closing);
        let (value, rest) = inside.split_at(length(inside, closing_quote));
        let rest = rest.strip_prefix(closing_quote.unwrap_or_default()).unwrap_or(rest);
        Self {
            text: value,
            rest: leading(rest, |c| c != '\n').trim_end(),
            closing_quote,
            start: start + window.len() - inside.len(),
        }
    }

    /// Where all of it is in the `text` that it was read from.
    pub fn place(&self, text: &str) -> Range<usize> {
        self.start..self.start + length(&text[self.start..], self.closing_quote)
    }

    pub fn is_quoted(&self) -> bool {
        self.closing_quote.is_some()
    }

    /// Whether nothing follows it on its line but a comment, or the next of several settings.
    pub fn stands_alone(&self) -> bool {
        let rest = self.rest.trim_start();
        matches!(rest, "" | "." | "**")
            || rest.starts_with(['#', '|', '。', '，'])
            || rest.starts_with("\\n")
    }

    /// Whether it is the secret that `name` announces.
    pub fn is_secret(&self, name: Name, syntax: Syntax) -> bool {
        let value = self.text;
        if value.len() < 4 || value.starts_with('=') || is_placeholder(value) {
            return false;
        }
        if self.is_quoted() && is_prose(value) {
            return false;
        }
        // Markdown puts code between backticks, as well as literals.
        let is_string = self.is_quoted() && self.closing_quote != Some("`");
        let is_literal = is_string || syntax == Syntax::Literal;
        if !is_literal && (is_code(value) || is_remark(value)) {
            return false;
        }
        let is_name = is_name_of_secret(value);
        match name {
            Name::Password if is_literal => !(is_name && is_capitals(value)),
            Name::Password => {
                let is_long_number = is_number(value) && value.len() >= 6;
                is_password_like(value) || is_long_number || (self.stands_alone() && !is_name)
            }
            Name::PasswordInProse => is_password_like(value) && !is_remark(value),
            Name::Secret if is_number(value) => is_literal && value.len() >= 10,
            Name::Secret if is_literal => !is_name,
            Name::Secret => {
                let is_long_word = value.len() >= 16 && value.chars().all(char::is_alphanumeric);
                is_random(value, 10)
                    || (is_strong(value) && value.len() >= 8)
                    || (is_password_like(value) && value.len() >= 12 && self.stands_alone())
                    || (is_long_word && parts(value).count() == 1)
            }
            Name::Doubtful => is_random(value, 10) || (is_strong(value) && value.len() >= 7),
            Name::Key => {
                let is_whole =
                    !value.trim_end_matches('=').contains([' ', ':', '=']) && !has_extension(value);
                is_whole && is_random(value, 16)
            }
        }
    }
}

/// Whether `value` would pass for a password whatever stood before it. A slug such as
/// `color-blue-500` would not.
pub(super) fn is_strong(value: &str) -> bool {
    let has_symbol = value.contains(['!', '@', '#', '$', '%', '^', '*']);
    let is_test = (value.contains('/') && has_extension(value))
        || value.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("test"));
    let is_address = value.contains('@') && has_extension(value);
    let is_word_and_number = |run: &str| run.len() >= 5 && is_mixed(run);
    is_password_like(value)
        && (has_symbol || runs(value).any(is_word_and_number))
        && !(is_test || is_address || is_remark(value) || is_placeholder(value))
}

fn has_extension(value: &str) -> bool {
    value.rsplit_once('.').is_some_and(|(_, extension)| {
        (2..=4).contains(&extension.len()) && extension.bytes().all(|b| b.is_ascii_lowercase())
    })
}

/// Whether `value` only says where a secret is or would go, or is a switch.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_variable = |name: &str| {
        let name = leading(name, |c| !matches!(c, '/' | ':' | '[' | '-'));
        (is_identifier(name) && (!has_digit(name) || (is_capitals(name) && !is_jumbled(name))))
            || (is_number(name) && name.len() <= 2)
    };
    let is_wrapped = [('<', '>'), ('{', '}'), ('[', ']'), ('%', '%'), ('(', ')')]
        .iter()
        .any(|&(start, end)| value.starts_with(start) && value.ends_with(end));
    let is_opened = value.strip_prefix(['<', '{', '[', '(']).is_some_and(is_variable);
    let is_template = ["${", "$(", "{{", "#{", "%(", "<%", "[masked", "***", "...", "…", "••"]
        .iter()
        .any(|mark| value.contains(mark));
    let is_path = ["/", "./", "../", "~/", "C:\\"].iter().any(|start| value.starts_with(start))
        && !runs(value).any(|run| is_random(run, 12))
        && !is_jumbled(value);
    let is_version = value.matches('.').count() >= 2
        && value.trim_start_matches(['^', '~', 'v']).split('.').all(is_number);
    let is_blanked = value.chars().all(|c| matches!(c, 'x' | 'X') || !c.is_alphanumeric());
    let asks_for_one = !is_random(value, 16)
        && (parts(value).any(|part| is_among(part, PLACEHOLDER_WORDS))
            || value.starts_with("your") && !has_digit(value));
    value.strip_prefix(['$', ':', '@']).is_some_and(is_variable)
        || is_among(value, "!secret !vault !env")
        || value.contains("://")
        || value.starts_with("arn:")
        || is_wrapped
        || is_opened
        || is_template
        || is_path
        || is_version
        || is_blanked
        || asks_for_one
        || is_call(value)
        || is_among(value, SWITCHES)
        || is_among(value, "password passwd passphrase secret token string boolean")
}

/// Whether `value` starts a call or an index, as `os.environ[` does. `Summer(2026)` does not.
fn is_call(value: &str) -> bool {
    value.split_once(['(', '[']).is_some_and(|(callee, arguments)| {
        let is_lower = callee.starts_with(char::is_lowercase) || callee.contains('.');
        let is_closed = is_lower && arguments.ends_with(['(', '[', ')', ']']);
        is_identifier(callee) && !is_jumbled(callee) && (arguments.is_empty() || is_closed)
    })
}

/// Whether `value` is made of words, and itself names a secret, as `db_password` does.
fn is_name_of_secret(value: &str) -> bool {
    !has_digit(value) && parts(value).count() > 1 && names::of_identifier(value).is_some()
}

/// Whether the unquoted `value` is a type or an expression.
fn is_code(value: &str) -> bool {
    // A name with digits can pass for random, as in `Some(Base64Url(key))`, but no password has these.
    let is_nested_call = value.matches('(').count() >= 2 && value.ends_with(['(', ')']);
    let is_path = value.split("::").skip(1).any(|name| name.starts_with(char::is_alphabetic));
    if is_nested_call || is_path {
        return true;
    }
    let value = value.trim_start_matches(['&', '*', '!', '?', '[', '(']);
    let head = leading(value, |c| c.is_ascii_alphanumeric() || c == '_');
    let tail = &value[head.len()..];
    if !is_identifier(head) || is_jumbled(head) {
        return false;
    }
    let is_type = is_among(head, TYPES) || is_among(head, SWITCHES);
    let goes_on_with_word = |sign: &str| {
        tail.strip_prefix(sign).is_some_and(|next| {
            let word = leading(next, |c| c.is_ascii_alphanumeric() || c == '_');
            let is_argument = sign.ends_with(['(', '[', '<', ':']) && word.is_empty();
            is_argument || (is_identifier(word) && !is_jumbled(word) && !ends_in_number(word))
        })
    };
    let is_expression =
        [".", "::", "->", "?.", "!.", "!(", "![", "(", "[", "<"].into_iter().any(goes_on_with_word);
    let is_named_like_code = parts(head).count() > 1
        && !ends_in_number(head)
        && parts(head).any(|part| is_among(part, CODE_WORDS))
        && tail.chars().all(|c| "!?]:".contains(c));
    (is_type && !tail.contains(['@', '#', '$', '-'])) || is_expression || is_named_like_code
}

/// Whether `word` ends as `Summer2026` does, and not as `sha256` or `utf8` do.
fn ends_in_number(word: &str) -> bool {
    parts(word).last().is_some_and(|last| is_number(last) && !is_among(last, "8 16 32 64 256 512"))
}

/// Whether the unquoted `value` says something about a secret.
pub(super) fn is_remark(value: &str) -> bool {
    let word = value.trim_matches(['*', '_', '!', '?', ':', '(', ')']).to_lowercase();
    let is_one_word = word.chars().all(|c| c.is_alphabetic() || c == '-') && word.len() <= 16;
    let is_inflected = ["ed", "ing", "able", "ible", "ly", "tion", "less", "ive"]
        .iter()
        .any(|ending| word.ends_with(ending));
    // As in "8-character minimum", or a date.
    let is_measure = word.split_once(['-', '+']).is_some_and(|(number, rest)| {
        let is_date = number.len() == 4 && rest.len() == 5 && rest.split('-').all(is_number);
        is_number(number) && (is_date || (number.len() <= 3 && !is_mixed(rest) && rest.len() <= 12))
    });
    (is_one_word && is_inflected && !is_jumbled(value))
        || is_measure
        || is_among(&word, STATES)
        || is_among(&word, SMALL_WORDS)
}

/// Whether the quoted `value` is a message, or is the code between two strings.
fn is_prose(value: &str) -> bool {
    let is_telling = |word: &str| is_among(word, SMALL_WORDS) || names::of_label(word).is_some();
    value.starts_with([' ', ')', ',', ';', ']', '}'])
        || (value.starts_with(['+', '.']) && value.ends_with(['+', '(', '.', ' ']))
        || (value.contains(' ') && value.split([' ', ':', '.']).any(is_telling))
        || (!value.is_ascii() && names::of_label(value).is_some())
        || is_among(value, "passwort kennwort senha wachtwoord")
}

/// Whether `words` could be a passphrase, and not a sentence about one.
pub(super) fn is_passphrase(words: &str) -> bool {
    let is_plain = |word: &str| {
        word.len() >= 3 && word.chars().all(char::is_lowercase) && !is_among(word, SMALL_WORDS)
    };
    let first = leading(words, |c| c != ' ');
    let starts_remark = is_remark(first) && first != "correct";
    words.split(' ').count() >= 4 && words.split(' ').all(is_plain) && !starts_remark
}
