//! A blueprint's file: YAML, JSON, or Markdown with optional front matter.
//!
//! No shape is prescribed beyond a name. Every other field becomes a line of text, so none is lost.

use std::{collections::BTreeSet, path::Path};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Map, Value as Json};

use super::{Content, Sort};
use crate::{
    Result, Subject,
    document::{self, scalar, take},
};

/// Writes any JSON value as one line of plain text, unless it is empty.
fn as_text(json: &Json) -> Option<String> {
    let text = match json {
        Json::Array(items) => items.iter().filter_map(as_text).collect::<Vec<_>>().join("; "),
        Json::Object(fields) => lines(fields).join(", "),
        _ => return scalar(json),
    };
    (!text.is_empty()).then_some(text)
}

/// A `name: value` line for each field that is not empty.
fn lines(fields: &Map<String, Json>) -> Vec<String> {
    fields
        .iter()
        .filter_map(|(name, value)| {
            Some(format!("{}: {}", name.replace('_', " "), as_text(value)?))
        })
        .collect()
}

/// The parts of a Markdown file.
struct Markdown<'a> {
    front_matter: String,
    /// The text of the heading that opens the body, if one does.
    title: String,
    /// Everything after the front matter.
    body: &'a str,
}

impl<'a> Markdown<'a> {
    fn parse(text: &'a str) -> Self {
        let mut front_matter = String::new();
        let mut title = String::new();
        let mut body = text;
        let mut in_front_matter = false;
        let parser = Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
        for (event, range) in parser.into_offset_iter() {
            match event {
                Event::Start(Tag::MetadataBlock(_)) => in_front_matter = true,
                Event::End(TagEnd::MetadataBlock(_)) => {
                    in_front_matter = false;
                    body = &text[range.end..];
                }
                Event::Text(part) | Event::Code(part) if in_front_matter => front_matter += &part,
                Event::Text(part) | Event::Code(part) => title += &part,
                Event::Start(Tag::Heading { .. } | Tag::Emphasis | Tag::Strong)
                | Event::End(TagEnd::Emphasis | TagEnd::Strong) => {}
                // The heading has ended, or the body opens with something else.
                _ => break,
            }
        }
        Self { front_matter, title, body: body.trim() }
    }
}

/// The name of a blueprint that states none: its file's, or its folder's if the file is `SKILL.md`.
fn default_name(path: &Path) -> String {
    let stem = path.file_stem().filter(|stem| !stem.eq_ignore_ascii_case("skill"));
    let name = stem.or_else(|| path.parent()?.file_name());
    name.unwrap_or_default().to_string_lossy().into_owned()
}

impl Content {
    /// Builds a blueprint from `fields` and a `body`. It is called `name` unless a field names it.
    pub(crate) fn of(sort: Sort, mut fields: Map<String, Json>, body: &str, name: &str) -> Self {
        let name = take(&mut fields, &["name"]).unwrap_or_else(|| name.trim().to_owned());
        let summary =
            take(&mut fields, &["display_name", "title", "description"]).unwrap_or_default();
        let mut lines = lines(&fields);
        lines.push(body.to_owned());
        let text = lines.join("\n").trim().to_owned();
        Self { sort, name, summary, text, grants: BTreeSet::new() }
    }

    fn of_markdown(sort: Sort, text: &str, name: &str) -> Result<Self, String> {
        let Markdown { front_matter, title, body } = Markdown::parse(text.trim_start());
        let fields = if front_matter.trim().is_empty() {
            Map::new()
        } else {
            document::fields(&front_matter)?
        };
        let mut content = Self::of(sort, fields, body, name);
        if content.summary.is_empty() {
            content.summary = title;
        }
        Ok(content)
    }

    /// Parses the file at `path` in the format that its extension names.
    fn of_file(sort: Sort, path: &Path) -> Result<Self, String> {
        let text = document::read(path)?;
        let name = default_name(path);
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "yaml" | "yml" | "json" => Ok(Self::of(sort, document::fields(&text)?, "", &name)),
            "md" | "markdown" => Self::of_markdown(sort, &text, &name),
            _ => Err("its name should end in .yaml, .json or .md".into()),
        }
    }

    /// Reads the file at `path`, or the `SKILL.md` in that folder.
    pub fn read(sort: Sort, path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("SKILL.md") } else { path.to_owned() };
        // A missing file is reported as such, and not as an invalid blueprint.
        path.metadata().map_err(meshnode_store::Error::at(&path))?;
        let subject = match sort {
            Sort::Soul => Subject::SoulFile,
            Sort::Skill => Subject::SkillFile,
        };
        let content = Self::of_file(sort, &path)
            .map_err(|why| subject.invalid(format!("{}: {why}", path.display())))?;
        content.check()?;
        Ok(content)
    }
}
