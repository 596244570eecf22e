//! One of Kernle's records as a memory.

use std::collections::BTreeSet;

use meshnode_proto::{EntityId, Time};
use serde_json::{Value as Json, json};

use crate::{
    Field::{self, *},
    Kind, Result, Value,
    import::{
        Place,
        foreign::{self, Foreign, spelt},
        importer::{Importer, Lifetime, SourceLink, origin},
    },
    trust::Score,
};

/// The confidence that Kernle gives a record when nobody has chosen one.
const DEFAULT_CONFIDENCE: f64 = 0.8;
/// The shortest start of an id that is taken to name a record.
const MIN_ID_PREFIX: usize = 8;

/// What is known of the database or export that a record is from.
pub(super) struct Source<'a> {
    /// The stack of the records that name none.
    pub default_stack: Option<&'a str>,
    pub lifetime: Lifetime,
    /// The ids of all of its records.
    pub ids: BTreeSet<String>,
}

/// Fields, each with the names that its column may have.
type Columns = &'static [(Field, &'static [&'static str])];

/// A table, by its names in the database and in exports, with the columns of its own fields.
pub(super) struct Table {
    pub names: &'static [&'static str],
    kind: Kind,
    columns: Columns,
}

const fn table(names: &'static [&'static str], kind: Kind, columns: Columns) -> Table {
    Table { names, kind, columns }
}

#[rustfmt::skip]
pub(super) const TABLES: &[Table] = &[
    table(&["raw_entries"], Kind::Raw, &[(Text, &["blob", "content"]), (Processed, &["processed"])]),
    table(&["notes"], Kind::Note, &[(Text, &["content"]), (Type, &["note_type", "type"]), (Reason, &["reason"]), (Source, &["speaker"])]),
    table(&["entity_models"], Kind::Note, &[(Text, &["observation"]), (Name, &["entity_name"])]),
    table(&["episodes"], Kind::Episode, &[(Text, &["objective"]), (Outcome, &["outcome"]), (Result, &["outcome_type"]), (Lessons, &["lessons"])]),
    table(&["beliefs"], Kind::Belief, &[(Text, &["statement"]), (Type, &["belief_type", "type"]), (Scope, &["belief_scope"])]),
    table(&["agent_values", "values"], Kind::Value, &[(Text, &["statement"]), (Name, &["name"]), (Priority, &["priority"])]),
    table(&["goals"], Kind::Goal, &[(Text, &["title"]), (Description, &["description"]), (Type, &["goal_type"]), (Priority, &["priority"])]),
    table(&["drives"], Kind::Drive, &[(Text, &["drive_type", "type"]), (Intensity, &["intensity"]), (Focus, &["focus_areas"])]),
    table(&["relationships"], Kind::Relationship, &[
        (Text, &["entity_name"]), (Type, &["entity_type"]), (Description, &["notes"]), (Sentiment, &["sentiment"]),
        (Uses, &["interaction_count"]), (Used, &["last_interaction"]),
    ]),
    table(&["playbooks"], Kind::Playbook, &[
        (Text, &["name"]), (Description, &["description"]), (Triggers, &["trigger_conditions"]),
        (Pitfalls, &["failure_modes"]), (Uses, &["times_used"]), (Used, &["last_used"]),
    ]),
    table(&["trust_assessments"], Kind::Trust, &[(Text, &["entity"])]),
    table(&["epochs"], Kind::Epoch, &[(Text, &["name"]), (Description, &["summary"]), (End, &["ended_at"])]),
    table(&["summaries"], Kind::Summary, &[(Text, &["content"]), (Scale, &["scope"]), (Start, &["period_start"]), (End, &["period_end"]), (Themes, &["key_themes"])]),
    table(&["self_narratives"], Kind::Narrative, &[(Text, &["content"]), (Type, &["narrative_type"]), (Themes, &["key_themes"]), (Tensions, &["unresolved_tensions"])]),
    table(&["diagnostic_reports"], Kind::Diagnostic, &[(Text, &["summary"])]),
    table(&["checkpoint"], Kind::Checkpoint, &[(Text, &["current_task"]), (Description, &["context"]), (Pending, &["pending"])]),
];

