//! The record of which programs were given access to the memory, on which device.

use meshnode_proto::{AnyRule, DeviceId, Dice, EntityId, Header, Kind, Rule, Time};
use meshnode_store::{Result, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most bytes that the texts of one [`Access`] take together.
const MAX_BYTES: usize = 16 << 10;

/// What a client or a token was given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    /// A client's name, or the word `token` and a token's name.
    pub client: String,
    /// The project's folder, if the access is to one project alone.
    pub project: Option<String>,
    /// The agent that it acts as.
    pub agent: String,
    /// Its stacks, if they are named.
    pub stack: Option<String>,
    /// Whether it has other projects' stacks too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all_stacks: bool,
    /// Its privacy context.
    pub context: Option<String>,
    /// `agent`, `owner`, and either with `read-only`.
    pub authority: String,
}

/// One client or token of one device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    /// The device that opened it.
    pub device: DeviceId,
    /// What it was last given.
    pub access: Access,
    /// When that access was given.
    pub opened: Time,
    /// When that was taken away.
    pub closed: Option<Time>,
}

impl Kind for Connection {
    const NAME: &'static str = "connection";
    const LISTED: bool = true;

    fn rules() -> Vec<AnyRule> {
        vec![AnyRule::of::<Open>(), AnyRule::of::<Close>()]
    }
}

/// Gives a client access, in place of any that it had.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Open(Access);

impl Rule for Open {
    type State = Connection;
    const NAME: &'static str = "connection.open";

    fn apply(self, _: Option<Connection>, header: &Header) -> Option<Connection> {
        let Access { client, project, agent, stack, context, authority, .. } = &self.0;
        let texts =
            [project, stack, context].into_iter().flatten().chain([client, agent, authority]);
        if texts.map(String::len).sum::<usize>() > MAX_BYTES {
            return None;
        }
        Some(Connection {
            device: header.author,
            access: self.0,
            opened: header.time,
            closed: None,
        })
    }

    fn example(_: Option<&Connection>, dice: &mut Dice) -> Self {
        Self(Access { client: dice.word(), agent: dice.word(), ..Access::default() })
    }
}

/// Takes a client's access away.
#[derive(Serialize, Deserialize)]
struct Close {}

impl Rule for Close {
    type State = Connection;
    const NAME: &'static str = "connection.close";

    fn apply(self, state: Option<Connection>, header: &Header) -> Option<Connection> {
        Some(Connection { closed: Some(header.time), ..state? })
    }

    fn example(_: Option<&Connection>, _: &mut Dice) -> Self {
        Self {}
    }
}

impl Connection {
    fn id(view: &View, client: &str, project: Option<&str>) -> EntityId {
        view.keyed_id::<Self>(&(view.device, client, project))
    }

    /// The access that this device gives `client` now.
    pub fn access(view: &View, client: &str, project: Option<&str>) -> Result<Option<Access>> {
        let connection = view.state::<Self>(Self::id(view, client, project))?;
        let open = connection.filter(|connection| connection.closed.is_none());
        Ok(open.map(|connection| connection.access))
    }

    /// Every access that `device` gives now.
    pub fn open_on(view: &View, device: DeviceId) -> Result<Vec<Access>> {
        let all = view.all::<Self>()?.into_iter().map(|(_, connection)| connection);
        let open =
            all.filter(|connection| connection.device == device && connection.closed.is_none());
        Ok(open.map(|connection| connection.access).collect())
    }

    /// Records that this device gives `access`, unless that is on record.
    pub fn open(writer: &mut Writer, access: Access) -> Result<()> {
        let client = &access.client;
        let project = access.project.as_deref();
        if Self::access(writer, client, project)?.as_ref() != Some(&access) {
            writer.commit(Self::id(writer, client, project), &Open(access))?;
        }
        Ok(())
    }

    /// Records that this device no longer gives `client` access, if it did.
    pub fn close(writer: &mut Writer, client: &str, project: Option<&str>) -> Result<()> {
        if Self::access(writer, client, project)?.is_some() {
            writer.commit(Self::id(writer, client, project), &Close {})?;
        }
        Ok(())
    }
}
