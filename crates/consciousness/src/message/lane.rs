//! The table of messages, the queries on it, and the circuit breaker that stops two programs from
//! answering each other for ever.

use std::collections::BTreeMap;

use meshnode_identity::persona::{ModelTier, Persona};
use meshnode_memory::local_only::{self, Origin, Update};
use meshnode_proto::{AnyRule, EntityId, Kind, Time};
use meshnode_store::{Change, Projected, Result, Tables, View};
use rusqlite::Connection;

use super::{Message, Peer, Post, Sort, Stop, rules};

/// No more of a peer's messages are taken in while this many wait.
pub const MAX_PENDING: u64 = 100;
/// The breaker trips when a message comes after this many answers with no rest between.
const MAX_STREAK: usize = 20;
/// The gap between answers, in milliseconds, that counts as a rest.
const REST: u64 = 15 * 60 * 1000;
/// The longer gap that is needed if the new message is a reply to an answer.
const REST_BEFORE_REPLY: u64 = 60 * 60 * 1000;
/// An answer that is dated this many milliseconds after a message came still counts as before it.
const CLOCK_SLACK: i64 = 10;

type Messages = Vec<(EntityId, Message)>;

impl Kind for Message {
    const NAME: &'static str = "message";

    fn rules() -> Vec<AnyRule> {
        rules::all()
    }
}

impl Projected for Message {
    fn tables() -> Tables {
        Tables {
            reset: "DROP TABLE IF EXISTS messages;
                    CREATE TABLE messages (entity INTEGER PRIMARY KEY, agent BLOB, peer TEXT, place TEXT, time INTEGER,
                        device BLOB, status TEXT, is_due INTEGER, is_local_only INTEGER, queue INTEGER, answered INTEGER);
                    CREATE INDEX messages_by_lane ON messages (agent, peer, place);
                    CREATE INDEX messages_by_status ON messages (status, agent, peer, place);
                    CREATE INDEX messages_by_time ON messages (time, place);
                    CREATE INDEX messages_due ON messages (agent, peer, device, place) WHERE is_due;",
            audits: &[("messages", "SELECT * FROM messages ORDER BY 1")],
            revision: String::new(),
        }
    }

    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()> {
        let mut lineage = Update::new(db);
        for change in changes {
            let change = change?;
            lineage.follow(&change, Self::origin)?;
            match change {
                Change { row, new: Some(message), .. } => {
                    let post = &message.post;
                    let is_due = message.due().is_some();
                    let place = format!("{:010} {}", post.turn, message.device.short());
                    db.prepare_cached(
                        "REPLACE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    )?
                    .execute((
                        row,
                        post.agent.0,
                        post.peer.to_string(),
                        place,
                        message.time.0,
                        message.device.0,
                        message.status().name(),
                        is_due,
                        message.is_local_only(),
                        u8::from(message.is_passed) << u8::from(post.is_local_only),
                        message.answers.first().map(|(_, time, _)| time.0),
                    ))
                }
                Change { row, .. } => {
                    db.prepare_cached("DELETE FROM messages WHERE entity = ?")?.execute([row])
                }
            }?;
        }
        lineage.finish()
    }
}

/// Reverses a list that is newest first, and drops its local-only messages unless `sees_local`.
fn oldest_first(view: &View, mut messages: Messages, sees_local: bool) -> Result<Messages> {
    for (id, message) in &mut messages {
        message.follow_marks(view, *id)?;
    }
    messages.retain(|(_, message)| sees_local || !message.is_local_only());
    messages.reverse();
    Ok(messages)
}

impl Message {
    fn origin(&self) -> Origin {
        let answers = self.answers.iter().map(|(.., answer)| answer);
        Origin::new(
            self.is_local_only(),
            answers.flat_map(|answer| answer.memory.iter().chain(&answer.sources)).copied(),
        )
    }

    /// Marks this copy of the message `id` as local-only if its memory, or anything that its answers
    /// drew on, has become local-only since.
    pub fn follow_marks(&mut self, view: &View, id: EntityId) -> Result<()> {
        if !self.is_local_only() && local_only::applies_to(view, id)? {
            for (.., answer) in &mut self.answers {
                answer.is_local_only = true;
            }
        }
        Ok(())
    }

    /// The messages that are next in line for an answer, oldest first.
    ///
    /// These are each lane's first pending message, and its first [passed](Message::is_passed) one.
    pub fn next_to_answer(view: &View) -> Result<Messages> {
        let sql = "SELECT entity, min(place) FROM messages WHERE status = 'pending' GROUP BY agent, peer, queue ORDER BY time";
        view.select(sql, [])
    }

    /// For each lane and each device that took messages in, the first that has a part [due](Message::due).
    pub fn next_to_carry(view: &View) -> Result<Messages> {
        view.select(
            "SELECT entity, min(place) FROM messages WHERE is_due GROUP BY agent, peer, device",
            [],
        )
    }

