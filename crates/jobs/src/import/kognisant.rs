//! Kognisant's `jobs.json`, and the scripts beside it.

use std::{collections::BTreeSet, fs, io::Read, path::Path};

use meshnode_proto::PublicKey;
use serde_json::Value as Json;

use super::{Found, Here, text_of};
use crate::{
    Definition, Maker, Placement, Program, Schedule, Script, Trigger,
    bundle::{Draft, Text},
};

/// The standard cron that means what `expression` does to Kognisant, for which a day must fit both
/// its day of the month and its weekday, and `5/10` runs to the end of its field.
fn translate(expression: &str) -> String {
    let spell = |(field, most): (&str, u8)| {
        let part = |part: &str| match part.split_once('/') {
            Some((first, step)) if first.parse::<u8>().is_ok() => format!("{first}-{most}/{step}"),
            _ => part.to_owned(),
        };
        Vec::from_iter(field.split(',').map(part)).join(",")
    };
    let mut fields =
        Vec::from_iter(expression.split_whitespace().zip([59, 23, 31, 12, 6, 0]).map(spell));
    if let [_, _, day, _, weekday] = &mut fields[..]
        && !day.starts_with('*')
        && !weekday.starts_with('*')
    {
        weekday.insert(0, '+');
    }
    fields.join(" ")
}

/// The script at `path` in `folder`, unless that leads out of it.
fn script(folder: &Path, path: &Path) -> Result<Text, String> {
    let failed =
        |why: std::io::Error| format!("its script {} cannot be read: {why}", path.display());
    // A path from another machine is looked for here by its last part.
    let local = path
        .file_name()
        .filter(|_| path.parent().is_some_and(|above| above.ends_with(".kognisant_core/scripts")));
    let file = folder.join(local.map_or(path, Path::new)).canonicalize().map_err(failed)?;
    if !file.starts_with(folder.canonicalize().map_err(failed)?) || !file.is_file() {
        return Err(format!("its script {} lies outside the scripts folder", path.display()));
    }
    let text = fs::File::open(&file)
        .and_then(|file| text_of(file.take(2 * Script::MAX_BYTES as u64 + 4)))
        .map_err(failed)?;
    // Kognisant runs every script with its own Python, whatever its name or first line.
    let is_python =
        text.strip_prefix("#!").map_or(file.extension().is_some_and(|it| it == "py"), |rest| {
            rest.lines().next().is_some_and(|line| line.contains("python3"))
        });
    let text = if is_python { text } else { format!("#!/usr/bin/env python3\n{text}") };
    let about = fs::read(file.with_extension("json"))
        .ok()
        .and_then(|json| serde_json::from_slice::<Json>(&json).ok());
    let description = about
        .as_ref()
        .and_then(|about| about["description"].as_str())
        .unwrap_or_default()
        .to_owned();
    Ok(Text {
        name: file.file_name().unwrap_or_default().to_string_lossy().to_lowercase(),
        text,
        description,
        maker: Maker::default(),
    })
}

