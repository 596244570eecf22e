//! Cutting a Markdown text into notes. All of it but comments and rules ends up in one.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

/// Each item of a list repeats up to this much of the paragraph that introduces it.
const MAX_LEAD_BYTES: usize = 250;

/// A paragraph or an item, with the headings above it.
pub(super) struct Note {
    pub headings: Vec<String>,
    pub text: String,
}

/// What follows the front matter, if `source` starts with some.
pub(super) fn after_front_matter(source: &str) -> Option<&str> {
    let (fence, rest) =
        source.split_once('\n').filter(|(first, _)| ["---", "+++"].contains(first))?;
    let (key, _) = rest.lines().next()?.split_once([':', '='])?;
    // Without a key on the next line, the fence is only a horizontal rule.
    if !key.trim_end().chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        return None;
    }
    let (_, rest) = rest.split_once(&format!("\n{fence}"))?;
    Some(rest)
}

/// A list item's text, without its marker or the indent that goes with that.
fn unmarked(item: &str) -> String {
    let text = item.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    let text = text.get(1..).unwrap_or_default().trim_start();
    let indent = &" ".repeat(item.len() - text.len());
    let lines: Vec<_> =
        text.lines().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
    lines.join("\n")
}

/// Removes the comments from `html`.
fn uncommented(html: &str) -> String {
    let mut parts = html.split("<!--");
    let first = parts.next().unwrap_or_default();
    let others = parts.map(|part| part.split_once("-->").map_or(part, |(_, rest)| rest));
    std::iter::once(first).chain(others).collect()
}

/// The end of `paragraph` if that introduces the list after it, and otherwise nothing.
fn lead(paragraph: &str) -> &str {
    let start = paragraph.ceil_char_boundary(paragraph.len().saturating_sub(MAX_LEAD_BYTES));
    let mut lead = &paragraph[start..];
    // A lead that was cut starts at its first whole sentence, or else its first whole word.
    if start > 0
        && let Some((_, rest)) = lead.split_once(". ").or(lead.split_once(' '))
    {
        lead = rest;
    }
    let bears_on_list = |word: &str| {
        let words = ["following", "these", "below", "never", "not", "don", "avoid"];
        words.iter().any(|known| word.eq_ignore_ascii_case(known))
    };
    let is_sentence = lead.trim_end_matches(['*', '_']).ends_with(['.', '。']);
    if !is_sentence || lead.split(|c: char| !c.is_alphabetic()).any(bears_on_list) {
        lead
    } else {
        ""
    }
}

/// One of a text's outermost blocks.
struct Block<'a> {
    tag: Option<Tag<'a>>,
    span: Range<usize>,
    /// The block's items, if it is a list.
    items: Vec<&'a str>,
    /// The block's text without markup.
    words: String,
    /// The addresses that the block links to, each in brackets.
    links: String,
}

fn blocks(source: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::<Block>::new();
    let mut open_tags = 0;
    for (event, span) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        let depth = open_tags;
        match event {
            Event::Start(_) => open_tags += 1,
            Event::End(_) => open_tags -= 1,
            _ => {}
        }
        let enclosing = if depth > 0 { blocks.last_mut() } else { None };
        let Some(block) = enclosing else {
            let tag = if let Event::Start(tag) = event { Some(tag) } else { None };
            blocks.push(Block {
                tag,
                span,
                items: Vec::new(),
                words: String::new(),
                links: String::new(),
            });
            continue;
        };
        match event {
            Event::Start(Tag::Item) if depth == 1 => block.items.push(source[span].trim_end()),
            Event::Text(words) | Event::Code(words) => block.words += &words,
            Event::Start(Tag::Link { dest_url, .. }) => block.links += &format!(" ({dest_url})"),
            _ => {}
        }
    }
    blocks
}

/// The notes so far, and the headings that the next one would be under.
#[derive(Default)]
struct Notes {
    all: Vec<Note>,
    headings: Vec<(HeadingLevel, String)>,
    /// Whether nothing has come since the last heading.
    is_bare: bool,
}

impl Notes {
    /// Adds a note of `text`, unless that is blank.
    fn push(&mut self, text: &str) {
        if !text.trim().is_empty() {
            let headings = self.headings.iter().map(|(_, heading)| heading.clone()).collect();
            self.all.push(Note { headings, text: text.trim_matches('\n').trim_end().to_owned() });
            self.is_bare = false;
        }
    }

