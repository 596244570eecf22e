//! How far an agent is set up: five pillars, and the stage that they add up to.

use meshnode_error::Result;
use meshnode_identity::{
    Error as IdentityError,
    bond::{Bond, BondState},
    key::Keyring,
};
use meshnode_memory::{Lens, Reader};
use meshnode_proto::{Time, millis::DAY};
use meshnode_store::{DeviceKey, Incident, View};
use schemars::JsonSchema;
use serde::Serialize;

/// The name of a stage of set-up. It says nothing of what an agent is or feels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SetUp {
    /// No pillar is active.
    Dormant,
    /// Some pillars are active.
    Awakening,
    /// Identity, memory and trust are active.
    Conscious,
    /// Identity, memory, trust and sync are active.
    Singular,
}

/// How well a pillar stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strength {
    /// It is not set up.
    Missing,
    /// It is set up, but needs attention.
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
    /// Why it stands so.
    pub detail: String,
    /// The command that would help.
    pub next: Option<&'static str>,
}

/// What the rest of a status has found out.
pub(crate) struct Facts {
    /// This device's keys.
    pub openers: Vec<DeviceKey>,
    pub now: Time,
    /// Whether the recovery phrase is still on this device.
    pub keeps_phrase: bool,
    /// Whether so many erases are held back that it is an alert.
    pub holds_back_erases: bool,
    /// How many other members are known to hold the log.
    pub peers: usize,
    /// Whether another member or a backup holds the log.
    pub has_second_copy: bool,
}

/// A [`Pillar`] without its name.
struct Finding {
    state: Strength,
    detail: String,
    next: Option<&'static str>,
}

impl Finding {
    fn active(detail: impl Into<String>) -> Self {
        Self { state: Strength::Active, detail: detail.into(), next: None }
    }

    fn degraded(detail: &str, next: &'static str) -> Self {
        Self { state: Strength::Degraded, detail: detail.to_owned(), next: Some(next) }
    }

    fn missing(detail: &str, next: &'static str) -> Self {
        Self { state: Strength::Missing, detail: detail.to_owned(), next: Some(next) }
    }

    fn is_active(&self) -> bool {
        self.state == Strength::Active
    }
}

/// What was found of each pillar.
struct Findings {
    identity: Finding,
    memory: Finding,
    trust: Finding,
    security: Finding,
    sync: Finding,
}

impl Findings {
    fn of(view: &View, lens: &Lens, facts: &Facts) -> Result<Self> {
        let memory = memory(view, lens, facts)?;
        let trust = trust(view, lens)?;
        if !view.membership.is_member(view.device) {
            let removed = || Finding::degraded("this device was removed", "meshnode join TICKET");
            return Ok(Self {
                identity: removed(),
                memory,
                trust,
                security: removed(),
                sync: removed(),
            });
        }
        Ok(Self {
            identity: identity(view, lens, facts)?,
            memory,
            trust,
            security: security(view, facts)?,
            sync: sync(view, facts),
        })
    }

    /// The findings on a device that the household's events have not reached yet.
    fn before_first_sync() -> Self {
        let absent = || Finding::missing("nothing has arrived", "meshnode sync");
        Self {
            identity: absent(),
            memory: absent(),
            trust: absent(),
            security: absent(),
            sync: absent(),
        }
    }

    fn stage(&self) -> SetUp {
        let Self { identity, memory, trust, security, sync } = self;
        if identity.is_active() && memory.is_active() && trust.is_active() {
            if sync.is_active() { SetUp::Singular } else { SetUp::Conscious }
        } else if [identity, memory, trust, security, sync].into_iter().any(Finding::is_active) {
            SetUp::Awakening
        } else {
            SetUp::Dormant
        }
    }

    fn into_pillars(self) -> Vec<Pillar> {
        let pillar = |name, Finding { state, detail, next }| Pillar { name, state, detail, next };
        vec![
            pillar("identity", self.identity),
            pillar("memory", self.memory),
            pillar("trust", self.trust),
            pillar("security", self.security),
            pillar("sync", self.sync),
        ]
    }
}

fn identity(view: &View, lens: &Lens, facts: &Facts) -> Result<Finding> {
    let ring = Keyring::of(view, lens.agent)?;
    Ok(match ring.unlock(&facts.openers) {
        Ok((held, _)) => Finding::active(&held.key.public.fingerprint),
        Err(IdentityError::NoKey) => Finding::missing("no key yet", "meshnode identity show"),
        Err(IdentityError::KeyExposed) => {
            Finding::degraded("a removed device has its key", "meshnode identity rotate")
        }
        Err(IdentityError::NotSealed) => {
            Finding::degraded("its secret key has not arrived", "meshnode sync")
        }
        Err(error) => return Err(error.into()),
    })
}

fn memory(view: &View, lens: &Lens, facts: &Facts) -> Result<Finding> {
    Ok(match Reader::new(view, lens, facts.now).count()? {
        0 => Finding::missing("nothing is remembered", "meshnode remember TEXT"),
        count => Finding::active(format!("{count} in view")),
    })
}

fn trust(view: &View, lens: &Lens) -> Result<Finding> {
    Ok(match Bond::state(view, lens.agent)? {
        BondState::Missing => {
            Finding::missing("no bond", "meshnode bond record --depth 1 --trust 0.5 --warmth 0.5")
        }
        BondState::Degraded => {
            Finding::degraded("the agent has not signed the bond", "meshnode bond record")
        }
        BondState::Active => Finding::active("the agent has signed the bond"),
        BondState::Entangled => {
            Finding::active("entangled: the agent and the owner have signed the bond")
        }
    })
}

fn security(view: &View, facts: &Facts) -> Result<Finding> {
    let has_recent_forgery = view
        .incidents()?
        .iter()
        .any(|tally| tally.incident == Incident::Forged && facts.now < tally.last.plus(DAY));
    Ok(if facts.holds_back_erases || has_recent_forgery {
        Finding::degraded("there are alerts", "meshnode audit --alerts")
    } else if facts.keeps_phrase {
        Finding::degraded("the recovery phrase is still on this device", "meshnode phrase")
    } else {
        Finding::active("the log is signed and encrypted")
    })
}

fn sync(view: &View, facts: &Facts) -> Finding {
    if facts.peers > 0 {
        Finding::active(format!("{} devices hold the log", facts.peers + 1))
    } else if view.membership.members().count() > 1 {
        Finding::degraded("no other device has been heard from", "meshnode sync")
    } else if facts.has_second_copy {
        Finding::degraded("there is a backup, but no other device", "meshnode invite")
    } else {
        Finding::missing("no other device", "meshnode invite")
    }
}

/// The pillars of the agent of `lens`, which is `None` until the household's events have arrived.
pub(crate) fn pillars(
    view: &View,
    lens: Option<&Lens>,
    facts: &Facts,
) -> Result<(SetUp, Vec<Pillar>)> {
    let findings = match lens {
        Some(lens) => Findings::of(view, lens, facts)?,
        None => Findings::before_first_sync(),
    };
    Ok((findings.stage(), findings.into_pillars()))
}

#[test]
fn the_stage_rises_with_the_pillars_and_does_not_need_security() {
    let mut findings = Findings::before_first_sync();
    assert_eq!(findings.stage(), SetUp::Dormant);
    findings.identity = Finding::active("");
    findings.memory = Finding::active("");
    assert_eq!(findings.stage(), SetUp::Awakening);
    findings.trust = Finding::active("");
    assert_eq!(findings.stage(), SetUp::Conscious);
    findings.sync = Finding::active("");
    assert_eq!(findings.stage(), SetUp::Singular);
}
