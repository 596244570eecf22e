//! Reads the agents, souls, bond snapshots and board of a SKCapstone home. It never writes there.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use meshnode_proto::{Domain, EntityId, Time, is_valid_name};
use serde_json::Value as Json;

use crate::{
    Fixed, Thousandths,
    belongings::{Belongings, Listing, Own},
    blueprint::{BASE, Content, Sort},
    bond::Snapshot,
    document::{self, scalar, take},
    persona::Anchor,
    task::Work,
};

/// An imported reason for a change of soul is cut to this many characters.
const MAX_REASON_CHARS: usize = 500;

/// What a SKCapstone home holds.
#[derive(Default)]
pub struct Found {
    /// What could be read.
    pub belongings: Belongings,
    /// The files that could not be read, each with the reason.
    pub skipped: Vec<(PathBuf, String)>,
}

/// The entries of `folder` that are not hidden, in order. A folder that cannot be read has none.
fn visible_entries(folder: &Path) -> BTreeSet<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return BTreeSet::new() };
    entries
        .flatten()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .collect()
}

/// The files in `folder` whose extension is in `extensions`, in order.
fn files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let is_wanted = |file: &PathBuf| {
        let Some(extension) = file.extension() else { return false };
        extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted))
    };
    visible_entries(folder).into_iter().filter(is_wanted).collect()
}

fn read_json(file: &Path) -> Result<Json, String> {
    serde_json::from_str(&document::read(file)?).map_err(|why| why.to_string())
}

/// Parses a time. One with no offset is taken to be in UTC.
fn parse_time(json: &Json) -> Result<Time, String> {
    let text = scalar(json).unwrap_or_default();
    let in_utc = || jiff::tz::TimeZone::UTC.to_timestamp(text.parse()?);
    let time = text.parse::<jiff::Timestamp>().or_else(|_| in_utc());
    let time = time.map_err(|_| format!("{text:?} is not a time"))?;
    Ok(Time(time.as_millisecond()))
}

/// Parses a number from 0 to `most`.
fn parse_score(json: &Json, most: f64) -> Result<Thousandths, String> {
    let number = scalar(json).and_then(|text| text.parse().ok());
    let score = number.and_then(|number| Fixed::within(number, 0.0, most).ok());
    score.ok_or_else(|| format!("{json} is not a number from 0 to {most}"))
}

/// The items of `json` as texts, if it is a list.
fn texts(json: &Json) -> impl Iterator<Item = String> {
    json.as_array().into_iter().flatten().filter_map(scalar)
}

/// The entity id that stands for SKCapstone's task `id`.
fn origin(id: &str) -> EntityId {
    EntityId(Domain::new("skcapstone task").short_hash(&[id.as_bytes()]).0)
}

/// The values of a snapshot, which SKCapstone's two kinds of file keep under different names.
struct SnapshotFields<'a> {
    depth: &'a Json,
    trust: &'a Json,
    warmth: &'a Json,
    feeling: &'a Json,
    time: &'a Json,
}

impl SnapshotFields<'_> {
    fn parse(&self) -> Result<Snapshot, String> {
        let snapshot = Snapshot {
            depth: parse_score(self.depth, 10.0)?,
            trust: parse_score(self.trust, 1.0)?,
            warmth: parse_score(self.warmth, 1.0)?,
            feeling: scalar(self.feeling).unwrap_or_default().replace('_', " "),
            time: parse_time(self.time)?,
        };
        snapshot.check().map_err(|why| why.to_string())?;
        Ok(snapshot)
    }
}

/// Parses a file in `trust/febs`, which holds one snapshot.
fn parse_feb(json: Json) -> Result<Snapshot, String> {
    let relationship = &json["relationship_state"];
    let emotion = &json["emotional_payload"];
    let fields = SnapshotFields {
        depth: &relationship["depth_level"],
        trust: &relationship["trust_level"],
        warmth: &emotion["intensity"],
        feeling: &emotion["primary_emotion"],
        time: &json["metadata"]["created_at"],
    };
    fields.parse()
}

