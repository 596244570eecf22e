//! Tokens for the HTTP API. They belong to one device, which keeps only their secrets' hashes.
//!
//! The other devices learn of a token from its [`Connection`], which has no secret.

use meshnode_proto::{Digest, Domain};
use meshnode_store::{Ambient, Result, View, Writer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Access, Connection};

/// The local records of the tokens, by name.
const SPACE: &str = "tokens";

/// The access that a token gives.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// Its name, which its writes record.
    pub name: String,
    /// Whether it has the owner's authority.
    pub owner: bool,
    /// Whether it may only read.
    pub read_only: bool,
    /// The agent that it acts as.
    pub agent: String,
    /// Its stacks. With none, it has those that are no project's.
    pub stack: Option<String>,
    /// Whether it has the projects' stacks too.
    pub all_stacks: bool,
    /// Its privacy context.
    pub context: Option<String>,
}

/// A token as it is stored.
#[derive(Serialize, Deserialize)]
struct Stored {
    hash: Digest,
    token: Token,
}

/// Draws the secret of a new token.
pub fn new_secret(ambient: &mut Ambient) -> String {
    format!("meshnode_{}", Digest::random(&mut ambient.rng))
}

/// The hash that is kept in place of `secret`.
pub fn secret_hash(secret: &str) -> Digest {
    Domain::new("token").hash(&[secret.as_bytes()])
}

impl Token {
    /// This device's tokens.
    pub fn all(view: &View) -> Result<Vec<Self>> {
        let records = view.locals::<Stored>(SPACE)?;
        Ok(records.into_iter().map(|(_, stored)| stored.token).collect())
    }

    /// The token called `name`, which is in lower case.
    pub fn named(view: &View, name: &str) -> Result<Option<Self>> {
        Ok(view.local::<Stored>(SPACE, name)?.map(|stored| stored.token))
    }

    /// The token whose secret is `secret`.
    pub fn with_secret(view: &View, secret: &str) -> Result<Option<Self>> {
        let hash = secret_hash(secret);
        let records = view.locals::<Stored>(SPACE)?;
        let found = records.into_iter().find(|(_, stored)| stored.hash == hash);
        Ok(found.map(|(_, stored)| stored.token))
    }

    /// Has `secret` give this token's access, and records that for the household.
    pub fn grant(&self, writer: &mut Writer, secret: &str) -> Result<()> {
        let stored = Stored { hash: secret_hash(secret), token: self.clone() };
        writer.put_local(SPACE, &self.name, &stored)?;
        Connection::open(writer, self.access())
    }

    /// Takes this token's access away, and records that for the household.
    pub fn revoke(&self, writer: &mut Writer) -> Result<()> {
        writer.delete_local(SPACE, &self.name)?;
        // A device that was removed cannot record it, and must still be able to revoke.
        if writer.membership.is_member(writer.device) {
            Connection::close(writer, &self.client_name(), None)?;
        }
        Ok(())
    }

    /// Its authority in words, such as "agent, read-only".
    pub fn authority(&self) -> String {
        let level = if self.owner { "owner" } else { "agent" };
        if self.read_only { format!("{level}, read-only") } else { level.to_owned() }
    }

    /// Its name among the device's connections.
    fn client_name(&self) -> String {
        format!("token {}", self.name)
    }

    fn access(&self) -> Access {
        Access {
            client: self.client_name(),
            project: None,
            agent: self.agent.clone(),
            stack: self.stack.clone(),
            all_stacks: self.all_stacks,
            context: self.context.clone(),
            authority: self.authority(),
        }
    }
}

#[test]
fn a_token_s_connection_has_its_name_and_limits() {
    let token = Token {
        name: "backup".to_owned(),
        owner: false,
        read_only: true,
        agent: "ada".to_owned(),
        stack: None,
        all_stacks: false,
        context: Some("work".to_owned()),
    };
    let access = token.access();
    assert_eq!(access.client, "token backup");
    assert_eq!(access.authority, "agent, read-only");
    assert_eq!(access.context.as_deref(), Some("work"));
    assert_eq!(Token { owner: true, read_only: false, ..token }.authority(), "owner");
}
