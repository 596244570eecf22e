//! Messages in order: the table of them, what is read from it, and the breaker.

use std::collections::BTreeMap;

use meshnode_proto::{EntityId, Time};
use meshnode_store::{AnyRule, Change, Kind, Result, Tables, View};
use rusqlite::Connection;

use super::{Message, Peer, Post, Sort, Stop, rules};
use meshnode_identity::persona::{ModelTier, Persona};
use meshnode_memory::local_only::{self, Origin, Update};

/// No more of a peer's messages are taken in while this many wait.
pub const MAX_PENDING: u64 = 100;
/// The breaker trips when a message comes after this many answers with no rest between.
const MAX_STREAK: usize = 20;
/// In milliseconds, what counts as a rest: before any message, and before one that names an answer.
const REST: [i64; 2] = [15 * 60 * 1000, 60 * 60 * 1000];

type Found = Result<Vec<(EntityId, Message)>>;

impl Kind for Message {
    const NAME: &'static str = "message";

    fn rules() -> Vec<AnyRule> {
        rules::all()
    }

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
                Change { row, new: Some(it), .. } => {
                    let (post, is_due) = (&it.post, it.due().is_some());
                    let place = format!("{:010} {}", post.turn, it.device.short());
                    db.prepare_cached(
                        "REPLACE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    )?
                    .execute((
                        row,
                        post.agent.0,
                        post.peer.to_string(),
                        place,
                        it.time.0,
                        it.device.0,
                        it.status(),
                        is_due,
                        it.is_local_only(),
                        u8::from(it.is_passed) << u8::from(post.is_local_only),
                        it.answers.first().map(|(_, time, _)| time.0),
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

/// `all` the other way round, with the local-only ones if the reader `sees_local`.
fn oldest_first(view: &View, mut all: Vec<(EntityId, Message)>, sees_local: bool) -> Found {
    all.iter_mut().try_for_each(|(id, message)| message.follow_marks(view, *id))?;
    Ok(all.into_iter().rev().filter(|(_, it)| sees_local || !it.is_local_only()).collect())
}

impl Message {
    fn origin(&self) -> Origin {
        let answers = self.answers.iter().map(|(.., answer)| answer);
        Origin::new(
            self.is_local_only(),
            answers.flat_map(|answer| answer.memory.iter().chain(&answer.sources)).copied(),
        )
    }

    /// Has the message `id` count as local-only if its note, or anything that it drew on, has become so.
    pub fn follow_marks(&mut self, view: &View, id: EntityId) -> Result<()> {
        if !self.is_local_only() && local_only::applies_to(view, id)? {
            self.answers.iter_mut().for_each(|(.., answer)| answer.is_local_only = true);
        }
        Ok(())
    }

    /// Each lane's first pending message, and the first of those that were [passed](Message::is_passed), oldest first.
    pub fn next_to_answer(view: &View) -> Found {
        let sql = "SELECT entity, min(place) FROM messages WHERE status = 'pending' GROUP BY agent, peer, queue ORDER BY time";
        view.select(sql, [])
    }

    /// Of those that each device took in, each lane's first with something [due](Message::due).
    pub fn next_to_carry(view: &View) -> Found {
        view.select(
            "SELECT entity, min(place) FROM messages WHERE is_due GROUP BY agent, peer, device",
            [],
        )
    }

    /// The latest `count`, oldest first, of those with `peer` or with anyone. Given an agent and what it
    /// is called as a peer, these are only its own, and not local-only.
    pub fn latest(
        view: &View,
        agent: Option<(EntityId, Peer)>,
        (peer, with_agent): (Option<&str>, Option<EntityId>),
        count: u32,
    ) -> Found {
        let sql = "SELECT entity FROM messages WHERE (?1 IS NULL OR (agent = ?1 OR peer = ?2) AND NOT is_local_only)
                   AND (?3 IS NULL OR ?3 IN (peer, substr(peer, instr(peer, ':') + 1)) OR agent = ?5) ORDER BY time DESC, place DESC LIMIT ?4";
        let (agent, as_peer) = agent.map(|(id, peer)| (id.0, peer.to_string())).unzip();
        oldest_first(
            view,
            view.select(sql, (agent, as_peer, peer, count, with_agent.map(|id| id.0)))?,
            agent.is_none(),
        )
    }

    /// How many have each [status](Message::status).
    pub fn counts(view: &View) -> Result<BTreeMap<String, u64>> {
        let mut select = view
            .projections()?
            .prepare_cached("SELECT status, count(*) FROM messages GROUP BY 1")?;
        Ok(select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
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
    /// Its lane.
    pub fn lane(&self) -> Lane {
        Lane { agent: self.agent, peer: self.peer.clone() }
    }
}

impl Lane {
    /// Its latest `count` answered messages, oldest first, with the local-only ones if it `sees_local`.
    pub fn answered(&self, view: &View, count: usize, sees_local: bool) -> Found {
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

    /// Its next incoming message, which `came` then. One that `is_reply` names an earlier one.
    pub fn post(&self, view: &View, text: String, is_reply: bool, came: Time) -> Result<Post> {
        let sql =
            "SELECT entity FROM messages WHERE agent = ? AND peer = ? ORDER BY place DESC LIMIT 1";
        let last = view
            .select::<Message>(sql, (self.agent.0, self.peer.to_string()))?
            .pop()
            .map(|(_, it)| it.post);
        let sql = "SELECT answered FROM messages WHERE status = 'answered' AND agent = ? AND peer = ? AND answered <= ? ORDER BY place DESC LIMIT ?";
        let (mut select, mut times) = (view.projections()?.prepare_cached(sql)?, vec![came.0]);
        for time in select.query_map(
            (self.agent.0, self.peer.to_string(), came.0.saturating_add(10), MAX_STREAK),
            |row| row.get(0),
        )? {
            times.push(time?);
        }
        let is_restless = times.len() > MAX_STREAK
            && times
                .windows(2)
                .all(|it| it[0].abs_diff(it[1]) < REST[usize::from(is_reply)] as u64);
        let was_paused =
            last.as_ref().is_some_and(|it| matches!(it.stop, Some(Stop::Tripped | Stop::Paused)));
        Ok(Post {
            agent: self.agent,
            peer: self.peer.clone(),
            is_outgoing: false,
            foreign_id: None,
            thread: None,
            text,
            is_local_only: view
                .state::<Persona>(Persona::id(view, self.agent))?
                .is_some_and(|it| it.profile.tier == Some(ModelTier::Local)),
            turn: last.map_or(0, |it| it.turn.saturating_add(1)),
            stop: (is_restless && !matches!(self.peer.sort, Sort::Owner | Sort::Login))
                .then_some(if was_paused { Stop::Paused } else { Stop::Tripped }),
        })
    }
}