    /// Adds a note of an HTML block, unless it holds only comments or a lone tag.
    fn push_html(&mut self, raw: &str) {
        let html = uncommented(raw);
        let html = html.trim();
        let name = html.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let is_lone_tag = name.is_some_and(|name| !name.contains([' ', '<']));
        if !is_lone_tag {
            self.push(html);
        }
    }

    /// Ends the sections of this `level` and below. A heading with nothing under it is a note.
    fn close(&mut self, level: HeadingLevel) {
        if let Some((_, bare)) = self.headings.pop_if(|(last, _)| self.is_bare && *last >= level) {
            self.push(&bare);
        }
        self.headings.retain(|(above, _)| *above < level);
    }
}

/// Cuts `source` into notes.
pub(super) fn split(source: &str) -> Vec<Note> {
    let mut notes = Notes::default();
    let mut end = 0;
    // The last paragraph or item waits here for any code or table that belongs to it.
    let mut pending = String::new();
    let mut follows_paragraph = false;
    for Block { tag, span, items, words, links } in blocks(source) {
        // Definitions of links are in no block.
        let between = source[end.min(span.start)..span.start].trim();
        let raw = source[span.clone()].trim_end();
        end = span.end;
        if matches!(tag, Some(Tag::CodeBlock(_) | Tag::Table(_))) && !pending.is_empty() {
            pending.extend(["\n", raw]);
            follows_paragraph = false;
            notes.push(between);
            continue;
        }
        let previous = std::mem::take(&mut pending);
        // Each item repeats its lead: without "Never:" before it, it would say the opposite.
        let lead = if follows_paragraph && !items.is_empty() { lead(&previous) } else { "" };
        if lead != previous {
            notes.push(&previous);
        }
        notes.push(between);
        follows_paragraph = tag == Some(Tag::Paragraph);
        match tag {
            Some(Tag::Paragraph) => pending.push_str(raw),
            Some(Tag::List(_)) => {
                for item in items.into_iter().map(unmarked) {
                    notes.push(&pending);
                    pending = if lead.is_empty() { item } else { format!("{lead}\n- {item}") };
                }
            }
            Some(Tag::Heading { level, .. }) => {
                notes.close(level);
                notes.headings.push((level, words + &links));
                notes.is_bare = true;
            }
            Some(Tag::HtmlBlock) => notes.push_html(raw),
            Some(_) => notes.push(raw),
            None => {}
        }
    }
    notes.push(&pending);
    notes.push(source[end..].trim());
    notes.close(HeadingLevel::H1);
    notes.all
}

#[test]
fn nothing_is_lost_and_no_item_loses_its_lead() {
    let long = "x".repeat(MAX_LEAD_BYTES) + ". Run none of these. They hurt.";
    for (source, expected) in [
        ("A\n\n---\n## Deploy\nStaging first.\n\n---\nB", vec!["A", "Staging first.", "B"]),
        ("**Never:**\n- push\n- force", vec!["**Never:**\n- push", "**Never:**\n- force"]),
        ("A shop.\n- push", vec!["A shop.", "push"]),
        (&format!("{long}\n- push"), vec![&long, "Run none of these. They hurt.\n- push"]),
        ("1. Stop\n2. Reset:\n```\nmake\n```\n3. Go", vec!["Stop", "Reset:\n```\nmake\n```", "Go"]),
        ("# Rules\n## No force\n## Style\nTabs\n## [A](/b)", vec!["No force", "Tabs", "A (/b)"]),
        ("<!-- a --> Use staging <!-- b -->\n\n<!-- c -->\n\n</details>", vec!["Use staging"]),
        (
            "See [a].\n\n[a]: /one\n\nB\n\n[^1]: two",
            vec!["See [a].", "[a]: /one", "B", "[^1]: two"],
        ),
    ] {
        assert_eq!(split(source).into_iter().map(|note| note.text).collect::<Vec<_>>(), expected);
    }
    assert_eq!(after_front_matter("+++\ntitle = 'a'\n+++\nB"), Some("\nB"));
    assert_eq!(after_front_matter("---\n## Deploy: how\n---\nB"), None);
}
