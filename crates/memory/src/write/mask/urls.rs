//! Secrets in addresses: a password before the host, and the path of a webhook.

use super::{
    Secret, after, before, is_among, leading, place_of,
    shapes::{is_number, is_random},
    trailing,
    values::is_placeholder,
};

/// Addresses whose path is all that it takes to post to them.
const WEBHOOKS: [&str; 9] = [
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    ".webhook.office.com/webhookb2/",
    "outlook.office.com/webhook/",
    "hooks.zapier.com/hooks/catch/",
    "maker.ifttt.com/use/",
];

/// Adds the secrets in the addresses of `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    // Most texts have no address, and `contains` tells that far sooner than the searches below.
    if !["://", "@tcp(", ".com/"].iter().any(|sign| text.contains(sign)) {
        return;
    }
    for (at, sign) in text.match_indices("://") {
        let address = leading(after(text, at + sign.len(), 600), |c| {
            !c.is_whitespace() && !matches!(c, '"' | '`')
        });
        found.extend(login_in(address, text));
    }
    // Go's MySQL driver takes `user:password@tcp(host)`.
    for (at, _) in text.match_indices("@tcp(") {
        let login = trailing(before(text, at, 200), |c| !c.is_whitespace() && !"\"'`=".contains(c));
        if let Some((_, password)) = login.split_once(':').filter(|(_, word)| is_password(word)) {
            found.push(Secret::likely(place_of(password, text), "password"));
        }
    }
    if !text.contains(".com/") {
        return;
    }
    for webhook in WEBHOOKS {
        for (at, _) in text.match_indices(webhook) {
            let path = leading(after(text, at + webhook.len(), 400), |c| {
                c.is_ascii_alphanumeric() || "/_-@".contains(c)
            });
            if path.len() >= 30 || is_random(path, 12) {
                found.push(Secret::certain(place_of(path, text), "token"));
            }
        }
    }
}

fn is_password(word: &str) -> bool {
    let is_format = word.len() == 2 && word.starts_with('%');
    !word.is_empty() && !is_format && !is_placeholder(word) && !is_among(word, "pass pwd pw")
}

/// The password or token before the host in `address`, which starts after its scheme.
fn login_in(address: &str, text: &str) -> Option<Secret> {
    let user = leading(address, |c| !matches!(c, ':' | '/' | '?' | '#' | '[' | ','));
    let Some(rest) = address[user.len()..].strip_prefix(':') else {
        let (token, _) = user.split_once('@')?;
        let is_token = token.len() >= 20 && !token.contains(['-', '.']) && !is_placeholder(token);
        return is_token.then(|| Secret::likely(place_of(token, text), "token"));
    };
    // A port may be followed by a path or a query that has an `@`.
    let port = leading(rest, |c| c.is_ascii_digit());
    if is_number(port) && rest[port.len()..].starts_with(['/', '?', '#', ',']) {
        return None;
    }
    // A password may hold `@` and `/` too, so it ends at the last `@` before the path.
    let first_at = rest.find('@')?;
    let host_end = first_at + leading(&rest[first_at..], |c| !matches!(c, '/' | '?')).len();
    let password = &rest[..rest[..host_end].rfind('@')?];
    // In `ssh://git@host:owner/repo@main`, the host has gone by already.
    let is_path = (user.contains('@') && password.contains('/')) || password.contains("://");
    (is_password(password) && !is_path)
        .then(|| Secret::likely(place_of(password, text), "password"))
}
