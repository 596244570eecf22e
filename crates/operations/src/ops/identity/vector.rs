//! The agent's identity vector, and its patterns.

use std::collections::VecDeque;

use meshnode_consciousness::message::Message;
use meshnode_error::{Noun, Result};
use meshnode_identity::{
    Billionths, Thousandths,
    vector::{Effect, Input, Pattern, Patterns, Transition, Values, Vector},
};
use meshnode_memory::{Lens, timestamp};
use meshnode_proto::{EntityId, EventId, Time};
use meshnode_session::{
    Authority, Checked, Operation,
    names::{self, Names},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{outside_context, up_to};
use crate::ops::mask;

/// A vector, with what follows from it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VectorState {
    /// Cognitive, emotional, adaptive and coherence.
    pub vector: Values,
    /// The mode of the largest.
    pub mode: &'static str,
    /// Those that the last transition called for.
    pub protocols: Vec<String>,
}

impl From<Vector> for VectorState {
    fn from(vector: Vector) -> Self {
        Self { vector: vector.values, mode: vector.mode(), protocols: vector.protocols }
    }
}

impl VectorState {
    /// Its protocols tell what an input was about, so a privacy context is not shown them.
    pub(super) fn through(mut self, lens: &Lens) -> Self {
        self.protocols.retain(|_| lens.context.is_none());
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

impl From<(EventId, Transition)> for Processed {
    fn from(
        (event, Transition { before, after, matched, input, .. }): (EventId, Transition),
    ) -> Self {
        Self {
            state: after.into(),
            previous: before.values,
            rule: Some(matched),
            event: Some(event),
            input,
        }
    }
}

impl Processed {
    fn through(self, lens: &Lens) -> Self {
        let is_hidden = |rule: &str| lens.context.is_some() && rule.starts_with("pattern:");
        let rule = self.rule.map(|rule| if is_hidden(&rule) { "pattern".to_owned() } else { rule });
        Self { state: self.state.through(lens), rule, ..self }
    }
}

/// Moves the vector by a text.
#[derive(Debug, clap::Args)]
pub struct Process {
    /// The input; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
}

impl Operation for Process {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: meshnode_session::Effect = meshnode_session::Effect::Adds;
    type Output = Processed;

    fn run(self, session: &mut Checked<Self>) -> Result<Processed> {
        let mut text = self.text.clone();
        mask([&mut text]);
        session.write_as_agent(|writer, lens| {
            let input = Input { agent: lens.agent, text, context: lens.context.clone() };
            if let Some(moved) = Vector::process(writer, &self.text, &input)? {
                return Ok(Processed::from(moved).through(lens));
            }
            let vector = Vector::of(writer, lens.agent)?.unwrap_or_default();
            Ok(Processed {
                previous: vector.values,
                state: VectorState::from(vector).through(lens),
                rule: None,
                event: None,
                input: None,
            })
        })
    }
}

/// Moves the vector back toward the centre.
#[derive(Debug, clap::Args)]
pub struct SettleVector {
    /// The share of the way, from 0 to 1
    #[arg(long, value_name = "X", default_value = "0.5", value_parser = up_to::<1>)]
    pub by: Thousandths,
}

impl Operation for SettleVector {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: meshnode_session::Effect = meshnode_session::Effect::Adds;
    type Output = Processed;

    fn run(self, session: &mut Checked<Self>) -> Result<Processed> {
        session.write_as_agent(|writer, lens| {
            Ok(Processed::from(Vector::settle(writer, lens.agent, self.by)?).through(lens))
        })
    }
}

/// Lists the latest transitions, oldest first.
#[derive(Debug, clap::Args)]
pub struct VectorHistory {
    /// The most to give
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: usize,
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
    /// What matched.
    pub rule: String,
    /// The vector after it, with all that comes before it merged in.
    #[serde(flatten)]
    pub state: VectorState,
    /// The entity that holds its text.
    pub input: Option<EntityId>,
    /// That text, or which message has it, unless it was erased.
    pub text: Option<String>,
}

impl Operation for VectorHistory {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: meshnode_session::Effect = meshnode_session::Effect::Reads;
    type Output = Vec<StepEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<StepEntry>> {
        let mut total = 0_usize;
        let steps = session.as_agent(|view, lens| {
            outside_context(lens, "the vector's history")?;
            let (names, mut steps) = (Names::of(view)?, VecDeque::new());
            Vector::history(
                view,
                lens.agent,
                |event, header, Transition { matched: rule, input, .. }, merged| {
                    let (time, device) = (header.time, names.get(header.author));
                    steps.push_back(StepEntry {
                        event,
                        time,
                        device,
                        rule,
                        state: merged.into(),
                        input,
                        text: None,
                    });
                    total += 1;
                    steps.drain(..steps.len().saturating_sub(self.limit));
                },
            )?;
            for step in &mut steps {
                let Some(id) = step.input else { continue };
                let message = view
                    .state::<Message>(id)?
                    .map(|it| format!("(the message {} from {})", id.short(), it.post.peer));
                step.text = view.state::<Input>(id)?.map(|input| input.text).or(message);
            }
            Ok(steps.into())
        })?;
        session.leave_out(total.saturating_sub(self.limit));
        Ok(steps)
    }
}

fn delta(typed: &str) -> Result<Values, String> {
    let parts =
        typed.trim().trim_matches(['[', ']']).split([',', ' ']).filter(|part| !part.is_empty());
    let parts = parts.map(|part| {
        Billionths::within(part.replace('−', "-").parse().unwrap_or(f64::NAN), -0.3, 0.3)
    });
    let parts = parts.collect::<Result<Vec<_>, _>>().ok().and_then(|parts| parts.try_into().ok());
    parts.ok_or_else(|| "write four numbers from -0.3 to 0.3, like 0.1,0,-0.05,0".to_owned())
}

/// Adds a pattern, which is tried before the built-in ones. Past transitions stay as they are.
#[derive(Debug, clap::Args)]
pub struct AddPattern {
    /// Its name
    pub name: String,
    /// A regular expression, matched anywhere in the input, whatever its letter case
    pub regex: String,
    /// What it adds to cognitive, emotional, adaptive and coherence
    #[arg(long, value_name = "C,E,A,C", allow_hyphen_values = true, value_parser = delta)]
    pub delta: Values,
    /// A protocol that it calls for; may be repeated
    #[arg(long = "protocol", value_name = "NAME")]
    pub protocols: Vec<String>,
}

impl Operation for AddPattern {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: meshnode_session::Effect = meshnode_session::Effect::Adds;
    type Output = Pattern;

    fn run(self, session: &mut Checked<Self>) -> Result<Pattern> {
        let effect = Effect { delta: self.delta, protocols: self.protocols };
        let pattern =
            Pattern { name: names::checked(&self.name.to_lowercase())?, regex: self.regex, effect };
        session.write_as_agent(|writer, lens| Ok(Patterns::add(writer, lens.agent, &pattern)?))?;
        Ok(pattern)
    }
}

/// Lists the patterns that were added, in the order that they are tried.
pub struct ListPatterns;

impl Operation for ListPatterns {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: meshnode_session::Effect = meshnode_session::Effect::Reads;
    type Output = Vec<Pattern>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Pattern>> {
        session.as_agent(|view, lens| Ok(Patterns::of(view, lens.agent)?.0))
    }
}

/// Removes a pattern.
#[derive(Debug, clap::Args)]
pub struct RemovePattern {
    /// Its name
    pub name: String,
}

impl Operation for RemovePattern {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: meshnode_session::Effect = meshnode_session::Effect::Changes;
    type Output = Pattern;

    fn run(self, session: &mut Checked<Self>) -> Result<Pattern> {
        session.write_as_agent(|writer, lens| {
            let pattern = Noun::new("pattern").added_by("identity pattern add").find(
                &self.name,
                Patterns::of(writer, lens.agent)?.0,
                |pattern| &pattern.name,
            )?;
            Patterns::remove(writer, lens.agent, pattern.name.clone())?;
            Ok(pattern)
        })
    }
}