/// The columns that any table may have.
#[rustfmt::skip]
const COMMON: Columns = &[
    (Tags, &["tags"]), (Confidence, &["confidence"]), (Protected, &["is_protected"]),
    (Emotions, &["emotional_tags"]), (Valence, &["emotional_valence"]), (Arousal, &["emotional_arousal"]),
    (Source, &["source_entity"]), (SourceType, &["source_type"]),
    (Subjects, &["subject_ids"]), (Grants, &["access_grants"]), (Consents, &["consent_grants"]),
    (Opens, &["times_accessed"]), (Opened, &["last_accessed"]), (Assessed, &["last_verified"]),
    (Verifications, &["verification_count"]), (Reinforcements, &["times_reinforced"]),
];

/// Kernle's internal columns, and links whose other end says the same.
#[rustfmt::skip]
const IGNORED_COLUMNS: &[&str] = &[
    "local_updated_at", "cloud_synced_at", "updated_at", "version", "source", "processed", "processed_into",
    "superseded_by", "epoch_id", "epoch_number", "forgotten_at", "session_id",
];
/// Columns that are dropped when they have Kernle's default value.
const DEFAULTS: [(&str, &str); 4] = [
    ("abstraction_level", "specific"),
    ("mastery_level", "novice"),
    ("trigger_type", "declared"),
    ("relationship_type", "interaction"),
];

fn origin_of(id: &str) -> EntityId {
    origin(&("kernle", id))
}

/// Imports one `row` of `table`, which this source calls `name`.
pub(super) fn read(
    importer: &mut Importer,
    source: &Source,
    table: &Table,
    name: &str,
    row: Json,
) -> Result<()> {
    let Json::Object(columns) = row else {
        importer.skip(Place::Record(name.to_owned()), "one of its records is not a JSON object");
        return Ok(());
    };
    let mut row = Foreign::new(columns);
    let stack = row
        .take_text(&["stack_id"])
        .or(source.default_stack.map(str::to_owned))
        .filter(|stack| stack != "default");
    let id = row.take_text(&["id"]);
    let time = row.take_time(&["started_at", "captured_at", "created_at", "timestamp"]);
    row.set_from_columns(table.columns);
    let origin = match &id {
        Some(id) => origin_of(id),
        // A checkpoint has no id.
        None => origin(&("kernle", name, time, row.values.get(&Text))),
    };
    if row.take_flag(&["deleted"]) {
        return foreign::deleted(importer, stack.as_deref(), origin);
    }

    read_common(&mut row, table.kind);
    if let Some(id) = id.as_deref() {
        row.values.insert(Ref, id.into());
    }
    read_confidence_history(&mut row);
    match table.kind {
        Kind::Goal => read_goal(&mut row),
        Kind::Playbook => read_playbook(&mut row),
        Kind::Trust => read_trust(&mut row, time),
        Kind::Diagnostic => read_diagnostic(&mut row),
        _ => {}
    }
    let links = read_links(&mut row, stack.as_deref(), &source.ids);
    row.take(IGNORED_COLUMNS);
    for (column, default) in DEFAULTS {
        row.drop_if(column, default);
    }

    let place = Place::Record(format!("{name} {}", id.unwrap_or_default()));
    let Some(mut draft) = row.finish(importer, place, table.kind, time, origin) else {
        return Ok(());
    };
    draft.links = links;
    draft.stack = stack;
    draft.lifetime = source.lifetime;
    importer.add(draft)
}

