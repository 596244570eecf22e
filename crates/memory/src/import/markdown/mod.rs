//! Markdown notes, such as `MEMORY.md` or `CLAUDE.md`.
//!
//! Each paragraph and each item of a list becomes a note, named by its headings.

mod notes;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use jiff::tz::TimeZone;
use meshnode_proto::Time;

use super::{
    Place,
    importer::{Draft, Importer, origin},
    read_file,
};
use crate::{Error, Field, Result, Value, Values, timestamp};

/// The headings that name a note are cut to this length.
const MAX_HEADING_BYTES: usize = 900;

/// Whether the file at `path` is read as Markdown.
pub fn is_markdown(path: &Path) -> bool {
    let ending = path.file_name().and_then(|name| name.to_str()?.rsplit_once('.'));
    let known = ["md", "markdown", "mdc", "cursorrules", "windsurfrules", "clinerules"];
    ending.is_some_and(|(_, ending)| known.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Adds the Markdown files in and below `folder`, except hidden ones and `node_modules`.
fn find(importer: &mut Importer, folder: &Path, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder).map_err(meshnode_store::Error::at(folder))?.flatten() {
        let name = entry.file_name();
        let path = entry.path();
        if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" {
            continue;
        }
        if !path.is_dir() {
            if is_markdown(&path) {
                files.insert(path);
            }
        } else if path.is_symlink() {
            let link =
                format!("{}: a link to a folder, which can be imported by itself", path.display());
            importer.report().not_carried.insert(link);
        } else {
            find(importer, &path, files)?;
        }
    }
    Ok(())
}

/// The first date in a heading or a file's name.
fn date_in(text: &str) -> Option<Time> {
    let date = |text: &str| timestamp::parse(text, &TimeZone::UTC).ok();
    let is_year = |word: &str| word.len() == 4 && word.bytes().all(|b| b.is_ascii_digit());
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if !words.iter().any(|word| is_year(word)) {
        return None;
    }
    let date_of_three = |three: &[&str]| {
        if is_year(three[0]) {
            date(&three.join("-"))
        } else if is_year(three[2]) {
            date(&three.join(" "))
        } else {
            None
        }
    };
    date(text).or_else(|| words.windows(3).find_map(date_of_three))
}

/// Ends every line of `text` with a bare `\n`, and no space before it.
fn normalize_lines(text: &str) -> String {
    let lines = text.split("\r\n").flat_map(|line| line.split(['\r', '\n']));
    lines.map(str::trim_end).collect::<Vec<_>>().join("\n")
}

fn modified_time(file: &Path) -> Option<Time> {
    let modified = file.metadata().ok()?.modified().ok()?;
    let since_epoch = modified.duration_since(UNIX_EPOCH).ok()?;
    Some(Time(since_epoch.as_millis() as i64))
}

/// Imports one `file`, which notes and messages call `name`.
fn read_one(importer: &mut Importer, file: &Path, name: &str) -> Result<()> {
    let source = match read_file(file) {
        Ok(source) => normalize_lines(&source),
        Err(why) => {
            importer.skip(Place::Record(name.to_owned()), why);
            return Ok(());
        }
    };
    let body = match notes::after_front_matter(source.trim_start_matches('\n')) {
        Some(body) => {
            importer.report().not_carried.insert("the front matter of Markdown files".to_owned());
            body
        }
        None => &source,
    };
    let modified = modified_time(file);
    let date_in_name = date_in(&file.file_stem().unwrap_or_default().to_string_lossy());

    let mut drafts = Vec::new();
    for (position, notes::Note { headings, text }) in (1..).zip(notes::split(body)) {
        let stated_date =
            headings.iter().rev().find_map(|heading| date_in(heading)).or(date_in_name);
        let heading = headings.join(" > ");
        let mut values = Values::from([(Field::Text, Value::Text(text))]);
        if !heading.trim().is_empty() {
            values.insert(
                Field::Name,
                heading[..heading.floor_char_boundary(MAX_HEADING_BYTES)].into(),
            );
        }
        // The origin leaves out the file's name, so that a moved or copied note is not doubled.
        let mut draft = importer.masked_note(values, stated_date.or(modified), |note| {
            origin(&("markdown", &note.fields, stated_date))
        });
        draft.memory.fields.extend([
            (Field::Ref, name.into()),
            (Field::Position, Value::Number(position)),
            (Field::SourceType, "imported".into()),
        ]);
        drafts.push(Draft { place: Place::Record(format!("{name}, note {position}")), ..draft });
    }
    // A new heading makes a new note, which must not bring back what was forgotten.
    importer.keep_forgotten(&mut drafts)?;
    drafts.into_iter().try_for_each(|draft| importer.add(draft))
}

/// Imports one file, or every one in a folder.
pub(super) fn read(importer: &mut Importer, path: &Path) -> Result<()> {
    let mut files = BTreeSet::new();
    if path.is_dir() {
        find(importer, path, &mut files)?;
    } else {
        files.insert(path.to_owned());
    }
    if files.is_empty() {
        return Err(Error::NotImportable(format!(
            "{} holds no Kernle database, SKCapstone memories or Markdown files",
            path.display()
        )));
    }
    let base = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    for file in &files {
        let name = file.strip_prefix(base).unwrap_or(file).to_string_lossy();
        read_one(importer, file, &name)?;
    }
    Ok(())
}

#[test]
fn a_date_is_found_among_other_words() {
    for text in
        ["2026-03-04", "[1.2.0] - 2026-03-04", "2026-03-04-meeting", "Notes of March 4, 2026"]
    {
        assert_eq!(date_in(text), Some(Time(1_772_582_400_000)), "{text}");
    }
    assert_eq!(["Plans for 2026", "04/03/2026"].map(date_in), [None, None]);
}