/// Parses `trust/trust.json`. It counts as a snapshot only if it has a time.
fn parse_trust_summary(json: Json) -> Result<Option<Snapshot>, String> {
    let fields = SnapshotFields {
        depth: &json["depth"],
        trust: &json["trust_level"],
        warmth: &json["love_intensity"],
        feeling: &json["feeling"],
        time: &json["last_rehydration"],
    };
    if fields.time.is_null() { Ok(None) } else { fields.parse().map(Some) }
}

fn parse_anchor(json: Json) -> Result<Anchor, String> {
    let score = |name| json.get(name).map(|score| parse_score(score, 10.0)).transpose();
    let anchor = Anchor {
        warmth: score("warmth")?,
        trust: score("trust")?,
        connection: score("connection_strength")?,
        phrase: scalar(&json["anchor_phrase"]),
        feeling: scalar(&json["last_session_feeling"]),
    };
    anchor.check().map_err(|why| why.to_string())?;
    Ok(anchor)
}

fn parse_soul(json: Json, file: &Path) -> Result<Content, String> {
    let mut fields = document::object(json).ok_or("it holds no fields")?;
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    // In one of its two shapes, the base soul bears the agent's name.
    if stem == BASE
        && let Some(name) = take(&mut fields, &["name"])
        && name != BASE
    {
        fields.insert("goes_by".to_owned(), name.into());
    }
    // These fields are bookkeeping, and say nothing of the soul.
    fields.retain(|name, _| !["version", "last_updated"].contains(&name.as_str()));
    fields.retain(|name, value| name != "category" || value != "unknown");
    let content = Content::of(Sort::Soul, fields, "", &stem);
    content.check().map_err(|why| why.to_string())?;
    Ok(content)
}

/// Parses `soul/history.json`, in the form of [`Own::switches`].
fn parse_switches(json: Json) -> Result<Vec<(Option<String>, String, Time)>, String> {
    let mut switches = Vec::new();
    for entry in json.as_array().into_iter().flatten() {
        let reason = scalar(&entry["reason"]).unwrap_or_default();
        let reason = reason.chars().take(MAX_REASON_CHARS).collect();
        switches.push((scalar(&entry["to_soul"]), reason, parse_time(&entry["timestamp"])?));
    }
    Ok(switches)
}

/// Parses a task, and returns it with its SKCapstone id.
fn parse_task(json: Json) -> Result<(String, Listing), String> {
    let id = scalar(&json["id"]).ok_or("it has no id")?;
    let priority = scalar(&json["priority"]).or(scalar(&json["initial_priority"]));
    let description: Vec<_> =
        scalar(&json["description"]).into_iter().chain(texts(&json["notes"])).collect();
    let work = Work {
        title: scalar(&json["title"]).unwrap_or_default(),
        description: description.join("\n"),
        priority: priority.map(|name| name.parse()).transpose()?.unwrap_or_default(),
        tags: texts(&json["tags"]).chain(texts(&json["initial_labels"])).collect(),
        criteria: texts(&json["acceptance_criteria"]).collect(),
        after: texts(&json["dependencies"]).map(|id| origin(&id)).collect(),
        creator: scalar(&json["created_by"]).unwrap_or_default(),
        created: parse_time(&json["created_at"])?,
        context: None,
    };
    work.check().map_err(|why| why.to_string())?;
    let listing = Listing { origin: origin(&id), work, holder: None, ending: None };
    Ok((id, listing))
}