fn job(json: &Json, folder: Option<&Path>, here: &Here) -> Result<(Draft, Option<Text>), String> {
    let text = |name: &str| json[name].as_str().map(str::trim).filter(|text| !text.is_empty());
    let trigger = match &*text("type").unwrap_or_default().to_lowercase() {
        "scheduled" => {
            let expression = text("cron_expression").ok_or("it has no cron_expression")?;
            Schedule::cron(&translate(expression), "UTC", here.now)
                .map_err(|why| why.to_string())?
        }
        "persistent" => Trigger::Persistent,
        "agent" => Trigger::Once(here.now),
        other => return Err(format!("its type, {other:?}, is not scheduled, persistent or agent")),
    };
    let (program, script) = if let Trigger::Once(_) = trigger {
        text("project_root").ok_or("it has no project_root to work in")?;
        let words = (here.working_on)(text("task").ok_or("it has no task")?);
        (Program { script: None, words }, None)
    } else {
        let folder =
            folder.ok_or("its script is beside jobs.json, so import that file by its path")?;
        let script =
            script(folder, Path::new(text("script_path").ok_or("it has no script_path")?))?;
        (Program { script: Some(script.name.clone()), words: Vec::new() }, Some(script))
    };
    let mut definition = Definition::new(trigger, program, Placement::Device(PublicKey([0; 32])));
    definition.directory = text("project_root").unwrap_or_default().to_owned();
    definition.missed = text("scheduler_policy").map_or(Ok(definition.missed), str::parse)?;
    for (name, value) in json["env_vars"].as_object().into_iter().flatten() {
        definition
            .environment
            .insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    let name = text("name").ok_or("it has no name")?.to_lowercase();
    Ok((
        Draft::new(
            &("kognisant", &name),
            None,
            name.trim_start_matches('-').to_owned(),
            definition,
        ),
        script,
    ))
}

pub(super) fn read(text: &str, file: Option<&Path>, here: &Here) -> Option<Found> {
    let (mut found, is_named_so) = (
        Found::default(),
        file.and_then(Path::file_name).is_some_and(|name| name.eq_ignore_ascii_case("jobs.json")),
    );
    let json = match serde_json::from_str::<Json>(text) {
        Ok(json) => json,
        Err(why) => {
            found.skipped.push((Ok(why.line() as u32), why.to_string()));
            return is_named_so.then_some(found);
        }
    };
    let listed =
        json["jobs"].as_array().filter(|_| is_named_so || json.get("schema_version").is_some());
    let jobs = listed
        .or(json.as_array().filter(|_| is_named_so || json[0].get("script_path").is_some()))?;
    if json["schema_version"].as_u64().is_some_and(|version| version > 1) {
        found
            .skipped
            .push((Err("schema_version".to_owned()), "only version 1 is known".to_owned()));
        return Some(found);
    }
    let folder = file.and_then(Path::parent).map(|above| above.join("scripts"));
    for (number, json) in (1..).zip(jobs) {
        match job(json, folder.as_deref(), here) {
            Ok((draft, script)) => {
                let state = json["state"].as_str().unwrap_or_default();
                if state == "cancelled" || state == "completed" && script.is_none() {
                    let name = &draft.name;
                    found
                        .not_carried
                        .insert(format!("that {name} was {state}; leave it paused, or remove it"));
                }
                found.bundle.jobs.push(draft);
                found.bundle.scripts.extend(script);
            }
            Err(why) => found.skipped.push((
                Err(json["name"].as_str().map_or(format!("job {number}"), str::to_owned)),
                why,
            )),
        }
    }
    let files = BTreeSet::from_iter(
        folder.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()),
    );
    for (folder, file) in
        folder.iter().flat_map(|folder| files.iter().map(move |file| (folder, file)))
    {
        let name = Path::new(file.file_name().unwrap_or_default());
        match name.extension().is_some_and(|ending| ending == "py").then(|| script(folder, name)) {
            Some(Ok(script)) => found.bundle.scripts.push(script),
            Some(Err(why)) => found.skipped.push((Err(name.display().to_string()), why)),
            None => {}
        }
    }
    found.bundle.scripts.sort_by(|a, b| a.name.cmp(&b.name));
    found.bundle.scripts.dedup_by(|a, b| a.name == b.name && a.text == b.text);
    for Text { name, text, .. } in &found.bundle.scripts {
        let words = text.lines().map(str::split_whitespace);
        let modules = words.filter_map(|mut words| {
            words.next().filter(|it| ["import", "from"].contains(it)).and(words.next())
        });
        for module in
            modules.filter(|module| files.iter().any(|file| file.ends_with(format!("{module}.py"))))
        {
            found.not_carried.insert(format!("that {name} can import {module}, since a script runs alone; give its job --env PYTHONPATH=DIR"));
        }
    }
    Some(found)
}
