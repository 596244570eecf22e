//! Secrets that are known by their own form: vendors' tokens, JSON Web Tokens and tickets.

use super::{
    Secret, after, before, is_among, leading,
    names::{self, Name},
    place_of,
    shapes::{
        has_both_cases, has_digit, is_capitals, is_jumbled, is_mixed, is_number, is_random,
        is_uuid, runs,
    },
    trailing,
    values::is_placeholder,
    vendors::FAMILIES,
};

/// No token is shorter.
const SHORTEST: usize = 20;
/// No more of a token than this is looked at to judge it.
const JUDGED_BYTES: usize = 160;

/// Prefixes of random words that are public: hashes, and the ids of objects.
const PUBLIC_PREFIXES: &str = "sha1 sha256 sha384 sha512 md5 h1 pk pub public id msg req resp call \
    toolu srvtoolu chatcmpl cmpl run asst thread file org user cus price prod sub evt pi ch cs acct";
/// Parts of a prefix which say that a secret follows.
const SECRET_PREFIXES: &str = "key secret token api apikey pat sk live tok tkn";

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Whether `c` may be in a token of any form.
fn is_in_token(c: char) -> bool {
    is_in_word(c) || matches!(c, '.' | '+' | '/' | '=' | '~' | ':' | '%')
}

/// Adds the tokens in `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut end = 0;
    for stretch in text.split(|c| !is_in_token(c)).filter(|stretch| stretch.len() >= SHORTEST) {
        for word in stretch.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()) {
            let mut start = place_of(word, text).start;
            // In JSON, a token at the start of a line follows `\n`.
            if text[..start].ends_with('\\') && word.starts_with(['n', 't']) {
                start += 1;
            }
            if start >= end
                && let Some(secret) = token_at(text, start)
            {
                end = secret.place.end;
                found.push(secret);
            }
        }
    }
}

/// The token that starts at `start`, by the first form that fits.
fn token_at(text: &str, start: usize) -> Option<Secret> {
    let finders = [ticket, web_token, aws_key, bot_token, vendor_token, unknown_token, named_token];
    finders.into_iter().find_map(|find| find(text, start))
}

/// An invitation to a household, which mail and terminals may have wrapped.
fn ticket(text: &str, start: usize) -> Option<Secret> {
    let is_base32 = |c: char| c.is_ascii_alphabetic() || ('2'..='7').contains(&c);
    if !after(text, start, 4).eq_ignore_ascii_case("mesh") {
        return None;
    }
    let first = leading(&text[start..], is_base32);
    if first.len() < 36 || !has_digit(first) || has_both_cases(&first[1..]) {
        return None;
    }
    let mut end = start + first.len();
    let mut last_length = first.len();
    // Only a full line has another after it.
    while last_length >= 36 {
        let gap = leading(after(text, end, 12), |c| c.is_whitespace() || c == '>');
        let next = leading(&text[end + gap.len()..], is_base32);
        if gap.is_empty() || (next.len() < 20 && !is_mixed(next)) {
            break;
        }
        end += gap.len() + next.len();
        last_length = next.len();
    }
    Some(Secret::certain(start..end, "ticket"))
}

/// A signed or encrypted JSON Web Token, whose first part is a JSON object in base64.
fn web_token(text: &str, start: usize) -> Option<Secret> {
    if !text[start..].starts_with("eyJ") {
        return None;
    }
    let header = leading(&text[start..], is_in_word);
    if header.len() < 12 || !text[start + header.len()..].starts_with('.') {
        return None;
    }
    let token = leading(&text[start..], |c| is_in_word(c) || c == '.').trim_end_matches('.');
    (token.matches('.').count() >= 2).then(|| Secret::certain(place_of(token, text), "token"))
}

/// The id of an AWS access key.
fn aws_key(text: &str, start: usize) -> Option<Secret> {
    let word = leading(after(text, start, 21), |c| c.is_ascii_alphanumeric());
    let is_key = word.len() == 20
        && is_capitals(word)
        && ["AKIA", "ASIA", "ABIA", "ACCA"].contains(&&word[..4]);
    is_key.then(|| Secret::certain(place_of(word, text), "token"))
}

/// Tokens with no prefix, which are known by their parts.
fn bot_token(text: &str, start: usize) -> Option<Secret> {
    let token = leading(after(text, start, JUDGED_BYTES), |c| is_in_word(c) || ".~".contains(c));
    let token = token.trim_end_matches('.');
    if token.len() < 35 {
        return None;
    }
    let is_telegram =
        token.starts_with("AA") && before(text, start, 9).strip_suffix(':').is_some_and(is_number);
    let part_lengths: Vec<_> = token.split('.').map(str::len).collect();
    let is_discord =
        matches!(part_lengths[..], [24..=26, 6, 27..=38]) && token.starts_with(['M', 'N', 'O']);
    let is_terraform = token.get(14..23) == Some(".atlasv1.");
    let is_airtable = token.starts_with("pat") && token.len() == 82 && token.find('.') == Some(17);
    let is_azure = token.get(4..6) == Some("Q~") && token.len() <= 40;
    let is_mailchimp = token.len() <= 37 && token.find("-us") == Some(32);
    let is_known = is_discord || is_terraform || is_airtable || is_azure || is_mailchimp;
    let is_token = is_telegram || (is_known && is_random(token, 24));
    is_token.then(|| Secret::certain(place_of(token, text), "token"))
}

