//! What an agent is like: its role, its model tier, the soul that it wears and its warmth anchor.

use std::{collections::BTreeSet, fmt, str::FromStr};

use meshnode_proto::{AnyRule, Dice, EntityId, EventId, Header, Kind, Rule, Time, cbor};
use meshnode_store::{Step, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, Subject, Thousandths};

/// The longest of a persona's texts.
const MAX_TEXT_BYTES: usize = 2000;
const MAX_BORROWED: usize = 64;

/// Which sort of model an agent works with.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum ModelTier {
    Fast,
    Code,
    Reason,
    Nuance,
    Local,
    Custom,
}

impl ModelTier {
    const ALL: [Self; 6] =
        [Self::Fast, Self::Code, Self::Reason, Self::Nuance, Self::Local, Self::Custom];
    /// The tiers' names, in order.
    pub const NAMES: [&str; 6] = ["fast", "code", "reason", "nuance", "local", "custom"];
}

impl fmt::Display for ModelTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fast => "fast",
            Self::Code => "code",
            Self::Reason => "reason",
            Self::Nuance => "nuance",
            Self::Local => "local",
            Self::Custom => "custom",
        })
    }
}

impl FromStr for ModelTier {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found =
            Self::ALL.into_iter().find(|tier| tier.to_string().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            format!("{name:?} is not a tier, which is one of {}", Self::NAMES.join(", "))
        })
    }
}

/// What the owner says of an agent. In a change, a field that is `None` keeps its value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    /// Its part in the team.
    pub role: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// Its sort of model.
    pub tier: Option<ModelTier>,
    /// One model, by name.
    pub model: Option<String>,
    /// Whether it is left out of lists.
    pub retired: Option<bool>,
}

impl Profile {
    fn check(&self) -> Result<()> {
        Subject::Role.check_size(self.role.as_deref().unwrap_or_default(), MAX_TEXT_BYTES)?;
        Subject::Description
            .check_size(self.description.as_deref().unwrap_or_default(), MAX_TEXT_BYTES)?;
        Subject::Model.check_size(self.model.as_deref().unwrap_or_default(), MAX_TEXT_BYTES)
    }

    /// Lays this profile over `old`: each field that it lacks comes from there.
    pub(crate) fn over(self, old: Self) -> Self {
        Self {
            role: self.role.or(old.role),
            description: self.description.or(old.description),
            tier: self.tier.or(old.tier),
            model: self.model.or(old.model),
            retired: self.retired.or(old.retired),
        }
    }
}

/// The mood that an agent starts from. In a change, a field that is `None` keeps its value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Anchor {
    /// From 0 to 10.
    pub warmth: Option<Thousandths>,
    /// From 0 to 10.
    pub trust: Option<Thousandths>,
    /// From 0 to 10.
    pub connection: Option<Thousandths>,
    /// Words to start from.
    pub phrase: Option<String>,
    /// How the last conversation felt.
    pub feeling: Option<String>,
}

impl Anchor {
    pub(crate) fn check(&self) -> Result<()> {
        let scores = [self.warmth, self.trust, self.connection];
        if !scores.iter().flatten().all(|score| score.is_up_to(10)) {
            return Err(Subject::Anchor.invalid("its scores are from 0 to 10"));
        }
        Subject::AnchorPhrase
            .check_size(self.phrase.as_deref().unwrap_or_default(), MAX_TEXT_BYTES)?;
        Subject::Feeling.check_size(self.feeling.as_deref().unwrap_or_default(), MAX_TEXT_BYTES)
    }

    /// Lays this anchor over `old`: each field that it lacks comes from there.
    fn over(self, old: Self) -> Self {
        Self {
            warmth: self.warmth.or(old.warmth),
            trust: self.trust.or(old.trust),
            connection: self.connection.or(old.connection),
            phrase: self.phrase.or(old.phrase),
            feeling: self.feeling.or(old.feeling),
        }
    }
}

/// One agent's persona.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Persona {
    /// The agent's role and model.
    pub profile: Profile,
    /// The soul that it wears.
    pub soul: Option<EntityId>,
    /// The mood that it starts from.
    pub anchor: Anchor,
    /// Other agents' stacks that it has in view too.
    pub borrowed: BTreeSet<EntityId>,
}

impl Kind for Persona {
    const NAME: &'static str = "persona";

    fn rules() -> Vec<AnyRule> {
        vec![
            AnyRule::of::<Profile>(),
            AnyRule::of::<Anchor>(),
            AnyRule::of::<Switch>(),
            AnyRule::of::<Borrow>(),
        ]
    }
}

impl Rule for Profile {
    type State = Persona;
    const NAME: &'static str = "persona.describe";

    fn apply(self, state: Option<Persona>, _: &Header) -> Option<Persona> {
        self.check().ok()?;
        let persona = state.unwrap_or_default();
        Some(Persona { profile: self.over(persona.profile), ..persona })
    }