/// Takes the columns that any table may have.
fn read_common(row: &mut Foreign, kind: Kind) {
    row.set_from_columns(COMMON);
    let is_default = row.values.get(&Confidence) == Some(&Value::fraction(DEFAULT_CONFIDENCE));
    if kind == Kind::Raw || is_default {
        row.values.remove(&Confidence);
    }
    let is_forgotten = row.take_flag(&["is_forgotten"]);
    let has_faded = row.take(&["strength"]).is_some_and(|strength| strength.as_f64() == Some(0.0));
    if is_forgotten || has_faded {
        row.values.insert(Forgotten, Value::SET);
    }
    if row.take(&["is_active"]).is_some_and(|is_active| is_active == 0 || is_active == false) {
        row.values.insert(Superseded, Value::SET);
    }
}

fn read_confidence_history(row: &mut Foreign) {
    let describe = |change: &Json| {
        format!(
            "{}: {} to {}; {}",
            spelt(&change["timestamp"]),
            change["old"],
            change["new"],
            change["reason"].as_str().unwrap_or("no reason given")
        )
    };
    let history: Json = row.take_list(&["confidence_history"]).iter().map(describe).collect();
    row.set(EarlierConfidence, &history);
}

fn read_goal(row: &mut Foreign) {
    let status = row.take(&["status"]).unwrap_or_default();
    row.set(Status, &status);
    // A goal with no status counts as active, which one with an unknown status should not.
    if !status.is_null() && !row.values.contains_key(&Status) {
        row.set(Status, &json!("paused"));
    }
}

fn read_playbook(row: &mut Foreign) {
    let describe = |step: &Json| match step.as_object() {
        Some(parts) => {
            let parts: Vec<_> = parts.values().filter(|part| !part.is_null()).map(spelt).collect();
            parts.join(": ")
        }
        None => spelt(step),
    };
    let steps: Json = row.take_list(&["steps"]).iter().map(describe).collect();
    row.set(Steps, &steps);
    if let Some(rate) = row.take(&["success_rate"]).and_then(|rate| rate.as_f64())
        && let Some(&Value::Number(uses)) = row.values.get(&Uses)
    {
        row.set(Successes, &json!((rate * uses as f64).round() as i64));
    }
}

fn read_trust(row: &mut Foreign, created: Option<Time>) {
    let time = row.take_time(&["last_updated"]).or(created).unwrap_or_default();
    let mut scores = Vec::new();
    if let Some(Json::Object(dimensions)) = row.take_parsed(&["dimensions"]) {
        for (domain, dimension) in dimensions {
            if let Some(score) = dimension["score"].as_f64() {
                scores.push(Score { domain, score: score.clamp(0.0, 1.0), time }.to_item());
            }
        }
    }
    row.set(Scores, &scores.into());
}

fn read_diagnostic(row: &mut Foreign) {
    let findings: Json = row.take_list(&["findings"]).iter().map(spelt).collect();
    row.set(Findings, &findings);
    row.values.entry(Text).or_insert_with(|| "Kernle diagnostic report".into());
}

/// Takes the links. Each is `kind:id` or a bare id. Anything else is kept among the details.
fn read_links(row: &mut Foreign, stack: Option<&str>, ids: &BTreeSet<String>) -> Vec<SourceLink> {
    let mut links = Vec::new();
    for (field, column) in [
        (DerivedFrom, "derived_from"),
        (DerivedFrom, "supersedes"),
        (Evidence, "source_episodes"),
        (Evidence, "evidence_episode_ids"),
    ] {
        for link in row.take_list(&[column]) {
            let text = spelt(&link);
            let (kind, id) = text.split_once(':').unwrap_or(("note", &text));
            if kind.parse::<Kind>().is_ok() {
                let origin = origin_of(full_id(id, ids));
                links.push(SourceLink { field, stack: stack.map(str::to_owned), origin });
            } else {
                row.detail(column, &link);
            }
        }
    }
    links
}

/// Completes `id` from `ids`, since a link may give only the start of one.
fn full_id<'a>(id: &'a str, ids: &'a BTreeSet<String>) -> &'a str {
    match ids.range(id.to_owned()..).next() {
        Some(full) if id.len() >= MIN_ID_PREFIX && full.starts_with(id) => full,
        _ => id,
    }
}
