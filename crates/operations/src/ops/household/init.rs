//! Founding a household, and handing over its recovery phrase.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use meshnode_error::{Error, Result};
use meshnode_identity::{Agent, key};
use meshnode_memory::Stack;
use meshnode_mesh::Joining;
use meshnode_proto::{DeviceId, HouseholdId};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, names};
use meshnode_store::{Phrase, Store, View, Writer};
use schemars::JsonSchema;
use serde::Serialize;

use crate::registry;

/// The local record that keeps the phrase until the owner has it.
const PHRASE: (&str, &str) = ("node", "recovery phrase");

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
    /// The 24 words. The home keeps them until [`DiscardPhrase`].
    pub recovery_phrase: String,
}

impl Operation for Init {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Founded;

    fn run(self, session: &mut Checked<Self>) -> Result<Founded> {
        let agent = names::checked(
            self.name.as_ref().or(session.caller().agent.as_ref()).map_or("assistant", |name| name),
        )?;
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
                Ok::<_, Error>(writer.put_local(PHRASE.0, PHRASE.1, &recovery_phrase)?)
            },
        )?;
        let device_id = store.key().id();
        session.use_store(store);
        session.home.drop_keys_before(device_id)?;
        // Starting a household is a change of mind about any other that the home asked to join.
        if let Some(joining) = Joining::pending(&session.home)? {
            joining.close(&session.home)?;
        }
        Ok(Founded {
            household: phrase.root().household(),
            device,
            device_id,
            agent,
            recovery_phrase,
        })
    }
}

pub(crate) fn kept_phrase(view: &View) -> Result<Option<String>> {
    Ok(view.local(PHRASE.0, PHRASE.1)?)
}

pub(crate) fn drop_phrase(writer: &Writer) -> Result<()> {
    writer.delete_local(PHRASE.0, PHRASE.1)?;
    Ok(writer.scrub_afterwards()?)
}

/// The recovery phrase, if the owner has not taken it yet.
pub struct KeptPhrase;

impl Operation for KeptPhrase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Option<String>;

    fn run(self, session: &mut Checked<Self>) -> Result<Option<String>> {
        session.read(kept_phrase)
    }
}

/// Destroys this device's copy of the phrase, once the owner has been shown it.
pub struct DiscardPhrase;

impl Operation for DiscardPhrase {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = ();

    fn run(self, session: &mut Checked<Self>) -> Result<()> {
        session.write(|writer| drop_phrase(writer))
    }
}

/// Reads the recovery phrase from `file`, or from standard input for `-`.
pub fn read_phrase(file: &Path) -> Result<Phrase> {
    let read = || {
        let input: Box<dyn Read> =
            if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
        io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(input.take(64 << 10)))
    };
    Ok(read().map_err(meshnode_store::Error::at(file))?.parse()?)
}
