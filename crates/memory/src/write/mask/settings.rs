//! Secrets that are known by the name before them, as in `DB_PASSWORD=…`, `"token": "…"` or
//! `setPassword("…")`.

use std::ops::Range;

use super::{
    Secret, after, before, is_among, leading,
    names::{self, Name},
    place_of,
    shapes::{is_capitals, is_password_like, is_random, is_uuid, parts},
    values::{Syntax, Value, is_passphrase, is_placeholder, is_strong},
};

/// What may stand between a name and its value. Of two that start alike, the longer is first.
const SIGNS: [&str; 9] = ["=>", ":=", ":**", "：**", ":", "=", "：", "＝", "→"];

/// Parameters of an address that are secret only there.
const SECRET_PARAMETERS: &str = "code jwt sas session sid ticket otp";
const SIGNATURES: &str = "sig signature x-amz-signature x-goog-signature hmac";

/// Adds the secrets that follow a name in `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut end = 0;
    for (at, sign) in text.match_indices([':', '=', '：', '＝', '→', '(', ',']) {
        if at < end {
            continue;
        }
        let place = match sign {
            "(" | "," => argument_after(text, at),
            _ => setting_at(text, at),
        };
        if let Some(place) = place {
            end = place.end;
            found.push(Secret::likely(place, "secret"));
        }
    }
}

/// The secret after the sign at `at`, if there is one.
fn setting_at(text: &str, at: usize) -> Option<Range<usize>> {
    let sign = SIGNS.into_iter().find(|sign| text[at..].starts_with(sign))?;
    let start = at + sign.len();
    let is_operator = (text[start..].starts_with([':', '=']) && !sign.ends_with('*'))
        || text[..at].ends_with([':', '=', '!', '<', '>']);
    if is_operator || text[start..].starts_with("//") {
        return None;
    }
    let label = names::label_before(text, at);
    let identifier = names::last_identifier(label);
    let before_name = &label[..label.len() - identifier.len()];
    // In `arn:aws:secretsmanager:…:secret:shop`, the colons only join the parts of an id.
    if sign == ":" && before_name.ends_with(':') && !text[start..].starts_with(' ') {
        return None;
    }
    // As in `NAME=value`, with no space on either side.
    let is_tight = sign == "=" && !text[..at].ends_with(' ') && !text[start..].starts_with(' ');
    if is_tight && (before_name.ends_with(['?', '&']) || before_name.ends_with("&amp;")) {
        return parameter(text, identifier, start);
    }
    // As in `user/password: wren / …`.
    let user_label = before_name.trim_end().strip_suffix('/').unwrap_or_default().trim_end();
    let names_both = is_among(names::last_identifier(user_label), "user username login email");
    if (names_both || is_among(identifier, "login credentials creds account"))
        && let Some(place) = password_after_user(text, start)
    {
        return Some(place);
    }
    if is_among(identifier, "value default parametervalue") {
        let value = Value::at(text, start);
        let name = name_of_pair(text, place_of(identifier, text).start)
            .or_else(|| name_below(text, &value).filter(|_| before_name.ends_with("- ")))?;
        return value.is_secret(name, Syntax::Literal).then(|| value.place(text));
    }
    let Some(name) = names::of_qualified_label(label) else {
        let name = name_before_type(label).filter(|_| sign == "=")?;
        let value = Value::at(text, start);
        return (value.is_quoted() && value.is_secret(name, Syntax::Open))
            .then(|| value.place(text));
    };
    let value = Value::at(text, start);
    if matches!(value.text, "" | "|" | "|-" | ">" | ">-") && value.rest.is_empty() {
        return on_next_line(text, start, name);
    }

    let is_variable = is_capitals(identifier);
    // A flag, or a part of a connection string.
    let is_option = identifier.starts_with('-') || before_name.ends_with(';');
    let is_literal = is_tight && (is_variable || is_option);
    let syntax = if is_literal { Syntax::Literal } else { Syntax::Open };
    let is_field = identifier.starts_with("self.") || identifier.starts_with("this.");
    let is_statement = sign == "=" && !is_tight && (is_field || before_name.ends_with(", "));
    let name = match name {
        // Test runners print `PASS: name`, but only a password is assigned to `PASS`.
        Name::Doubtful if is_tight && identifier == "PASS" => Name::Password,
        Name::Doubtful if value.is_quoted() && identifier == "secret" => Name::Secret,
        // As in a Compose file, where any word may be the value.
        Name::Secret if is_variable && sign == ":" => Name::Password,
        // In code, a plain word that is assigned is a variable.
        Name::Password if is_statement && !value.is_quoted() => Name::Doubtful,
        name => name,
    };
    if name == Name::Key && identifier.eq_ignore_ascii_case("key") && is_id(value.text) {
        return None;
    }
    if name == Name::Password
        && let Some(place) = passphrase(text, identifier, &value)
    {
        return Some(place);
    }
    value.is_secret(name, syntax).then(|| value.place(text))
}

/// Whether `value` is a UUID or a commit's hash. Called only `key`, that mostly identifies something.
fn is_id(value: &str) -> bool {
    let is_commit = value.len() == 40 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_uuid(value) || is_commit
}