/// Marks the `tasks` that one agent's status file says it has claimed or completed.
fn apply_agent_status(json: Json, tasks: &mut BTreeMap<String, Listing>) -> Result<(), String> {
    let agent =
        scalar(&json["agent"]).filter(|name| is_valid_name(name)).ok_or("it names no agent")?;
    for id in texts(&json["claimed_tasks"]) {
        if let Some(task) = tasks.get_mut(&id) {
            task.holder = Some(agent.clone());
        }
    }
    for id in texts(&json["completed_tasks"]) {
        if let Some(task) = tasks.get_mut(&id) {
            task.ending = Some((agent.clone(), String::new()));
        }
    }
    Ok(())
}

impl Found {
    /// Parses the JSON `file`, if it exists. One that cannot be parsed is noted as skipped.
    fn read<T>(&mut self, file: &Path, parse: impl FnOnce(Json) -> Result<T, String>) -> Option<T> {
        if !file.exists() {
            return None;
        }
        match read_json(file).and_then(parse) {
            Ok(parsed) => Some(parsed),
            Err(why) => {
                self.skipped.push((file.to_owned(), why));
                None
            }
        }
    }

    fn read_souls(&mut self, folder: &Path, own: &mut Own) {
        let mut soul_files = files(&folder.join("installed"), &["json"]);
        soul_files.extend(files(&folder.join("blueprints"), &["json"]));
        soul_files.push(folder.join("base.json"));
        for file in soul_files {
            if let Some(soul) = self.read(&file, |json| parse_soul(json, &file)) {
                own.blueprints.push(soul);
            }
        }
        if let Some(switches) = self.read(&folder.join("history.json"), parse_switches) {
            own.switches.extend(switches);
        }
        // If the history does not end at the active soul, one more switch leads there.
        let Some(active) = self.read(&folder.join("active.json"), Ok) else { return };
        let active_soul = scalar(&active["active_soul"]);
        let last_soul = own.switches.last().and_then(|(soul, ..)| soul.as_ref());
        if last_soul != active_soul.as_ref() {
            let time = parse_time(&active["activated_at"]).unwrap_or_default();
            own.switches.push((active_soul, String::new(), time));
        }
    }

    fn read_bond(&mut self, folder: &Path, own: &mut Own) {
        for file in files(&folder.join("febs"), &["feb", "json"]) {
            if let Some(snapshot) = self.read(&file, parse_feb) {
                own.snapshots.push(snapshot);
            }
        }
        // The summary only repeats the snapshots, if there are any.
        if own.snapshots.is_empty()
            && let Some(Some(summary)) = self.read(&folder.join("trust.json"), parse_trust_summary)
        {
            own.snapshots.push(summary);
        }
    }

    fn read_board(&mut self, home: &Path) {
        let cards = visible_entries(&home.join("cards"));
        let card_files = cards.iter().map(|card| card.join("core.json"));
        let mut tasks = BTreeMap::new();
        for file in card_files.chain(files(&home.join("coordination/tasks"), &["json"])) {
            if let Some((id, task)) = self.read(&file, parse_task) {
                tasks.insert(id, task);
            }
        }
        for file in files(&home.join("coordination/agents"), &["json"]) {
            self.read(&file, |json| apply_agent_status(json, &mut tasks));
        }
        self.belongings.tasks.extend(tasks.into_values());
    }

    /// Reads `home`. `agents` has the agents' names and folders, and may list several folders for one name.
    pub fn at(home: &Path, agents: &[(String, PathBuf)]) -> Self {
        let mut found = Self::default();
        let mut by_name: BTreeMap<String, Own> = BTreeMap::new();
        for (name, folder) in agents {
            let own = by_name
                .entry(name.to_lowercase())
                .or_insert_with(|| Own { name: name.clone(), ..Own::default() });
            found.read_souls(&folder.join("soul"), own);
            found.read_bond(&folder.join("trust"), own);
            if let Some(anchor) = found.read(&folder.join("anchor.json"), parse_anchor) {
                own.anchor = anchor;
            }
        }
        found.belongings.agents.extend(by_name.into_values());
        found.read_board(home);
        found
    }
}
