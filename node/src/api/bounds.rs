//! Which of the owner's operations can be kept to a privacy context, or to some stacks.
//!
//! An agent's operations all can: they filter what they give, or refuse by themselves. One of the
//! owner's that is not listed here is refused, so a new one cannot ignore a bound by oversight.

use super::Entry;
use crate::{Authority, Config, Error, Result};

/// They keep to the stacks and the context, or pass them on to what they make.
const KEEP_TO_BOTH: &str = "erase unmask import export connect token_add";
const KEEP_TO_CONTEXT: &str = "soul_install soul_remove skill_install skill_remove job_approve";
/// They look after the device, and give out nothing that a context hides.
const GIVE_NOTHING: &str = "stack_add model_pull model_index model_add model_remove model_test \
    devices device_rename keys sync_status backend_add backend_remove vault_push vault_pull \
    vault_status vault_backend_add vault_backend_remove disconnect connections tokens token_remove \
    plugins plugin_remove agent_add agent_team agent_retire identity_rotate";

impl Entry {
    fn is_among(&self, lists: &[&str]) -> bool {
        self.authority == Authority::Agent
            || lists.iter().flat_map(|list| list.split(' ')).any(|name| name == self.name)
    }

    /// Fails if the caller is bound to a context or to stacks that this operation would reach beyond.
    pub(super) fn check_bounds(&self, config: &Config) -> Result<()> {
        if let Some(context) = &config.context
            && !self.is_among(&[KEEP_TO_BOTH, KEEP_TO_CONTEXT, GIVE_NOTHING])
        {
            return Err(Error::InContext(context.clone()));
        }
        // Elsewhere a caller's stacks are only a default, but a ticket gives away all of them.
        if config.stack.is_some() && self.name == "invite" {
            return self.check_chosen_stack();
        }
        Ok(())
    }

    /// Fails if this operation has no use for the stacks that its caller has expressly chosen.
    pub(crate) fn check_chosen_stack(&self) -> Result<()> {
        if self.is_among(&[KEEP_TO_BOTH]) {
            return Ok(());
        }
        Err(Error::BadInput(format!(
            "{} cannot be limited to a stack, so nothing was done; call it with no stack",
            self.name
        )))
    }
}

#[test]
fn every_name_is_that_of_an_operation() {
    for name in [KEEP_TO_BOTH, KEEP_TO_CONTEXT, GIVE_NOTHING].join(" ").split(' ') {
        assert_eq!(super::find(name).unwrap().authority, Authority::Owner, "{name}");
    }
}
