//! The household's agents, and where they are running.

use std::{collections::BTreeSet, path::PathBuf};

use meshnode_error::{Class, Explain, Result};
use meshnode_identity::{
    Agent,
    blueprint::{Blueprint, Content, Sort},
    did,
    key::Keyring,
    persona::{ModelTier, Persona, Profile, Switch},
    team::{Member, Team},
};
use meshnode_memory::{Stack, mask_all, timestamp};
use meshnode_proto::{EntityId, Time};
use meshnode_session::{
    Authority, Checked, Effect, HomeNotReady, Operation, Scoping, Session, enrol,
    names::{self, Names},
    scope::AGENT,
};
use meshnode_store::Writer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parsers::one_of;
use crate::control;

/// Makes the agent that `member` describes, or brings an existing one into line with it.
fn install(writer: &mut Writer, member: Member) -> Result<()> {
    // The first agent to arrive would otherwise be taken for the default.
    if Agent::all(writer)?.is_empty() {
        return Err(HomeNotReady::NotSyncedYet.into());
    }
    let agent = enrol(writer, &member.name)?;
    // Adding a retired agent brings it back. One that never retired needs no such mark.
    let retired = Persona::of(writer, agent)?.profile.retired.map(|_| false);
    Persona::describe(writer, agent, Profile { retired, ..member.profile })?;
    for stack in member.stacks {
        Stack::ensure(writer, agent, &names::for_stack(&stack)?)?;
    }
    for content in member.blueprints {
        install_blueprint(writer, agent, content)?;
    }
    Ok(())
}

/// Installs a soul or a skill for `agent`. A soul is also put on.
fn install_blueprint(writer: &mut Writer, agent: EntityId, mut content: Content) -> Result<()> {
    mask_all([&mut content.summary, &mut content.text]);
    let is_soul = content.sort == Sort::Soul;
    let (id, _) = Blueprint::install(writer, agent, content)?;
    if is_soul && Persona::of(writer, agent)?.soul != Some(id) {
        let switch =
            Switch { soul: Some(id), reason: "team blueprint".to_owned(), time: writer.now() };
        Persona::switch(writer, agent, &switch)?;
    }
    Ok(())
}

/// Lists the agents.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct Agents {
    /// Include the retired ones
    #[arg(long)]
    #[serde(default)]
    pub retired: bool,
}

/// One agent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AgentEntry {
    /// Its name.
    pub name: String,
    /// Its id.
    pub id: EntityId,
    /// Whether it is the one that acts when none is named.
    pub default: bool,
    /// Its did:key.
    pub did: Option<String>,
    /// Its OpenPGP fingerprint.
    pub fingerprint: Option<String>,
    /// Its role and model tier, which a privacy context is not shown.
    #[serde(flatten)]
    pub profile: Profile,
    /// When it was created.
    #[serde(serialize_with = "timestamp::rfc3339")]
    #[schemars(with = "String")]
    pub created: Time,
    /// The devices on which a client is acting as it. Only a running daemon can tell of the others.
    pub running: Vec<String>,
}

impl Operation for Agents {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Vec<AgentEntry>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<AgentEntry>> {
        let daemon = control::status(&session.home)?;
        let mut agents_by_device = daemon.map(|daemon| daemon.network.attended).unwrap_or_default();
        let running_here = session.home.attended();
        let is_in_context = session.caller().context.is_some();
        session.read(|view| {
            agents_by_device.insert(view.device, running_here.into_iter().collect());
            let names = Names::of(view)?;
            let mut entries = Vec::new();
            for (index, (id, agent)) in Agent::all(view)?.into_iter().enumerate() {
                let profile = Persona::of(view, id)?.profile;
                if profile.retired == Some(true) && !self.retired {
                    continue;
                }
                let ring = Keyring::of(view, id)?;
                let key = ring.current().ok().map(|held| &held.key.public);
                let running = agents_by_device.iter().filter(|(_, agents)| agents.contains(&id));
                entries.push(AgentEntry {
                    name: agent.name,
                    id,
                    default: index == 0,
                    did: key.map(|key| did::of_key(key.key)).transpose()?,
                    fingerprint: key.map(|key| key.fingerprint.clone()),
                    profile: if is_in_context { Profile::default() } else { profile },
                    created: agent.created,
                    running: running.map(|(&device, _)| names.get(device)).collect(),
                });
            }
            Ok(entries)
        })
    }
}

/// The agent called `name`, retired or not.
fn find_agent(session: &mut Session, name: &str) -> Result<AgentEntry> {
    let agents = session.call(Agents { retired: true })?;
    Ok(AGENT.find(name, agents, |agent| &agent.name)?)
}

/// Makes an agent, with a stack and a key of its own, or changes what is said of one.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct AddAgent {
    /// Its name
    pub name: String,
    /// Its part in the team
    #[arg(long, value_name = "TEXT")]
    pub role: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// The sort of model that it works with
    #[arg(long, ignore_case = true, value_parser = one_of::<ModelTier>(&ModelTier::NAMES))]
    pub tier: Option<ModelTier>,
    /// One model, by name
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
}

impl Operation for AddAgent {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = AgentEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<AgentEntry> {
        let Self { name, role, description, tier, model } = self;
        let profile = Profile { role, description, tier, model, retired: None };
        session.write(|writer| {
            install(writer, Member { name: name.clone(), profile, ..Member::default() })
        })?;
        find_agent(session, &name)
    }
}

/// Leaves an agent out of lists. All that it has stays, and adding it again brings it back.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct RetireAgent {
    /// Its name
    pub name: String,
}

/// The agent to be retired is the one that acts when none is named.
#[derive(Debug, thiserror::Error)]
#[error("the first agent is the default, and cannot be retired")]
struct CannotRetireDefault;

impl Explain for CannotRetireDefault {
    fn class(&self) -> Class {
        Class::Refused
    }
}

impl Operation for RetireAgent {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = AgentEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<AgentEntry> {
        let agent = find_agent(session, &self.name)?;
        if agent.default {
            return Err(CannotRetireDefault.into());
        }
        let retired = Profile { retired: Some(true), ..Profile::default() };
        session.write(|writer| Ok(Persona::describe(writer, agent.id, retired)?))?;
        find_agent(session, &self.name)
    }
}

/// Makes all the agents of a team blueprint, or none. Those that exist are brought into line with it.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct AddTeam {
    /// The blueprint, in YAML or JSON
    #[schemars(extend("x-path" = true))]
    pub file: PathBuf,
}

/// A team.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TeamMade {
    /// Its agents.
    pub agents: Vec<AgentEntry>,
    /// What the blueprint says that has no effect here.
    pub ignored: BTreeSet<String>,
}

impl Operation for AddTeam {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = TeamMade;

    fn run(self, session: &mut Checked<Self>) -> Result<TeamMade> {
        let Team { members, ignored } = Team::read(&self.file)?;
        let names: BTreeSet<_> = members.iter().map(|member| member.name.to_lowercase()).collect();
        session
            .write(|writer| members.into_iter().try_for_each(|member| install(writer, member)))?;
        let mut agents = session.call(Agents::default())?;
        agents.retain(|agent| names.contains(&agent.name.to_lowercase()));
        Ok(TeamMade { agents, ignored })
    }
}