/// A token that starts with the prefix of a listed vendor.
fn vendor_token(text: &str, start: usize) -> Option<Secret> {
    let word = &text[start..];
    FAMILIES.iter().find_map(|family| {
        let starts_word = |prefix: &str| {
            prefix.as_bytes().first() == word.as_bytes().first() && word.starts_with(prefix)
        };
        let prefix = family.prefixes.iter().find(|prefix| starts_word(prefix))?;
        let body_start = start + prefix.len();
        let is_in_body = |c: char| is_in_word(c) || family.punctuation.contains(c);
        let body = leading(after(text, body_start, JUDGED_BYTES), is_in_body);
        // `hf_hub_download_with_progress` is a function.
        let is_token = if family.is_distinct {
            runs(body).any(|run| run.len() >= 16) || is_random(body, 10)
        } else {
            is_random(body, 20) && !is_inside_data(text, start)
        };
        if body.len() < family.least || !is_token {
            return None;
        }
        let end = body_start + leading(&text[body_start..], is_in_body).trim_end_matches('.').len();
        Some(Secret { place: start..end, kind: "token", is_certain: family.is_distinct })
    })
}

/// Whether the word at `start` is a piece of a path or of base64, or starts a further line of that.
fn is_inside_data(text: &str, start: usize) -> bool {
    let earlier = before(text, start, 60);
    let line_above =
        earlier.strip_suffix('\n').map(|above| trailing(above.trim_end(), is_in_token));
    let continues_data = earlier.ends_with(['/', '+', ',']) && !earlier.ends_with(" /");
    continues_data
        || line_above
            .is_some_and(|above| above.len() >= 56 && !above.contains(['_', '-', '=', ':']))
}

/// A token of a vendor that is not listed: a short prefix, and then a long random word.
fn unknown_token(text: &str, start: usize) -> Option<Secret> {
    let word = leading(&text[start..], is_in_word);
    let body = runs(word).find(|run| run.len() > 12)?;
    let prefix = &text[start..place_of(body, text).start];
    let rest = &text[start + word.len()..];
    let is_file = rest.starts_with('.') && rest[1..].starts_with(char::is_alphabetic);
    let is_prefix = (3..=24).contains(&prefix.len())
        && prefix.starts_with(char::is_alphabetic)
        && !runs(prefix).next().is_some_and(|first| has_both_cases(first) || first.len() < 2)
        && !runs(prefix).any(|part| is_among(part, PUBLIC_PREFIXES));
    if !is_prefix || is_file || rest.starts_with(['/', '+']) || is_inside_data(text, start) {
        return None;
    }
    let is_announced = runs(prefix).any(|part| is_among(part, SECRET_PREFIXES));
    let tail = &word[prefix.len()..];
    // Hexadecimal digits after a word are mostly a hash, as in `build-3f9a…`.
    let is_secret = (is_announced && is_random(body, 20))
        || (tail.len() >= 30 && has_both_cases(body) && has_digit(tail) && is_jumbled(tail));
    is_secret.then(|| Secret::likely(place_of(word, text), "token"))
}

/// A long random word that a sentence calls a key or a token, as in "my API key is …".
fn named_token(text: &str, start: usize) -> Option<Secret> {
    let earlier = before(text, start, 2);
    if !earlier.trim_end_matches(['"', '\'', '`']).ends_with([' ', '\n']) {
        return None;
    }
    let is_in_value = |c: char| is_in_token(c) && c != ':';
    let word = leading(after(text, start, JUDGED_BYTES), is_in_value).trim_end_matches('.');
    let has_long_run = is_uuid(word) || runs(word).any(|run| run.len() >= 12);
    if !has_long_run || !is_random(word, SHORTEST) || is_placeholder(word) {
        return None;
    }
    // A form that was copied from a page has the label on the line above.
    let label = names::label_before(text, start - usize::from(earlier.ends_with('\n')));
    let linked = label.rsplit_once(' ').filter(|(_, link)| is_among(link, "is was to ist est es"));
    let name = match linked {
        Some((subject, _)) => names::of_qualified_label(subject)?,
        None => names::of_label(label)?,
    };
    let is_named = matches!(name, Name::Secret | Name::Doubtful)
        || (name == Name::Key && has_both_cases(word) && !label.ends_with("keys"));
    if !is_named || word.trim_end_matches('=').contains('=') {
        return None;
    }
    let whole = leading(&text[start..], is_in_value).trim_end_matches('.');
    Some(Secret::likely(place_of(whole, text), "token"))
}
