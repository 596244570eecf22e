//! Souls and skills: texts that the owner installs for an agent, and that it takes as instructions.

mod read;

use std::{collections::BTreeSet, fmt};

use meshnode_proto::{AnyRule, Dice, EntityId, EventId, Header, Kind, Rule, is_valid_name};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, Subject};

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_SUMMARY_BYTES: usize = 2000;
const MAX_GRANTS: usize = 64;
/// The soul that an agent has beneath whichever it wears.
pub const BASE: &str = "base";

/// What a blueprint is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    /// Who to be. An agent wears one at a time.
    Soul,
    /// How to do one thing.
    Skill,
}

impl Sort {
    /// The sort's name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Soul => "soul",
            Self::Skill => "skill",
        }
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a blueprint's file says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Content {
    /// Whether it is a soul or a skill.
    pub sort: Sort,
    /// Unique among its agent's blueprints of that sort, whatever its letter case.
    pub name: String,
    /// A title, or when to use it.
    pub summary: String,
    /// The instructions themselves.
    pub text: String,
    /// The privacy contexts that may see it.
    pub grants: BTreeSet<String>,
}

impl Content {
    pub(crate) fn check(&self) -> Result<()> {
        let invalid = |why: &str| Err(Subject::Blueprint.invalid(why));
        if !is_valid_name(&self.name) {
            return invalid("its name must have 1 to 64 bytes, and no control characters");
        }
        if self.text.is_empty() && self.summary.is_empty() {
            return invalid("it says nothing but its name");
        }
        if self.grants.len() > MAX_GRANTS || !self.grants.iter().all(|name| is_valid_name(name)) {
            return invalid("it can be granted to 64 contexts, each with a name of 1 to 64 bytes");
        }
        Subject::BlueprintSummary.check_size(&self.summary, MAX_SUMMARY_BYTES)?;
        Subject::Blueprint.check_size(&self.text, MAX_TEXT_BYTES)
    }

    /// Whether a caller in `context` may see it.
    pub fn is_shown_in(&self, context: Option<&str>) -> bool {
        context.is_none_or(|context| self.grants.contains(context) || self.grants.contains("*"))
    }
}

/// An installed blueprint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blueprint {
    /// The agent that it is installed for.
    pub agent: EntityId,
    /// What the blueprint says.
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
        let name = dice.word();
        let text = dice.word().repeat(dice.roll(3) as usize);
        let content = Content {
            sort: Sort::Soul,
            name,
            summary: String::new(),
            text,
            grants: [dice.word()].into(),
        };
        Self { agent: EntityId::PLACEHOLDER, content }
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
    /// The id that the blueprint called `name` has or would get, and whether one of that name was erased.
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
        let mut installed: Vec<_> = view
            .all::<Self>()?
            .into_iter()
            .filter(|(_, blueprint)| blueprint.agent == agent && !blueprint.removed)
            .map(|(id, blueprint)| (id, blueprint.content))
            .collect();
        installed.sort_by_key(|(_, content)| content.name.to_lowercase());
        Ok(installed)
    }

    /// Installs `content`, replacing any blueprint of the same name.
    ///
    /// No event is written if that blueprint says the same, and no concurrent version rivals it.
    pub fn install(
        writer: &mut Writer,
        agent: EntityId,
        content: Content,
    ) -> Result<(EntityId, Option<EventId>)> {
        content.check()?;
        let (id, _) = Self::id(writer, agent, content.sort, &content.name)?;
        let old = writer.state::<Self>(id)?;
        let is_unchanged = old.is_some_and(|old| !old.removed && old.content == content);
        if is_unchanged && writer.rivals::<Self>(id)?.is_empty() {
            return Ok((id, None));
        }
        let event = writer.commit(id, &Install { agent, content })?;
        Ok((id, Some(event)))
    }

    /// Uninstalls the blueprint `id`. Its text stays in the log.
    pub fn remove(writer: &mut Writer, id: EntityId) -> Result<EventId> {
        Ok(writer.commit(id, &Remove {})?)
    }
}
