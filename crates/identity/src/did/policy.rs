//! How far an agent's DID may be published, and under which names.

use std::{fmt, path::PathBuf, str::FromStr};

use meshnode_proto::{AnyRule, Dice, EntityId, Header, Kind, Rule};
use meshnode_store::{View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Agent, Error, Result, Subject};

const MAX_SITE_BYTES: usize = 255;

/// How far an agent's DID document may be published.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// Nowhere. There is only the did:key.
    #[default]
    Private,
    /// To whoever can reach a member's daemon.
    Mesh,
    /// To the web.
    Public,
}

impl Tier {
    const ALL: [Self; 3] = [Self::Private, Self::Mesh, Self::Public];
    /// The tiers' names, narrowest first.
    pub const NAMES: [&str; 3] = ["private", "mesh", "public"];
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Private => "private",
            Self::Mesh => "mesh",
            Self::Public => "public",
        })
    }
}

impl FromStr for Tier {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|tier| tier.to_string().eq_ignore_ascii_case(name.trim()))
            .ok_or("write private, mesh or public")
    }
}

/// One agent's policy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    /// The furthest that its document may go.
    pub tier: Tier,
    /// The name by which the household's own networks reach a daemon.
    pub mesh_host: Option<String>,
    /// The site that hosts its public document: a host, with perhaps a port and a path.
    pub domain: Option<String>,
}

impl Kind for Policy {
    const NAME: &'static str = "policy";

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Set>(), AnyRule::of::<Narrow>()]
    }
}

/// The owner's change of a policy. A field that is `None` keeps its value.
#[derive(Serialize, Deserialize)]
struct Set {
    agent: EntityId,
    tier: Option<Tier>,
    mesh_host: Option<String>,
    domain: Option<String>,
}

/// Whether `site` has the form `host[:port][/path]`, in plain ASCII.
fn is_site(site: &str) -> bool {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
    };
    let mut segments = site.split('/');
    let authority = segments.next().unwrap_or_default();
    let is_authority = match authority.split_once(':') {
        Some((host, port)) => is_plain(host) && is_plain(port) && port.parse::<u16>().is_ok(),
        None => is_plain(authority),
    };
    site.len() <= MAX_SITE_BYTES && is_authority && segments.all(is_plain)
}

impl Rule for Set {
    type State = Policy;
    const NAME: &'static str = "policy.set";

    fn apply(self, state: Option<Policy>, _: &Header) -> Option<Policy> {
        if !self.mesh_host.iter().chain(&self.domain).all(|site| is_site(site)) {
            return None;
        }
        let old = state.unwrap_or_default();
        Some(Policy {
            tier: self.tier.unwrap_or(old.tier),
            mesh_host: self.mesh_host.or(old.mesh_host),
            domain: self.domain.or(old.domain),
        })
    }

    fn example(_: Option<&Policy>, dice: &mut Dice) -> Self {
        let tier = Tier::ALL.get(dice.roll(4) as usize).copied();
        Self {
            agent: EntityId::PLACEHOLDER,
            tier,
            mesh_host: None,
            domain: dice.flip().then(|| dice.word()),
        }
    }
}

/// An agent's change, which cannot undo a narrower one that it had not seen.
#[derive(Serialize, Deserialize)]
struct Narrow {
    agent: EntityId,
    tier: Tier,
}

impl Rule for Narrow {
    type State = Policy;
    const NAME: &'static str = "policy.narrow";

    fn apply(self, state: Option<Policy>, _: &Header) -> Option<Policy> {
        let old = state.unwrap_or_default();
        Some(Policy { tier: self.tier.min(old.tier), ..old })
    }

    fn example(_: Option<&Policy>, dice: &mut Dice) -> Self {
        Self {
            agent: EntityId::PLACEHOLDER,
            tier: if dice.flip() { Tier::Mesh } else { Tier::Private },
        }
    }
}

