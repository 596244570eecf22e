//! A blueprint's file: YAML, JSON, or Markdown with optional front matter.
//!
//! No shape is prescribed beyond a name. Every other field becomes a line of text, so none is lost.

use std::{collections::BTreeSet, path::Path};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Map, Value as Json};

use super::{Content, Sort};
use crate::{
    Error, Result,
    document::{self, scalar, take},
};

fn spell(json: &Json) -> Option<String> {
    let parts = match json {
        Json::Array(items) => items.iter().filter_map(spell).collect::<Vec<_>>().join("; "),
        Json::Object(fields) => lines(fields).collect::<Vec<_>>().join(", "),
        _ => return scalar(json),
    };
    Some(parts).filter(|parts| !parts.is_empty())
}

fn lines(fields: &Map<String, Json>) -> impl Iterator<Item = String> {
    fields
        .iter()
        .filter_map(|(name, value)| Some(format!("{}: {}", name.replace('_', " "), spell(value)?)))
}

/// A Markdown text's front matter, the text of a heading that opens it, and all after the front matter.
fn split(text: &str) -> (String, String, &str) {
    let (mut matter, mut title, mut body) = (String::new(), String::new(), text);
    let mut is_matter = false;
    for (event, range) in
        Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            Event::Start(Tag::MetadataBlock(_)) => is_matter = true,
            Event::End(TagEnd::MetadataBlock(_)) => (is_matter, body) = (false, &text[range.end..]),
            Event::Text(part) | Event::Code(part) => {
                *if is_matter { &mut matter } else { &mut title } += &part
            }
            Event::Start(Tag::Heading { .. } | Tag::Emphasis | Tag::Strong)
            | Event::End(TagEnd::Emphasis | TagEnd::Strong) => {}
            _ => break,
        }
    }
    (matter, title, body.trim())
}

impl Content {
    /// What `fields` and a `body` say. It is called `name` unless they say otherwise.
    pub(crate) fn of(sort: Sort, mut fields: Map<String, Json>, body: &str, name: &str) -> Self {
        let name = take(&mut fields, &["name"]).unwrap_or_else(|| name.trim().to_owned());
        let summary =
            take(&mut fields, &["display_name", "title", "description"]).unwrap_or_default();
        let text = Vec::from_iter(lines(&fields).chain([body.to_owned()])).join("\n");
        Self { sort, name, summary, text: text.trim().to_owned(), grants: BTreeSet::new() }
    }

    /// Reads the file at `path`, or the `SKILL.md` in that folder.
    pub fn read(sort: Sort, path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("SKILL.md") } else { path.to_owned() };
        let invalid = |why| {
            Error::Invalid(
                ["the soul", "the skill"][sort as usize],
                format!("{}: {why}", path.display()),
            )
        };
        path.metadata().map_err(meshnode_store::Error::at(&path))?;
        let text = document::read(&path).map_err(invalid)?;
        let stem = path.file_stem().filter(|stem| !stem.eq_ignore_ascii_case("skill"));
        let name =
            stem.or_else(|| path.parent()?.file_name()).unwrap_or_default().to_string_lossy();
        let content = match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
        {
            "yaml" | "yml" | "json" => {
                Self::of(sort, document::fields(&text).map_err(invalid)?, "", &name)
            }
            "md" | "markdown" => {
                let (matter, title, body) = split(text.trim_start());
                let fields = (!matter.trim().is_empty()).then(|| document::fields(&matter));
                let content = Self::of(
                    sort,
                    fields.transpose().map_err(invalid)?.unwrap_or_default(),
                    body,
                    &name,
                );
                if content.summary.is_empty() {
                    Self { summary: title, ..content }
                } else {
                    content
                }
            }
            _ => return Err(invalid("its name should end in .yaml, .json or .md".into())),
        };
        content.check().map(|()| content)
    }
}
