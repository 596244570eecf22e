//! A scaffold for the agent to reflect with. It points at patterns, and concludes nothing.

use std::collections::{BTreeMap, BTreeSet};

use meshnode_proto::EntityId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Entry, Field, Filter, Kind, Reader, Result,
    brief::RowsByTrust,
    index::{Card, Mark, plain},
    quote::{CLOSING, OPENING, quoted},
    search::{self, Query},
};

/// How many recent episodes are read, and how many beliefs are shown beside them.
const EPISODES: usize = 50;
/// With fewer episodes there is no pattern to see.
const MIN_EPISODES: usize = 3;
/// The most of anything else that is shown.
const SHOWN: usize = 20;
/// A lesson is ripe to become a belief once this many episodes have taught it.
const EPISODES_FOR_BELIEF: usize = 3;
/// A protected belief could become a value once it has this many pieces of evidence.
const EVIDENCE_FOR_VALUE: usize = 5;

/// A lesson that several episodes taught.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Pattern {
    /// The lesson.
    pub lesson: String,
    /// The episodes that taught it.
    pub episodes: Vec<EntityId>,
    /// The belief that already says it.
    pub belief: Option<EntityId>,
    /// Whether there are the three pieces of evidence that a belief should have.
    pub is_ripe: bool,
}

/// What there is to think about.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Scaffold {
    /// The whole scaffold, to show a model.
    pub text: String,
    /// How many recent episodes were read.
    pub episodes: usize,
    /// Lessons seen at least twice.
    pub patterns: Vec<Pattern>,
    /// Protected beliefs with five pieces of evidence, which could become values.
    pub value_candidates: Vec<EntityId>,
    /// Raw captures that have not been dealt with.
    pub unprocessed: Vec<EntityId>,
    /// Memories so weak that they could be forgotten.
    pub weak: Vec<EntityId>,
}

/// The belief that has the words of `lesson`, whatever its capitals and full stop.
fn belief_saying(reader: &Reader, lesson: &str) -> Result<Option<EntityId>> {
    let bare = |text: &str| plain(text).trim_end_matches(['.', '。']).to_owned();
    let text = &lesson[..lesson.floor_char_boundary(search::MAX_QUERY_BYTES)];
    let query = Query { filter: Filter::of(Kind::Belief), ..Query::new(text, 10) };
    let mut beliefs = search::search(reader, &query, None)?.into_iter().map(|hit| hit.record.entry);
    Ok(beliefs.find(|belief| bare(belief.memory.text()) == bare(lesson)).map(|belief| belief.id))
}

/// The lessons that several of `episodes` have, the most frequent first.
fn patterns(reader: &Reader, episodes: &[Entry]) -> Result<Vec<Pattern>> {
    if episodes.len() < MIN_EPISODES {
        return Ok(Vec::new());
    }
    // Each lesson by its plain form, with its first spelling and the episodes that taught it.
    let mut lessons = BTreeMap::<String, (&String, Vec<EntityId>)>::new();
    for episode in episodes {
        for lesson in episode.memory.items(Field::Lessons) {
            let (_, taught_by) = lessons.entry(plain(lesson)).or_insert((lesson, Vec::new()));
            if taught_by.last() != Some(&episode.id) {
                taught_by.push(episode.id);
            }
        }
    }
    let mut patterns = Vec::new();
    for (lesson, episodes) in lessons.into_values().filter(|(_, episodes)| episodes.len() > 1) {
        let belief = belief_saying(reader, lesson)?;
        patterns.push(Pattern {
            lesson: lesson.clone(),
            is_ripe: episodes.len() >= EPISODES_FOR_BELIEF,
            episodes,
            belief,
        });
    }
    patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.episodes.len()));
    Ok(patterns)
}

const QUESTIONS: &str = "\
Think it over, and change only what you conclude for yourself:
1. Does a lesson hold beyond these cases? A belief should have three episodes behind it, and a confidence of 0.6. `meshnode belief add TEXT --from ID`
2. Does an episode bear a belief out, or speak against it? `meshnode belief reinforce|contradict|revise ID`
3. Is there an episode or a note in a raw capture? `meshnode episode add TEXT --from ID`, or `meshnode edit ID --processed`
4. Has a belief become a principle? `meshnode value add TEXT --from ID`
5. Is something weak no longer worth keeping? `meshnode forget ID`
";

/// A test for the memories that may be reflected on: open, not external, and not from a distrusted
/// source.
fn eligibility(reader: &Reader) -> Result<impl Fn(Card) -> bool> {
    let trust = RowsByTrust::of(reader)?;
    Ok(move |card: Card| {
        card.is_current()
            && !card.is(Mark::External)
            && !card.is(Mark::Closed)
            && !trust.is_distrusted(card.row)
    })
}

