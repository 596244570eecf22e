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

/// Whether the file at `path` is read as Markdown.
pub fn is_markdown(path: &Path) -> bool {
    let ending = path.file_name().and_then(|name| name.to_str()?.rsplit_once('.'));
    let known = ["md", "markdown", "mdc", "cursorrules", "windsurfrules", "clinerules"];
    ending.is_some_and(|(_, ending)| known.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Adds the Markdown files in and below `folder`, but for hidden ones and packages'.
fn find(importer: &mut Importer, folder: &Path, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder).map_err(meshnode_store::Error::at(folder))?.flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" {
            continue;
        } else if !path.is_dir() {
            files.extend(is_markdown(&path).then_some(path));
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
    let words =
        Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()));
    words.iter().any(|word| is_year(word)).then_some(())?;
    date(text).or_else(|| {
        words.windows(3).find_map(|three| match (is_year(three[0]), is_year(three[2])) {
            (true, _) => date(&three.join("-")),
            (_, true) => date(&three.join(" ")),
            _ => None,
        })
    })
}

fn read_one(importer: &mut Importer, file: &Path, name: &str) -> Result<()> {
    let source = match read_file(file) {
        Ok(source) => Vec::from_iter(
            source.split("\r\n").flat_map(|line| line.split(['\r', '\n'])).map(str::trim_end),
        )
        .join("\n"),
        Err(why) => {
            importer.skip(Place::Record(name.to_owned()), why);
            return Ok(());
        }
    };
    let rest = notes::after_front_matter(source.trim_start_matches('\n'));
    if rest.is_some() {
        importer.report().not_carried.insert("the front matter of Markdown files".to_owned());
    }
    let modified = file
        .metadata()
        .and_then(|about| about.modified())
        .ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let of_file = date_in(&file.file_stem().unwrap_or_default().to_string_lossy());
    let mut drafts = Vec::new();
    for (position, notes::Note { headings, text }) in (1..).zip(notes::of(rest.unwrap_or(&source)))
    {
        let stated = headings.iter().rev().find_map(|heading| date_in(heading)).or(of_file);
        let heading = headings.join(" > ");
        let mut values = Values::from([(Field::Text, Value::Text(text))]);
        values.extend(
            (!heading.trim().is_empty())
                .then(|| (Field::Name, heading[..heading.floor_char_boundary(900)].into())),
        );
        let time = stated.or(modified.map(|since| Time(since.as_millis() as i64)));
        // Not the file's name, so that a note that was moved or copied is not doubled.
        let mut draft =
            importer.masked_note(values, time, |note| origin(&("markdown", &note.fields, stated)));
        draft.memory.fields.extend([
            (Field::Ref, name.into()),
            (Field::Position, Value::Number(position)),
            (Field::SourceType, "imported".into()),
        ]);
        drafts.push(Draft { place: Place::Record(format!("{name}, note {position}")), ..draft });
    }
    // A new heading makes a new note, which must not bring back what was forgotten.
    importer.keep_forgotten(&mut drafts)?;
    drafts.into_iter().try_for_each(|draft| importer.take(draft))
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
    files.iter().try_for_each(|file| {
        read_one(importer, file, &file.strip_prefix(base).unwrap_or(file).to_string_lossy())
    })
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
