//! Founding a household.

use meshnode_error::Result;
use meshnode_identity::{Agent, key};
use meshnode_memory::Stack;
use meshnode_mesh::Joining;
use meshnode_proto::{DeviceId, HouseholdId};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, kept_phrase, names};
use meshnode_store::{Phrase, Store};
use schemars::JsonSchema;
use serde::Serialize;

use crate::registry;

/// The first agent's name, if none is given.
const DEFAULT_AGENT: &str = "assistant";

/// Creates a household, with this device and a first agent.
#[derive(Debug, Default, clap::Args)]
pub struct Init {
    /// The first agent's name [default: assistant]
    #[arg(long, value_name = "AGENT")]
    pub name: Option<String>,
    /// This device's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
}

/// A new household.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Founded {
    /// Its id.
    pub household: HouseholdId,
    /// This device's name.
    pub device: String,
    /// This device's id.
    pub device_id: DeviceId,
    /// The first agent's name.
    pub agent: String,
    /// The 24 words. The home keeps them until [`DiscardPhrase`](super::DiscardPhrase).
    pub recovery_phrase: String,
}

impl Operation for Init {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Founded;

    fn run(self, session: &mut Checked<Self>) -> Result<Founded> {
        let chosen_agent = self.name.as_deref().or(session.caller().agent.as_deref());
        let agent = names::checked(chosen_agent.unwrap_or(DEFAULT_AGENT))?;
        let stack = names::checked(session.caller().stack.as_deref().unwrap_or(Stack::FIRST))?;
        let device = names::for_new_device(self.device.as_deref())?;
        let phrase = Phrase::generate(&mut session.ambient.rng);
        let recovery_phrase = phrase.to_string();
        let store = Store::found(
            session.home.clone(),
            registry(),
            session.ambient.fork(),
            &phrase,
            device.clone(),
            |writer| {
                let agent = Agent::ensure(writer, &agent)?;
                Stack::ensure(writer, agent, &stack)?;
                key::rotate(writer, agent, &[], Some(&phrase.root()))?;
                kept_phrase::keep(writer, &recovery_phrase)
            },
        )?;
        let device_id = store.key().id();
        session.use_store(store);
        session.home.drop_keys_before(device_id)?;
        // Starting a household is a change of mind about any other that the home asked to join.
        Joining::cancel(&session.home)?;
        Ok(Founded {
            household: phrase.root().household(),
            device,
            device_id,
            agent,
            recovery_phrase,
        })
    }
}