/// Whether a belief has enough behind it to become a value.
fn is_settled(Entry { memory, .. }: &Entry) -> bool {
    let support = memory.links(Field::DerivedFrom).chain(memory.links(Field::Evidence));
    memory.has(Field::Protected) && support.collect::<BTreeSet<_>>().len() >= EVIDENCE_FOR_VALUE
}

/// The newest `limit` memories of `kind` that something more settled may be made from.
pub fn material(reader: &Reader, kind: Kind, limit: usize) -> Result<Vec<Entry>> {
    let is_eligible = eligibility(reader)?;
    if kind != Kind::Belief {
        return reader.newest_where(&Filter::of(kind), limit, is_eligible);
    }
    let beliefs = reader.newest_where(&Filter::of(kind), usize::MAX, is_eligible)?;
    Ok(beliefs.into_iter().filter(is_settled).take(limit).collect())
}

/// One list of memories in the scaffold.
struct Section {
    shown: Vec<Entry>,
    /// How many there are, shown or not.
    total: usize,
}

impl Section {
    /// A section that shows the first `limit` of `entries`.
    fn first_of(mut entries: Vec<Entry>, limit: usize) -> Self {
        let total = entries.len();
        entries.truncate(limit);
        Self { shown: entries, total }
    }

    fn ids(&self) -> Vec<EntityId> {
        self.shown.iter().map(|entry| entry.id).collect()
    }

    fn write(&self, reader: &Reader, heading: &str, text: &mut String) -> Result<()> {
        if !self.shown.is_empty() {
            *text += &format!("\n{heading}:\n");
        }
        for entry in &self.shown {
            *text += &reader.record(entry.clone())?.quoted();
            text.push('\n');
        }
        if self.total > self.shown.len() {
            *text += &format!("({} more are not shown.)\n", self.total - self.shown.len());
        }
        Ok(())
    }
}

fn write_patterns(patterns: &[Pattern], episode_count: usize, text: &mut String) {
    if episode_count < MIN_EPISODES {
        *text +=
            &format!("\nPatterns need {MIN_EPISODES} episodes, and there are {episode_count}.\n");
    } else if !patterns.is_empty() {
        *text += "\nLessons that came up more than once:\n";
    }
    for Pattern { lesson, episodes, belief, .. } in patterns {
        let ids: Vec<_> = episodes.iter().map(EntityId::short).collect();
        *text += &format!("- {}, in {}", quoted(lesson), ids.join(", "));
        if let Some(belief) = belief {
            *text += &format!("; already belief {}", belief.short());
        }
        text.push('\n');
    }
}

/// Builds the scaffold. Like a brief, it leaves out what came from outside.
pub fn scaffold(reader: &Reader) -> Result<Scaffold> {
    let is_eligible = eligibility(reader)?;
    let section = |filter: Filter, limit| -> Result<Section> {
        Ok(Section {
            shown: reader.newest_where(&filter, limit, &is_eligible)?,
            total: reader.count_where(&filter, &is_eligible)?,
        })
    };
    let episodes = section(Filter::of(Kind::Episode), EPISODES)?;
    let raw = section(Filter::of(Kind::Raw), SHOWN)?;
    let weak = section(Filter { weak: true, ..Filter::default() }, SHOWN)?;
    let beliefs = reader.newest_where(&Filter::of(Kind::Belief), usize::MAX, &is_eligible)?;
    let settled_beliefs = beliefs.iter().filter(|belief| is_settled(belief));
    let settled = Section {
        shown: settled_beliefs.clone().take(SHOWN).cloned().collect(),
        total: settled_beliefs.count(),
    };
    let beliefs = Section::first_of(beliefs, EPISODES);
    let patterns = patterns(reader, &episodes.shown)?;

    let mut text = String::from(OPENING);
    write_patterns(&patterns, episodes.shown.len(), &mut text);
    episodes.write(reader, "Recent episodes", &mut text)?;
    beliefs.write(reader, "Beliefs to compare them with", &mut text)?;
    settled.write(reader, "Beliefs with enough behind them to become values", &mut text)?;
    raw.write(reader, "Raw captures not yet dealt with", &mut text)?;
    weak.write(reader, "Weak, and proposed for forgetting", &mut text)?;
    text += &format!("{CLOSING}\n{QUESTIONS}");
    Ok(Scaffold {
        text,
        episodes: episodes.shown.len(),
        patterns,
        value_candidates: settled.ids(),
        unprocessed: raw.ids(),
        weak: weak.ids(),
    })
}
