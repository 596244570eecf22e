//! Secrets in HTTP headers: `Authorization`, and cookies.

use super::{
    Secret, after, before, is_among, leading, names, place_of,
    shapes::{has_digit, is_jumbled, is_password_like, is_random, parts},
    values::is_placeholder,
};

const SCHEMES: &str = "basic bearer token apikey api-key key bot oauth ssws negotiate ntlm";
/// Parts of the names of cookies that sign their holder in.
const SESSION_COOKIES: &str = "session sess sid sessid ssid auth jwt remember login csrf xsrf";

fn is_in_credential(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._~+/=-:|%".contains(c)
}

/// Adds the secrets in the HTTP headers of `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut end = 0;
    for word in text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
        let place = place_of(word, text);
        if place.start < end {
            continue;
        }
        let is_curl_cookie_flag = |word| word == "b" && before(text, place.start, 2) == " -";
        let found_before = found.len();
        if word.eq_ignore_ascii_case("authorization") {
            found.extend(authorization(text, place.end));
        } else if word.eq_ignore_ascii_case("bearer") {
            found.extend(bearer(text, place.end));
        } else if word.eq_ignore_ascii_case("cookie")
            || word.eq_ignore_ascii_case("cookies")
            || is_curl_cookie_flag(word)
        {
            end = cookies(text, place.end, found);
        }
        if let Some(last) = found[found_before..].last() {
            end = end.max(last.place.end);
        }
    }
}

/// The credential that starts at `start`, if `is_secret` holds of its start.
fn credential(text: &str, start: usize, is_secret: impl Fn(&str) -> bool) -> Option<&str> {
    let judged = leading(after(text, start, 256), is_in_credential).trim_end_matches(['.', ':']);
    let is_credential = is_secret(judged) && !is_placeholder(judged);
    is_credential.then(|| leading(&text[start..], is_in_credential).trim_end_matches(['.', ':']))
}

/// The token after the word "Bearer", which ends at `start`.
fn bearer(text: &str, start: usize) -> Option<Secret> {
    let gap = leading(after(text, start, 4), |c| c == ' ');
    let is_token = |word: &str| {
        !gap.is_empty() && (is_random(word, 12) || (word.len() >= 20 && parts(word).count() == 1))
    };
    let token = credential(text, start + gap.len(), is_token)?;
    Some(Secret::likely(place_of(token, text), "token"))
}

/// The credential after the word "Authorization", which ends at `start`.
fn authorization(text: &str, start: usize) -> Option<Secret> {
    let gap = leading(after(text, start, 12), |c| " \"'\\]:=>,`".contains(c));
    if !gap.contains([':', '=', ',']) {
        return None;
    }
    let scheme =
        leading(after(text, start + gap.len(), 12), |c| c.is_ascii_alphabetic() || c == '-');
    let scheme_end = place_of(scheme, text).end;
    let secret = if is_among(scheme, SCHEMES) && text[scheme_end..].starts_with(' ') {
        let is_encoded = |word: &str| has_digit(word) || word.ends_with('=') || is_jumbled(word);
        let secret = credential(text, scheme_end + 1, |word| word.len() >= 8 && is_encoded(word))?;
        if scheme.eq_ignore_ascii_case("bearer") && secret.len() >= 20 {
            return Some(Secret::likely(place_of(secret, text), "token"));
        }
        secret
    } else {
        credential(text, start + gap.len(), |word| is_random(word, 16))?
    };
    Some(Secret::likely(place_of(secret, text), "secret"))
}

/// Finds the secret values among the cookies that follow `start`, and returns where those end.
fn cookies(text: &str, start: usize, found: &mut Vec<Secret>) -> usize {
    let mut end = start;
    loop {
        let gap = leading(after(text, end, 8), |c| " \"'\\]:=;`".contains(c));
        let name = leading(after(text, end + gap.len(), 80), |c| {
            c.is_ascii_alphanumeric() || "_-.".contains(c)
        });
        let name_end = place_of(name, text).end;
        let Some(rest) = text[name_end..].strip_prefix('=').filter(|_| !gap.is_empty()) else {
            return end;
        };
        let value = leading(rest, |c| c.is_ascii_graphic() && !";\"'`\\".contains(c));
        let value = value.trim_end_matches([',', '.', ')']);
        let judged = after(value, 0, 256);
        let signs_in = parts(name).any(|part| is_among(part, SESSION_COOKIES))
            || names::of_identifier(name).is_some();
        let is_secret =
            is_random(judged, 16) || (signs_in && (is_password_like(judged) || judged.len() >= 16));
        if is_secret && !is_placeholder(judged) && !is_among(name, "domain path expires") {
            found.push(Secret::likely(place_of(value, text), "secret"));
        }
        end = place_of(value, text).end;
    }
}