    fn example(_: Option<&Persona>, dice: &mut Dice) -> Self {
        let role = dice.flip().then(|| dice.word().repeat(dice.roll(2) as usize * MAX_TEXT_BYTES));
        Self { role, tier: ModelTier::ALL.get(dice.roll(9) as usize).copied(), ..Self::default() }
    }
}

impl Rule for Anchor {
    type State = Persona;
    const NAME: &'static str = "persona.anchor";

    fn apply(self, state: Option<Persona>, _: &Header) -> Option<Persona> {
        self.check().ok()?;
        let persona = state.unwrap_or_default();
        Some(Persona { anchor: self.over(persona.anchor), ..persona })
    }

    fn example(_: Option<&Persona>, dice: &mut Dice) -> Self {
        let warmth = dice.flip().then(|| crate::Fixed(dice.roll(12_000) as i32));
        Self { warmth, phrase: dice.flip().then(|| dice.word()), ..Self::default() }
    }
}

/// One change of soul.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switch {
    /// The blueprint that is put on, if any.
    pub soul: Option<EntityId>,
    /// The reason for the change.
    pub reason: String,
    /// When the change happened. For an imported one, that is before its event.
    pub time: Time,
}

impl Rule for Switch {
    type State = Persona;
    const NAME: &'static str = "persona.switch";

    fn apply(self, state: Option<Persona>, _: &Header) -> Option<Persona> {
        Some(Persona { soul: self.soul, ..state.unwrap_or_default() })
    }

    fn example(_: Option<&Persona>, dice: &mut Dice) -> Self {
        let soul = dice.flip().then(|| EntityId([dice.roll(3) as u8; 16]));
        Self { soul, reason: dice.word(), time: Time(0) }
    }
}

/// Gives an agent the use of another agent's stack.
#[derive(Serialize, Deserialize)]
struct Borrow {
    stack: EntityId,
}

impl Rule for Borrow {
    type State = Persona;
    const NAME: &'static str = "persona.borrow";

    fn apply(self, state: Option<Persona>, _: &Header) -> Option<Persona> {
        let mut persona = state.unwrap_or_default();
        if persona.borrowed.len() >= MAX_BORROWED {
            return None;
        }
        let is_new = persona.borrowed.insert(self.stack);
        is_new.then_some(persona)
    }

    fn example(_: Option<&Persona>, dice: &mut Dice) -> Self {
        Self { stack: EntityId([dice.roll(3) as u8; 16]) }
    }
}

impl Persona {
    /// The id of `agent`'s persona.
    pub fn id(view: &View, agent: EntityId) -> EntityId {
        view.keyed_id::<Self>(&agent)
    }

    /// The persona of `agent`.
    pub fn of(view: &View, agent: EntityId) -> Result<Self> {
        Ok(view.state(Self::id(view, agent))?.unwrap_or_default())
    }

    /// Sets the fields that `change` gives. No event is written if that would change nothing.
    pub fn describe(writer: &mut Writer, agent: EntityId, change: Profile) -> Result<()> {
        change.check()?;
        let old = Self::of(writer, agent)?.profile;
        if change.clone().over(old.clone()) != old {
            writer.commit(Self::id(writer, agent), &change)?;
        }
        Ok(())
    }

    /// Sets the parts of the anchor that `change` gives.
    pub fn set_anchor(writer: &mut Writer, agent: EntityId, change: &Anchor) -> Result<EventId> {
        change.check()?;
        Ok(writer.commit(Self::id(writer, agent), change)?)
    }

    /// Changes the soul that `agent` wears.
    pub fn switch(writer: &mut Writer, agent: EntityId, switch: &Switch) -> Result<EventId> {
        Subject::Reason.check_size(&switch.reason, MAX_TEXT_BYTES)?;
        Ok(writer.commit(Self::id(writer, agent), switch)?)
    }

    /// Has `agent` stop wearing `soul`, which is being removed.
    pub fn take_off(writer: &mut Writer, agent: EntityId, soul: EntityId) -> Result<()> {
        if Self::of(writer, agent)?.soul == Some(soul) {
            let switch =
                Switch { soul: None, reason: "it was removed".to_owned(), time: writer.now() };
            Self::switch(writer, agent, &switch)?;
        }
        Ok(())
    }

    /// Gives `agent` the use of another's `stack`.
    pub fn borrow(writer: &mut Writer, agent: EntityId, stack: EntityId) -> Result<()> {
        if !Self::of(writer, agent)?.borrowed.contains(&stack) {
            writer.commit(Self::id(writer, agent), &Borrow { stack })?;
        }
        Ok(())
    }

    /// Every change of `agent`'s soul, oldest first.
    pub fn switches(view: &View, agent: EntityId) -> Result<Vec<Switch>> {
        let mut switches = Vec::new();
        if let Some(entity) = view.entity(Self::id(view, agent))? {
            view.history(&entity, |step: Step<Self>| {
                if !step.void
                    && step.header.rule == Switch::NAME
                    && let Some(body) = step.body
                    && let Ok(switch) = cbor::decode::<Switch>(&body.payload)
                {
                    switches.push(switch);
                }
            })?;
        }
        Ok(switches)
    }
}
