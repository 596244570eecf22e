//! Who is calling, and what they are limited to.

use std::path::PathBuf;

use meshnode_error::{Class, Explain};

use crate::Config;

/// Who may call an operation, or who is calling. The owner may do all that an agent may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    /// An agent, or the owner.
    Agent,
    /// Only the household's owner.
    Owner,
}

/// Who is calling. A session's caller never changes: another caller takes another session.
#[derive(Debug, Clone, PartialEq)]
pub struct Caller {
    /// Whether it is the owner or an agent.
    pub authority: Authority,
    /// Whether it may call only operations that read.
    pub is_read_only: bool,
    /// Whether it is a language model, whose results are cut to length.
    pub is_model: bool,
    /// The front and client that it calls through, such as `mcp:codex`. Its events record this.
    pub front: String,
    /// The agent that it acts as, if not the first.
    pub agent: Option<String>,
    /// The stacks that it uses, with commas between. New memories go to the first.
    pub stack: Option<String>,
    /// Whether other projects' stacks are in view too, when no stacks are named.
    pub all_stacks: bool,
    /// The privacy context that it works in.
    pub context: Option<String>,
    /// Where it works, which may be in a project that has a stack.
    pub directory: Option<PathBuf>,
}

impl Caller {
    /// The owner, calling through `front`, with the agent, stacks and context that `config` names.
    pub fn owner(front: &str, config: &Config) -> Self {
        Self {
            authority: Authority::Owner,
            is_read_only: false,
            is_model: false,
            front: front.to_owned(),
            agent: config.agent.clone(),
            stack: config.stack.clone(),
            all_stacks: false,
            context: config.context.clone(),
            directory: None,
        }
    }

    /// Whether the caller has the owner's authority.
    pub fn is_owner(&self) -> bool {
        self.authority == Authority::Owner
    }

    /// Fails unless the caller has the owner's authority.
    pub fn require_owner(&self) -> Result<(), AccessError> {
        if self.is_owner() { Ok(()) } else { Err(AccessError::OwnerOnly) }
    }

    /// Fails if the caller works in a privacy context.
    pub fn require_no_context(&self) -> Result<(), AccessError> {
        match &self.context {
            Some(context) => Err(AccessError::InContext(context.clone())),
            None => Ok(()),
        }
    }
}

/// Why a caller may not do something.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    /// An agent asked for what only the owner may do.
    #[error("only the household's owner may do that")]
    OwnerOnly,
    /// A caller that may only read asked for a change.
    #[error("this token may only read")]
    ReadOnly,
    /// The operation would show what this privacy context hides.
    #[error("that reads the whole log or its past, which is not allowed in the context {0:?}")]
    InContext(String),
    /// The thing named first can never be granted to a privacy context, such as the one named second.
    #[error("{0} cannot be reached from the context {1:?}")]
    NotForContext(&'static str, String),
}

impl Explain for AccessError {
    fn class(&self) -> Class {
        Class::Forbidden
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::InContext(_) | Self::NotForContext(..) => {
                Some("leave out --context, MESHNODE_CONTEXT and `context` in config.toml".into())
            }
            Self::OwnerOnly | Self::ReadOnly => None,
        }
    }

    fn advice(&self) -> Option<&'static str> {
        match self {
            // A model is offered only tools that it may call, so one of its properties was refused.
            Self::OwnerOnly | Self::InContext(_) => {
                Some("Call again with only the listed properties.")
            }
            Self::ReadOnly | Self::NotForContext(..) => None,
        }
    }
}
