//! A scaffold for the agent to reflect with. It points at patterns, and concludes nothing.

use std::collections::BTreeMap;

use meshnode_proto::EntityId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Entry, Field, Filter, Kind, Reader, Result,
    index::{Card, Mark, plain},
    quote::{CLOSING, OPENING, quoted},
    search::{self, Query},
};

const EPISODES: usize = 50;
/// With fewer episodes there is no pattern to see.
const MIN_EPISODES: usize = 3;
/// The most of anything else that is shown.
const SHOWN: usize = 20;

/// A lesson that several episodes taught.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Pattern {
    /// The lesson.
    pub lesson: String,
    /// Those episodes.
    pub episodes: Vec<EntityId>,
    /// The belief that already says it.
    pub belief: Option<EntityId>,
    /// Whether there are the three pieces of evidence that a belief should have.
    pub is_ripe: bool,
}

/// What there is to think about.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Scaffold {
    /// All of it, to show a model.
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
fn believing(reader: &Reader, lesson: &str) -> Result<Option<EntityId>> {
    let bare = |text: &str| plain(text).trim_end_matches(['.', '。']).to_owned();
    let text = &lesson[..lesson.floor_char_boundary(search::MAX_QUERY_BYTES)];
    let query = Query { filter: Filter::of(Kind::Belief), ..Query::new(text, 10) };
    let mut beliefs = search::search(reader, &query, None)?.into_iter().map(|hit| hit.record.entry);
    Ok(beliefs.find(|belief| bare(belief.memory.text()) == bare(lesson)).map(|belief| belief.id))
}

fn patterns(reader: &Reader, episodes: &[Entry]) -> Result<Vec<Pattern>> {
    let mut lessons = BTreeMap::<String, (&String, Vec<EntityId>)>::new();
    for episode in episodes.iter().filter(|_| episodes.len() >= MIN_EPISODES) {
        for lesson in episode.memory.items(Field::Lessons) {
            let (_, taught_by) = lessons.entry(plain(lesson)).or_insert((lesson, Vec::new()));
            taught_by.extend((taught_by.last() != Some(&episode.id)).then_some(episode.id));
        }
    }
    let mut patterns = Vec::new();
    for (lesson, episodes) in lessons.into_values().filter(|(_, episodes)| episodes.len() > 1) {
        let belief = believing(reader, lesson)?;
        patterns.push(Pattern {
            lesson: lesson.clone(),
            is_ripe: episodes.len() >= 3,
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

/// What tells the memories that may be reflected on: none is external, or from a distrusted source.
fn openness(reader: &Reader) -> Result<impl Fn(Card) -> bool> {
    let [_, distrusted] = crate::brief::by_trust(reader)?;
    Ok(move |card: Card| {
        card.is_current()
            && !card.is(Mark::External)
            && !card.is(Mark::Closed)
            && distrusted.binary_search(&card.row).is_err()
    })
}

/// Whether a belief has enough behind it to become a value.
fn is_settled(Entry { memory, .. }: &Entry) -> bool {
    let support = memory.links(Field::DerivedFrom).chain(memory.links(Field::Evidence));
    memory.has(Field::Protected) && std::collections::BTreeSet::from_iter(support).len() >= 5
}

/// The newest `limit` memories of `kind` that something more settled may be made from.
pub fn material(reader: &Reader, kind: Kind, limit: usize) -> Result<Vec<Entry>> {
    let is_belief = kind == Kind::Belief;
    let all = reader.newest_where(
        &Filter::of(kind),
        if is_belief { usize::MAX } else { limit },
        openness(reader)?,
    )?;
    Ok(all.into_iter().filter(|it| !is_belief || is_settled(it)).take(limit).collect())
}

/// The scaffold. Like a brief, it leaves out what came from outside.
pub fn scaffold(reader: &Reader) -> Result<Scaffold> {
    let is_open = openness(reader)?;
    let newest = |filter: Filter, limit| reader.newest_where(&filter, limit, &is_open);
    let (episodes, raw) =
        (newest(Filter::of(Kind::Episode), EPISODES)?, newest(Filter::of(Kind::Raw), SHOWN)?);
    let (mut beliefs, weak) = (
        newest(Filter::of(Kind::Belief), usize::MAX)?,
        newest(Filter { weak: true, ..Filter::default() }, SHOWN)?,
    );
    let settled = Vec::from_iter(beliefs.iter().filter(|it| is_settled(it)).take(SHOWN).cloned());
    let patterns = patterns(reader, &episodes)?;
    let count = |filter: Filter| reader.count_where(&filter, &is_open);
    let belief_count = beliefs.len();
    let settled_count = beliefs.iter().filter(|belief| is_settled(belief)).count();
    beliefs.truncate(EPISODES);

    let mut text = String::from(OPENING);
    if episodes.len() < MIN_EPISODES {
        text += &format!(
            "\nPatterns need {MIN_EPISODES} episodes, and there are {}.\n",
            episodes.len()
        );
    } else if !patterns.is_empty() {
        text += "\nLessons that came up more than once:\n";
    }
    for Pattern { lesson, episodes, belief, .. } in &patterns {
        let ids = Vec::from_iter(episodes.iter().map(EntityId::short)).join(", ");
        let held =
            belief.map(|belief| format!("; already belief {}", belief.short())).unwrap_or_default();
        text += &format!("- {}, in {ids}{held}\n", quoted(lesson));
    }
    for (heading, entries, total) in [
        ("Recent episodes", &episodes, count(Filter::of(Kind::Episode))?),
        ("Beliefs to compare them with", &beliefs, belief_count),
        ("Beliefs with enough behind them to become values", &settled, settled_count),
        ("Raw captures not yet dealt with", &raw, count(Filter::of(Kind::Raw))?),
        (
            "Weak, and proposed for forgetting",
            &weak,
            count(Filter { weak: true, ..Filter::default() })?,
        ),
    ] {
        if !entries.is_empty() {
            text += &format!("\n{heading}:\n");
        }
        for entry in entries {
            text += &(reader.record(entry.clone())?.quoted() + "\n");
        }
        if total > entries.len() {
            text += &format!("({} more are not shown.)\n", total - entries.len());
        }
    }
    text += &format!("{CLOSING}\n{QUESTIONS}");
    let ids = |entries: Vec<Entry>| entries.into_iter().map(|entry| entry.id).collect();
    Ok(Scaffold {
        text,
        episodes: episodes.len(),
        patterns,
        value_candidates: ids(settled),
        unprocessed: ids(raw),
        weak: ids(weak),
    })
}
