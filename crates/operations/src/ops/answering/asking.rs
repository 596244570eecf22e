//! Having the agent answer a message.

use meshnode_consciousness::{models::ModelRequest, turn::Question};
use meshnode_error::Result;
use meshnode_inference::{Privacy, Tier};
use meshnode_session::{Authority, Checked, Effect, Operation, Reach};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answered, Listener};
use crate::{HOST, entry::at_most_one, ops::from_text};

/// A caller's choice of which models may answer.
#[derive(Debug, Clone, Default, clap::Args, Deserialize, JsonSchema)]
pub struct Choice {
    /// Ask this model, and no other; may be repeated [default: by the route]
    #[arg(long = "model", value_name = "NAME", conflicts_with = "tier")]
    #[serde(default)]
    #[schemars(extend("x-alias" = "model"))]
    pub models: Vec<String>,
    /// Route it as fast, code, reason, nuance or local [default: by its words]
    #[arg(long)]
    #[serde(default, deserialize_with = "from_text::optional")]
    #[schemars(with = "Option<String>")]
    pub tier: Option<Tier>,
    /// Let only the household's own models have it, and the rest of its conversation
    #[arg(long)]
    #[serde(default)]
    pub local_only: bool,
    /// Likewise, and only models on this very device
    #[arg(long)]
    #[serde(default)]
    pub this_device: bool,
}

impl Choice {
    /// How far this choice lets a message go.
    pub fn privacy(&self) -> Privacy {
        if self.this_device {
            Privacy::ThisDevice
        } else if self.local_only || self.tier == Some(Tier::Local) {
            Privacy::LocalOnly
        } else {
            Privacy::Open
        }
    }

    /// Fails if both models and a tier are named.
    pub(crate) fn check(&self) -> Result<()> {
        Ok(at_most_one(&[("models", !self.models.is_empty()), ("tier", self.tier.is_some())])?)
    }

    /// The same choice, as the runtime takes it.
    pub(crate) fn request(&self) -> ModelRequest {
        ModelRequest { names: self.models.clone(), tier: self.tier, privacy: self.privacy() }
    }
}

/// Has the agent answer, with what it remembers. The exchange is recorded only once it is whole.
#[derive(Debug, Clone, Default, clap::Args, Deserialize, JsonSchema)]
pub struct Ask {
    /// The message; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Go on with the conversation of this name, or start it [default: it stands alone]
    #[arg(long, value_name = "NAME")]
    pub conversation: Option<String>,
    /// Which models may answer.
    #[command(flatten)]
    #[serde(flatten)]
    pub choice: Choice,
    /// Ask two models at once, or all that are named, and compare their answers
    #[arg(long)]
    #[serde(default)]
    pub consensus: bool,
    /// Send and keep what looks like a credential as it is
    #[arg(long)]
    #[serde(default)]
    pub unmasked: bool,
}

/// An [`Ask`] whose caller follows the answer as it comes, and may lend the model tools.
pub struct Asking<'a> {
    /// What is asked.
    pub ask: Ask,
    /// Whether a person is waiting for it, so that no budget applies.
    pub is_attended: bool,
    /// Told of the answer as it comes.
    pub listener: &'a mut dyn Listener,
}

impl Operation for Asking<'_> {
    const AUTHORITY: Authority = Authority::Agent;
    // The listener's tools may change memories.
    const EFFECT: Effect = Effect::Changes;
    const REACH: Reach = Reach::Model;
    type Output = Answered;

    fn run(self, session: &mut Checked<Self>) -> Result<Answered> {
        let Ask { text, conversation, choice, consensus, unmasked } = self.ask;
        let question = Question {
            text,
            conversation,
            models: choice.request(),
            consensus,
            unmasked,
            is_attended: self.is_attended,
        };
        let asked = question.ask(session, HOST, self.listener)?;
        Answered::of(session, asked)
    }
}

impl Operation for Ask {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    const REACH: Reach = Reach::Model;
    type Output = Answered;

    fn run(self, session: &mut Checked<Self>) -> Result<Answered> {
        self.choice.check()?;
        session.call(Asking { ask: self, is_attended: false, listener: &mut () })
    }
}
