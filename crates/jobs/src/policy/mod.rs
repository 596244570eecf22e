//! Who may see and change a job or a script, and when a job is approved.
//!
//! - A privacy context sees only what was made in it.
//! - An agent changes only what it made. The owner changes all that they see.
//! - A new job is approved at once only if the owner has themselves written all that it runs, and
//!   only on the device where they did. Every other job, and every changed one, waits for the owner.

mod jobs;
mod scripts;

pub use jobs::Obstacle;

use crate::{Maker, Refusal};

/// The owner or an agent, as one who reads or changes jobs and scripts.
#[derive(Debug, Clone, Default)]
pub struct Actor {
    /// The agent's name, unless it is the owner.
    pub agent: Option<String>,
    /// The privacy context that the actor works in.
    pub context: Option<String>,
}

impl Actor {
    /// Whether the actor is the owner.
    pub fn is_owner(&self) -> bool {
        self.agent.is_none()
    }

    /// Whether the actor is shown conflicts, as only the owner outside any context is.
    fn sees_conflicts(&self) -> bool {
        self.is_owner() && self.context.is_none()
    }

    /// Whether the actor may see what `maker` made.
    pub fn sees(&self, maker: &Maker) -> bool {
        self.context.is_none() || self.context == maker.context
    }

    /// Fails unless the actor may change what `maker` made.
    fn check_may_change(&self, maker: &Maker) -> Result<(), Refusal> {
        let has_right = self.is_owner() || self.agent == maker.agent;
        if has_right && self.sees(maker) { Ok(()) } else { Err(Refusal::NotItsOwn) }
    }

    /// The actor, as what it makes records it.
    fn as_maker(&self) -> Maker {
        Maker { agent: self.agent.clone(), context: self.context.clone() }
    }
}

#[cfg(test)]
mod tests;
