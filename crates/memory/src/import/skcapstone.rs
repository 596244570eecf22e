//! The memories of a SKCapstone home, in SKCapstone's own schema or in SKMemory's.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use meshnode_proto::{EntityId, is_valid_name};
use serde_json::{Map, json};

use super::{
    Place,
    foreign::{self, Foreign},
    importer::{Importer, SourceLink, origin},
    read_file,
};
use crate::{
    Field::{self, *},
    Kind, Result, Value,
};

/// The layers of a memory folder. A memory that is in several layers is taken from the last.
const LAYERS: [&str; 3] = ["short", "mid", "long"];

#[rustfmt::skip]
const COLUMNS: &[(Field, &[&str])] = &[
    (Tags, &["tags"]), (Importance, &["importance"]), (Role, &["role"]), (Source, &["source"]),
    (Emotions, &["labels"]), (Valence, &["valence"]), (Opens, &["access_count"]), (Opened, &["accessed_at"]),
];
/// SKCapstone's internal columns.
const IGNORED_COLUMNS: &[&str] =
    &["layer", "updated_at", "integrity_hash", "authority_tier", "seed_version"];

/// The entries of a home that are imported, as memories or by the caller.
const CARRIED: [&str; 7] =
    ["memory", "agents", "soul", "trust", "anchor.json", "coordination", "cards"];

/// What is in `folder`, in order.
fn inside(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn json_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_json = |file: &PathBuf| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            && !name(file).starts_with('.')
    };
    inside(folder).into_iter().filter(is_json)
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The name of `file` without its extension.
fn stem(file: &Path) -> String {
    name(&file.with_extension(""))
}

fn layer_folder(memory: &Path, layer: &str) -> PathBuf {
    memory.join(format!("{layer}-term"))
}

/// Whether `memory` has layers that are not merely folders of other files.
fn has_layers(memory: &Path) -> bool {
    let layers = LAYERS.map(|layer| layer_folder(memory, layer));
    if layers.iter().any(|layer| json_files(layer).next().is_some()) {
        return true;
    }
    // A new home has layers with nothing in them.
    layers.iter().any(|layer| layer.is_dir()) && layers.iter().all(|layer| inside(layer).is_empty())
}

/// The folder that has a folder for each agent. `home` may be that folder itself.
fn agents_folder(home: &Path) -> PathBuf {
    if name(home) == "agents" { home.to_owned() } else { home.join("agents") }
}

/// The name of the agent whose folder is `folder`, if it is an agent's.
fn agent_of(folder: &Path) -> Option<String> {
    (name(folder.parent()?) == "agents").then(|| name(folder))
}

/// A folder that holds layers of memories.
struct MemoryFolder {
    path: PathBuf,
    /// The agent that the folder belongs to. `None` stands for the home itself.
    agent: Option<String>,
}

/// The memory folders of the agents, and then of the home. `home` may be any folder on the way
/// down to one.
fn memory_folders(home: &Path) -> Vec<MemoryFolder> {
    let of_agents = inside(&agents_folder(home)).into_iter().map(|agent| agent.join("memory"));
    of_agents
        .chain([home.join("memory"), home.to_owned()])
        .filter(|path| has_layers(path))
        .map(|path| MemoryFolder { agent: path.parent().and_then(agent_of), path })
        .collect()
}

/// The home that `path` is, or that lies in it.
pub(super) fn home_at(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    [path.to_owned(), path.join("home"), path.join(".skcapstone")]
        .into_iter()
        .find(|home| !memory_folders(home).is_empty())
}

/// The agent that `home` itself belongs to, if it says.
fn own_agent(home: &Path) -> Option<String> {
    let named = |file| {
        let json: serde_json::Value =
            serde_json::from_str(&read_file(&home.join(file)).ok()?).ok()?;
        Some(json["name"].as_str()?.trim().to_owned())
    };
    agent_of(home).or_else(|| named("identity/identity.json")).or_else(|| named("manifest.json"))
}

/// The home at `path`, if it is SKCapstone's, and the name and folder of each of its agents.
pub fn agents_at(path: &Path) -> Option<(PathBuf, Vec<(String, PathBuf)>)> {
    let home = home_at(path)?;
    let mut agents: Vec<_> = inside(&agents_folder(&home))
        .into_iter()
        .filter(|folder| folder.is_dir())
        .map(|folder| (name(&folder), folder))
        .collect();
    if let Some(name) = own_agent(&home) {
        agents.push((name, home.clone()));
    }
    agents.retain(|(name, _)| is_valid_name(name) && !name.starts_with('.'));
    Some((home, agents))
}

fn origin_of(id: &str) -> EntityId {
    origin(&("skcapstone", id))
}

/// One memory's file, parsed.
struct MemoryFile {
    row: Foreign,
    layer: &'static str,
    place: Place,
}

