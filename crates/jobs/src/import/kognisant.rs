//! Kognisant's `jobs.json`, and the scripts beside it.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde_json::Value as Json;

use super::{Found, Here, Place, Skipped, THIS_DEVICE};
use crate::{
    Definition, Maker, Program, Schedule, Script, Trigger,
    bundle::{Draft, Text},
};

/// The highest value of each cron field. The last is for a sixth field, which is kept so that the
/// parser refuses it.
const FIELD_MAXIMUMS: [u8; 6] = [59, 23, 31, 12, 6, 0];
/// Enough of a file to see that a script is too long, even if the file is in UTF-16.
const MAX_SCRIPT_FILE_BYTES: u64 = 2 * Script::MAX_BYTES as u64 + 4;

/// Reads `text`, unless it does not look like Kognisant's list of jobs.
pub(super) fn read(text: &str, file: Option<&Path>, here: &Here) -> Option<Found> {
    let file_name = file.and_then(Path::file_name);
    let has_usual_name = file_name.is_some_and(|name| name.eq_ignore_ascii_case("jobs.json"));
    let mut found = Found::default();
    let json = match serde_json::from_str::<Json>(text) {
        Ok(json) => json,
        Err(why) => {
            let place = Place::Line(why.line() as u32);
            found.skipped.push(Skipped { place, reason: why.to_string() });
            return has_usual_name.then_some(found);
        }
    };
    let jobs = job_list(&json, has_usual_name)?;
    if json["schema_version"].as_u64().is_some_and(|version| version > 1) {
        skip(&mut found, "schema_version".to_owned(), "only version 1 is known".to_owned());
        return Some(found);
    }

    let scripts_folder = file.and_then(Path::parent).map(|parent| parent.join("scripts"));
    for (number, job) in (1..).zip(jobs) {
        add_job(&mut found, number, job, scripts_folder.as_deref(), here);
    }
    // Scripts that no job runs are imported too.
    let mut files = BTreeSet::new();
    if let Some(folder) = &scripts_folder {
        files = files_in(folder);
        add_python_files(&mut found, folder, &files);
    }
    found.bundle.scripts.sort_by(|a, b| a.name.cmp(&b.name));
    found.bundle.scripts.dedup_by(|a, b| a.name == b.name && a.text == b.text);
    note_local_imports(&mut found, &files);
    Some(found)
}

/// The jobs in `json`, which is an object with a list of them, or just the list. A file with an
/// unusual name must also have a field that is typical of Kognisant.
fn job_list(json: &Json, has_usual_name: bool) -> Option<&Vec<Json>> {
    if has_usual_name {
        json["jobs"].as_array().or(json.as_array())
    } else if json.get("schema_version").is_some() {
        json["jobs"].as_array()
    } else if json[0].get("script_path").is_some() {
        json.as_array()
    } else {
        None
    }
}

fn skip(found: &mut Found, name: String, why: String) {
    found.skipped.push(Skipped { place: Place::Named(name), reason: why });
}

/// Adds the job that is at position `number` in the list, or notes why it is skipped.
fn add_job(found: &mut Found, number: u32, json: &Json, folder: Option<&Path>, here: &Here) {
    let (draft, script) = match read_job(json, folder, here) {
        Ok(job) => job,
        Err(why) => {
            let name = json["name"].as_str().map_or(format!("job {number}"), str::to_owned);
            skip(found, name, why);
            return;
        }
    };
    let state = json["state"].as_str().unwrap_or_default();
    let is_finished_task = state == "completed" && script.is_none();
    if state == "cancelled" || is_finished_task {
        let name = &draft.name;
        let note = format!("that {name} was {state}; leave it paused, or remove it");
        found.not_carried.insert(note);
    }
    found.bundle.jobs.push(draft);
    found.bundle.scripts.extend(script);
}

/// Reads one job, with its script from `folder` if it has one.
fn read_job(
    json: &Json,
    folder: Option<&Path>,
    here: &Here,
) -> Result<(Draft, Option<Text>), String> {
    let field = |name: &str| json[name].as_str().map(str::trim).filter(|text| !text.is_empty());
    let job_type = field("type").unwrap_or_default().to_lowercase();
    let trigger = match job_type.as_str() {
        "scheduled" => {
            let expression = field("cron_expression").ok_or("it has no cron_expression")?;
            Schedule::cron(&to_standard_cron(expression), "UTC", here.now)
                .map_err(|why| why.to_string())?
        }
        "persistent" => Trigger::Persistent,
        "agent" => Trigger::Once(here.now),
        other => return Err(format!("its type, {other:?}, is not scheduled, persistent or agent")),
    };

    let is_agent_task = matches!(trigger, Trigger::Once(_));
    let (program, script) = if is_agent_task {
        field("project_root").ok_or("it has no project_root to work in")?;
        let task = field("task").ok_or("it has no task")?;
        (Program { script: None, words: (here.working_on)(task) }, None)
    } else {
        let folder =
            folder.ok_or("its script is beside jobs.json, so import that file by its path")?;
        let path = field("script_path").ok_or("it has no script_path")?;
        let script = read_script(folder, Path::new(path))?;
        (Program { script: Some(script.name.clone()), words: Vec::new() }, Some(script))
    };

    let mut definition = Definition::new(trigger, program, THIS_DEVICE);
    definition.directory = field("project_root").unwrap_or_default().to_owned();
    if let Some(policy) = field("scheduler_policy") {
        definition.missed = policy.parse()?;
    }
    for (name, value) in json["env_vars"].as_object().into_iter().flatten() {
        let value = match value {
            Json::String(text) => text.clone(),
            other => other.to_string(),
        };
        definition.environment.insert(name.clone(), value);
    }

    let original_name = field("name").ok_or("it has no name")?.to_lowercase();
    let name = original_name.trim_start_matches('-').to_owned();
    let draft = Draft::new(&("kognisant", &original_name), None, name, definition);
    Ok((draft, script))
}

