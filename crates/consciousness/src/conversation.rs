//! Exchanges in order, and the mark that keeps them to the household's own models.

use meshnode_memory::{Lens, local_only};
use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule, Time};
use meshnode_store::{Result, View, Writer};
use serde::{Deserialize, Serialize};

use crate::Exchange;

/// The mark of a conversation that stays local.
///
/// It is made before any model is asked, so a turn that fails does not lose it.
#[derive(Serialize, Deserialize)]
pub(crate) struct StaysLocal {}

impl Kind for StaysLocal {
    const NAME: &'static str = "conversation";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Self>()]
    }
}

impl Rule for StaysLocal {
    type State = Self;
    const NAME: &'static str = "conversation.keep_local";

    fn apply(self, _: Option<Self>, _: &Header) -> Option<Self> {
        Some(self)
    }

    fn example(_: Option<&Self>, _: &mut Dice) -> Self {
        Self {}
    }
}

/// The exchanges that one agent had under one name, in one privacy context.
#[derive(Debug, Clone, Copy)]
pub struct Conversation<'a> {
    /// The agent that answers.
    pub agent: EntityId,
    /// The conversation's name. `None` stands for all the exchanges that are in no conversation.
    pub name: Option<&'a str>,
    /// The privacy context.
    pub context: Option<&'a str>,
}

impl<'a> Conversation<'a> {
    /// The conversation that is called `name` where `lens` looks.
    pub fn within(lens: &'a Lens, name: Option<&'a str>) -> Self {
        Self { agent: lens.agent, name, context: lens.context.as_deref() }
    }

    fn key(&self) -> ([u8; 16], Option<&str>, Option<&str>) {
        (self.agent.0, self.name, self.context)
    }

    /// The latest `count` exchanges, oldest first. Local-only ones are left out unless `sees_local`.
    pub fn latest(
        &self,
        view: &View,
        count: usize,
        sees_local: bool,
    ) -> Result<Vec<(EntityId, Exchange)>> {
        let sql = "SELECT entity FROM exchanges
            WHERE agent = ? AND conversation IS ? AND context IS ? AND (? OR NOT is_local_only)
            ORDER BY turn DESC, time DESC, device DESC LIMIT ?";
        let (agent, name, context) = self.key();
        let count = count.min(u32::MAX as usize);
        let mut all = view.select::<Exchange>(sql, (agent, name, context, sees_local, count))?;
        all.reverse();
        // An exchange that does not say which earlier ones it was shown may repeat any of them.
        let mut follows_a_marked_one = false;
        for (id, exchange) in all.iter_mut().filter(|(_, exchange)| !exchange.is_local_only) {
            let may_repeat =
                follows_a_marked_one && name.is_some() && !exchange.names_its_history();
            exchange.is_local_only = may_repeat || local_only::applies_to(view, *id)?;
            follows_a_marked_one |= exchange.is_local_only;
        }
        all.retain(|(_, exchange)| sees_local || !exchange.is_local_only);
        Ok(all)
    }

    /// The turn number of the next exchange.
    pub fn next_turn(&self, view: &View) -> Result<u32> {
        let latest = self.latest(view, 1, true)?;
        Ok(latest.first().map_or(0, |(_, last)| last.turn.saturating_add(1)))
    }

    /// Whether the conversation is kept to the household's own models.
    pub fn stays_local(&self, view: &View) -> Result<bool> {
        if self.name.is_none() {
            return Ok(false);
        }
        // A mark that came from a former household before any exchange has kept its id.
        let mut marks = view
            .former_ids::<StaysLocal, _>(self.agent, |agent| (agent.0, self.name, self.context))?;
        marks.push(view.keyed_id::<StaysLocal>(&self.key()));
        for mark in marks {
            if view.entity(mark)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Keeps the conversation to the household's own models from now on, if it has a name.
    pub fn keep_local(&self, writer: &mut Writer) -> Result<()> {
        if self.name.is_some() && !self.stays_local(writer)? {
            writer.commit(writer.keyed_id::<StaysLocal>(&self.key()), &StaysLocal {})?;
        }
        Ok(())
    }

    /// Lists the agent's conversations in this context, latest first.
    ///
    /// Each item has the name, the number of exchanges and the time of the last.
    pub fn siblings(
        &self,
        view: &View,
        sees_local: bool,
    ) -> Result<Vec<(Option<String>, u64, Time)>> {
        let mut select = view.projections()?.prepare_cached(
            "SELECT conversation, count(*), max(time) FROM exchanges WHERE agent = ? AND context IS ? AND (? OR NOT is_local_only)
             GROUP BY 1 ORDER BY 3 DESC",
        )?;
        let all = select.query_map((self.agent.0, self.context, sees_local), |row| {
            Ok((row.get(0)?, row.get(1)?, Time(row.get(2)?)))
        })?;
        Ok(all.collect::<Result<_, _>>()?)
    }
}
