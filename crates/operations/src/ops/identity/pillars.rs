//! How far an agent is set up: five pillars, and the stage that they add up to.

use meshnode_error::Result;
use meshnode_identity::{
    Error as IdentityError,
    bond::{Bond, BondState},
    key::Keyring,
};
use meshnode_memory::{Lens, Reader};
use meshnode_proto::Time;
use meshnode_store::{DeviceKey, Incident, View};
use schemars::JsonSchema;
use serde::Serialize;

const DAY: i64 = 24 * 60 * 60 * 1000;

/// The name of a stage of set-up. It says nothing of what an agent is or feels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SetUp {
    /// No pillar is active.
    Dormant,
    /// Some are.
    Awakening,
    /// Identity, memory and trust are.
    Conscious,
    /// Sync is too.
    Singular,
}

/// How well a pillar stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strength {
    /// It is not set up.
    Missing,
    /// It is, but needs attention.
    Degraded,
    /// It works.
    Active,
}

/// One pillar.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Pillar {
    /// `identity`, `memory`, `trust`, `security` or `sync`.
    pub name: &'static str,
    /// How well it stands.
    pub state: Strength,
    /// Why.
    pub detail: String,
    /// The command that would help.
    pub next: Option<&'static str>,
}

/// What the rest of a status has found out.
pub(crate) struct Facts {
    pub openers: Vec<DeviceKey>,
    pub now: Time,
    pub keeps_phrase: bool,
    pub holds_back_erases: bool,
    /// How many other members are known to hold the log.
    pub peers: usize,
    pub has_second_copy: bool,
}

type Finding = (Strength, String, Option<&'static str>);

fn lacking(state: Strength, detail: &str, next: &'static str) -> Finding {
    (state, detail.to_owned(), Some(next))
}

fn active(detail: impl ToString) -> Finding {
    (Strength::Active, detail.to_string(), None)
}

fn findings(view: &View, lens: &Lens, facts: &Facts) -> Result<[Finding; 5]> {
    use Strength::{Degraded, Missing};
    let (ring, is_member) =
        (Keyring::of(view, lens.agent)?, view.membership.is_member(view.device));
    let removed = || lacking(Degraded, "this device was removed", "meshnode join TICKET");
    let identity = match ring.unlock(&facts.openers) {
        _ if !is_member => removed(),
        Ok((held, _)) => active(&held.key.public.fingerprint),
        Err(IdentityError::NoKey) => lacking(Missing, "no key yet", "meshnode identity show"),
        Err(IdentityError::KeyExposed) => {
            lacking(Degraded, "a removed device has its key", "meshnode identity rotate")
        }
        Err(IdentityError::NotSealed) => {
            lacking(Degraded, "its secret key has not arrived", "meshnode sync")
        }
        Err(error) => return Err(error.into()),
    };
    let memory = match Reader::new(view, lens, facts.now).count()? {
        0 => lacking(Missing, "nothing is remembered", "meshnode remember TEXT"),
        count => active(format!("{count} in view")),
    };
    let trust = match Bond::state(view, lens.agent)? {
        BondState::Missing => {
            lacking(Missing, "no bond", "meshnode bond record --depth 1 --trust 0.5 --warmth 0.5")
        }
        BondState::Degraded => {
            lacking(Degraded, "the agent has not signed the bond", "meshnode bond record")
        }
        BondState::Active => active("the agent has signed the bond"),
        BondState::Entangled => active("entangled: the agent and the owner have signed the bond"),
    };
    let is_forged = view
        .incidents()?
        .iter()
        .any(|it| it.incident == Incident::Forged && facts.now < it.last.plus(DAY));
    let security = match () {
        () if !is_member => removed(),
        () if facts.holds_back_erases || is_forged => {
            lacking(Degraded, "there are alerts", "meshnode audit --alerts")
        }
        () if facts.keeps_phrase => {
            lacking(Degraded, "the recovery phrase is still on this device", "meshnode phrase")
        }
        () => active("the log is signed and encrypted"),
    };
    let sync = match facts.peers {
        _ if !is_member => removed(),
        0 if view.membership.members().count() > 1 => {
            lacking(Degraded, "no other device has been heard from", "meshnode sync")
        }
        0 if facts.has_second_copy => {
            lacking(Degraded, "there is a backup, but no other device", "meshnode invite")
        }
        0 => lacking(Missing, "no other device", "meshnode invite"),
        peers => active(format!("{} devices hold the log", peers + 1)),
    };
    Ok([identity, memory, trust, security, sync])
}

/// The pillars of the agent of `lens`, which is `None` until the household's events have arrived.
pub(crate) fn pillars(
    view: &View,
    lens: Option<&Lens>,
    facts: &Facts,
) -> Result<(SetUp, Vec<Pillar>)> {
    let absent =
        || [(); 5].map(|()| lacking(Strength::Missing, "nothing has arrived", "meshnode sync"));
    let findings = lens.map(|lens| findings(view, lens, facts)).transpose()?.unwrap_or_else(absent);
    let stage = match findings.each_ref().map(|(state, ..)| *state == Strength::Active) {
        [true, true, true, _, true] => SetUp::Singular,
        [true, true, true, ..] => SetUp::Conscious,
        [false, false, false, false, false] => SetUp::Dormant,
        _ => SetUp::Awakening,
    };
    let named = ["identity", "memory", "trust", "security", "sync"].into_iter().zip(findings);
    Ok((
        stage,
        named.map(|(name, (state, detail, next))| Pillar { name, state, detail, next }).collect(),
    ))
}
