//! Secrets that a document's structure gives away: XML elements, and the data of a Kubernetes Secret.

use super::{
    Secret, after, before, is_among, leading, names, place_of,
    settings::name_of_pair,
    values::{Syntax, Value, is_placeholder},
};

/// Adds the secrets in the XML and Kubernetes documents of `text` to `found`.
pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    for (at, _) in text.match_indices("</") {
        found.extend(element_ending_at(text, at));
    }
    if text.contains("kind: Secret") {
        for document in text.split("\n---").filter(|document| document.contains("kind: Secret")) {
            kubernetes_data(document, text, found);
        }
    }
}

/// The content of the element whose closing tag is at `end`, if it is a secret.
fn element_ending_at(text: &str, end: usize) -> Option<Secret> {
    let tag =
        leading(after(text, end + 2, 64), |c| c.is_ascii_alphanumeric() || "_-.:".contains(c));
    // The search stops at the tag before, so no stretch of text is read twice.
    let element = &text[..end];
    let in_cdata =
        element.strip_suffix("]]>").filter(|_| before(text, end, 4096).contains("<![CDATA["));
    let mut opening = element.rfind('<')?;
    let content = match in_cdata.and_then(|inner| inner[opening..].strip_prefix("<![CDATA[")) {
        Some(content) => {
            // That `<` opens the CDATA section, and the one before it opens the element.
            opening = element[..opening].rfind('<')?;
            content
        }
        None => {
            let (_, content) = element[opening..].split_once('>')?;
            content
        }
    };
    let attributes = element[opening + 1..].strip_prefix(tag).filter(|_| !tag.is_empty())?;
    let attributes = leading(after(attributes, 0, 200), |c| c != '>');
    let name = if is_among(tag, "value string") && attributes.is_empty() {
        name_of_pair(text, opening)?
    } else if is_among(tag, "property entry param parameter setting item") {
        name_of_pair(text, place_of(attributes, text).end)?
    } else {
        names::of_identifier(tag)?
    };
    let content = content.trim();
    let value = Value::at(text, place_of(content, text).start);
    let is_one_word = !content.is_empty() && !content.contains(char::is_whitespace);
    let is_secret = is_one_word
        && !is_placeholder(after(content, 0, 256))
        && value.is_secret(name, Syntax::Literal);
    is_secret.then(|| Secret::likely(place_of(content, text), "secret"))
}

/// Every value under `data` or `stringData`, whatever its name.
fn kubernetes_data(document: &str, text: &str, found: &mut Vec<Secret>) {
    let mut data_indent = None;
    for line in document.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        if matches!(line.trim(), "data:" | "stringData:") {
            data_indent = Some(indent);
        } else if data_indent.is_some_and(|data_indent| indent <= data_indent) {
            data_indent = None;
        } else if data_indent.is_some()
            && let Some((_, rest)) = line.split_once(": ")
        {
            let value = Value::at(text, place_of(rest, text).start);
            if value.text.len() >= 4 && !is_placeholder(value.text) {
                found.push(Secret::likely(value.place(text), "secret"));
            }
        }
    }
}
