//! Bringing in the agents of the household that this home was in before.

use std::mem;

use meshnode_error::Result;
use meshnode_identity::{
    belongings::{Belongings, Brought},
    persona::Persona,
};
use meshnode_memory::Stack;
use meshnode_proto::EntityId;
use meshnode_session::enrol;
use meshnode_store::Writer;
use serde::{Deserialize, Serialize};

/// A former household's agents, as the first release set them aside during a join.
#[derive(Serialize, Deserialize)]
pub(super) struct Luggage {
    belongings: Belongings,
    /// Each is a borrower's index in the agents, a lender's, and the name of the stack that is lent.
    loans: Vec<(usize, usize, String)>,
}

impl Luggage {
    /// Writes it all to this household. What the former default agent had goes to `default`.
    pub fn unpack(mut self, writer: &mut Writer, default: EntityId) -> Result<()> {
        let mut agents = Vec::new();
        let mut brought = Brought::default();
        for former in mem::take(&mut self.belongings.agents) {
            let agent = if agents.is_empty() { default } else { enrol(writer, &former.name)? };
            former.bring(writer, agent, &mut brought)?;
            agents.push(agent);
        }
        for (borrower, lender, name) in self.loans {
            let stack = Stack::id(writer, agents[lender], &name);
            Persona::borrow(writer, agents[borrower], stack)?;
        }
        Ok(self.belongings.bring_shared(writer, &mut brought)?)
    }
}
