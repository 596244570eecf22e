//! Private keys in the text forms of OpenSSL, OpenSSH, OpenPGP and PuTTY.

use super::{Secret, after, leading, place_of};

const KIND: &str = "private key";

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

/// Adds the private keys in `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut end = 0;
    for (start, _) in text.match_indices("-----BEGIN ") {
        if start >= end
            && let Some(key_end) = armoured_end(text, start)
        {
            end = key_end;
            found.push(Secret::certain(start..end, KIND));
        }
    }
    for (start, marker) in text.match_indices("Private-Lines: ") {
        let count = leading(&text[start + marker.len()..], |c| c.is_ascii_digit());
        let lines_start = place_of(count, text).end;
        if let Some(end) = base64_end(text, lines_start) {
            found.push(Secret::certain(start..end, KIND));
        }
    }
    // Kubernetes encodes a whole armoured key again. This is `-----BEGIN` in base64.
    let mut end = 0;
    for (start, _) in text.match_indices("LS0tLS1CRUdJTi") {
        // These are `PRIVATE` at each of its three possible offsets.
        let heading = after(text, start, 56);
        if start >= end
            && ["UFJJVkFU", "BSSVZBVE", "QUklWQVRF"].iter().any(|word| heading.contains(word))
        {
            end = start + leading(&text[start..], is_base64).len();
            found.push(Secret::certain(start..end, KIND));
        }
    }
}

/// Where the armoured private key that begins at `start` ends.
fn armoured_end(text: &str, start: usize) -> Option<usize> {
    let (label, _) = after(text, start + "-----".len(), 80).split_once("-----")?;
    if !label.contains("PRIVATE KEY") && !label.contains("Static key") {
        return None;
    }
    let body_start = place_of(label, text).end + "-----".len();
    // The search stops at the next line of dashes, so no stretch of text is read twice.
    let body_length = text[body_start..].find("-----");
    if let Some(length) = body_length
        && let Some(last_line) = after(text, body_start + length, 90).strip_prefix("-----END ")
        && let Some((end_label, _)) = last_line.split_once("-----")
    {
        // Code and manuals name both lines, with no key between them.
        let body = &text[body_start..body_start + length];
        let holds_key = body.split(|c| !is_base64(c)).any(|run| run.len() >= 16)
            || (body.trim().chars().all(is_base64) && body.trim().len() >= 4);
        return holds_key.then(|| place_of(end_label, text).end + "-----".len());
    }
    // One that is cut off has no last line, and an encrypted one starts with headers.
    let mut data_start = body_start;
    for line in after(text, body_start, 300).lines().skip(1).take_while(|line| line.contains(": "))
    {
        data_start = place_of(line, text).end;
    }
    base64_end(text, data_start)
}

/// Where the lines of base64 that follow `start` end, if there are any.
fn base64_end(text: &str, start: usize) -> Option<usize> {
    let mut end = None;
    loop {
        let mut rest = text[end.unwrap_or(start)..].trim_start();
        while let Some(next) = rest.strip_prefix("\\n").or_else(|| rest.strip_prefix("\\r")) {
            rest = next.trim_start();
        }
        let line = leading(rest, is_base64);
        if line.len() < 20 {
            return end;
        }
        end = Some(place_of(line, text).end);
    }
}