/// Imports the memories in `home`. Each agent's go to a stack of its name. The home's own go to
/// the default stack if the home names no agent, or one of the same name as `importing_agent`.
pub(super) fn read(importer: &mut Importer, home: &Path, importing_agent: &str) -> Result<()> {
    let home_stack =
        own_agent(home).filter(|name| name.to_lowercase() != importing_agent.to_lowercase());
    importer.set_trigger("SKCapstone import");
    let folders = memory_folders(home);
    let tombstones = folders.iter().flat_map(|folder| json_files(&folder.path.join("tombstones")));
    let deleted: BTreeSet<_> = tombstones.map(|file| stem(&file)).collect();
    let mut seen = BTreeSet::new();
    for folder in &folders {
        let stack = folder.agent.as_deref().or(home_stack.as_deref());
        let files = read_layers(importer, home, &folder.path);
        for id in deleted.iter().filter(|id| !files.contains_key(*id)) {
            foreign::deleted(importer, stack, origin_of(id))?;
        }
        for (id, mut file) in files {
            // The home's own copy of a memory is left out if an agent has one too.
            let is_first_copy = seen.insert(id.clone());
            if !is_first_copy && folder.agent.is_none() {
                continue;
            }
            if deleted.contains(&id) {
                file.row.values.insert(Forgotten, Value::SET);
            }
            read_memory(importer, &id, file, stack)?;
        }
    }
    report_other_entries(importer, home, &folders);
    Ok(())
}

/// Parses the files in the layers of `memory`, by their ids. One that cannot be read is skipped.
fn read_layers(
    importer: &mut Importer,
    home: &Path,
    memory: &Path,
) -> BTreeMap<String, MemoryFile> {
    let mut files = BTreeMap::new();
    for layer in LAYERS {
        for file in json_files(&layer_folder(memory, layer)) {
            let place =
                Place::Record(file.strip_prefix(home).unwrap_or(&file).display().to_string());
            match read_file(&file).and_then(|text| Ok(serde_json::from_str::<Map<_, _>>(&text)?)) {
                Ok(columns) => {
                    let mut row = Foreign::new(columns);
                    let id = row.take_text(&["memory_id", "id"]).unwrap_or_else(|| stem(&file));
                    files.insert(id, MemoryFile { row, layer, place });
                }
                Err(why) => importer.skip(place, why),
            }
        }
    }
    files
}

fn read_memory(
    importer: &mut Importer,
    id: &str,
    file: MemoryFile,
    stack: Option<&str>,
) -> Result<()> {
    let MemoryFile { mut row, layer, place } = file;
    row.flatten("emotional");
    row.flatten("metadata");
    read_text(&mut row);
    row.drop_if("role", "general");
    row.set_from_columns(COLUMNS);
    read_intensity(&mut row);
    read_audience(&mut row);
    row.values.insert(Ref, id.into());
    if layer != LAYERS[0] {
        row.values.insert(LeastTier, layer.into());
    }
    // The default importance is not a choice.
    if row.values.get(&Importance) == Some(&Value::fraction(0.5)) {
        row.values.remove(&Importance);
    }
    let time = row.take_time(&["created_at"]);
    let parent = row.take_text(&["parent_id"]);
    row.take(IGNORED_COLUMNS);
    let Some(mut draft) = row.finish(importer, place, Kind::Note, time, origin_of(id)) else {
        return Ok(());
    };
    draft.stack = stack.map(str::to_owned);
    if let Some(parent) = parent {
        draft.links.push(SourceLink {
            field: DerivedFrom,
            stack: draft.stack.clone(),
            origin: origin_of(&parent),
        });
    }
    importer.add(draft)
}

/// Joins the title and the content into the text.
fn read_text(row: &mut Foreign) {
    let title = row.take_text(&["title"]).unwrap_or_default();
    let content = row.take_text(&["content"]).unwrap_or_default();
    // A title is often only the start of the content.
    let text = if content.starts_with(title.trim_end_matches(['.', '…'])) {
        content
    } else {
        format!("{title}\n\n{content}").trim_end().to_owned()
    };
    row.set(Text, &json!(text));
}

/// Turns an emotion's intensity, from 0 to 10, into arousal, from 0 to 1.
fn read_intensity(row: &mut Foreign) {
    let Some(intensity) = row.take_text(&["intensity"]) else { return };
    match intensity.trim().parse::<f64>() {
        Ok(0.0) => {}
        Ok(intensity) => row.set(Arousal, &json!(intensity / 10.0)),
        Err(_) => row.detail("intensity", &json!(intensity)),
    }
}

/// Turns the context tag into a grant. `chef-only` means the owner alone, which needs none.
fn read_audience(row: &mut Foreign) {
    let Some(tag) = row.take_text(&["context_tag"]) else { return };
    match tag.trim().trim_start_matches('@') {
        "chef-only" => {}
        "public" => row.set(Grants, &json!("*")),
        audience => row.set(Grants, &json!(audience)),
    }
}

/// Reports the files and folders beside the memory folders that nothing imports.
fn report_other_entries(importer: &mut Importer, home: &Path, folders: &[MemoryFolder]) {
    let mut parents: Vec<&Path> = folders
        .iter()
        .filter(|folder| folder.path != home)
        .filter_map(|folder| folder.path.parent())
        .collect();
    if home.join("agents").is_dir() {
        parents.push(home);
    }
    let names = parents.into_iter().flat_map(inside).map(|path| name(&path));
    let others: BTreeSet<_> = names.filter(|name| !CARRIED.contains(&name.as_str())).collect();
    if !others.is_empty() {
        let others = others.into_iter().collect::<Vec<_>>().join(", ");
        importer
            .report()
            .not_carried
            .insert(format!("{others}: not memories, souls, bonds or tasks"));
    }
}