/// The value of an address's parameter, if it is secret.
fn parameter(text: &str, identifier: &str, start: usize) -> Option<Range<usize>> {
    let is_in_value = |c: char| c.is_ascii_graphic() && !"&#\"'`<>)]\\".contains(c);
    let value = leading(after(text, start, 256), is_in_value).trim_end_matches(['.', ',', ';']);
    let is_secret = match names::of_identifier(identifier) {
        Some(Name::Password | Name::PasswordInProse) => value.len() >= 4,
        Some(Name::Secret | Name::Doubtful) => is_password_like(value) || value.len() >= 20,
        Some(Name::Key) => is_random(value, 16),
        None if is_among(identifier, SIGNATURES) => is_password_like(value) || value.len() >= 16,
        None => is_among(identifier, SECRET_PARAMETERS) && is_random(value, 12),
    };
    if !is_secret || is_placeholder(value) || value.starts_with('[') {
        return None;
    }
    let whole = leading(&text[start..], is_in_value).trim_end_matches(['.', ',', ';']);
    Some(place_of(whole, text))
}

/// The name in a declaration with a type, such as `API_KEY: &str` or `var password string`.
fn name_before_type(label: &str) -> Option<Name> {
    let (name, _) = label
        .rsplit_once(':')
        .filter(|(_, type_name)| type_name.len() <= 24 && !type_name.contains([',', '(', '"', '=']))
        .or_else(|| Some((label.strip_suffix(" string")?, "")))?;
    names::of_identifier(names::last_identifier(name))
}

/// The name that goes with the word `value` at `at`, where a pair is spelt out as in Kubernetes'
/// `name: DB_PASSWORD` and `value: …`.
pub(super) fn name_of_pair(text: &str, at: usize) -> Option<Name> {
    let window = before(text, at, 200).replace("\\n", " ");
    let mut words = window
        .rsplit(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))
        .filter(|word| word.contains(char::is_alphanumeric))
        // These close an XML element, or give a variable's type.
        .skip_while(|word| is_among(word, "name key type string"));
    let name = words.next()?;
    let is_labelled = words.take(3).any(|word| is_among(word, "name key variable parameterkey"));
    names::of_identifier(name).filter(|_| is_labelled)
}

/// The name in an item of YAML that starts with its `value`.
fn name_below(text: &str, value: &Value) -> Option<Name> {
    let next_line = after(text, place_of(value.rest, text).end, 120).lines().nth(1)?;
    let name = next_line.trim_start().strip_prefix("name:")?;
    names::of_identifier(names::last_identifier(names::without_closers(name.trim_end())))
}

/// A value that has a line to itself, below its name.
fn on_next_line(text: &str, start: usize, name: Name) -> Option<Range<usize>> {
    let mut lines = after(text, start, 400).lines().skip(1).map(str::trim);
    let line = lines.find(|line| !line.is_empty() && !line.starts_with("```"))?;
    let value = Value::at(text, place_of(line, text).start);
    let is_setting = line.trim_end_matches('=').contains([':', '=']);
    let is_secret =
        value.rest.is_empty() && !is_setting && value.is_secret(name.weakened(), Syntax::Open);
    is_secret.then(|| value.place(text))
}

/// A password of several words, which fills the rest of its line.
fn passphrase(text: &str, identifier: &str, first: &Value) -> Option<Range<usize>> {
    if first.is_quoted() {
        return None;
    }
    let start = place_of(first.text, text).start;
    let words = text[start..start + first.text.len() + first.rest.len()].trim_end_matches('.');
    // Google gives an app's password as four groups of four letters.
    let is_grouped = words.split(' ').map(str::len).eq([4; 4]);
    let is_expected = identifier.to_ascii_lowercase().ends_with("phrase");
    ((is_expected || is_grouped) && is_passphrase(words)).then(|| place_of(words, text))
}

/// The password in `Login: wren / …` or `credentials: wren:…`.
fn password_after_user(text: &str, start: usize) -> Option<Range<usize>> {
    let line = after(text, start, 120).trim_start_matches([' ', '`', '"']);
    let user = leading(line, |c| c.is_alphanumeric() || "._-@".contains(c));
    let rest = line[user.len()..].trim_start_matches([' ', '`']).strip_prefix(['/', ':'])?;
    let value = Value::at(text, place_of(rest, text).start);
    let is_password = !user.is_empty() && !value.text.contains('/') && is_strong(value.text);
    is_password.then(|| value.place(text))
}

/// The quoted secret after the `(` or `,` at `at`, as in `setPassword("…")`,
/// `define('DB_PASSWORD', '…')` or `auth=("wren", "…")`.
fn argument_after(text: &str, at: usize) -> Option<Range<usize>> {
    if !after(text, at + 1, 4).trim_start().starts_with(['"', '\'']) {
        return None;
    }
    let label = names::label_before(text, at);
    let name = if text[at..].starts_with('(') {
        names::of_identifier(names::last_identifier(label))?
    } else {
        let (callee, first) = label.rsplit_once('(')?;
        if !first.starts_with(['"', '\'']) || first.contains(',') {
            return None;
        }
        let callee = names::last_identifier(callee.trim_end_matches(['=', ' ']));
        let takes_login = parts(callee)
            .last()
            .is_some_and(|word| is_among(word, "auth login authenticate credential credentials"));
        if takes_login { Name::Password } else { names::of_identifier(&first[1..])? }
    };
    let value = Value::at(text, at + 1);
    value.is_secret(name.weakened(), Syntax::Literal).then(|| value.place(text))
}
