//! The agent's DIDs, its card, and how far they are published.

use std::{
    fs,
    path::{Path, PathBuf},
};

use meshnode_error::Result;
use meshnode_identity::{
    Agent, Error as IdentityError,
    card::Card,
    did::{self, Policy, Tier},
    key::Keyring,
};
use meshnode_memory::Lens;
use meshnode_proto::EntityId;
use meshnode_session::{AccessError, Authority, Checked, Effect, Operation, Session};
use meshnode_store::{DeviceKey, Error as StoreError, Home, View};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::{ReadyKey, one_of, outside_context};
use crate::Legacy;

const DOCUMENT: &str = "did.json";
const KEY: &str = "key.asc";

/// Where this device writes the files of `tier`, unless it is told another folder.
fn own_folder(home: &Home, tier: Tier) -> PathBuf {
    home.path().join("published").join(tier.to_string())
}

/// One DID, with its document.
#[derive(Debug, Serialize, JsonSchema)]
pub struct DidShown {
    /// The DID.
    pub did: String,
    /// Its tier.
    pub tier: Tier,
    /// Its document.
    pub document: Json,
}

/// The DID that `agent` has in `tier`, or else in the furthest that its policy allows.
fn shown(
    view: &View,
    (agent, name): (EntityId, &str),
    tier: Option<Tier>,
    openers: &[DeviceKey],
) -> Result<DidShown> {
    let policy = Policy::of(view, agent)?;
    let tier = tier.unwrap_or(policy.tier);
    if tier == Tier::Private {
        let key = Keyring::of(view, agent)?.current()?.key.public.key;
        return Ok(DidShown { did: did::of_key(key)?, tier, document: did::key_document(key)? });
    }
    let did = policy.web_did(view, &Policy::slug(agent, name), tier)?;
    Ok(DidShown {
        document: did::web_document(&did, &Card::of(view, agent, openers, false)?)?,
        did,
        tier,
    })
}

/// The mesh document of the agent whose `slug` is given, if its policy allows one.
pub fn mesh_document(session: &mut Session, slug: &str) -> Result<DidShown> {
    session.store()?;
    let openers = session.home.keys()?;
    session.read(|view| {
        let found = Agent::all(view)?
            .into_iter()
            .find(|(id, agent)| Policy::slug(*id, &agent.name) == slug);
        let (id, agent) = found.ok_or(Legacy::NoSuchPath)?;
        shown(view, (id, &agent.name), Some(Tier::Mesh), &openers)
    })
}

/// Gives one of the agent's DIDs, with its document.
#[derive(Debug, Default, clap::Args)]
pub struct ShowDid {
    /// private for the did:key, or mesh or public for a did:web [default: the policy's]
    #[arg(long, ignore_case = true, value_parser = one_of::<Tier>(&Tier::NAMES))]
    pub tier: Option<Tier>,
}

impl Operation for ShowDid {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = DidShown;

    fn run(self, session: &mut Checked<Self>) -> Result<DidShown> {
        session.store()?;
        let openers = session.home.keys()?;
        session
            .as_agent(|view, lens| shown(view, (lens.agent, &lens.agent_name), self.tier, &openers))
    }
}

/// Gives the card by which another household adds the agent as a contact.
pub struct IdentityCard;

impl Operation for IdentityCard {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Card;

    fn run(self, session: &mut Checked<Self>) -> Result<Card> {
        session.store()?;
        let openers = session.home.keys()?;
        session.as_agent(|view, lens| {
            outside_context(lens, "the card, which names devices")?;
            Ok(Card::of(view, lens.agent, &openers, true)?)
        })
    }
}

/// Shows or changes how far the agent's DID may be published. An agent may only narrow that.
#[derive(Debug, Default, clap::Args)]
pub struct DidPolicy {
    /// The furthest that it may go
    #[arg(ignore_case = true, value_parser = one_of::<Tier>(&Tier::NAMES))]
    pub tier: Option<Tier>,
    /// The site that will host the public document, such as example.org
    #[arg(long, value_name = "SITE")]
    pub domain: Option<String>,
    /// The name by which your own network reaches a daemon, over HTTPS
    #[arg(long, value_name = "HOST")]
    pub mesh_host: Option<String>,
}

