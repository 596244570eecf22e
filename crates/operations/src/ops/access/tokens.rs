//! Tokens for the HTTP API. They belong to this device, which keeps only their hashes.

use meshnode_error::{Noun, Result, UnknownName};
use meshnode_identity::{Access, Connection};
use meshnode_proto::{Digest, Domain};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, names};
use meshnode_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Legacy;

const SPACE: &str = "tokens";

#[derive(Serialize, Deserialize)]
struct Kept {
    hash: Digest,
    token: Token,
}

/// What a token gives.
#[derive(Debug, Clone, Serialize, JsonSchema, Deserialize)]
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

impl Token {
    /// Its authority, in words.
    pub fn authority(&self) -> String {
        [
            if self.owner { "owner" } else { "agent" },
            if self.read_only { ", read-only" } else { "" },
        ]
        .concat()
    }
}

/// What is kept of a secret.
pub fn secret_hash(secret: &str) -> Digest {
    Domain::new("token").hash(&[secret.as_bytes()])
}

fn all(view: &View) -> Result<impl Iterator<Item = Kept> + use<>> {
    Ok(view.locals::<Kept>(SPACE)?.into_iter().map(|(_, kept)| kept))
}

/// The token whose secret this is.
pub fn token_with(session: &mut Session, secret: &str) -> Result<Token> {
    let sought = secret_hash(secret);
    Ok(session.read(all)?.find(|kept| kept.hash == sought).ok_or(Legacy::NoToken)?.token)
}

/// Makes a token, bound to the caller's agent, stacks and context.
#[derive(Debug, clap::Args)]
pub struct AddToken {
    /// What it is for, such as a program's name
    pub name: String,
    /// Let it do all that you can, such as erase and manage devices
    #[arg(long)]
    pub owner: bool,
    /// Let it only read
    #[arg(long)]
    pub read_only: bool,
}

/// A new token.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NewToken {
    /// The secret, which cannot be shown again.
    pub token: String,
    /// What it gives.
    #[serde(flatten)]
    pub gives: Token,
}

impl Operation for AddToken {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = NewToken;

    fn run(self, session: &mut Checked<Self>) -> Result<NewToken> {
        let Self { name, owner, read_only } = self;
        let (name, wish) = (names::checked(&name)?.to_lowercase(), session.scope_request());
        let (stack, all_stacks) = (session.caller().stack.clone(), session.caller().all_stacks);
        let secret = format!("meshnode_{}", Digest::random(&mut session.ambient.rng));
        let gives = session.write(|writer| {
            if writer.local::<Kept>(SPACE, &name)?.is_some() {
                return Err(Legacy::TokenTaken(name).into());
            }
            let lens = wish.scope(writer)?.lens;
            let (agent, context) = (lens.agent_name, lens.context);
            let token = Token { name, owner, read_only, agent, stack, all_stacks, context };
            writer.put_local(
                SPACE,
                &token.name,
                &Kept { hash: secret_hash(&secret), token: token.clone() },
            )?;
            let Token { name, agent, stack, all_stacks, context, .. } = token.clone();
            let (client, authority) = (format!("token {name}"), token.authority());
            Connection::open(
                writer,
                Access { client, project: None, agent, stack, all_stacks, context, authority },
            )?;
            Ok(token)
        })?;
        Ok(NewToken { token: secret, gives })
    }
}

/// Lists this device's tokens, without their secrets.
pub struct Tokens;

impl Operation for Tokens {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Reads;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Vec<Token>;

    fn run(self, session: &mut Checked<Self>) -> Result<Vec<Token>> {
        Ok(session.read(all)?.map(|kept| kept.token).collect())
    }
}

/// Revokes a token, at once.
#[derive(Debug, clap::Args)]
pub struct RemoveToken {
    /// Its name
    pub name: String,
}

impl Operation for RemoveToken {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Changes;
    const SCOPING: Scoping = Scoping::RevealsNothing;
    type Output = Token;

    fn run(self, session: &mut Checked<Self>) -> Result<Token> {
        let name = self.name.trim().to_lowercase();
        session.write(|writer| {
            let Some(Kept { token, .. }) = writer.local(SPACE, &name)? else {
                let known = all(writer)?.map(|kept| kept.token.name).collect();
                return Err(UnknownName {
                    what: Noun::new("token").added_by("token add"),
                    name,
                    known,
                }
                .into());
            };
            writer.delete_local(SPACE, &name)?;
            // A device that was removed cannot record it, and must still be able to revoke.
            if writer.membership.is_member(writer.device) {
                Connection::close(writer, &format!("token {name}"), None)?;
            }
            Ok(token)
        })
    }
}
