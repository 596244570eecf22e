//! Souls and skills: texts that the owner installs for an agent, and that it takes as instructions.

mod read;

use std::{collections::BTreeSet, fmt};

use meshnode_proto::{EntityId, EventId, Header, is_valid_name};
use meshnode_store::{AnyRule, Dice, Kind, Rule, View, Writer};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::within};

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_SUMMARY_BYTES: usize = 2000;
const MAX_GRANTS: usize = 64;
/// The soul that an agent has beneath whichever it wears.
pub const BASE: &str = "base";

/// What a blueprint is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    /// Who to be. An agent wears one at a time.
    Soul,
    /// How to do one thing.
    Skill,
}

impl Sort {
    /// Its name.
    pub fn name(self) -> &'static str {
        ["soul", "skill"][self as usize]
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a blueprint's file says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    /// See [`Sort`].
    pub sort: Sort,
    /// Unique among its agent's blueprints of that sort, whatever its letter case.
    pub name: String,
    /// A title, or when to use it.
    pub summary: String,
    /// All the rest.
    pub text: String,
    /// The privacy contexts that may see it.
    pub grants: BTreeSet<String>,
}

impl Content {
    pub(crate) fn check(&self) -> Result<()> {
        let fault = if !is_valid_name(&self.name) {
            "its name must have 1 to 64 bytes, and no control characters"
        } else if self.text.is_empty() && self.summary.is_empty() {
            "it says nothing but its name"
        } else if self.grants.len() > MAX_GRANTS
            || !self.grants.iter().all(|name| is_valid_name(name))
        {
            "it can be granted to 64 contexts, each with a name of 1 to 64 bytes"
        } else {
            within("the blueprint's description", &self.summary, MAX_SUMMARY_BYTES)?;
            return within("the blueprint", &self.text, MAX_TEXT_BYTES);
        };
        Err(Error::Invalid("the blueprint", fault.into()))
    }

    /// Whether a caller in `context` may see it.
    pub fn is_shown_in(&self, context: Option<&str>) -> bool {
        context.is_none_or(|context| self.grants.contains(context) || self.grants.contains("*"))
    }
}

/// An installed blueprint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blueprint {
    /// Whose it is.
    pub agent: EntityId,
    /// See [`Content`].
    pub content: Content,
    /// Whether it is no longer installed.
    pub removed: bool,
}

impl Kind for Blueprint {
    const NAME: &'static str = "blueprint";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Install>(), AnyRule::of::<Remove>()]
    }
}

#[derive(Serialize, Deserialize)]
struct Install {
    agent: EntityId,
    content: Content,
}

impl Rule for Install {
    type State = Blueprint;
    const NAME: &'static str = "blueprint.install";

    fn apply(self, _: Option<Blueprint>, _: &Header) -> Option<Blueprint> {
        let Self { agent, content } = self;
        content.check().is_ok().then_some(Blueprint { agent, content, removed: false })
    }

    fn example(_: Option<&Blueprint>, dice: &mut Dice) -> Self {
        let (name, text) = (dice.word(), dice.word().repeat(dice.roll(3) as usize));
        let content = Content {
            sort: Sort::Soul,
            name,
            summary: String::new(),
            text,
            grants: [dice.word()].into(),
        };
        Self { agent: EntityId([0; 16]), content }
    }
}

#[derive(Serialize, Deserialize)]
struct Remove {}

impl Rule for Remove {
    type State = Blueprint;
    const NAME: &'static str = "blueprint.remove";

    fn apply(self, state: Option<Blueprint>, _: &Header) -> Option<Blueprint> {
        Some(Blueprint { removed: true, ..state? })
    }

    fn example(_: Option<&Blueprint>, _: &mut Dice) -> Self {
        Self {}
    }
}

impl Blueprint {
    /// The id that one has or would get, and whether one of that name was erased.
    pub(crate) fn id(
        view: &View,
        agent: EntityId,
        sort: Sort,
        name: &str,
    ) -> Result<(EntityId, bool)> {
        Ok(view.named_id::<Self>(&(agent, sort, name.to_lowercase()))?)
    }

    /// What `agent` has installed, in order of name.
    pub fn of(view: &View, agent: EntityId) -> Result<Vec<(EntityId, Content)>> {
        let own =
            view.all::<Self>()?.into_iter().filter(|(_, it)| it.agent == agent && !it.removed);
        let mut own = Vec::from_iter(own.map(|(id, it)| (id, it.content)));
        own.sort_by_key(|(_, content)| content.name.to_lowercase());
        Ok(own)
    }

    /// Installs `content` in place of any of its name. There is no event if that is the same, and
    /// has no rival.
    pub fn install(
        writer: &mut Writer,
        agent: EntityId,
        content: Content,
    ) -> Result<(EntityId, Option<EventId>)> {
        content.check()?;
        let id = Self::id(writer, agent, content.sort, &content.name)?.0;
        if writer.state::<Self>(id)?.is_some_and(|held| !held.removed && held.content == content)
            && writer.rivals::<Self>(id)?.is_empty()
        {
            return Ok((id, None));
        }
        Ok((id, Some(writer.commit(id, &Install { agent, content })?)))
    }

    /// Uninstalls the blueprint `id`. Its text stays in the log.
    pub fn remove(writer: &mut Writer, id: EntityId) -> Result<EventId> {
        Ok(writer.commit(id, &Remove {})?)
    }
}
