//! What a model is given to read.

use jiff::tz::TimeZone;
use meshnode_error::Result;
use meshnode_memory::{
    brief::{self, BUDGETS, Brief, DEFAULT_BUDGET, Request},
    quote::tokens,
    reflection::{self, Scaffold},
    search::Query,
};
use meshnode_session::{Authority, Checked, Effect, Operation, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::{
    entry::parsed,
    ops::{
        doctor::{Lapse, lapses},
        identity::waking,
    },
};

fn parse_budget(typed: &str) -> Result<usize, String> {
    match typed.trim().replace([',', '_'], "").parse() {
        Ok(budget) if BUDGETS.contains(&budget) => Ok(budget),
        _ => Err(format!("write a number of tokens from {} to {}", BUDGETS.start(), BUDGETS.end())),
    }
}

fn deserialize_budget<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    parsed(from, parse_budget)
}

fn default_budget() -> usize {
    DEFAULT_BUDGET
}

/// Gives the brief for an agent that starts work.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Load {
    /// The most tokens that it may take, from 100 to 50000
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET, value_parser = parse_budget)]
    #[serde(default = "default_budget", deserialize_with = "deserialize_budget")]
    pub budget: usize,
    /// Put what bears on this first
    #[arg(long, value_name = "TOPIC", visible_alias = "topic")]
    pub about: Option<String>,
    /// Include what came from outside, such as the web
    #[arg(long)]
    #[serde(default)]
    pub external: bool,
    /// Include local-only memories; only for a model of the household's own
    #[arg(long)]
    #[serde(default)]
    pub local: bool,
}

impl Default for Load {
    fn default() -> Self {
        Self { budget: DEFAULT_BUDGET, about: None, external: false, local: false }
    }
}

impl Operation for Load {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Brief;

    fn run(self, session: &mut Checked<Self>) -> Result<Brief> {
        let home = session.home.clone();
        let now = session.ambient.now();
        let vault_every = session.config.vault_every;
        let lapses = session.read(|view| lapses(view, &home, vault_every, now))?;
        self.brief(session, Lapse::notice(&lapses))
    }
}

impl Load {
    /// The brief, which starts with `notice` if there is room for it. A brief for answering someone
    /// who may not be the owner has none.
    pub(crate) fn brief(self, session: &mut Session, notice: Option<String>) -> Result<Brief> {
        let budget = self.budget.clamp(*BUDGETS.start(), *BUDGETS.end());
        let opening = opening(session, notice, brief::room_for_opening(budget))?;
        let about =
            self.about.map(|topic| Query { zone: TimeZone::system, ..Query::new(&topic, 0) });
        let request = Request { budget: budget - tokens(&opening), about, external: self.external };
        let brief = session.with_meaning(request.about.is_some(), |session, meaning| {
            session.recall_for_model(self.local, |reader| brief::load(reader, &request, meaning))
        })?;
        session.note_briefed(brief.memories.iter().map(|memory| memory.id));
        let text = opening + &brief.text;
        Ok(Brief { tokens: tokens(&text), text, budget, ..brief })
    }
}

/// What precedes the memories, in at most `room` tokens: the `notice` if it fits, and who the agent is.
fn opening(session: &mut Session, notice: Option<String>, room: usize) -> Result<String> {
    let mut notice = notice.map(|line| line + "\n").unwrap_or_default();
    if tokens(&notice) > room {
        notice.clear();
    }
    let room_left = room - tokens(&notice);
    let identity = session.read_as_agent(|view, lens| waking::identity(view, lens, room_left))?;
    Ok(notice + &identity)
}

/// Gives recent episodes, their repeated lessons and the beliefs, to reflect on. It changes nothing.
#[derive(Debug, Deserialize, JsonSchema, clap::Args)]
pub struct Promote {
    /// Include local-only memories; only for a model of the household's own
    #[arg(long)]
    #[serde(default)]
    pub local: bool,
}

impl Operation for Promote {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Scaffold;

    fn run(self, session: &mut Checked<Self>) -> Result<Scaffold> {
        session.recall_for_model(self.local, reflection::scaffold)
    }
}
