//! Making, listing and revoking the tokens of this device's HTTP API.
//!
//! CONTRIBUTING.md points here as the example of how to write an operation. Each one has:
//!
//! 1. An input. Its fields' doc comments are both its flags' help and its JSON schema.
//! 2. Declarations, which [`Session::call`] checks against the caller before anything runs.
//! 3. A `run` that checks the input, calls the domain (here [`Token`]) and shapes the result.
//! 4. A line in `entries.rs`, which gives it a name in HTTP and `meshnode call`.

use meshnode_error::{Class, Explain, Noun, Result, UnknownName};
use meshnode_identity::token::{self, Token};
use meshnode_session::{Authority, Checked, Effect, Operation, Scoping, Session, names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const TOKEN: Noun = Noun::new("token").added_by("token add");

/// Makes a token, bound to the caller's agent, stacks and context.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
pub struct AddToken {
    /// What it is for, such as a program's name
    pub name: String,
    /// Let it do all that you can, such as erase and manage devices
    #[arg(long)]
    #[serde(default)]
    pub owner: bool,
    /// Let it only read
    #[arg(long)]
    #[serde(default)]
    pub read_only: bool,
}

/// A token that has just been made.
#[derive(Debug, Serialize, JsonSchema)]
pub struct NewToken {
    /// The secret, which cannot be shown again.
    pub token: String,
    /// The access that it gives.
    #[serde(flatten)]
    pub gives: Token,
}

impl Operation for AddToken {
    const AUTHORITY: Authority = Authority::Owner;
    const EFFECT: Effect = Effect::Adds;
    // The token gets its caller's limits, so a caller in a context can make none that sees more.
    const SCOPING: Scoping = Scoping::StacksAndContext;
    type Output = NewToken;

    fn run(self, session: &mut Checked<Self>) -> Result<NewToken> {
        let name = names::checked(&self.name)?.to_lowercase();
        let caller = session.caller().clone();
        let request = session.scope_request();
        let secret = token::new_secret(&mut session.ambient);
        let gives = session.write(|writer| {
            if Token::named(writer, &name)?.is_some() {
                return Err(TokenError::NameTaken(name).into());
            }
            let lens = request.scope(writer)?.lens;
            let token = Token {
                name,
                owner: self.owner,
                read_only: self.read_only,
                agent: lens.agent_name,
                stack: caller.stack,
                all_stacks: caller.all_stacks,
                context: lens.context,
            };
            token.grant(writer, &secret)?;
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
        session.read(|view| Ok(Token::all(view)?))
    }
}

/// Revokes a token, at once.
#[derive(Debug, clap::Args, Deserialize, JsonSchema)]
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
            let Some(token) = Token::named(writer, &name)? else {
                let known = Token::all(writer)?.into_iter().map(|token| token.name).collect();
                return Err(UnknownName { what: TOKEN, name, known }.into());
            };
            token.revoke(writer)?;
            Ok(token)
        })
    }
}

/// The token whose secret is `secret`. This is no operation, since it is what decides who is calling.
pub fn token_with(session: &mut Session, secret: &str) -> Result<Token> {
    let token = session.read(|view| Ok(Token::with_secret(view, secret)?))?;
    Ok(token.ok_or(TokenError::Unknown)?)
}

/// Why a token cannot be used or made.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    /// A request has no token, or one that this device does not know.
    #[error("this needs a token, and none was sent or it is not one of this device's")]
    Unknown,
    /// Another token has this name.
    #[error("there is a token named {0:?} already")]
    NameTaken(String),
}

impl Explain for TokenError {
    fn class(&self) -> Class {
        match self {
            Self::Unknown => Class::Unauthenticated,
            Self::NameTaken(_) => Class::Refused,
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Unknown => {
                "`meshnode token add NAME` makes one; send it as `Authorization: Bearer TOKEN`"
            }
            Self::NameTaken(_) => {
                "choose another name, or revoke it with `meshnode token remove NAME`"
            }
        };
        Some(hint.to_owned())
    }
}
