//! The agent's DIDs, its card, and how far they are published.

use std::{
    fs,
    path::{Path, PathBuf},
};

use meshnode_error::{Class, Explain, Result};
use meshnode_identity::{
    Error as IdentityError,
    card::Card,
    did::{self, Policy, Tier},
    key::Keyring,
};
use meshnode_memory::Lens;
use meshnode_proto::EntityId;
use meshnode_session::{Authority, Checked, Effect, Operation, Session};
use meshnode_store::{DeviceKey, Error as StoreError, Home, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::{ExportPgp, ReadyKey, keys::openers, parsers::one_of, require_no_context};
use crate::entry::parsed;

const DOCUMENT_FILE: &str = "did.json";
const KEY_FILE: &str = "key.asc";

/// The tiers that have a did:web, and so have files to host.
const WEB_TIERS: [Tier; 2] = [Tier::Mesh, Tier::Public];
const WEB_TIER_NAMES: [&str; 2] = ["mesh", "public"];

/// Why a DID cannot be given, or its policy changed.
#[derive(Debug, thiserror::Error)]
enum DidError {
    /// An agent asked for more than the policy allows.
    #[error("only the household's owner may widen the DID policy")]
    WidensPolicy,
    /// No agent has the slug that a document was asked for by.
    #[error("there is nothing at that path")]
    UnknownSlug,
}

impl Explain for DidError {
    fn class(&self) -> Class {
        match self {
            Self::WidensPolicy => Class::Forbidden,
            Self::UnknownSlug => Class::NotFound,
        }
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::WidensPolicy => Some("they can do that with `meshnode did policy`".to_owned()),
            Self::UnknownSlug => None,
        }
    }
}

/// The word that stands for the agent of `lens` in a DID and in a path.
fn slug_of(lens: &Lens) -> String {
    Policy::slug(lens.agent, &lens.agent_name)
}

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
    /// Its document, in the W3C's format.
    pub document: Json,
}

/// The DID that `agent` has in `tier`, or else in the furthest that its policy allows.
fn did_of(
    view: &View,
    agent: EntityId,
    slug: &str,
    tier: Option<Tier>,
    openers: &[DeviceKey],
) -> Result<DidShown> {
    let policy = Policy::of(view, agent)?;
    let tier = tier.unwrap_or(policy.tier);
    if tier == Tier::Private {
        let key = Keyring::of(view, agent)?.current()?.key.public.key;
        return Ok(DidShown { did: did::of_key(key)?, tier, document: did::key_document(key)? });
    }
    let did = policy.web_did(view, slug, tier)?;
    let card = Card::of(view, agent, openers, false)?;
    let document = did::web_document(&did, &card)?;
    Ok(DidShown { did, tier, document })
}

/// The mesh document of the agent whose `slug` is given, if its policy allows one.
pub fn mesh_document(session: &mut Session, slug: &str) -> Result<DidShown> {
    let openers = openers(session)?;
    session.read(|view| {
        let agents = Policy::agents_with_slug(view, slug)?;
        let &agent = agents.first().ok_or(DidError::UnknownSlug)?;
        did_of(view, agent, slug, Some(Tier::Mesh), &openers)
    })
}

/// Gives one of the agent's DIDs, with its document.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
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
        let openers = openers(session)?;
        session.read_as_agent(|view, lens| {
            did_of(view, lens.agent, &slug_of(lens), self.tier, &openers)
        })
    }
}

/// Gives the card by which another household adds the agent as a contact.
pub struct IdentityCard;

impl Operation for IdentityCard {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Reads;
    type Output = Card;

    fn run(self, session: &mut Checked<Self>) -> Result<Card> {
        let openers = openers(session)?;
        session.read_as_agent(|view, lens| {
            require_no_context(lens, "the card, which names devices")?;
            Ok(Card::of(view, lens.agent, &openers, true)?)
        })
    }
}

/// Shows or changes how far the agent's DID may be published. An agent may only narrow that.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct DidPolicy {
    /// The furthest that it may go
    #[arg(ignore_case = true, value_parser = one_of::<Tier>(&Tier::NAMES))]
    #[schemars(extend("x-keeps-empty" = true))]
    pub tier: Option<Tier>,
    /// The site that will host the public document, such as example.org
    #[arg(long, value_name = "SITE")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub domain: Option<String>,
    /// The name by which your own network reaches a daemon, over HTTPS
    #[arg(long, value_name = "HOST")]
    #[schemars(extend("x-keeps-empty" = true))]
    pub mesh_host: Option<String>,
}

/// A DID policy, and the DIDs that follow from it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PolicyShown {
    /// The policy.
    #[serde(flatten)]
    pub policy: Policy,
    /// The did:webs that it allows.
    pub dids: Vec<String>,
}