/// The cron expression that means here what `expression` means to Kognisant.
fn to_standard_cron(expression: &str) -> String {
    let mut fields: Vec<String> = expression
        .split_whitespace()
        .zip(FIELD_MAXIMUMS)
        .map(|(field, maximum)| close_open_ranges(field, maximum))
        .collect();
    // To Kognisant a date must fit both its day and its weekday, which is written here with a plus.
    if let [_, _, day, _, weekday] = &mut fields[..]
        && !day.starts_with('*')
        && !weekday.starts_with('*')
    {
        weekday.insert(0, '+');
    }
    fields.join(" ")
}

/// Rewrites each part like `5/10`, which to Kognisant runs to the end of its field, as `5-59/10`.
fn close_open_ranges(field: &str, maximum: u8) -> String {
    let close = |part: &str| match part.split_once('/') {
        Some((first, step)) if first.parse::<u8>().is_ok() => format!("{first}-{maximum}/{step}"),
        _ => part.to_owned(),
    };
    let parts: Vec<String> = field.split(',').map(close).collect();
    parts.join(",")
}

/// Reads the script at `path` in `folder`. A path that leads out of the folder is refused.
fn read_script(folder: &Path, path: &Path) -> Result<Text, String> {
    let failed = |why: io::Error| format!("its script {} cannot be read: {why}", path.display());
    // A path from another machine is looked for here by its last part.
    let is_in_usual_folder =
        path.parent().is_some_and(|parent| parent.ends_with(".kognisant_core/scripts"));
    let local_path = match path.file_name() {
        Some(name) if is_in_usual_folder => Path::new(name),
        _ => path,
    };
    let file = folder.join(local_path).canonicalize().map_err(failed)?;
    let folder = folder.canonicalize().map_err(failed)?;
    if !file.starts_with(folder) || !file.is_file() {
        return Err(format!("its script {} lies outside the scripts folder", path.display()));
    }

    let mut text = read_source(&file).map_err(failed)?;
    // Kognisant runs every script with its own Python, whatever its name or first line.
    if !would_run_as_python(&file, &text) {
        text.insert_str(0, "#!/usr/bin/env python3\n");
    }
    Ok(Text {
        name: file.file_name().unwrap_or_default().to_string_lossy().to_lowercase(),
        text,
        description: read_description(&file).unwrap_or_default(),
        maker: Maker::default(),
    })
}

fn read_source(file: &Path) -> io::Result<String> {
    let bytes = fs::File::open(file)?.take(MAX_SCRIPT_FILE_BYTES);
    let text = meshnode_platform::text::read(bytes)?;
    Ok(text.replace("\r\n", "\n"))
}

/// A script's description, from the JSON file beside it.
fn read_description(script: &Path) -> Option<String> {
    let bytes = fs::read(script.with_extension("json")).ok()?;
    let json: Json = serde_json::from_slice(&bytes).ok()?;
    json["description"].as_str().map(str::to_owned)
}

fn would_run_as_python(file: &Path, text: &str) -> bool {
    match text.strip_prefix("#!") {
        Some(rest) => rest.lines().next().is_some_and(|line| line.contains("python3")),
        None => has_python_extension(file),
    }
}

fn has_python_extension(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "py")
}

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return BTreeSet::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

fn add_python_files(found: &mut Found, folder: &Path, files: &BTreeSet<PathBuf>) {
    for file in files.iter().filter(|file| has_python_extension(file)) {
        let name = Path::new(file.file_name().unwrap_or_default());
        match read_script(folder, name) {
            Ok(script) => found.bundle.scripts.push(script),
            Err(why) => skip(found, name.display().to_string(), why),
        }
    }
}

/// Notes each script that imports one of `files`, which will no longer lie beside it.
fn note_local_imports(found: &mut Found, files: &BTreeSet<PathBuf>) {
    for Text { name, text, .. } in &found.bundle.scripts {
        for module in text.lines().filter_map(imported_module) {
            let module_file = format!("{module}.py");
            if files.iter().any(|file| file.ends_with(&module_file)) {
                found.not_carried.insert(format!(
                    "that {name} can import {module}, since a script runs alone; give its job --env PYTHONPATH=DIR"
                ));
            }
        }
    }
}

/// The module that a line of Python imports, if it is an import.
fn imported_module(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace();
    match words.next()? {
        "import" | "from" => words.next(),
        _ => None,
    }
}