/// Normalises a site as people type it: drops the scheme, and puts the host in lower case.
fn parse_site(typed: &str) -> Result<String> {
    let mut typed = typed.trim().trim_end_matches('/');
    if let Some((scheme, rest)) = typed.split_once("://")
        && scheme.eq_ignore_ascii_case("https")
    {
        typed = rest;
    }
    let (host, path) = typed.split_at(typed.find('/').unwrap_or(typed.len()));
    let site = host.to_lowercase() + path;
    if !is_site(&site) {
        let why = "write it like example.org or example.org/people, in ASCII letters";
        return Err(Subject::Site.invalid(why));
    }
    Ok(site)
}

impl Policy {
    /// The policy of `agent`.
    pub fn of(view: &View, agent: EntityId) -> Result<Self> {
        Ok(view.state(view.keyed_id::<Self>(&agent))?.unwrap_or_default())
    }

    /// Changes the parts that are given.
    pub fn set(
        writer: &mut Writer,
        agent: EntityId,
        tier: Option<Tier>,
        mesh_host: Option<&str>,
        domain: Option<&str>,
    ) -> Result<()> {
        let change = Set {
            agent,
            tier,
            mesh_host: mesh_host.map(parse_site).transpose()?,
            domain: domain.map(parse_site).transpose()?,
        };
        if tier == Some(Tier::Public)
            && change.domain.is_none()
            && Self::of(writer, agent)?.domain.is_none()
        {
            return Err(Subject::Policy
                .invalid("a public one needs the site that will host it; give --domain"));
        }
        writer.commit(writer.keyed_id::<Self>(&agent), &change)?;
        Ok(())
    }

    /// Lets `agent`'s document go no further than `tier`.
    pub fn narrow(writer: &mut Writer, agent: EntityId, tier: Tier) -> Result<()> {
        writer.commit(writer.keyed_id::<Self>(&agent), &Narrow { agent, tier })?;
        Ok(())
    }

    /// The word that stands for the agent in a DID and in a path: its `name` if that is plain ASCII,
    /// and otherwise its short id.
    pub fn slug(agent: EntityId, name: &str) -> String {
        let name = name.to_lowercase();
        let is_plain = name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        if is_plain { name } else { agent.short() }
    }

    /// The agents whose [slug](Self::slug) is `slug`, oldest first.
    pub fn agents_with_slug(view: &View, slug: &str) -> Result<Vec<EntityId>> {
        let agents = Agent::all(view)?.into_iter();
        let matching = agents.filter(|(id, agent)| Self::slug(*id, &agent.name) == slug);
        Ok(matching.map(|(id, _)| id).collect())
    }

    /// The slug in `did`, if that is the mesh DID of one of this household's agents.
    pub fn own_slug_in<'a>(view: &View, did: &'a str) -> Result<Option<&'a str>> {
        let slug = did.rsplit(':').next().unwrap_or_default();
        let mesh_did = |agent| Self::of(view, agent)?.web_did(view, slug, Tier::Mesh);
        let agents = Self::agents_with_slug(view, slug)?;
        let is_own = agents.into_iter().any(|agent| mesh_did(agent).is_ok_and(|own| own == did));
        Ok(is_own.then_some(slug))
    }

    /// The folder of the agent's documents, relative to a site's folder.
    pub fn folder(slug: &str) -> PathBuf {
        ["agents", slug].iter().collect()
    }

    /// The did:web that the agent with this `slug` has in `tier`, if the policy allows that tier.
    pub fn web_did(&self, view: &View, slug: &str, tier: Tier) -> Result<String> {
        if tier > self.tier {
            return Err(Error::Policy(self.tier));
        }
        let default_host = || format!("{}.meshnode.internal", view.membership.household().short());
        let site = match tier {
            Tier::Private => None,
            Tier::Mesh => Some(self.mesh_host.clone().unwrap_or_else(default_host)),
            Tier::Public => self.domain.clone(),
        };
        let site = site.ok_or(Error::Policy(self.tier))?;
        Ok(format!("did:web:{}:agents:{slug}", site.replace(':', "%3A").replace('/', ":")))
    }
}