impl DidPolicy {
    fn names_site(&self) -> bool {
        self.domain.is_some() || self.mesh_host.is_some()
    }

    fn change_as_owner(&self, writer: &mut Writer, agent: EntityId) -> Result<()> {
        let mesh_host = self.mesh_host.as_deref();
        Ok(Policy::set(writer, agent, self.tier, mesh_host, self.domain.as_deref())?)
    }

    fn change_as_agent(&self, writer: &mut Writer, agent: EntityId) -> Result<()> {
        match self.tier {
            Some(tier) if !self.names_site() && tier <= Policy::of(writer, agent)?.tier => {
                Ok(Policy::narrow(writer, agent, tier)?)
            }
            _ => Err(DidError::WidensPolicy.into()),
        }
    }
}

fn show_policy(view: &View, lens: &Lens) -> Result<PolicyShown> {
    let policy = Policy::of(view, lens.agent)?;
    let slug = slug_of(lens);
    let allowed = WEB_TIERS.into_iter().filter_map(|tier| policy.web_did(view, &slug, tier).ok());
    Ok(PolicyShown { dids: allowed.collect(), policy })
}

/// Deletes the files that this device has written for `slug` in the tiers wider than `allowed`.
fn unpublish_beyond(home: &Home, slug: &str, allowed: Tier) -> Result<()> {
    for tier in WEB_TIERS {
        let folder = own_folder(home, tier).join(Policy::folder(slug));
        if tier > allowed && folder.exists() {
            fs::remove_dir_all(&folder).map_err(StoreError::at(&folder))?;
        }
    }
    Ok(())
}

impl Operation for DidPolicy {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Changes;
    type Output = PolicyShown;

    fn run(self, session: &mut Checked<Self>) -> Result<PolicyShown> {
        if self.tier.is_none() && !self.names_site() {
            return session.read_as_agent(show_policy);
        }
        let authority = session.caller().authority;
        let (shown, slug) = session.write_as_agent(|writer, lens| {
            require_no_context(lens, "the DID policy")?;
            match authority {
                Authority::Owner => self.change_as_owner(writer, lens.agent)?,
                Authority::Agent => self.change_as_agent(writer, lens.agent)?,
            }
            Ok((show_policy(writer, lens)?, slug_of(lens)))
        })?;
        unpublish_beyond(&session.home, &slug, shown.policy.tier)?;
        Ok(shown)
    }
}

/// Writes the agent's did:web document and public key, as files to host.
#[derive(Debug, Default, clap::Args, Deserialize, JsonSchema)]
pub struct PublishDid {
    /// Which did:web [default: the policy's]
    #[arg(long, ignore_case = true, value_parser = one_of::<Tier>(&WEB_TIER_NAMES))]
    #[serde(default, deserialize_with = "web_tier")]
    #[schemars(with = "Option<String>", extend("enum" = WEB_TIER_NAMES))]
    pub tier: Option<Tier>,
    /// The site's folder [default: published/TIER in the home]
    #[arg(long, value_name = "DIR")]
    #[schemars(extend("x-path" = true))]
    pub out: Option<PathBuf>,
}

/// For `deserialize_with`: reads one of the [`WEB_TIERS`].
fn web_tier<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Tier>, D::Error> {
    parsed(from, |name| match name.parse() {
        Ok(tier) if WEB_TIERS.contains(&tier) => Ok(Some(tier)),
        _ => Err("write mesh or public"),
    })
}

/// The files that were written for a did:web.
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

/// Writes `text` to `file`, whose folder is made if need be. Returns the file's path, to show.
fn write_file(file: &Path, text: &str) -> Result<String> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder).map_err(StoreError::at(file))?;
    }
    fs::write(file, text).map_err(StoreError::at(file))?;
    Ok(file.display().to_string())
}

impl Operation for PublishDid {
    const AUTHORITY: Authority = Authority::Agent;
    const EFFECT: Effect = Effect::Adds;
    type Output = Published;

    fn run(self, session: &mut Checked<Self>) -> Result<Published> {
        if self.out.is_some() {
            session.caller().require_owner()?;
        }
        session.call(ReadyKey { secret: true })?;
        let DidShown { did, tier, document } = session.call(ShowDid { tier: self.tier })?;
        let url = did::address(&did).ok_or(IdentityError::Policy(tier))?;
        let slug = slug_of(&session.lens()?);
        let site = self.out.unwrap_or_else(|| own_folder(&session.home, tier));
        let folder = site.join(Policy::folder(&slug));
        let key = session.call(ExportPgp::default())?.key;
        let files = vec![
            write_file(&folder.join(DOCUMENT_FILE), &format!("{document:#}\n"))?,
            write_file(&folder.join(KEY_FILE), &key)?,
        ];
        Ok(Published { did, tier, files, url })
    }
}
