//! Moving the agent's identity vector, and listing its transitions.

use std::collections::VecDeque;

use meshnode_consciousness::message::Message;
use meshnode_error::Result;
use meshnode_identity::{
    Fixed, Thousandths,
    vector::{Input, Transition, Values, Vector},
};
use meshnode_memory::{Lens, mask_all, timestamp};
use meshnode_proto::{EntityId, EventId, Time};
use meshnode_session::{Authority, Checked, Effect, Operation, names::Names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{parsers::parse_score, require_no_context};
use crate::entry::parsed;

/// A vector, with what follows from it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VectorState {
    /// Cognitive, emotional, adaptive and coherence.
    pub vector: Values,
    /// The mode that the largest dimension stands for.
    pub mode: &'static str,
    /// The protocols that the last transition called for.
    pub protocols: Vec<String>,
}

impl From<Vector> for VectorState {
    fn from(vector: Vector) -> Self {
        Self { vector: vector.values, mode: vector.mode(), protocols: vector.protocols }
    }
}

impl VectorState {
    /// This state as `lens` may see it.
    ///
    /// Its protocols tell what an input was about, so a privacy context is not shown them.
    pub(super) fn seen_through(mut self, lens: &Lens) -> Self {
        if lens.context.is_some() {
            self.protocols.clear();
        }
        self
    }
}

/// What a transition did.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Processed {
    /// The vector now.
    #[serde(flatten)]
    pub state: VectorState,
    /// The vector before.
    pub previous: Values,
    /// What matched: `symbolic:WORD`, `pattern:NAME`, `semantic:NAME`, `hash` or `settle`.
    pub rule: Option<String>,
    /// The transition. A blank input makes none.
    pub event: Option<EventId>,
    /// The entity that holds the text, by which that can be erased.
    pub input: Option<EntityId>,
}

impl Processed {
    /// What `transition` did, as `lens` may see it.
    fn moved(event: EventId, transition: Transition, lens: &Lens) -> Self {
        let Transition { before, after, matched, input, .. } = transition;
        // The names of the owner's patterns are not for a privacy context.
        let hides_name = lens.context.is_some() && matched.starts_with("pattern:");
        Self {
            state: VectorState::from(after).seen_through(lens),
            previous: before.values,
            rule: Some(if hides_name { "pattern".to_owned() } else { matched }),
            event: Some(event),
            input,
        }
    }

    /// The result of a blank input, which leaves `vector` as it is.
    fn unmoved(vector: Vector, lens: &Lens) -> Self {
        let previous = vector.values;
        let state = VectorState::from(vector).seen_through(lens);
        Self { state, previous, rule: None, event: None, input: None }
    }
}

/// Moves the vector by a text.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct Process {
    /// The input; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
}

impl Operation for Process {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Processed;

    fn run(self, session: &mut Checked<Self>) -> Result<Processed> {
        // The text moves the vector as it was given, and is kept without its credentials.
        let mut masked = self.text.clone();
        mask_all([&mut masked]);
        session.write_as_agent(|writer, lens| {
            let input = Input { agent: lens.agent, text: masked, context: lens.context.clone() };
            if let Some((event, transition)) = Vector::process(writer, &self.text, &input)? {
                return Ok(Processed::moved(event, transition, lens));
            }
            let vector = Vector::of(writer, lens.agent)?.unwrap_or_default();
            Ok(Processed::unmoved(vector, lens))
        })
    }
}

/// Moves the vector back toward the centre.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct SettleVector {
    /// The share of the way, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = default_share(), value_parser = parse_score::<1>)]
    #[serde(default = "default_share", deserialize_with = "deserialize_share")]
    pub by: Thousandths,
}

/// Half of the way.
fn default_share() -> Thousandths {
    Fixed(500)
}

fn deserialize_share<'de, D: Deserializer<'de>>(from: D) -> Result<Thousandths, D::Error> {
    parsed(from, parse_score::<1>)
}

impl Operation for SettleVector {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Processed;

    fn run(self, session: &mut Checked<Self>) -> Result<Processed> {
        session.write_as_agent(|writer, lens| {
            let (event, transition) = Vector::settle(writer, lens.agent, self.by)?;
            Ok(Processed::moved(event, transition, lens))
        })
    }
}

/// Lists the latest transitions, oldest first.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct VectorHistory {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = default_limit())]
    #[serde(default = "default_limit")]
    pub limit: usize,
}

fn default_limit() -> usize {
    20
}

/// One transition.
#[derive(Debug, Serialize, JsonSchema)]
pub struct StepEntry {
    /// Its hash.
    pub event: EventId,
    /// When its author says that it was written.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub time: Time,
    /// Its author.
    pub device: String,
    /// The rule that matched the input.
    pub rule: String,
    /// The vector after it, with all that comes before it merged in.
    #[serde(flatten)]
    pub state: VectorState,
    /// The entity that holds its text.
    pub input: Option<EntityId>,
    /// That text, or which message has it, unless it was erased.
    pub text: Option<String>,
}

/// The text that the entity `id` holds, or else which message it is. An erased one has neither.
fn input_text(view: &View, id: EntityId) -> Result<Option<String>> {
    if let Some(input) = view.state::<Input>(id)? {
        return Ok(Some(input.text));
    }
    let message = view.state::<Message>(id)?;
    Ok(message.map(|message| format!("(the message {} from {})", id.short(), message.post.peer)))
}

impl Operation for VectorHistory {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<StepEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<StepEntry>> {
        let mut left_out = 0;
        let steps = session.read_as_agent(|view, lens| {
            require_no_context(lens, "the vector's history")?;
            let names = Names::of(view)?;
            let mut latest = VecDeque::new();
            Vector::history(view, lens.agent, |event, header, transition, merged| {
                latest.push_back(StepEntry {
                    event,
                    time: header.time,
                    device: names.get(header.author),
                    rule: transition.matched,
                    state: merged.into(),
                    input: transition.input,
                    text: None,
                });
                if latest.len() > self.limit {
                    latest.pop_front();
                    left_out += 1;
                }
            })?;
            // Texts are looked up only for the steps that are kept.
            for step in &mut latest {
                if let Some(id) = step.input {
                    step.text = input_text(view, id)?;
                }
            }
            Ok(latest.into())
        })?;
        session.leave_out(left_out);
        Ok(steps)
    }
}
