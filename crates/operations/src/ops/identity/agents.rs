//! The household's agents, and where they are running.

use std::{collections::BTreeSet, path::PathBuf};

use meshnode_error::Result;
use meshnode_identity::{
    Agent,
    blueprint::{Blueprint, Sort},
    did,
    key::{self, Keyring},
    persona::{ModelTier, Persona, Profile, Switch},
    team::{Member, Team},
};
use meshnode_memory::{Stack, timestamp};
use meshnode_proto::{EntityId, Time};
use meshnode_session::{
    Authority, Checked, Effect, HomeNotReady, Operation, Scoping, Session,
    names::{self, Names},
};
use meshnode_store::Writer;
use schemars::JsonSchema;
use serde::Serialize;

use super::one_of;
use crate::{Legacy, control, ops::mask};

/// The agent called `name`, with its first stack and a key. Whatever it lacks is made.
pub(crate) fn enrol(writer: &mut Writer, name: &str) -> Result<EntityId> {
    let agent = Agent::ensure(writer, &names::checked(name)?)?;
    if Stack::of(writer, agent)?.is_empty() {
        Stack::ensure(writer, agent, Stack::FIRST)?;
    }
    if Keyring::of(writer, agent)?.0.is_empty() {
        key::rotate(writer, agent, &[], None)?;
    }
    Ok(agent)
}

fn install(writer: &mut Writer, member: Member) -> Result<()> {
    // The first agent to arrive would otherwise be taken for the default.
    Agent::all(writer)?.first().ok_or(HomeNotReady::NotCloned)?;
    let agent = enrol(writer, &member.name)?;
    let retired = Persona::of(writer, agent)?.profile.retired.map(|_| false);
    Persona::describe(writer, agent, Profile { retired, ..member.profile })?;
    for stack in member.stacks {
        Stack::ensure(writer, agent, &names::for_stack(&stack)?)?;
    }
    for mut content in member.blueprints {
        mask([&mut content.summary, &mut content.text]);
        let is_soul = content.sort == Sort::Soul;
        let soul = Some(Blueprint::install(writer, agent, content)?.0);
        if is_soul && Persona::of(writer, agent)?.soul != soul {
            let switch = Switch { soul, reason: "team blueprint".to_owned(), time: writer.now() };
            Persona::switch(writer, agent, &switch)?;
        }
    }
    Ok(())
}

/// Lists the agents.
#[derive(Debug, Default, clap::Args)]
pub struct Agents {
    /// Include the retired ones
    #[arg(long)]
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
        let mut attended = control::status(&session.home)?
            .map(|daemon| daemon.network.attended)
            .unwrap_or_default();
        let (own, is_in_context) = (session.home.attended(), session.caller().context.is_some());
        session.read(|view| {
            attended.insert(view.device, own.into_iter().collect());
            let (names, mut entries) = (Names::of(view)?, Vec::new());
            for (rank, (id, Agent { name, created, .. })) in
                Agent::all(view)?.into_iter().enumerate()
            {
                let (profile, ring) = (Persona::of(view, id)?.profile, Keyring::of(view, id)?);
                if profile.retired == Some(true) && !self.retired {
                    continue;
                }
                let key = ring.current().ok().map(|held| &held.key.public);
                let running = attended.iter().filter(|(_, agents)| agents.contains(&id));
                entries.push(AgentEntry {
                    name,
                    id,
                    default: rank == 0,
                    did: key.map(|key| did::of_key(key.key)).transpose()?,
                    fingerprint: key.map(|key| key.fingerprint.clone()),
                    profile: if is_in_context { Profile::default() } else { profile },
                    created,
                    running: running.map(|(&device, _)| names.get(device)).collect(),
                });
            }
            Ok(entries)
        })
    }
}

fn entry(session: &mut Session, name: &str) -> Result<AgentEntry> {
    Ok(meshnode_session::scope::AGENT.find(
        name,
        session.call(Agents { retired: true })?,
        |agent| &agent.name,
    )?)
}

/// Makes an agent, with a stack and a key of its own, or changes what is said of one.
#[derive(Debug, Default, clap::Args)]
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
        entry(session, &name)
    }
}

/// Leaves an agent out of lists. All that it has stays, and adding it again brings it back.
#[derive(Debug, clap::Args)]
pub struct RetireAgent {
    /// Its name
    pub name: String,
}

impl Operation for RetireAgent {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = AgentEntry;

    fn run(self, session: &mut Checked<Self>) -> Result<AgentEntry> {
        let agent = entry(session, &self.name)?;
        if agent.default {
            return Err(Legacy::Cannot(
                "the first agent is the default, and cannot be retired".into(),
            )
            .into());
        }
        let retired = Profile { retired: Some(true), ..Profile::default() };
        session.write(|writer| Ok(Persona::describe(writer, agent.id, retired)?))?;
        entry(session, &self.name)
    }
}

/// Makes all the agents of a team blueprint, or none. Those that exist are brought into line with it.
#[derive(Debug, clap::Args)]
pub struct AddTeam {
    /// The blueprint, in YAML or JSON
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
        let names = BTreeSet::from_iter(members.iter().map(|member| member.name.to_lowercase()));
        session
            .write(|writer| members.into_iter().try_for_each(|member| install(writer, member)))?;
        let mut agents = session.call(Agents::default())?;
        agents.retain(|agent| names.contains(&agent.name.to_lowercase()));
        Ok(TeamMade { agents, ignored })
    }
}
