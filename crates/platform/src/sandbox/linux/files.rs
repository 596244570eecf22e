//! Limits the files that a command can reach, with Landlock.

use std::io;

use landlock::{
    ABI, Access, AccessFs, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope, path_beneath_rules,
};

use crate::sandbox::{Isolation, Policy};

/// The newest ABI whose rights are asked for. An older kernel enforces those that it knows.
const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Restricts this thread to the files of `policy`, and returns the ABI that is enforced.
pub(super) fn restrict(policy: &Policy) -> io::Result<ABI> {
    apply(policy).map_err(io::Error::other)
}

fn apply(policy: &Policy) -> Result<ABI, RulesetError> {
    let read = AccessFs::from_read(NEWEST);
    // Through a device file of its own making, root would read the whole disk.
    let write = AccessFs::from_all(NEWEST) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let mut rules = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(&policy.readable, read))?
        .add_rules(path_beneath_rules(&policy.writable, write))?
        .add_rules(path_beneath_rules(DEVICES, write))?;
    if policy.isolation == Isolation::Namespaces {
        rules = rules.add_rules(path_beneath_rules([super::namespaces::SHARED_MEMORY], write))?;
    }
    let status = rules.restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Ok(ABI::Unsupported);
    }
    Ok(match status.landlock {
        LandlockStatus::Available { effective_abi, .. } => effective_abi,
        _ => ABI::Unsupported,
    })
}
