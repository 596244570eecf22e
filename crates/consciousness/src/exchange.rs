//! One message and its answer. Each is an entity of its own, which can be erased alone.

use meshnode_inference::{
    Tokens,
    consensus::{Integrity, MAX_ANSWERS},
};
use meshnode_memory::local_only::{Origin, Update};
use meshnode_proto::{
    AnyRule, DeviceId, Dice, EntityId, Header, Kind, PublicKey, Rule, Time, cbor, is_valid_name,
};
use meshnode_store::{Change, Projected, Result, Tables};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

/// What one model said.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The model's name, on the device that asked it. There is none for an answer that was only compared.
    pub model: Option<String>,
    /// The answer's text.
    pub text: String,
    /// The tokens that the model used.
    pub tokens: Tokens,
}

/// How several answers compared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// How far they agree.
    pub integrity: Integrity,
    /// The reason for the verdict.
    pub reason: String,
    /// The index of the best answer.
    pub best: u8,
}

/// An exchange's state, and the payload that makes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exchange {
    /// The agent that answered.
    pub agent: EntityId,
    /// The name of its conversation, unless it stands alone.
    pub conversation: Option<String>,
    /// The privacy context that it took place in.
    pub context: Option<String>,
    /// Its place in the conversation: after all that its device knew of, whatever the clocks say.
    pub turn: u32,
    /// The message that was answered.
    pub message: String,
    /// One answer, or several that were compared.
    pub answers: Vec<Answer>,
    /// The names of the tools that were called on the way.
    pub tools: Vec<String>,
    /// How the answers compared, if there are several.
    pub verdict: Option<Verdict>,
    /// Whether the message, or anything in its prompt, was local-only.
    pub is_local_only: bool,
    /// The memories and exchanges that its prompt and its tools showed the model. It is local-only too
    /// once one of them is.
    pub sources: Vec<EntityId>,
    /// The device on which it took place. This comes from the event's header.
    pub device: DeviceId,
    /// When it took place. This comes from the event's header.
    pub time: Time,
}

impl Kind for Exchange {
    const NAME: &'static str = "exchange";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>()]
    }
}

impl Projected for Exchange {
    fn tables() -> Tables {
        Tables {
            reset: "DROP TABLE IF EXISTS exchanges;
                    CREATE TABLE exchanges (entity INTEGER PRIMARY KEY, agent BLOB, conversation TEXT, context TEXT,
                        turn INTEGER, time INTEGER, device BLOB, is_local_only INTEGER);
                    CREATE INDEX exchanges_in_order ON exchanges (agent, conversation, context, turn, time, device);",
            audits: &[("exchanges", "SELECT * FROM exchanges ORDER BY 1")],
            revision: String::new(),
        }
    }

    fn project(db: &Connection, changes: impl Iterator<Item = Result<Change<Self>>>) -> Result<()> {
        let mut lineage = Update::new(db);
        for change in changes {
            let change = change?;
            lineage.follow(&change, Self::origin)?;
            match change {
                Change { row, new: Some(exchange), .. } => db
                    .prepare_cached("REPLACE INTO exchanges VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?
                    .execute((
                        row,
                        exchange.agent.0,
                        exchange.conversation,
                        exchange.context,
                        exchange.turn,
                        exchange.time.0,
                        exchange.device.0,
                        exchange.is_local_only,
                    )),
                Change { row, .. } => {
                    db.prepare_cached("DELETE FROM exchanges WHERE entity = ?")?.execute([row])
                }
            }?;
        }
        lineage.finish()
    }
}

impl Rule for Exchange {
    type State = Self;
    const NAME: &'static str = "exchange.record";

    fn apply(self, state: Option<Self>, header: &Header) -> Option<Self> {
        let mut names = self.conversation.iter().chain(&self.context);
        let is_valid = names.all(|name| is_valid_name(name))
            && self.answers.len() <= MAX_ANSWERS
            && self.best().is_some()
            && cbor::encode(&self).len() <= Self::MAX_BYTES;
        if state.is_some() || !is_valid {
            return None;
        }
        Some(Self { device: header.author, time: header.time, ..self })
    }

    fn example(_: Option<&Self>, dice: &mut Dice) -> Self {
        let answer = Answer { model: None, text: dice.word(), tokens: Tokens::default() };
        Self {
            agent: EntityId::PLACEHOLDER,
            conversation: dice.flip().then(|| dice.word()),
            context: None,
            turn: dice.roll(3),
            message: dice.word(),
            answers: vec![answer; dice.roll(3) as usize],
            tools: Vec::new(),
            verdict: dice.flip().then(|| Verdict {
                integrity: Integrity::Low,
                reason: dice.word(),
                best: dice.roll(2) as u8,
            }),
            is_local_only: dice.flip(),
            sources: Vec::new(),
            device: PublicKey([0; 32]),
            time: Time(0),
        }
    }
}

impl Exchange {
    /// The largest size of an encoded exchange.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Whether `sources` lists the earlier exchanges that were in the prompt.
    ///
    /// An exchange signals that by listing its own agent as a source. Exchanges from home format 2
    /// list only memories.
    pub fn names_its_history(&self) -> bool {
        self.sources.contains(&self.agent)
    }

    fn origin(&self) -> Origin {
        Origin::new(self.is_local_only, self.sources.iter().copied())
    }

    /// The answer that the verdict chose, or the first if there is no verdict.
    pub fn best(&self) -> Option<&Answer> {
        let index = self.verdict.as_ref().map_or(0, |verdict| usize::from(verdict.best));
        self.answers.get(index)
    }
}
