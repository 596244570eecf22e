//! A user's crontab, as `crontab -l` prints it.

use std::{collections::BTreeMap, path::Path};

use meshnode_platform::process::SHELL;
use meshnode_proto::Time;

use super::{Found, Place, Skipped, THIS_DEVICE};
use crate::{
    Definition, Program, Schedule,
    bundle::{Draft, NAME_STEM_CHARS},
    definition::check_variable,
};

const SCHEDULE_FIELDS: usize = 5;
/// The minute, hour and day are always numbers. The month and weekday may be names.
const NUMERIC_FIELDS: usize = 3;
/// Programs that only start another, and so say nothing of what a job does.
const WRAPPERS: [&str; 4] = ["sudo", "nice", "env", "exec"];
/// If a command starts with one of these names, the name is really a system crontab's user field.
const SYSTEM_USERS: [&str; 3] = ["root", "www-data", "nobody"];

/// The variables that the lines so far have set.
type Settings = BTreeMap<String, String>;

/// A line that runs a command.
#[derive(Clone, Copy)]
struct Entry<'a> {
    schedule: &'a str,
    command: &'a str,
}

/// A line that is neither blank nor a comment.
enum Line<'a> {
    Setting { name: &'a str, value: &'a str },
    Entry(Entry<'a>),
    Other,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Self {
        if let Some(setting) = Self::parse_setting(line) {
            return setting;
        }
        Entry::parse(line).map_or(Self::Other, Self::Entry)
    }

    fn parse_setting(line: &'a str) -> Option<Self> {
        let (name, value) = line.split_once('=')?;
        let name = name.trim();
        let value = value.trim();
        check_variable(name).ok()?;
        let without = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
        let value = without('"').or(without('\'')).unwrap_or(value);
        Some(Self::Setting { name, value })
    }
}

impl<'a> Entry<'a> {
    /// Splits `line` into a schedule and a command, if it looks like an entry.
    fn parse(line: &'a str) -> Option<Self> {
        let is_macro = line.starts_with('@');
        let field_count = if is_macro { 1 } else { SCHEDULE_FIELDS };
        let mut rest = line;
        for index in 0..field_count {
            let (field, after) = rest.trim_start().split_once(char::is_whitespace)?;
            let is_numeric =
                field.bytes().all(|byte| byte.is_ascii_digit() || b"*/,-".contains(&byte));
            if !is_macro && index < NUMERIC_FIELDS && !is_numeric {
                return None;
            }
            rest = after;
        }
        Some(Self { schedule: &line[..line.len() - rest.len()], command: rest.trim() })
    }

    fn names_a_user(self) -> bool {
        let words = self.command.split_once(char::is_whitespace);
        words.is_some_and(|(first, _)| SYSTEM_USERS.contains(&first))
    }

    /// A name for the job, from the last program that its command runs.
    fn name(self) -> String {
        let last_command = self.command.rsplit("&&").next().unwrap_or(self.command);
        let program = last_command
            .split_whitespace()
            .find(|word| !word.contains('=') && !WRAPPERS.contains(word))
            .unwrap_or_default();
        let stem = Path::new(program).file_stem().unwrap_or_default();
        let stem = stem.to_string_lossy().to_lowercase();
        let is_safe = |letter: &char| letter.is_ascii_alphanumeric() || "_-".contains(*letter);
        let name: String = stem.chars().filter(is_safe).take(NAME_STEM_CHARS).collect();
        match name.trim_start_matches('-') {
            "" => "cron".to_owned(),
            name => name.to_owned(),
        }
    }

    /// The job that does what this entry does, or why there can be none.
    fn definition(self, settings: &Settings, zone: &str, now: Time) -> Result<Definition, String> {
        let command = self.command;
        if command.starts_with("* ") || command.starts_with("? ") {
            return Err("it has six fields, and cron has five".to_owned());
        }
        if command.ends_with('\\') {
            return Err("it ends in a backslash, and cron does not join lines".to_owned());
        }
        if command.replace("\\%", "").contains('%') {
            return Err(
                "cron takes all after a bare % as the command's input, which a job has no place for"
                    .to_owned(),
            );
        }

        let mut environment = settings.clone();
        let zone = match environment.remove("CRON_TZ") {
            Some(own_zone) if !own_zone.is_empty() => own_zone,
            _ => zone.to_owned(),
        };
        let trigger = Schedule::cron(self.schedule, &zone, now).map_err(|why| why.to_string())?;
        let shell = environment.get("SHELL").map_or(SHELL, String::as_str);
        let words = vec![shell.to_owned(), "-c".to_owned(), command.replace("\\%", "%")];

        let mut definition = Definition::new(trigger, Program { script: None, words }, THIS_DEVICE);
        definition.environment = environment;
        // Cron has no time-out.
        definition.timeout = 0;
        Ok(definition)
    }

    fn draft(self, line_number: u32, settings: &Settings, definition: Definition) -> Draft {
        let fields: Vec<&str> = self.schedule.split_whitespace().collect();
        let identity = ("crontab", fields, self.command, settings);
        Draft::new(&identity, Some(line_number), self.name(), definition)
    }
}

/// Reads `text`, unless it has no line that looks like a crontab's entry.
pub(super) fn read(text: &str, file: Option<&Path>, zone: &str, now: Time) -> Option<Found> {
    let lines = (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let entries: Vec<Entry> = lines
        .clone()
        .filter_map(|(_, line)| match Line::parse(line) {
            Line::Entry(entry) => Some(entry),
            _ => None,
        })
        .collect();
    if entries.is_empty() {
        return None;
    }
    let has_system_path =
        file.is_some_and(|file| file == "/etc/crontab" || file.starts_with("/etc/cron.d"));
    let is_system_crontab = has_system_path || entries.iter().any(|entry| entry.names_a_user());

    let mut found = Found::default();
    let mut settings = Settings::new();
    for (number, line) in lines {
        let drafted = match Line::parse(line) {
            Line::Setting { name: name @ ("MAILTO" | "MAILFROM"), .. } => {
                found.not_carried.insert(format!("{name}: output goes to `meshnode job logs`"));
                continue;
            }
            _ if line.contains(char::REPLACEMENT_CHARACTER) => {
                Err("it is not UTF-8 text".to_owned())
            }
            Line::Setting { name, value } => {
                settings.insert(name.to_owned(), value.to_owned());
                continue;
            }
            _ if is_system_crontab => {
                Err("a system crontab names a user for each line, and a job runs as you".to_owned())
            }
            Line::Entry(entry) => entry
                .definition(&settings, zone, now)
                .map(|definition| entry.draft(number, &settings, definition)),
            Line::Other => Err("it is neither a setting, nor a schedule and a command".to_owned()),
        };
        match drafted {
            Ok(draft) => found.bundle.jobs.push(draft),
            Err(reason) => found.skipped.push(Skipped { place: Place::Line(number), reason }),
        }
    }
    Some(found)
}