/// A policy.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PolicyShown {
    /// What it says.
    #[serde(flatten)]
    pub policy: Policy,
    /// The did:webs that it allows.
    pub dids: Vec<String>,
}

impl DidPolicy {
    fn show(view: &View, lens: &Lens) -> Result<PolicyShown> {
        let (policy, slug) =
            (Policy::of(view, lens.agent)?, Policy::slug(lens.agent, &lens.agent_name));
        let dids = [Tier::Mesh, Tier::Public]
            .into_iter()
            .filter_map(|tier| policy.web_did(view, &slug, tier).ok());
        Ok(PolicyShown { dids: dids.collect(), policy })
    }
}

impl Operation for DidPolicy {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = PolicyShown;

    fn run(self, session: &mut Checked<Self>) -> Result<PolicyShown> {
        let names_site = self.domain.is_some() || self.mesh_host.is_some();
        if self.tier.is_none() && !names_site {
            return session.as_agent(Self::show);
        }
        let is_owner = session.caller().is_owner();
        let (shown, slug) = session.write_as_agent(|writer, lens| {
            outside_context(lens, "the DID policy")?;
            let (mesh_host, domain) = (self.mesh_host.as_deref(), self.domain.as_deref());
            match self.tier {
                _ if is_owner => Policy::set(writer, lens.agent, self.tier, mesh_host, domain)?,
                Some(tier) if !names_site && tier <= Policy::of(writer, lens.agent)?.tier => {
                    Policy::narrow(writer, lens.agent, tier)?;
                }
                _ => return Err(Legacy::WidensPolicy.into()),
            }
            Ok((Self::show(writer, lens)?, Policy::slug(lens.agent, &lens.agent_name)))
        })?;
        for tier in [Tier::Mesh, Tier::Public].into_iter().filter(|&tier| tier > shown.policy.tier)
        {
            let folder = own_folder(&session.home, tier).join(Policy::folder(&slug));
            folder
                .exists()
                .then(|| fs::remove_dir_all(&folder))
                .transpose()
                .map_err(StoreError::at(&folder))?;
        }
        Ok(shown)
    }
}

/// Writes the agent's did:web document and public key, as files to host.
#[derive(Debug, Default, clap::Args)]
pub struct PublishDid {
    /// Which did:web [default: the policy's]
    #[arg(long, ignore_case = true, value_parser = one_of::<Tier>(&Tier::NAMES[1..]))]
    pub tier: Option<Tier>,
    /// The site's folder [default: published/TIER in the home]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

/// What was written.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Published {
    /// The DID.
    pub did: String,
    /// Its tier.
    pub tier: Tier,
    /// The files.
    pub files: Vec<String>,
    /// Where the document must be served for the DID to resolve.
    pub url: String,
}

fn write(file: &Path, text: &str) -> Result<String> {
    let written =
        file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, text));
    Ok(written.map(|()| file.display().to_string()).map_err(StoreError::at(file))?)
}

impl Operation for PublishDid {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Published;

    fn run(self, session: &mut Checked<Self>) -> Result<Published> {
        if self.out.is_some() && !session.caller().is_owner() {
            return Err(AccessError::OwnerOnly.into());
        }
        session.call(ReadyKey { secret: true })?;
        let DidShown { did, tier, document } = session.call(ShowDid { tier: self.tier })?;
        let url = did::address(&did).ok_or(IdentityError::Policy(tier))?;
        let slug = session.as_agent(|_, lens| Ok(Policy::slug(lens.agent, &lens.agent_name)))?;
        let folder =
            self.out.unwrap_or_else(|| own_folder(&session.home, tier)).join(Policy::folder(&slug));
        let key = session.call(super::ExportPgp::default())?.key;
        let files = vec![
            write(&folder.join(DOCUMENT), &format!("{document:#}\n"))?,
            write(&folder.join(KEY), &key)?,
        ];
        Ok(Published { did, tier, files, url })
    }
}