    /// The latest `count` messages, oldest first.
    ///
    /// - `agent` is a reading agent's id, and what it is called as a peer. It gets only its own
    ///   messages, and none that is local-only.
    /// - `peer` keeps only the messages with that peer, and those of the agent `with_agent`.
    pub fn latest(
        view: &View,
        agent: Option<(EntityId, Peer)>,
        (peer, with_agent): (Option<&str>, Option<EntityId>),
        count: u32,
    ) -> Result<Messages> {
        let sql = "SELECT entity FROM messages WHERE (?1 IS NULL OR (agent = ?1 OR peer = ?2) AND NOT is_local_only)
                   AND (?3 IS NULL OR ?3 IN (peer, substr(peer, instr(peer, ':') + 1)) OR agent = ?5) ORDER BY time DESC, place DESC LIMIT ?4";
        let (agent, as_peer) = agent.map(|(id, peer)| (id.0, peer.to_string())).unzip();
        let with_agent = with_agent.map(|id| id.0);
        let newest_first = view.select(sql, (agent, as_peer, peer, count, with_agent))?;
        let sees_local = agent.is_none();
        oldest_first(view, newest_first, sees_local)
    }

    /// How many messages have each [status](Message::status).
    pub fn counts(view: &View) -> Result<BTreeMap<String, u64>> {
        let mut select = view
            .projections()?
            .prepare_cached("SELECT status, count(*) FROM messages GROUP BY 1")?;
        let rows = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

/// The messages between one agent and one peer, which are answered in order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    /// The agent.
    pub agent: EntityId,
    /// The peer.
    pub peer: Peer,
}

impl Post {
    /// The lane that this message belongs to.
    pub fn lane(&self) -> Lane {
        Lane { agent: self.agent, peer: self.peer.clone() }
    }
}

impl Lane {
    /// The latest `count` answered messages, oldest first. Local-only ones are left out unless `sees_local`.
    pub fn answered(&self, view: &View, count: usize, sees_local: bool) -> Result<Messages> {
        let sql = "SELECT entity FROM messages WHERE status = 'answered' AND agent = ? AND peer = ? AND (? OR NOT is_local_only)
                   ORDER BY place DESC LIMIT ?";
        let all = view.select(sql, (self.agent.0, self.peer.to_string(), sees_local, count))?;
        oldest_first(view, all, sees_local)
    }

    /// How many of its messages wait for a model.
    pub fn pending(&self, view: &View) -> Result<u64> {
        let sql =
            "SELECT count(*) FROM messages WHERE status = 'pending' AND agent = ? AND peer = ?";
        let mut select = view.projections()?.prepare_cached(sql)?;
        Ok(select.query_row((self.agent.0, self.peer.to_string()), |row| row.get(0))?)
    }

    /// Builds the lane's next incoming message, which arrived at the time `came`.
    ///
    /// `is_reply` says whether it names an earlier message.
    pub fn post(&self, view: &View, text: String, is_reply: bool, came: Time) -> Result<Post> {
        let last = self.last_post(view)?;
        let is_owner = matches!(self.peer.sort, Sort::Owner | Sort::Login);
        let rest = if is_reply { REST_BEFORE_REPLY } else { REST };
        let trips_breaker = self.has_had_no_rest(view, came, rest)? && !is_owner;
        let stop = match last.as_ref().and_then(|post| post.stop) {
            _ if !trips_breaker => None,
            Some(Stop::Tripped | Stop::Paused) => Some(Stop::Paused),
            _ => Some(Stop::Tripped),
        };
        let persona = view.state::<Persona>(Persona::id(view, self.agent))?;
        let tier = persona.and_then(|persona| persona.profile.tier);
        Ok(Post {
            agent: self.agent,
            peer: self.peer.clone(),
            is_outgoing: false,
            foreign_id: None,
            thread: None,
            text,
            is_local_only: tier == Some(ModelTier::Local),
            turn: last.map_or(0, |post| post.turn.saturating_add(1)),
            stop,
        })
    }

    fn last_post(&self, view: &View) -> Result<Option<Post>> {
        let sql =
            "SELECT entity FROM messages WHERE agent = ? AND peer = ? ORDER BY place DESC LIMIT 1";
        let mut found = view.select::<Message>(sql, (self.agent.0, self.peer.to_string()))?;
        Ok(found.pop().map(|(_, message)| message.post))
    }

    /// Whether [`MAX_STREAK`] answers led up to the time `came`, with no gap as long as `rest`.
    fn has_had_no_rest(&self, view: &View, came: Time, rest: u64) -> Result<bool> {
        let sql = "SELECT answered FROM messages WHERE status = 'answered' AND agent = ? AND peer = ? AND answered <= ? ORDER BY place DESC LIMIT ?";
        let mut select = view.projections()?.prepare_cached(sql)?;
        let until = came.0.saturating_add(CLOCK_SLACK);
        let parameters = (self.agent.0, self.peer.to_string(), until, MAX_STREAK);
        let mut times = vec![came.0];
        for answered in select.query_map(parameters, |row| row.get(0))? {
            times.push(answered?);
        }
        let is_long_streak = times.len() > MAX_STREAK;
        Ok(is_long_streak && times.windows(2).all(|pair| pair[0].abs_diff(pair[1]) < rest))
    }
}
