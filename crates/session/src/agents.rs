//! Making an agent, which takes records of both the identity and the memory crate.

use meshnode_error::Result;
use meshnode_identity::{
    Agent,
    key::{self, Keyring},
};
use meshnode_memory::Stack;
use meshnode_proto::EntityId;
use meshnode_store::Writer;

use crate::names;

/// The agent called `name`, with its first stack and a key. Whatever it lacks is made.
pub fn enrol(writer: &mut Writer, name: &str) -> Result<EntityId> {
    let agent = Agent::ensure(writer, &names::checked(name)?)?;
    if Stack::of(writer, agent)?.is_empty() {
        Stack::ensure(writer, agent, Stack::FIRST)?;
    }
    if Keyring::of(writer, agent)?.0.is_empty() {
        key::rotate(writer, agent, &[], None)?;
    }
    Ok(agent)
}
